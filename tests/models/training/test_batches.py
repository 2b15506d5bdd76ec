import generated
import numpy as np
import torch
from torch.testing import assert_close

from hopstack.features.inputs import Inputs
from hopstack.graph.collection import GraphCollection
from hopstack.graph.entities import WholeGraphs
from hopstack.models.training.batches import Batches
from hopstack.models.training.feeds import Feed
from hopstack.models.training.schedule import Schedule
from hopstack.nn import FBGIN, FBGraphSAGE


def test_a_batch_cut_from_the_collection_equals_its_graphs_alone():
    graphs, _ = generated.shapes(6)
    stack = GraphCollection.from_graphs(graphs)
    x = torch.randn(stack.union.num_nodes, 3)
    inputs = Inputs(
        adjacency=stack.union.adjacency,
        features=x.numpy(),
        groups=(),
        ids=stack.union.ids,
        entities=WholeGraphs(stack.offsets),
    )
    network, chosen = FBGIN(3, 4, 3, 2).eval(), [4, 1, 2]
    together = network.run(Feed.of(network, inputs, "cpu").prepare(np.array(chosen)))
    alone = torch.cat(
        [
            network(x[stack.offsets[g] : stack.offsets[g + 1]], graphs[g].to_pyg().edge_index)
            for g in chosen
        ]
    )
    assert_close(together, alone)
    weight = network.gathers[0].extract_high[0].weight
    assert_close(*(torch.autograd.grad(out.sum(), weight) for out in (together, alone)))


def test_an_epoch_visits_each_training_row_once_and_samples_neighbours():
    blocks = generated.blocks_of(generated.labelled_graph()[0])
    feed = Feed.of(FBGraphSAGE(6, 4, 2, 3), blocks.inputs, "cpu")
    schedule = Schedule(batch_size=8, fan_out=2)
    batches = list(Batches(feed, blocks.known, schedule).epoch(torch.Generator()))
    assert [len(batch.values) for batch in batches] == [8, 8, 8, 6]
    own = torch.cat([batch.prepared.x[: len(batch.values), 0] for batch in batches])
    assert sorted(own.tolist()) == sorted(blocks.inputs.features[blocks.known.rows, 0].tolist())
    assert max(hop.pattern.lengths.max() for b in batches for hop in b.prepared.hops) == 2
