"""A few words for each cluster, such as "Month-to-month, Fiber optic, low tenure"."""

import re
from collections import Counter

import numpy as np

from sspc_spark.model.description.describe import Description
from sspc_spark.model.description.profiles import ALL_ROWS
from sspc_spark.model.schema import Kind
from sspc_spark.report.figures import Figure, Form, yes_code
from sspc_spark.report.traits import Trait

_MOST_PHRASES, _LONGEST = 3, 70
_NONE = ("no", "none")
_LEAST_GAIN = 0.15  # of a further phrase: its share of the cluster less that of its lookalikes
_FEW_LOOKALIKES = 0.03  # as a share of the cluster; then the name is enough
_HARDLY, _MOSTLY = 0.2, 0.5  # shares of the cluster, for "no" and for a plain statement
_FAR = 0.93  # a median beyond this share of all rows is very high


def cluster_names(description: Description, traits: list[list[Trait]]) -> list[str]:
    """By group, and all different. Namesakes give their typical values in place of words."""
    chosen = [_telling(description, group, own) for group, own in enumerate(traits)]
    names = [_name(group, own, exact=False) for group, own in enumerate(chosen)]
    uses = Counter(names)
    names = [_name(g, chosen[g], exact=True) if uses[n] > 1 else n for g, n in enumerate(names)]
    uses, numbers = Counter(names), description.groups.clusters
    return [f"{n} ({numbers[g]})" if uses[n] > 1 else n for g, n in enumerate(names)]


def _telling(description: Description, group: int, traits: list[Trait]) -> list[Trait]:
    """Each further trait best rules out the other rows that fit the name so far."""
    sample = description.sample
    ours = sample.weights * (sample.groups == group)
    lookalikes = sample.weights - ours
    holds = np.array([trait.holds() for trait in traits], float)
    chosen: list[int] = []
    while len(chosen) < min(_MOST_PHRASES, len(traits)) and lookalikes.any():
        gains = (holds @ ours / ours.sum() - holds @ lookalikes / lookalikes.sum()).round(9)
        gains[chosen] = -1
        best = int(gains.argmax()) if chosen else 0
        if chosen and gains[best] < _LEAST_GAIN:
            break
        chosen.append(best)
        lookalikes = lookalikes * holds[best]
        is_item = traits[best].figure.column.kind == Kind.ITEM  # one item is no taste
        if is_item:
            lookalikes = sample.weights - ours
        elif lookalikes.sum() < _FEW_LOOKALIKES * ours.sum():
            break
    return [traits[at] for at in chosen]


def _name(group: int, traits: list[Trait], exact: bool) -> str:
    phrases = [_phrase(group, trait, exact) for trait in traits]
    while len(phrases) > 1 and sum(map(len, phrases)) > _LONGEST and not exact:
        phrases.pop()
    return ("; " if "," in "".join(phrases) else ", ").join(phrases) or "all rows"


def _phrase(group: int, trait: Trait, exact: bool) -> str:
    figure = trait.figure
    description, name = figure.description, figure.name
    if figure.form == Form.CATEGORY:
        return "often " * (figure.value(group) < _MOSTLY) + _category_phrase(figure)
    nonzero, overall = description.profiles.nonzero[[group, ALL_ROWS], figure.position]
    if nonzero < min(_HARDLY, overall):
        return f"no {name}"
    if figure.column.kind == Kind.ITEM and nonzero >= overall:
        return name
    if figure.form == Form.NONZERO:
        return f"seldom {name}" if nonzero < overall else "often " * int(nonzero < _MOSTLY) + name
    if exact or not trait.end:
        return f"{name} near {figure.text(group)}"
    values, median = description.sample.values[:, figure.position], figure.value(group)
    weights = description.sample.weights * (values == values)
    is_far = (
        weights @ (values < median if trait.end > 0 else values > median) > _FAR * weights.sum()
    )
    return f"{'very ' * int(is_far)}{'high' if trait.end > 0 else 'low'} {name}"


def _category_phrase(figure: Figure) -> str:
    text = figure.category
    categories, yes = figure.column.categories, yes_code(figure.column)
    if (yes is not None and len(categories) == 2) or figure.code == yes or text.lower() in _NONE:
        return figure.name if figure.code == yes else f"no {figure.name}"
    if re.search(r"[^\W\d]{2}[ -][^\W\d]{2}", text):  # such as "Fiber optic": it speaks for itself
        return text
    return f"{figure.name} {text}" if len(text) > 2 else figure.label
