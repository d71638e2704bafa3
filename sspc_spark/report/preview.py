"""What `--dry-run` prints."""

from dataclasses import dataclass

from sspc_spark.report.summary import about_the_input
from sspc_spark.report.wording import counted, duration, listed, printable

_FEATURES = 60


@dataclass(frozen=True)
class Preview:
    rows: int
    features: list[str]
    skipped: dict[str, str]
    missing: dict[str, int]
    notes: list[str]
    search: str
    slots: int
    seconds: float
    budget: float


def preview_text(preview: Preview) -> str:
    verdict = "within" if preview.seconds <= preview.budget else "more than"
    cost = "under a second" if preview.seconds < 1 else f"about {duration(preview.seconds)}"
    lines = [
        f"{counted(preview.rows, 'row')}, {counted(len(preview.features), 'feature')}: "
        f"{listed(preview.features, _FEATURES)}.",
        *about_the_input(preview),
        f"Predicted cost: the {preview.search} search takes {cost} on "
        f"{counted(preview.slots, 'core')}, {verdict} the --time-budget of "
        f"{duration(preview.budget)}. Starting Spark, reading and storing come on top.",
        "This was a dry run: nothing was written.",
    ]
    return "\n".join(map(printable, lines))
