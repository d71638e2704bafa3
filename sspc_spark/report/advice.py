"""What an empty result means, and what could change it in this run."""

from sspc_spark.model.schema import Kind
from sspc_spark.options.declare import flag
from sspc_spark.report.findings import Findings
from sspc_spark.report.wording import listed

_MANY_COLUMNS = 20  # for tilted planes to be a likely cause
_MANY_BLANKS = 0.2  # of a column's rows


def why_nothing(findings: Findings) -> tuple[str, list[str]]:
    run = findings.run

    def option(name: str, value: object = None) -> str:
        if run.command is None:
            return name if value is None else f"{name}={value}"
        return flag(name) if value is None else f"{flag(name)} {value}"

    def those_given(*names: str) -> str:
        return listed([option(name) for name in names if name in run.given], len(names))

    gappy = [name for name, count in run.missing.items() if count > _MANY_BLANKS * findings.rows]
    gaps = [f"Leave out {listed(gappy, 5)}: a row with a blank there takes no part."] * bool(gappy)
    if run.search == "sparse":
        return "Rows that are all zeros or have a missing value cannot be clustered.", gaps
    if run.search != "concise":
        units = "the input's units" if "scale" in run.given else "units of which a column has 100"
        return f"Too few rows have {option('tau')} neighbours within {option('eps')}.", [
            f"Raise {option('eps')}, which is in {units}, or lower {option('tau')}.",
            *[f"Lower {option('min_size')}."] * ("min_size" in run.given),
            *gaps,
            f"Leave out {those_given('search', 'subspaces', 'eps', 'tau')}: the default search "
            "needs no settings.",
        ]
    if limits := those_given("eps", "tau", "min_size"):
        return f"No group met your {limits}.", [
            f"Leave out {limits}, to see what groups there are."
        ]
    count = run.suggested_clusters
    tries = [
        f"To cut it into segments all the same, give {option('clusters', count or 'K')}"
        + ("." if count else ", with K the number that you can act on.")
    ]
    features = findings.description.features
    if len(features.positions(Kind.NUMBER)) >= _MANY_COLUMNS:
        search = "sspc sparse" if run.command else "SparseSubspaceClustering"
        tries.append(f"If the rows are images or embeddings, try {search}, which finds planes.")
    return "The rows form one population: no group stands apart from the rest.", tries
