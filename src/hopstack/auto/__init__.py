"""The default model: many cheap candidates, blended by how they do on held-out labels."""

from hopstack.auto.graphs import AutoGraphs, fit_graphs
from hopstack.auto.nodes import AutoNodes, fit_nodes
from hopstack.models.spec import Model

__all__: list[str] = []

AUTO_NODES = Model(name="auto", fit=fit_nodes, restore=AutoNodes.restore, defaults={})
AUTO_GRAPHS = Model(
    name="auto", task="graphs", fit=fit_graphs, restore=AutoGraphs.restore, defaults={}
)
