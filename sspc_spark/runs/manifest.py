"""run.json: how a run was made and what it holds. It is written last."""

import json
from dataclasses import dataclass, fields
from typing import Any, Self

from sspc_spark.engine.storage import Folder
from sspc_spark.errors import UserError
from sspc_spark.model.scaling import Scaling
from sspc_spark.model.schema import Schema

FORMAT = 2
MANIFEST = "run.json"


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT  # of the stored tables; an opened run of format 1 still says 1
    input: str
    command: str
    search: str  # concise, exhaustive, subspace or sparse
    plan: str | None  # None in a sparse run of format 1
    settings: dict[str, Any]
    rows: int
    fingerprint: str
    reading: dict[str, Any]
    schema: Schema
    skipped: dict[str, str]
    missing: dict[str, int]
    notes: list[str]
    scaling: Scaling
    counts: dict[str, int]  # the same under every plan
    work: dict[str, int]  # what the plan did to get there
    scores: dict[str, float | None]
    keys: dict[str, Any]
    rule: str | None = None  # by which a sparse run assigns rows
    seconds: float
    timings: dict[str, float]
    versions: dict[str, str]

    @property
    def features(self) -> list[str]:
        return self.schema.names

    def as_json(self) -> dict[str, Any]:
        typed = {"schema": self.schema.as_json(), "scaling": self.scaling.as_json()}
        return vars(self) | typed | {"features": self.features}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        typed: dict[str, Any] = {
            "schema": Schema.from_json(stored["schema"]),
            "scaling": Scaling.from_json(stored["scaling"]),
        }
        return cls(**{field.name: stored[field.name] for field in fields(cls)} | typed)


def check_format(stored_format: int, folder: Folder) -> None:
    if stored_format > FORMAT:
        raise UserError(
            f"{folder} has format {stored_format}, and this version of sspc reads up to "
            f"format {FORMAT}; upgrade sspc_spark"
        )


def write_json(folder: Folder, name: str, content: dict[str, Any]) -> None:
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    folder.write_text(name, text + "\n")
