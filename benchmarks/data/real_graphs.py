"""The benchmarks' graphs. Those without a name in `load_dataset` are in $HOPSTACK_DATA/tables."""

from functools import cache
from typing import Any

import hopstack
from benchmarks.data.places import TABLES


@cache
def load(name: str) -> Any:
    folder = TABLES / name
    match name:
        case "facebook_pages":
            return hopstack.read_graph(
                folder / "facebook_edges.csv",
                folder / "facebook_target.csv",
                features=folder / "facebook_features.json",
                label="page_type",
                ignore=["page_name", "facebook_id"],
            )
        case "email_eu_core":
            files = "email-Eu-core.txt", "email-Eu-core-department-labels.txt"
        case "airports_usa":
            files = "usa-airports.edgelist", "labels-usa-airports.txt"
        case _:
            return hopstack.load_dataset(name)
    return hopstack.read_graph(*(folder / file for file in files))
