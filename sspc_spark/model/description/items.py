"""Which few of very many items are worth describing."""

from typing import TYPE_CHECKING

import numpy as np

from sspc_spark.model.description.bins import MOST_GROUPS

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_ITEMS = 240  # they are made dense
_FEWEST_A_CLUSTER = 5


def count_holders(labels: np.ndarray, items: np.ndarray, shape: tuple[int, int]) -> "csr_array":
    """(clusters + 1) × items, with -1 first, from each held item's position and its row's label."""
    from scipy.sparse import csr_array  # slow to import, and only items need it

    return csr_array((np.ones(len(items)), (labels + 1, items)), (shape[0] + 1, shape[1]))


def telling_items(holders: "csr_array", sizes: np.ndarray, rows: int) -> list[int]:
    """For each large cluster, those whose share in it most exceeds their share of all rows."""
    overall = holders.sum(axis=0) / rows
    largest = np.argsort(-sizes, kind="stable")[: min(MOST_GROUPS, np.count_nonzero(sizes))]
    each = max(_FEWEST_A_CLUSTER, MOST_ITEMS // max(1, len(largest)))
    chosen = {int(overall.argmax())}
    for cluster in largest:
        own = holders[[cluster + 1]]
        excess = own.data / sizes[cluster] - overall[own.indices]
        chosen.update(own.indices[np.lexsort((own.indices, -excess))[:each]].tolist())
    return sorted(chosen)
