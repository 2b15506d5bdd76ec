"""Well-known graphs, by name."""

import re

from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.io.datasets import heterophilous, planetoid, ppi, tu
from hopstack.io.datasets.source import Source, data_folders
from hopstack.runtime.messages import InputError, unknown_name


def load_dataset(name: str) -> Graph | GraphCollection:
    """Load a dataset from `$HOPSTACK_DATA`, or from the user's cache, or else download it.

    Args:
        name: "Cora", "CiteSeer", "PubMed", "PPI", a heterophilous graph such as "texas", or any
            TU set such as "MUTAG". Letter case does not matter.

    Returns:
        A graph with its published splits, or a collection of graphs for a TU set.
    """
    sources = _known_sources()
    for source in sources:
        if _key(source.name) == _key(name):
            return source.load()
    refusal = unknown_name("dataset", name, [source.name for source in sources])
    if not re.fullmatch(r"\w[\w-]{0,99}", name, flags=re.ASCII):
        raise refusal
    try:
        return tu.source(name).load()
    except InputError as error:
        raise InputError(f"{refusal} Tried as the exact name of another TU set: {error}") from error


def _known_sources() -> list[Source]:
    families = (planetoid, ppi, heterophilous, tu)
    listed = [family.source(name) for family in families for name in family.NAMES]
    on_disk = {raw.parent.name for root in data_folders() for raw in root.glob("tu/*/raw")}
    return listed + [tu.source(name) for name in sorted(on_disk - set(tu.NAMES))]


def _key(name: str) -> str:
    return name.strip().casefold().replace("-", "_")
