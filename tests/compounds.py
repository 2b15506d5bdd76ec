"""Small molecules for tests: each of some rings with each of some side groups."""

from itertools import product

import polars as pl

RINGS = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "c1cscc1", "C1CCOC1", "C1CC1", "C1CCC1", "c1cocc1"]
SIDE_GROUPS = ["C", "CCC", "O", "Cl", "CN", "CCN", "CCCN", "CCCCO"]


def compounds(rings=RINGS):
    """An amine is `active`, and `length` is about that of the side group."""
    pairs = list(product(rings, SIDE_GROUPS))
    return pl.DataFrame(
        {
            "id": [f"m{k}" for k in range(len(pairs))],
            "smiles": [ring + group for ring, group in pairs],
            "active": [group.endswith("N") for _, group in pairs],
            "length": [len(group) + k / 1000 for k, (_, group) in enumerate(pairs)],
        }
    )
