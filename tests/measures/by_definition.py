"""Every density measure straight from its definition, on Python sets."""

import math
from collections import Counter
from fractions import Fraction
from statistics import fmean

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score


def f1_of(a, b):
    return 2 * len(a & b) / (len(a) + len(b))


def best_matching(left, right, weight):
    table = np.array([weight(a, b) for a in left for b in right]).reshape(len(left), len(right))
    return table[linear_sum_assignment(table, maximize=True)].sum()


def label_measures(clusters, primary, labels):
    """`clusters` are sets of rows; `primary` and `labels` have an entry for each row."""
    rows = [row for row, label in enumerate(labels) if label is not None]
    if not rows:
        return {}
    names = sorted({labels[row] for row in rows})
    classes = [{row for row in rows if labels[row] == name} for name in names]
    groups = [{row for row in rows if primary[row] == number} for number in range(len(clusters))]
    clusters = [kept for cluster in clusters if (kept := cluster & set(rows))]
    merged = [set() for _ in classes]
    for cluster in clusters:
        merits = [Fraction(len(cluster & one) ** 2, len(one)) for one in classes]
        merged[merits.index(max(merits))] |= cluster
    entropy = None
    if clusters and len(classes) > 1:
        parts = [(len(c & k), len(c)) for c in clusters for k in classes if c & k]
        mean = -sum(n * math.log(n / size) for n, size in parts) / sum(map(len, clusters))
        entropy = 1 - mean / math.log(len(classes))
    actual, found = [names.index(labels[row]) for row in rows], [primary[row] for row in rows]
    return {
        "f1": fmean(map(f1_of, merged, classes)),
        "matched_f1": best_matching(groups, classes, f1_of) / len(classes),
        "one_minus_entropy": entropy,
        "coverage": len(set().union(*clusters)) / len(rows),
        "accuracy": best_matching(groups, classes, lambda a, b: len(a & b)) / len(rows),
        "ari": adjusted_rand_score(actual, found),
        "nmi": normalized_mutual_info_score(actual, found),
    }


def truth_measures(found, truth):
    """Both are dicts with `columns` and `rows`."""
    found, truth = (
        [{(row, column) for row in c["rows"] for column in c["columns"]} for c in side]
        for side in (found, truth)
    )
    f, t = (Counter(cell for cells in side for cell in cells) for side in (found, truth))
    e4sc = 0.0
    if f & t:
        one, other = (
            fmean(max(f1_of(a, b) for b in right) for a in left)
            for left, right in ((found, truth), (truth, found))
        )
        e4sc = 2 * one * other / (one + other)
    return {
        "e4sc": e4sc,
        "one_minus_rnia": (f & t).total() / (f | t).total(),
        "one_minus_ce": best_matching(found, truth, lambda a, b: len(a & b)) / (f | t).total(),
    }
