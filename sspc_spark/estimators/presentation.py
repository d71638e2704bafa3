"""What a fitted estimator tells people: a summary, profiles, SQL and the report."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from sspc_spark.compute.threads import ThreadSpread
from sspc_spark.errors import UserError
from sspc_spark.model.clusters import Cluster
from sspc_spark.model.description.describe import describe
from sspc_spark.model.description.items import MOST_ITEMS, count_holders, telling_items
from sspc_spark.model.description.labelled import LabelledArray
from sspc_spark.model.schema import Schema
from sspc_spark.options.cluster import ClusterOptions
from sspc_spark.options.density import DensityOptions
from sspc_spark.reading.arrays import Features, read_array
from sspc_spark.reading.names import find_names
from sspc_spark.report.findings import ClusterFacts, Findings, RunFacts
from sspc_spark.report.page import framed
from sspc_spark.report.run_page import run_page
from sspc_spark.runs.model import Model
from sspc_spark.runs.profiles import profiles_table
from sspc_spark.search.stability import stabilities


def split_outcomes(
    data: Any, features: Features, wanted: Iterable[str | int] | None
) -> tuple[Features, Features | None]:
    """The features without the columns to describe, and those columns."""
    if not (wanted := [wanted] if isinstance(wanted, str) else list(wanted or ())):
        return features, None
    named = [features.names[one] if isinstance(one, int) else one for one in wanted]
    positions = find_names(named, features.names, "describe")
    every = features if set(positions) <= set(features.positions) else read_array(data)
    if left_out := [name for name in named if name in every.skipped]:
        raise UserError(f"{left_out[0]!r} cannot be described: {every.skipped[left_out[0]]}")
    if not (others := [at for at in features.positions if at not in positions]):
        raise UserError("there is no column to cluster beside those to describe")
    skipped = {name: why for name, why in features.skipped.items() if name not in named}
    return _only(features, others)._replace(skipped=skipped), _only(every, positions)


def _only(features: Features, positions: list[int]) -> Features:
    places = [features.positions.index(at) for at in positions]
    schema = Schema(tuple(features.schema.columns[at] for at in places))
    values = features.values.take(places, axis=1)
    return features._replace(values=values, schema=schema, positions=positions)


class Presentation:
    """A mixin. `fit` ends by calling `_describe`."""

    model_: Model
    labels_: np.ndarray
    stability: int

    def _describe(
        self,
        features: Features,
        outcomes: Features | None,
        clusters: Sequence[Cluster],
        options: DensityOptions,
        notes: list[str],
    ) -> None:
        """`clusters` name their columns by position among the features."""
        values, schema, labels = features.values, features.schema, self.labels_
        names, separations = schema.names, self.model_.labeller.separations
        recurrence: list[float | None] = []
        if repeats := ClusterOptions(stability=self.stability).stability:
            labelled = LabelledArray(values, labels, dense=not schema.of_items)
            recurrence = stabilities(labelled, schema, options, repeats, ThreadSpread())
        facts = {
            number: ClusterFacts(
                size=len(one.rows),
                columns=[names[at] for at in one.columns],
                cores=len(one.cores),
                eps=one.eps,
                tau=one.tau,
                separation=separations[number] if separations else None,
                stability=recurrence[number] if number < len(recurrence) else None,
            )
            for number, one in enumerate(clusters)
        }
        sizes = np.bincount(labels + 1, minlength=len(clusters) + 1)[1:]
        if sparse.issparse(values) and len(names) > MOST_ITEMS:
            held = sparse.coo_array(values)
            holders = count_holders(labels[held.row], held.col, (len(sizes), len(names)))
            items = telling_items(holders, sizes, len(labels))
            values, schema = values[:, items], Schema(tuple(schema.columns[at] for at in items))
        if sparse.issparse(values):
            values = (values != 0).astype(np.float64)  # held or not, as in a run
        if outcomes:
            values = np.hstack([values, outcomes.values])
        described = outcomes.schema if outcomes else Schema(())
        description = describe(LabelledArray(values, labels), schema, described, sizes, {})
        run = RunFacts(
            title=type(self).__name__,
            search=options.kind,
            features=names,
            given=options.given(),
            suggested_clusters=self.model_.labeller.suggested_clusters,
            skipped=features.skipped,
            notes=notes,
        )
        self._findings = Findings(description, facts, run)
        self.model_ = replace(self.model_, case=description.case)

    def summary(self) -> pd.DataFrame:
        """A row for each cluster, with the columns of a run's `clusters/` and each outcome."""
        check_is_fitted(self)
        findings = self._findings
        told = pd.DataFrame(findings.cluster_fields())
        facts = pd.DataFrame(
            map(vars, findings.facts.values()), columns=list(vars(ClusterFacts(0)))
        )
        sizes = findings.description.primary_sizes
        table = pd.DataFrame({"name": told["name"]}, pd.RangeIndex(len(sizes), name="cluster"))
        table = table.assign(primary_size=sizes, share=sizes / findings.rows)
        for portrait in findings.portraits:
            for figure in portrait.outcomes:
                table.loc[portrait.number, figure.label] = figure.value(portrait.group)
        measures = facts[["separation", "stability"]].astype(float)
        rest = facts[["size", "cores", "columns", "eps", "tau"]]
        return pd.concat([table, measures, told.drop(columns="name"), rest], axis=1).rename_axis(
            "cluster"
        )

    def profiles(self) -> pd.DataFrame:
        """As a run's `profiles/`."""
        check_is_fitted(self)
        return profiles_table(self._findings.description).to_pandas()

    def to_sql(self, dialect: str = "spark") -> str:
        """One CASE expression that approximates `predict`, as `sspc sql` prints it."""
        check_is_fitted(self)
        return self.model_.to_sql(dialect)

    def save_report(self, path: str | PathLike[str]) -> None:
        check_is_fitted(self)
        Path(path).write_text(run_page(self._findings), encoding="utf-8")

    def _repr_mimebundle_(self, **settings: Any) -> dict[str, str]:
        """A notebook shows a fitted model as its report."""
        if not hasattr(self, "_findings"):
            return super()._repr_mimebundle_(**settings)  # type: ignore[misc]
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    @property
    def _repr_html_(self) -> Any:
        """A property, as scikit-learn's is."""
        if not hasattr(self, "_findings"):
            return super()._repr_html_  # type: ignore[misc]
        return lambda: str(framed(run_page(self._findings)))
