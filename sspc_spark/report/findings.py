"""What a run's summary and page are made from. Its size does not depend on the table's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from sspc_spark.model.description.describe import Description, MeasuredRule
from sspc_spark.report.figures import Figure, outcome_figure
from sspc_spark.report.names import cluster_names
from sspc_spark.report.traits import Trait, traits_of


class InputFacts(Protocol):
    """What reading an input showed. `RunFacts` has it, and so has a table before any search."""

    @property
    def skipped(self) -> dict[str, str]: ...

    @property
    def missing(self) -> dict[str, int]: ...

    @property
    def notes(self) -> list[str]: ...


@dataclass(frozen=True)
class ClusterFacts:
    """What the search says of a cluster; None where it cannot."""

    size: int  # its members, among them rows whose primary cluster is another
    columns: list[str] | None = None
    cores: int | None = None
    eps: float | None = None
    tau: int | None = None
    separation: float | None = None
    stability: float | None = None
    key: str | None = None  # shown with --previous


@dataclass(frozen=True)
class RunFacts:
    title: str  # the input's name
    search: str  # concise, exhaustive, subspace or sparse
    features: list[str]  # all that were searched; of many items, only some are described
    command: str | None = None  # repeats the run; None where Python made it
    given: frozenset[str] = frozenset()  # the options that differ from their defaults
    suggested_clusters: int | None = None  # where the rows form one population
    skipped: dict[str, str] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    scores: dict[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Portrait:
    """One cluster, as people are told of it."""

    number: int
    group: int  # its place in the description
    name: str
    rows: int  # whose primary cluster it is
    facts: ClusterFacts
    traits: list[Trait]  # the most telling first
    outcomes: list[Figure]
    rule: MeasuredRule | None


@dataclass(frozen=True)
class Findings:
    description: Description
    facts: Mapping[int, ClusterFacts]  # by number, for each described cluster
    run: RunFacts

    @property
    def rows(self) -> int:
        return int(self.description.groups.sizes.sum())

    @property
    def clustered_rows(self) -> int:
        return int(self.description.primary_sizes.sum())

    @property
    def cluster_count(self) -> int:
        return len(self.description.primary_sizes)

    def cluster_fields(self) -> dict[str, list[Any]]:
        """What the description adds to the clusters' table, by cluster number."""
        known = {portrait.number: portrait for portrait in self.portraits}
        portraits = [known.get(number) for number in range(max(known, default=-1) + 1)]
        rules = [portrait and portrait.rule for portrait in portraits]
        return {
            "name": [portrait and portrait.name for portrait in portraits],
            "rule": [rule and rule.sql for rule in rules],
            "rule_precision": [rule and rule.precision for rule in rules],
            "rule_recall": [rule and rule.recall for rule in rules],
        }

    def outcomes_of(self, group: int) -> list[Figure]:
        first = len(self.description.features.columns)
        columns = range(first, len(self.description.schema.columns))
        return [outcome_figure(self.description, column, group) for column in columns]

    @cached_property
    def portraits(self) -> list[Portrait]:
        """The described clusters, largest first."""
        description = self.description
        numbers = description.groups.clusters.tolist()
        traits = traits_of(description, [self.facts[number].columns for number in numbers])
        names = cluster_names(description, traits)
        return [
            Portrait(
                number=number,
                group=group,
                name=names[group],
                rows=int(description.groups.sizes[group]),
                facts=self.facts[number],
                traits=traits[group],
                outcomes=self.outcomes_of(group),
                rule=description.rules[group],
            )
            for group, number in enumerate(numbers)
        ]
