"""The measures' names, in the order in which they are printed."""

LABEL_MEASURES = ("f1", "matched_f1", "one_minus_entropy", "coverage", "accuracy", "ari", "nmi")
TRUTH_MEASURES = ("e4sc", "one_minus_rnia", "one_minus_ce", "coverage")
DENSITY_MEASURES = (
    "f1",
    "matched_f1",
    "e4sc",
    "one_minus_rnia",
    "one_minus_ce",
    "one_minus_entropy",
    "coverage",
    "accuracy",
    "ari",
    "nmi",
)
SPARSE_MEASURES = ("preserving", "representation_error")

Scores = dict[str, float | None]
