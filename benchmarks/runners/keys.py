"""Whether the foreign keys of formula1 are guessed. Exits with 1 if they are not.

python -m benchmarks.runners.keys
"""

import sys

import polars as pl

import hopstack
from benchmarks.data.places import TABLES


def keys() -> bool:
    """Ergast names each key after its table. It has no table of statuses here."""
    folder = TABLES / "formula1/database"
    graph = hopstack.read_graph(database=folder, nodes="drivers", label=False)
    targets = {f"{name}Id": f"{name}s" for name in ("race", "driver", "constructor", "circuit")}
    true = {
        f"{file.stem}.{column}={target}.{column}"
        for file in folder.glob("*.csv")
        for column, target in targets.items()
        if column in pl.read_csv(file, n_rows=1, infer_schema=False).columns and file.stem != target
    }
    found = set(graph.schema.foreign_keys)
    print(
        f"{len(found & true)} of {len(true)} keys were guessed, and {len(found - true)} false ones."
    )
    return found == true


if __name__ == "__main__":
    sys.exit(not keys())
