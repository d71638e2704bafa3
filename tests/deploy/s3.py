"""An S3 server on loopback, with one bucket."""

import io
import json
import re
import socket
from contextlib import contextmanager
from urllib.parse import quote
from urllib.request import Request, urlopen

import pyarrow.parquet as pq

from tests.deploy.tools import free_ports, serving, tool, wait_until
from tests.standalone import HOST

ACCESS_KEY, SECRET_KEY = "TESTACCESSKEY4417", "testSecretKey9263"
BUCKET = "s3a://bucket"
# Whatever the settings say, no AWS client then asks a machine's metadata service for anything.
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true"}


class Bucket:
    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.put("", b"")

    @property
    def spark_settings(self):
        jars = f"{tool('s3a')}/*:{tool('delta')}/*"
        s3a = {
            "endpoint": self.endpoint,
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "access.key": ACCESS_KEY,
            "secret.key": SECRET_KEY,
        }
        settings = {f"spark.{side}.extraClassPath": jars for side in ("driver", "executor")}
        return settings | {f"spark.hadoop.fs.s3a.{key}": value for key, value in s3a.items()}

    def _ask(self, method, path, body=None):
        # The server wants a signature, but does not check it.
        signed = f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/20250101/us-east-1/s3/aws4_request"
        headers = {"Authorization": signed, "Content-Type": "application/octet-stream"}
        with urlopen(Request(f"{self.endpoint}/bucket{path}", body, headers, method=method)) as got:
            return got.read()

    def put(self, key, content):
        self._ask("PUT", key and f"/{key}", content)

    def download(self, folder):
        for key in re.findall(r"<Key>(.*?)</Key>", self._ask("GET", "?list-type=2").decode()):
            (folder / key.rpartition("/")[0]).mkdir(parents=True, exist_ok=True)
            if not key.endswith("/"):
                (folder / key).write_bytes(self._ask("GET", f"/{quote(key)}"))
        return folder


@contextmanager
def s3_bucket(folder):
    [port], log = free_ports(1), folder / "s3.log"

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    with serving(
        [tool("s3/bin/moto_server"), "-H", HOST, "-p", port], log, env=NO_METADATA
    ) as server:
        wait_until(is_listening, server, log)
        yield Bucket(f"http://{HOST}:{port}")


def put_delta_table(bucket, key, kept, deleted):
    """A Delta table of two files, of which its second version has dropped one."""
    types = {"int64": "long", "double": "double", "string": "string"}
    fields = [
        {"name": f.name, "type": types[str(f.type)], "nullable": True, "metadata": {}}
        for f in kept.schema
    ]
    about = {
        "id": "table",
        "format": {"provider": "parquet", "options": {}},
        "partitionColumns": [],
        "configuration": {},
    }
    about["schemaString"] = json.dumps({"type": "struct", "fields": fields})
    first = [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": about}]
    for name, table in {"kept.parquet": kept, "deleted.parquet": deleted}.items():
        bucket.put(f"{key}/{name}", content := saved(table))
        file = {"path": name, "size": len(content), "modificationTime": 0, "partitionValues": {}}
        first.append({"add": file | {"dataChange": True}})
    second = [{"remove": {"path": "deleted.parquet", "deletionTimestamp": 0, "dataChange": True}}]
    for version, actions in enumerate([first, second]):
        lines = "\n".join(map(json.dumps, actions))
        bucket.put(f"{key}/_delta_log/{version:020}.json", lines.encode())


def saved(table, write=pq.write_table):
    write(table, content := io.BytesIO())
    return content.getvalue()
