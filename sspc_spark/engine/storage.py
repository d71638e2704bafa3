"""Folders of Parquet and text: on this machine, or on any file system that Spark has."""

import re
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from sspc_spark.engine.engines import spark_engine
from sspc_spark.engine.file_systems import Entry, FileSystem
from sspc_spark.engine.rows import GetSpark, LocalRows, Rows, SparkRows
from sspc_spark.errors import UserError
from sspc_spark.redaction import without_credentials

# Stored tables up to this many values are read at the driver, without Spark.
LOCAL_VALUES = 20_000_000
# Ends the hidden name that a JSON file has while its folder is being moved.
MOVING = ".moving"


class Folder(ABC):
    """A place, which need not exist yet."""

    get_spark: GetSpark

    @property
    @abstractmethod
    def uri(self) -> str:
        """As Spark and Hadoop take it."""

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    @abstractmethod
    def parent(self) -> "Folder": ...

    @abstractmethod
    def child(self, name: str) -> "Folder": ...

    @abstractmethod
    def exists(self, name: str = "") -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def names(self) -> list[str]:
        """What it holds, sorted; nothing if it is not there."""

    @abstractmethod
    def files(self) -> dict[str, int]:
        """The size in bytes of each file or link below, by its path from here, with slashes."""

    @abstractmethod
    def size(self, name: str = "") -> int:
        """Of a file, in bytes."""

    @abstractmethod
    def read_bytes(self, name: str = "", start: int = 0, most: int = sys.maxsize) -> bytes: ...

    def read_text(self, name: str) -> str:
        return self.read_bytes(name).decode()

    @abstractmethod
    def write_bytes(self, name: str, content: bytes) -> None:
        """Write a file, with the folders above it, so that it is seen whole or not at all."""

    def write_text(self, name: str, text: str) -> None:
        self.write_bytes(name, text.encode())

    @abstractmethod
    def delete(self, name: str = "") -> None: ...

    @abstractmethod
    def move_to(self, target: "Folder") -> None:
        """Rename to a place that is free, such that the JSON files in it appear last."""

    def is_shared(self) -> bool:
        """Whether every executor sees this folder."""
        return True

    def read_rows(self, name: str) -> Rows:
        return SparkRows(self.get_spark().read.parquet(glob_escaped(self.child(name).uri)))

    def write_rows(self, name: str, rows: Rows) -> Rows:
        """Store `rows` as the Parquet folder `name`; what is returned is cheap to use again."""
        rows.frame(self.get_spark()).write.parquet(self.child(name).uri)
        return rows if isinstance(rows, LocalRows) else self.read_rows(name)


