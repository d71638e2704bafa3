"""What a run's summary and page are made from. Its size does not depend on the table's."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np


class InputFacts(Protocol):
    """What reading an input showed. `Findings` has it, and so has a table before any search."""

    @property
    def skipped(self) -> dict[str, str]: ...

    @property
    def missing(self) -> dict[str, int]: ...

    @property
    def notes(self) -> list[str]: ...


@dataclass(frozen=True)
class ClusterFinding:
    number: int
    size: int
    cores: int
    columns: list[str]
    low: list[float]  # the members' range in each of `columns`, in the input's units
    high: list[float]
    eps: float | None  # None in a sparse run
    tau: int | None
    sample: np.ndarray  # some members × `columns`, in the input's units
    key: str | None = None  # stable from run to run; shown with --previous


@dataclass(frozen=True)
class Findings:
    title: str  # the input's name
    command: str  # reproduces the run
    search: str  # concise, exhaustive, subspace or sparse
    rows: int
    clustered_rows: int
    cluster_count: int
    top: list[ClusterFinding]  # the best few, by rank
    overlap: np.ndarray  # top × top: the rows that two clusters share
    features: list[str]
    ranges: dict[str, tuple[float, float]]  # over all rows, for each column of a top cluster
    sample: dict[str, np.ndarray]  # the same few rows of each such column; NaN where missing
    seconds: float
    skipped: dict[str, str] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    scores: dict[str, float | None] = field(default_factory=dict)
