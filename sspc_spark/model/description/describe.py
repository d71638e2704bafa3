"""Describing a clustering in two passes: a sample, and counts over all rows."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sspc_spark.model.description.bins import MOST_GROUPS, Bins, binned
from sspc_spark.model.description.contrast import contrasts
from sspc_spark.model.description.labelled import Labelled, LabelledBlock
from sspc_spark.model.description.profiles import (
    Counts,
    Edges,
    Profiles,
    count_block,
    edges_from,
    profiles_from,
)
from sspc_spark.model.description.rule_search import find_rules
from sspc_spark.model.description.rules import DecisionList
from sspc_spark.model.description.sample import FEWEST_A_GROUP, Groups, Sample, stratified_sample
from sspc_spark.model.description.sql import StandIns, case_sql, in_dialect, rule_sql
from sspc_spark.model.schema import Schema

_WHOLE_CELLS = 2_000_000  # a table up to this size is its own sample, so its medians are exact
_SAMPLE_CELLS, _SAMPLE_ROWS = 8_000_000, 30_000
_RULE_ROWS, _RULE_COLUMNS = 10_000, 48


@dataclass(frozen=True)
class MeasuredRule:
    sql: str  # in Spark's dialect
    precision: float  # both of the rule alone, on all rows
    recall: float


@dataclass(frozen=True)
class Description:
    features: Schema
    outcomes: Schema  # their columns follow the features' in `profiles` and `sample`
    primary_sizes: np.ndarray  # by cluster number
    groups: Groups
    profiles: Profiles
    sample: Sample
    bins: Bins  # of the sample's features
    rules: list[MeasuredRule | None]  # by group
    case: str  # the SQL for a row's cluster, to be passed through `in_dialect`
    agreeing_rows: int  # to which `case` gives their primary cluster

    @property
    def agreement(self) -> float:
        return self.agreeing_rows / int(self.groups.sizes.sum())

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.features.columns + self.outcomes.columns)


def describe(
    labelled: Labelled, features: Schema, outcomes: Schema, sizes: np.ndarray, stand_ins: StandIns
) -> Description:
    """`sizes` are the number of rows that have each cluster as their label."""
    schema = Schema(features.columns + outcomes.columns)
    width = len(schema.columns)
    affordable = max(12, _SAMPLE_CELLS // (width * FEWEST_A_GROUP))
    groups = Groups.largest(sizes, labelled.count, min(MOST_GROUPS, affordable))
    is_small = labelled.count * width <= _WHOLE_CELLS
    rows = labelled.count if is_small else min(_SAMPLE_ROWS, _SAMPLE_CELLS // width)
    sample = stratified_sample(labelled, groups, rows)
    edges = edges_from(sample, schema)
    sample = sample.thinned(_RULE_ROWS)
    bins = binned(sample, features)
    rules = find_rules(sample, bins, _rule_columns(sample, bins, features))
    counts, (met, own, right) = labelled.fold(partial(_counted, groups, edges, rules), _added)
    measured = [
        MeasuredRule(
            in_dialect(rule_sql(rule, features, stand_ins), "spark"), hits / all_met, hits / size
        )
        if hits
        else None
        for rule, all_met, hits, size in zip(rules.rules, met, own, groups.sizes, strict=False)
    ]
    undescribed = sizes.sum() - groups.sizes[:-1].sum()  # -1 is the wrong answer for these
    return Description(
        features=features,
        outcomes=outcomes,
        primary_sizes=sizes,
        groups=groups,
        profiles=profiles_from(counts, edges, schema),
        sample=sample,
        bins=bins,
        rules=measured,
        case=case_sql(rules, groups.clusters.tolist(), features, stand_ins),
        agreeing_rows=int(right[:-1].sum() + max(0, right[-1] - undescribed)),
    )


def _rule_columns(sample: Sample, bins: Bins, features: Schema) -> list[np.ndarray]:
    """Each group's most telling columns. Names break ties, so the columns' order cannot."""
    by_name, groups = np.argsort(features.names), range(len(sample.sizes) - 1)
    if len(by_name) <= _RULE_COLUMNS:
        return [by_name for _ in groups]
    everyone, chosen = bins.histograms(sample.weights), []
    for group in groups:
        ours = bins.histograms(sample.weights * (sample.groups == group))
        excess = contrasts(bins, ours, everyone - ours).excess[by_name]
        chosen.append(by_name[np.argsort(-excess, kind="stable")[:_RULE_COLUMNS]])
    return chosen


_Totals = tuple[Counts, np.ndarray]


def _counted(groups: Groups, edges: Edges, rules: DecisionList, block: LabelledBlock) -> _Totals:
    own = groups.by_label[block.labels]
    return count_block(edges, block.values, own), rules.count_block(block.values, own)


def _added(a: _Totals, b: _Totals) -> _Totals:
    return a[0] + b[0], a[1] + b[1]
