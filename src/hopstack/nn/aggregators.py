"""GraphSAGE's three ways to summarise a node's neighbours."""

import torch
from torch import Tensor, nn

from hopstack.hops.reach import places_in_rows, shuffled_within_rows
from hopstack.hops.sparse import SparseMatrix
from hopstack.messages import unknown_name

AGGREGATORS = ("mean", "pool", "lstm")


class Mean(nn.Module):
    """The operator's own weighted sum, which is a mean for a random walk."""

    def forward(self, x: Tensor, hop: SparseMatrix) -> Tensor:
        return hop @ x


class MaxPool(nn.Module):
    """The largest value of each column among the neighbours. Edge weights play no part."""

    def forward(self, x: Tensor, hop: SparseMatrix) -> Tensor:
        columns, offsets = hop.pattern.columns, hop.pattern.offsets
        return nn.functional.embedding_bag(
            columns, x, offsets, mode="max", include_last_offset=True
        )


class NeighbourLSTM(nn.Module):
    """An LSTM's last state. Neighbours come shuffled in training, and in a fixed order after."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, channels)

    def forward(self, x: Tensor, hop: SparseMatrix) -> Tensor:
        pattern, own = hop.pattern, x[: hop.shape[0]]
        columns = (
            pattern.columns[shuffled_within_rows(pattern)] if self.training else pattern.columns
        )
        # A node that has only its own loop keeps its value, as it does under a mean or a maximum.
        has_neighbours = torch.zeros_like(pattern.lengths, dtype=torch.bool)
        has_neighbours[pattern.rows[pattern.rows != pattern.columns]] = True
        if not has_neighbours.any():
            return own

        # Packed, a step at a time with the longest rows first, so that no row is padded.
        longest_first = pattern.lengths.argsort(descending=True, stable=True)
        rank, step = longest_first.argsort(), places_in_rows(pattern).long()
        order = (step * len(rank) + rank[pattern.rows]).argsort()
        steps = nn.utils.rnn.PackedSequence(x[columns[order]], step.bincount().cpu())
        _, ((last,), _) = self.lstm(steps)
        return torch.where(has_neighbours[:, None], last[rank.clamp(max=len(last) - 1)], own)


def make_aggregator(name: str, channels: int) -> nn.Module:
    if name not in AGGREGATORS:
        raise unknown_name("aggregator", name, AGGREGATORS)
    return NeighbourLSTM(channels) if name == "lstm" else MaxPool() if name == "pool" else Mean()
