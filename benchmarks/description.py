"""On public tables: the rules beside decision trees, and what a stability of 0.8 is worth."""

import re

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import SHARED_DATA, print_header, print_row
from sspc_spark import SubspaceClustering
from sspc_spark.measures.recurrence import best_jaccards
from sspc_spark.options.cluster import USUAL_REPEATS
from sspc_spark.report.sentences import STABLE, UNSTABLE

PATTERNS = "real/*.csv.gz", "paper/[pw]*.csv", "paper/biodeg.csv", "opensubspace/[a-z]*.csv"
RECURS = 0.7  # the Jaccard index at which a cluster counts as found again
CONDITION = re.compile(r"` (?:<=|>|=|<>|IN|NOT IN) |\)\) (?:=|<>) ")


def tables():
    for path in sorted(path for pattern in PATTERNS for path in SHARED_DATA.glob(pattern)):
        table = pd.read_csv(path)
        yield path.name.split(".")[0], table.filter(regex=r"^(?!label\d*$)"), table.label.nunique()


def tree_agreement(table, labels, leaves):
    tree = DecisionTreeClassifier(max_leaf_nodes=max(2, leaves), random_state=0)
    numbers = pd.get_dummies(table)
    return tree.fit(numbers, labels).score(numbers, labels)


def rules():
    print_header(
        "table", "clusters", "conditions", "rules", "tree, as many leaves", "tree, as many splits"
    )
    lines = []
    for name, table, _ in tables():
        model = SubspaceClustering().fit(table)
        if not model.clusters_:
            continue
        sql, agreement = model.to_sql(), model._findings.description.agreement
        leaves = 1 + sql.count("WHEN") + len(re.findall(r" OR (?!`[^`]*` IS NULL)", sql))
        conditions = len(CONDITION.findall(sql))
        trees = [tree_agreement(table, model.labels_, size) for size in (leaves, conditions + 1)]
        lines.append([len(model.clusters_), conditions, agreement, *trees])
        print_row(name, *lines[-1])
    print_row("mean", *np.mean(lines, axis=0))


def calibration():
    """Cluster each half of a table alone, and look for each one's clusters in the other's."""
    found = []
    for _, table, classes in tables():
        halves = table[::2], table[1::2]
        for count in None, classes:
            models = [SubspaceClustering(clusters=count, stability=USUAL_REPEATS) for _ in halves]
            models = [model.fit(half) for model, half in zip(models, halves, strict=True)]
            for model, other, rows in zip(models, models[::-1], halves[::-1], strict=True):
                jaccards = best_jaccards(model.predict(rows), other.labels_, len(model.clusters_))
                found += zip(model.summary().stability, np.nan_to_num(jaccards), strict=True)
    stability, jaccard = np.transpose(found)
    print_header("stability", "clusters", "share that recur")
    for low, high in (STABLE, np.inf), (UNSTABLE, STABLE), (0, UNSTABLE):
        own = jaccard[(stability >= low) & (stability < high)]
        print_row(f"from {low}", len(own), np.mean(own >= RECURS))


if __name__ == "__main__":
    rules()
    calibration()
