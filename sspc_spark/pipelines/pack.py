"""The pack job: what spark-submit must ship to workers on which nothing is installed."""

import io
import platform
import shlex
import tarfile
import zipfile
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import sspc_spark
from sspc_spark.engine.storage import LocalFolder
from sspc_spark.errors import UserError
from sspc_spark.options.pack import PackOptions
from sspc_spark.pipelines.context import Context
from sspc_spark.runs.manifest import write_json
from sspc_spark.runs.publishing import publishing

PACKAGE_ZIP = "sspc_spark.zip"
ENVIRONMENT = "environment.tar.gz"

_FROM_THE_CLUSTER = {"pyspark"}  # Spark puts its own on every worker's path
_LAUNCHER = """\
#!/bin/sh
# This machine's Python with the packed libraries, and (-S) with none of its own.
packed=$(cd "$(dirname "$0")/.." && pwd)
PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}$packed/site-packages" exec {python} -S "$@"
"""


def run_pack(context: Context, options: PackOptions) -> Path:
    output = context.output()
    if not isinstance(output, LocalFolder):
        raise UserError(f"pack writes on this machine, not to {output}: name a local --output")
    libraries = {} if options.zip_only else _libraries()
    with publishing(output, context.common.overwrite) as folder:
        assert isinstance(folder, LocalFolder)
        with context.stage("Packing"):
            _write_zip(folder.path / PACKAGE_ZIP)
            if libraries:
                _write_environment(folder.path / ENVIRONMENT, libraries, options.python)
        contents = {
            "sspc_spark": sspc_spark.__version__,
            "python": platform.python_version(),
            "platform": platform.platform(),
            "libraries": {name: found.version for name, found in sorted(libraries.items())},
        }
        write_json(folder, "pack.json", contents)
    return output.path


def _libraries() -> dict[str, Distribution]:
    """All that the package needs, as installed here: the workers get the driver's versions."""
    found: dict[str, Distribution] = {}
    pending = ["sspc-spark"]
    while pending:
        name = pending.pop()
        if name in found or name in _FROM_THE_CLUSTER:
            continue
        try:
            found[name] = distribution(name)
        except PackageNotFoundError:
            raise UserError(f"{name} is not installed: pip install . in the checkout") from None
        for needed in map(Requirement, found[name].requires or ()):
            if needed.marker is None or needed.marker.evaluate({"extra": ""}):
                pending.append(canonicalize_name(needed.name))
    del found["sspc-spark"]
    for name, library in found.items():
        if not library.files or (library.read_text("INSTALLER") or "").strip() == "conda":
            raise UserError(
                f"{name} was not installed by pip, so its files are not known: pack from a "
                "virtual environment, or add --zip-only and pack the rest with conda-pack"
            )
    return found


def _write_zip(target: Path) -> None:
    package = Path(sspc_spark.__file__).parent
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(package.rglob("*")):
            name = path.relative_to(package.parent)
            if "__pycache__" not in name.parts:
                archive.write(path, name)


def _write_environment(target: Path, libraries: dict[str, Distribution], python: str) -> None:
    script = _LAUNCHER.format(python=shlex.quote(python)).encode()
    launcher = tarfile.TarInfo("bin/python")
    launcher.size, launcher.mode = len(script), 0o755
    with tarfile.open(target, "w:gz", compresslevel=1, dereference=True) as archive:
        archive.addfile(launcher, io.BytesIO(script))
        for library in libraries.values():
            for file in library.files or ():
                source = Path(file.locate())
                if ".." not in file.parts and source.is_file():  # `..` leads to console scripts
                    archive.add(source, f"site-packages/{file}")
