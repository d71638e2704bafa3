"""The Params, generated from the command's options, with a getter and a setter for each."""

import re
from dataclasses import fields
from functools import partial
from typing import Any, Self, TypeVar

from pyspark.ml.param import Param, Params, TypeConverters

from sspc_spark.options.cluster import ClusterOptions
from sspc_spark.options.declare import Options
from sspc_spark.options.density import DensityOptions
from sspc_spark.options.reading import ReadingOptions

Group = TypeVar("Group", bound=Options)

_OPTIONS: dict[type[Options], list[str]] = {
    DensityOptions: [declared.name for declared in fields(DensityOptions)],
    ClusterOptions: ["plan", "stability"],
    ReadingOptions: ["id", "label", "columns", "exclude", "categories", "describe"],
}
_COLUMNS = {
    "featuresCol": ("features", "a vector or array of features, used unless `columns` is set"),
    "predictionCol": ("prediction", "output: the row's primary cluster, -1 for none"),
    "clustersCol": ("clusters", "output: all the row's clusters; '' leaves it out"),
    "statusCol": ("status", "output: clustered, no_cluster or missing_values; '' leaves it out"),
    "nearestCol": ("", "output, if named: the likeliest cluster, also for a row in none"),
    "probabilityCol": ("", "output, if named: the probability of the likeliest cluster"),
    "outlierCol": ("", "output, if named: the share of ordinary rows that are less unusual"),
    "outlierColumnCol": ("", "output, if named: the feature that is most unusual"),
}
_HELP = {
    "id": "the column or columns that name a row (default: rows are ordered by their features)",
    "label": "known classes; never a feature",
    "columns": "the features (default: featuresCol if it exists, else numbers and categories)",
}


def _camel(name: str) -> str:
    if name == "clusters":  # that is the model's table of clusters; Spark's own KMeans says k
        return "k"
    return re.sub(r"_(\w)", lambda match: match[1].upper(), name)


class SubspaceParams(Params):
    """What the estimator and its model share."""

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**{name: default for name, (default, _) in _COLUMNS.items()})
        for group, names in _OPTIONS.items():
            self._setDefault(**{_camel(name): getattr(group, name) for name in names})

    def setParams(self, **params: Any) -> Self:
        params = {"k" if name == "clusters" else name: value for name, value in params.items()}
        if unknown := [name for name in params if name not in _NAMES]:
            raise TypeError(f"there is no param {unknown[0]!r}; there are {', '.join(_NAMES)}")
        return self._set(**params)

    def setClusters(self, value: int | None) -> Self:
        return self._set(k=value)

    def getClusters(self) -> int | None:
        return self.getOrDefault("k")

    def _options(self, group: type[Group]) -> Group:
        return group(**{name: self.getOrDefault(_camel(name)) for name in _OPTIONS[group]})


def _checked(group: type[Options], name: str, value: Any) -> Any:
    """Refuses a wrong value when it is set, and gives one that can be saved as JSON."""
    plain = group(**{name: value}).as_json()[name]
    return value if type(value) in (int, float, str) and not isinstance(plain, list) else plain


def _declare(name: str, meaning: str, convert: Any) -> str:
    def get(self: Params) -> Any:
        return self.getOrDefault(name)

    def set_(self: Params, value: Any) -> Params:
        return self._set(**{name: value})

    get.__doc__ = set_.__doc__ = meaning
    setattr(SubspaceParams, name, Param(Params._dummy(), name, meaning, convert))
    setattr(SubspaceParams, f"get{name[0].upper()}{name[1:]}", get)
    setattr(SubspaceParams, f"set{name[0].upper()}{name[1:]}", set_)
    return name


_NAMES = [_declare(name, about[1], TypeConverters.toString) for name, about in _COLUMNS.items()] + [
    _declare(
        _camel(f.name), _HELP.get(f.name, f.metadata["help"]), partial(_checked, group, f.name)
    )
    for group, names in _OPTIONS.items()
    for f in fields(group)
    if f.name in names
]
