"""What an unfinished sweep has done, kept in DIR/progress so that the same command resumes it."""

import json
import uuid
from typing import Any

from sspc_spark.engine.storage import Folder
from sspc_spark.errors import UserError
from sspc_spark.options.declare import flag
from sspc_spark.pipelines.sweep.grid import Grid
from sspc_spark.pipelines.sweep.passes import Outcome
from sspc_spark.runs.manifest import write_json
from sspc_spark.runs.ownership import MARKER, mark

PROGRESS = "progress"
_PLAN = "plan.json"
_CELLS = "cells-"


class Progress:
    """`identity` is all that the cells depend on: "data", and each setting by name."""

    def __init__(self, output: Folder, identity: dict[str, Any], overwrite: bool) -> None:
        self._output, self._folder = output, output.child(PROGRESS)
        self._identity = json.loads(json.dumps(identity))
        self._plan: dict[str, Any] = {}
        self.outcomes: list[Outcome] = []
        if not self._folder.exists(_PLAN):
            return
        try:
            plan = json.loads(self._folder.read_text(_PLAN))
            difference = self._difference(plan["identity"])
            if difference is None:
                self._plan, self.outcomes = plan, self._stored_outcomes()
        except (ValueError, KeyError, TypeError):
            difference = "damaged files"
        if difference is not None and not overwrite:
            raise UserError(
                f"{output} holds an unfinished sweep with {difference}, so it cannot be resumed; "
                "choose another folder, or add --overwrite to start again"
            )

    def _difference(self, stored: dict[str, Any]) -> str | None:
        for name, value in self._identity.items():
            if stored.get(name) != value:
                return f"other {name}" if name in ("data", "software") else f"another {flag(name)}"
        return None

    def _stored_outcomes(self) -> list[Outcome]:
        names = [name for name in self._folder.names() if name.startswith(_CELLS)]
        return [one for name in names for one in json.loads(self._folder.read_text(name))["cells"]]

    def grid(self, budget: float) -> Grid | None:
        """The grid that was laid. With another budget, other cells fit: lay it again."""
        return Grid.from_json(self._plan["grid"]) if self._plan.get("budget") == budget else None

    def begin(self, grid: Grid, budget: float) -> None:
        if not self._plan:
            self._folder.delete()
        if not self._output.exists(MARKER):
            mark(self._output)
        plan = {"identity": self._identity, "budget": budget, "grid": grid.as_json()}
        write_json(self._folder, _PLAN, plan)

    def add(self, outcomes: list[Outcome]) -> None:
        self.outcomes += outcomes
        finished = [outcome for outcome in outcomes if "skipped" not in outcome]
        write_json(self._folder, f"{_CELLS}{uuid.uuid4().hex[:12]}.json", {"cells": finished})
