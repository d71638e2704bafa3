"""Files by URI: through Spark's Hadoop where the JVM is at hand, and otherwise through Arrow."""

import re
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import pyarrow as pa

from sspc_spark.errors import UserError
from sspc_spark.redaction import without_credentials

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Entry(NamedTuple):
    name: str
    is_folder: bool
    size: int


class FileSystem(Protocol):
    def entry(self, uri: str) -> Entry | None: ...

    def entries(self, uri: str) -> list[Entry]:
        """What a folder holds."""

    def read(self, uri: str, start: int, length: int) -> bytes: ...

    def write(self, uri: str, content: bytes) -> None:
        """With the folders above it."""

    def make_folder(self, uri: str) -> None: ...

    def delete(self, uri: str) -> None:
        """A file, or a folder with all it holds, if it is there."""

    def rename(self, old: str, new: str) -> None:
        """A file or a folder, to a place that is free."""


class HadoopFiles:
    """Has the file systems, settings and credentials that Spark has."""

    def __init__(self, spark: "SparkSession", uri: str) -> None:
        from py4j.protocol import Py4JJavaError

        jvm: Any = spark.sparkContext._jvm
        self._path, self._streams = jvm.org.apache.hadoop.fs.Path, jvm.org.apache.commons.io.IOUtils
        settings = spark._jsparkSession.sessionState().newHadoopConf()
        try:
            self._files = self._path(uri).getFileSystem(settings)
        except Py4JJavaError as error:
            raise UserError(
                f"Spark cannot open {without_credentials(uri)}: "
                f"{error.java_exception.getMessage()}. Check that it has the file system's jars "
                "and settings; Amazon S3 is s3a:// and needs hadoop-aws"
            ) from None

    def qualified(self, path: str) -> str:
        """A path without a scheme as Spark's writers take it: on the default file system."""
        full = self._files.makeQualified(self._path(path))
        return full.toUri().getPath() if full.toUri().getScheme() == "file" else full.toString()

    def entry(self, uri: str) -> Entry | None:
        path = self._path(uri)
        return self._entry(self._files.getFileStatus(path)) if self._files.exists(path) else None

    def entries(self, uri: str) -> list[Entry]:
        return [self._entry(status) for status in self._files.listStatus(self._path(uri))]

    def _entry(self, status: Any) -> Entry:
        return Entry(status.getPath().getName(), status.isDirectory(), status.getLen())

    def read(self, uri: str, start: int, length: int) -> bytes:
        with closing(self._files.open(self._path(uri))) as stream:
            stream.seek(start)
            return bytes(self._streams.toByteArray(stream, length))

    def write(self, uri: str, content: bytes) -> None:
        with closing(self._files.create(self._path(uri), True)) as stream:
            stream.write(bytearray(content))

    def make_folder(self, uri: str) -> None:
        self._files.mkdirs(self._path(uri))

    def delete(self, uri: str) -> None:
        self._files.delete(self._path(uri), True)

    def rename(self, old: str, new: str) -> None:
        if not self._files.rename(self._path(old), self._path(new)):
            raise OSError(f"could not rename {old} to {new}")


class ArrowFiles:
    """For a client of Spark Connect, which must reach the store with its own credentials."""

    def __init__(self, uri: str) -> None:
        from pyarrow import fs

        self._fs, self._root = fs, re.findall(r"^[^/]+(?://[^/]*)?", uri)[0]
        try:
            self._files, self._top = fs.FileSystem.from_uri(
                re.sub("^s3a:", "s3:", self._root) + "/"
            )
        except (pa.ArrowException, OSError) as error:
            raise UserError(
                f"cannot open {without_credentials(uri)}: {error}. Under Spark Connect this "
                "machine must reach the folder too, with credentials in its environment"
            ) from None

    def _path(self, uri: str) -> str:
        return self._top.rstrip("/") + uri.removeprefix(self._root).rstrip("/")

    def entry(self, uri: str) -> Entry | None:
        info = self._files.get_file_info(self._path(uri))
        return None if info.type == self._fs.FileType.NotFound else self._entry(info)

    def entries(self, uri: str) -> list[Entry]:
        listed = self._files.get_file_info(self._fs.FileSelector(self._path(uri)))
        return list(map(self._entry, listed))

    def _entry(self, info: Any) -> Entry:
        return Entry(info.base_name, not info.is_file, info.size or 0)

    def read(self, uri: str, start: int, length: int) -> bytes:
        with self._files.open_input_file(self._path(uri)) as file:
            return file.read_at(length, start)

    def write(self, uri: str, content: bytes) -> None:
        self.make_folder(uri.rpartition("/")[0])
        with self._files.open_output_stream(self._path(uri), compression=None) as file:
            file.write(content)

    def make_folder(self, uri: str) -> None:
        self._files.create_dir(self._path(uri))

    def delete(self, uri: str) -> None:
        if entry := self.entry(uri):
            (self._files.delete_dir if entry.is_folder else self._files.delete_file)(
                self._path(uri)
            )

    def rename(self, old: str, new: str) -> None:
        if not ((entry := self.entry(old)) and entry.is_folder):
            self._files.move(self._path(old), self._path(new))
            return
        self.make_folder(new)  # an object store moves only files
        for inner in self.entries(old):
            self.rename(f"{old}/{inner.name}", f"{new}/{inner.name}")
        self.delete(old)
