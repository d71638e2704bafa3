"""Stands in for spark-submit: writes at --output what the same job wrote on the night REPLAY."""

import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

if __name__ == "__main__":
    [output] = [word.partition("=")[2] for word in sys.argv if word.startswith("--output=")]
    source = Path(os.environ["REPLAY"], output.rpartition("/")[2])
    if source.name == os.environ["FAILING"]:
        sys.exit(2)
    for file in filter(Path.is_file, source.rglob("*")):
        content, target = file.read_bytes(), f"{output}/{file.relative_to(source)}"
        if file.name == "run.json" and "CLUSTERS" in os.environ:
            manifest = json.loads(content)
            manifest["counts"]["clusters"] = int(os.environ["CLUSTERS"])
            content = json.dumps(manifest).encode()
        if target.startswith("s3a://"):
            url = f"{os.environ['S3']}/{target.removeprefix('s3a://')}"
            urlopen(Request(url, content, {"Content-Type": "text/plain"}, method="PUT")).close()
        else:
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            Path(target).write_bytes(content)
