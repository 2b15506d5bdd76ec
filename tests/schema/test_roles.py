from dataclasses import asdict
from inspect import signature

import pytest

from hopstack import Graph, read_graph, read_graphs
from hopstack.schema.roles import Roles

DATA = {"database", "edges", "nodes", "features", "graph", "labels", "graph_labels", "positives"}
DATA |= {"molecules", "config", "database_schema", "events", "save_labels"}
DATA |= {"memory", "work_folder"}  # These make a `MemoryBudget`.


@pytest.mark.parametrize(
    "reader", [read_graph, read_graphs, Graph.from_frames, Graph.from_networkx]
)
def test_every_argument_that_is_not_data_is_a_role_with_its_default(reader):
    """`Roles.of` goes by name, so it would pass over any other in silence."""
    arguments = signature(reader).parameters
    defaults = {name: arguments[name].default for name in arguments.keys() - DATA}
    assert defaults.items() <= asdict(Roles()).items()
