"""Write a shop's purchases, a line for each, with groups of customers who share a taste.

python -m examples.purchases FOLDER
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

CASUAL_PURCHASES = 12  # a customer's mean, whatever their taste
IN_A_GROUP = 0.6  # the share of the customers who have a taste


def write(
    folder: Path,
    customers: int = 20_000,
    products: int = 500,
    groups: int = 6,
    loyalty: float = 0.85,
    seed: int = 0,
) -> None:
    """A member buys each of the group's 10 to 20 products with the probability `loyalty`."""
    rng = np.random.default_rng(seed)
    popularity = rng.permutation(1 / (np.arange(products) + 5))
    buyers = [np.repeat(np.arange(customers), 1 + rng.poisson(CASUAL_PURCHASES - 1, customers))]
    bought = [rng.choice(products, len(buyers[0]), p=popularity / popularity.sum())]
    customer_names = pa.array([f"C{number:07}" for number in range(customers)])
    product_names = pa.array([f"P{number:05}" for number in range(products)])

    shares = rng.uniform(1, 3, groups)
    group = rng.choice(
        groups + 1, customers, p=[*shares * IN_A_GROUP / shares.sum(), 1 - IN_A_GROUP]
    )
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "truth.jsonl").open("w") as truth:
        for number in range(groups):
            members = np.flatnonzero(group == number)
            taste = np.sort(rng.choice(products, rng.integers(10, 21), replace=False))
            member, product = np.nonzero(rng.random((len(members), len(taste))) < loyalty)
            buyers.append(members[member])
            bought.append(taste[product])
            columns, rows = product_names.take(taste), customer_names.take(members)
            print(
                json.dumps({"columns": columns.to_pylist(), "rows": rows.to_pylist()}), file=truth
            )

    order = rng.permutation(sum(map(len, buyers)))
    lines = {
        "customer": customer_names.take(np.concatenate(buyers)[order]),
        "product": product_names.take(np.concatenate(bought)[order]),
        "quantity": rng.geometric(0.6, len(order)),
    }
    plain = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.table(lines), folder / "purchases.csv", plain)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--customers", type=int, default=20_000)
    parser.add_argument("--products", type=int, default=500)
    parser.add_argument("--groups", type=int, default=6)
    parser.add_argument("--loyalty", type=float, default=0.85)
    parser.add_argument("--seed", type=int, default=0)
    write(**vars(parser.parse_args()))
