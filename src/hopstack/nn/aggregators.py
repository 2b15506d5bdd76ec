"""GraphSAGE's three ways to summarise a node's neighbours."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from hopstack.hops.operators import MaskedOperator, is_neighbour
from hopstack.hops.plain import needs_gradient, needs_plain
from hopstack.hops.reach import places_in_rows, shuffled_within_rows
from hopstack.hops.sparse import Pattern, SparseMatrix, row_offsets
from hopstack.runtime.messages import unknown_name

AGGREGATORS = ("mean", "pool", "lstm")
_MAX_MODE = 2


class Mean(nn.Module):
    """The operator's own weighted sum, which is a mean for a random walk."""

    def forward(self, x: Tensor, hop: SparseMatrix) -> Tensor:
        return hop @ x


class MaxPool(nn.Module):
    """The largest value of each column among the neighbours. Edge weights play no part."""

    def forward(self, x: Tensor, hop: SparseMatrix) -> Tensor:
        pattern = hop.pattern
        if not needs_plain() and not isinstance(hop, MaskedOperator):
            return _max_of_rows(x, pattern)
        read = is_neighbour(pattern.rows, pattern.columns, hop.values)[:, None]
        messages = torch.where(read, _messages(x, hop), -torch.inf)
        targets = pattern.rows.long()[:, None].expand_as(messages)
        lowest = x.new_full((hop.shape[0], x.shape[1]), -torch.inf)
        return lowest.scatter_reduce(0, targets, messages, "amax").nan_to_num(torch.nan, neginf=0)


def _max_of_rows(x: Tensor, pattern: Pattern) -> Tensor:
    """The kernel only finds the rows. Its own backward pass lacks bfloat16 and a derivative."""
    exact = x.detach().to(torch.promote_types(x.dtype, torch.float32))
    largest, _, _, sources = torch.embedding_bag(
        exact, pattern.columns, pattern.offsets, False, _MAX_MODE, False, None, True
    )
    if not needs_gradient(x):
        return largest.to(x.dtype)
    return x.gather(0, sources.long().clamp(min=0)) * (pattern.lengths > 0)[:, None]


class NeighbourLSTM(nn.Module):
    """An LSTM's last state. Neighbours come shuffled in training, and in a fixed order after."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, channels)

    def forward(self, x: Tensor, hop: SparseMatrix) -> Tensor:
        own, pattern = x[: hop.shape[0]], hop.pattern
        entries = is_neighbour(pattern.rows, pattern.columns, hop.values).nonzero()[:, 0]
        offsets = row_offsets(pattern.rows[entries], pattern.num_rows)
        pattern = Pattern(offsets, pattern.columns[entries], pattern.num_columns)
        if self.training:
            entries = entries[shuffled_within_rows(pattern)]
        # A node that has only its own loop keeps its value, as it does under a mean or a maximum.
        has_neighbours = torch.zeros_like(pattern.lengths, dtype=torch.bool)
        has_neighbours[pattern.rows[pattern.rows != pattern.columns]] = True
        if not has_neighbours.any():
            return own

        # Packed, a step at a time with the longest rows first, so that no row is padded.
        longest_first = pattern.lengths.argsort(descending=True, stable=True)
        rank, step = longest_first.argsort(), places_in_rows(pattern).long()
        order = (step * len(rank) + rank[pattern.rows]).argsort()
        last = self._last_states(_messages(x, hop, entries[order]), step.bincount().cpu())
        return torch.where(has_neighbours[:, None], last[rank.clamp(max=len(last) - 1)], own)

    def _last_states(self, messages: Tensor, rows_in_step: Tensor) -> Tensor:
        """cuDNN's LSTM has no second derivative, and in evaluation no first, so a GPU loops."""
        if messages.is_cpu and not needs_plain():
            return self.lstm(nn.utils.rnn.PackedSequence(messages, rows_in_step))[1][0][0]
        lstm: Any = self.lstm
        counts, finished = rows_in_step.tolist(), []
        steps = linear(messages, lstm.weight_ih_l0, lstm.bias_ih_l0).split(counts)
        hidden = cell = messages.new_zeros(counts[0], lstm.hidden_size)
        for step, going_on in zip(steps, [*counts[1:], 0], strict=True):
            gates = step + linear(hidden, lstm.weight_hh_l0, lstm.bias_hh_l0)
            enter, keep, new, show = gates.chunk(4, dim=1)
            cell = keep.sigmoid() * cell + enter.sigmoid() * new.tanh()
            hidden = show.sigmoid() * cell.tanh()
            finished.append(hidden[going_on:])
            hidden, cell = hidden[:going_on], cell[:going_on]
        return torch.cat(finished[::-1])


def _messages(x: Tensor, hop: SparseMatrix, entries: Tensor | slice = slice(None)) -> Tensor:
    """The row that each entry reads, scaled by an explainer's mask if there is one."""
    messages = x[hop.pattern.columns[entries]]
    return messages * hop.shares[entries, None] if isinstance(hop, MaskedOperator) else messages


def make_aggregator(name: str, channels: int) -> nn.Module:
    if name not in AGGREGATORS:
        raise unknown_name("aggregator", name, AGGREGATORS)
    return NeighbourLSTM(channels) if name == "lstm" else MaxPool() if name == "pool" else Mean()