def glob_escaped(uri: str) -> str:
    """For Spark and Hadoop, which take a path as a pattern."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)


def folder_at(location: str, get_spark: GetSpark) -> Folder:
    """A path without a scheme is on this machine."""
    if local := re.fullmatch(r"file:(?://(?:localhost)?)?(/.*)", location):
        return LocalFolder(Path(unquote(local[1])).resolve(), get_spark)
    if re.match(r"[a-zA-Z][\w+.-]+:/", location):
        if re.match(r"[^/]+//[^/@:]+:(?!\d+/).*@", location):
            raise UserError(
                f"{without_credentials(location)} holds a password, which Spark would write to "
                "its logs: give it in Spark's settings or the environment instead"
            )
        return RemoteFolder(location.rstrip("/"), get_spark)
    return LocalFolder(Path(location).expanduser().resolve(), get_spark)


@dataclass(frozen=True)
class LocalFolder(Folder):
    path: Path
    get_spark: GetSpark

    def __str__(self) -> str:
        return str(self.path)

    @property
    def uri(self) -> str:
        return f"file://{self.path}"

    @property
    def parent(self) -> "LocalFolder":
        return LocalFolder(self.path.parent, self.get_spark)

    def child(self, name: str) -> "LocalFolder":
        return LocalFolder(self.path / name, self.get_spark)

    def exists(self, name: str = "") -> bool:
        return (self.path / name).exists()

    def is_folder(self) -> bool:
        return self.path.is_dir()

    def names(self) -> list[str]:
        return sorted(entry.name for entry in self.path.iterdir()) if self.is_folder() else []

    def files(self) -> dict[str, int]:
        found = [path for path in self.path.rglob("*") if path.is_symlink() or not path.is_dir()]
        return {path.relative_to(self.path).as_posix(): path.lstat().st_size for path in found}

    def size(self, name: str = "") -> int:
        return (self.path / name).stat().st_size

    def read_bytes(self, name: str = "", start: int = 0, most: int = sys.maxsize) -> bytes:
        with (self.path / name).open("rb") as file:
            file.seek(start)
            return file.read(min(most, self.size(name)))

    def write_bytes(self, name: str, content: bytes) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        unfinished = self.path / f".{name}.part"
        unfinished.write_bytes(content)
        unfinished.replace(self.path / name)

    def delete(self, name: str = "") -> None:
        if (self.path / name).is_dir():
            shutil.rmtree(self.path / name)
        else:
            (self.path / name).unlink(missing_ok=True)

    def move_to(self, target: Folder) -> None:
        assert isinstance(target, LocalFolder)
        self.path.rename(target.path)

    def read_rows(self, name: str) -> Rows:
        files = sorted((self.path / name).glob("[!._]*.parquet"))
        values = 0
        for footer in map(pq.read_metadata, files):
            for group in map(footer.row_group, range(footer.num_row_groups)):
                values += sum(group.column(c).num_values for c in range(group.num_columns))
            if values > LOCAL_VALUES:
                return super().read_rows(name)
        if not files:
            raise UserError(f"{self.path / name} is missing or holds no Parquet file")
        return LocalRows(pa.concat_tables(pq.ParquetFile(file).read() for file in files))

    def write_rows(self, name: str, rows: Rows) -> Rows:
        if not isinstance(rows, LocalRows):
            if not self.is_shared():  # or Spark would write on other disks, and report success
                raise UserError(
                    "--output is on the driver's own disk, which some executors cannot see: name "
                    "a folder that every machine mounts, or an s3a:// or hdfs:// URI"
                )
            super().write_rows(name, rows)
            return super().read_rows(name)
        (self.path / name).mkdir(parents=True)
        pq.write_table(rows.table, self.path / name / "part-00000.parquet", row_group_size=2**18)
        return rows

    def is_shared(self) -> bool:
        return self._is_seen_by_executors

    @cached_property
    def _is_seen_by_executors(self) -> bool:
        engine = spark_engine(self.get_spark())
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.path, prefix=".", suffix=".part") as sign:
            path = Path(sign.name)
            return engine.shares_disk or all(
                engine.run_tasks(lambda _: path.exists(), engine.slots)
            )


@dataclass(frozen=True)
class RemoteFolder(Folder):
    location: str
    get_spark: GetSpark

    def __str__(self) -> str:
        return without_credentials(self.location)

    @property
    def uri(self) -> str:
        return self.location

    @property
    def parent(self) -> "RemoteFolder":
        if re.fullmatch(r"[^/]+(//[^/]*)?", self.location):
            raise UserError(f"{self} is a whole bucket or file system: name a folder in it")
        return RemoteFolder(self.location.rpartition("/")[0], self.get_spark)

    def child(self, name: str) -> "RemoteFolder":
        return RemoteFolder(f"{self.location}/{name}", self.get_spark)

    @cached_property
    def _files(self) -> FileSystem:
        return spark_engine(self.get_spark()).file_system(f"{self.location}/")

    def exists(self, name: str = "") -> bool:
        return self._files.entry(self.child(name).uri) is not None

    def is_folder(self) -> bool:
        entry = self._files.entry(self.child("").uri)
        return entry is not None and entry.is_folder

    def _entries(self) -> list[Entry]:
        return self._files.entries(self.child("").uri) if self.is_folder() else []

    def names(self) -> list[str]:
        return sorted(entry.name for entry in self._entries())

    def files(self) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for name, is_folder, size in self._entries():
            if is_folder:
                sizes |= {f"{name}/{path}": n for path, n in self.child(name).files().items()}
            else:
                sizes[name] = size
        return sizes

    def size(self, name: str = "") -> int:
        if (entry := self._files.entry(self.child(name).uri)) is None:
            raise FileNotFoundError(f"{self.child(name)} does not exist")
        return entry.size

    def read_bytes(self, name: str = "", start: int = 0, most: int = sys.maxsize) -> bytes:
        return self._files.read(self.child(name).uri, start, min(most, self.size(name) - start))

    def write_bytes(self, name: str, content: bytes) -> None:
        self._files.write(self.child(f".{name}.part").uri, content)
        self.delete(name)
        self._rename(f".{name}.part", self.child(name))

    def delete(self, name: str = "") -> None:
        self._files.delete(self.child(name).uri)

    def _rename(self, name: str, target: "RemoteFolder") -> None:
        self._files.rename(self.child(name).uri, target.uri)

    def move_to(self, target: Folder) -> None:
        # An object store renames file by file, and a folder with its JSON looks finished.
        assert isinstance(target, RemoteFolder)
        self._files.make_folder(target.uri)
        for name in self.names():
            if name.endswith(".json"):
                self._rename(name, target.child(f".{name}{MOVING}"))
        self._merge_into(target)
        for name in target.names():
            if name.endswith(MOVING):
                target._rename(name, target.child(name[1 : -len(MOVING)]))
        self.delete()

    def _merge_into(self, target: "RemoteFolder") -> None:
        """Move what `target` lacks: an earlier move may have stopped at any point."""
        arrived = target.names()
        for name in self.names():
            if name not in arrived:
                self._rename(name, target.child(name))
            elif self.child(name).is_folder():
                self.child(name)._merge_into(target.child(name))
