"""Links to learn from or to test on. They are out of the graph that their features come from."""

from dataclasses import dataclass, replace

from scipy import sparse

from hopstack.domains.links.links import Links
from hopstack.domains.links.matrices import mixed


@dataclass(frozen=True, eq=False)
class HoldOut:
    """`hidden` is sources × targets. With dates, it has the links that followed `known.at`."""

    known: Links
    hidden: sparse.csr_array

    @property
    def canonical(self) -> "HoldOut":
        rows, columns = self.known.sources.order, self.known.offered.order
        return HoldOut(self.known.canonical, self.hidden[rows][:, columns].sorted_indices())


def hidden_at_random(
    links: Links,
    share: float,
    seed: int,
    turn: int = 0,
    new_sources: float = 0,
    new_targets: float = 0,
) -> HoldOut:
    """About this share of the pairs, each with all of its rows. A seed's turns hide others.

    The shares `new_sources` and `new_targets` of the nodes lose all of their links.
    """
    starts, ends = links.sources.keys[links.edges.starts], links.offered.keys[links.edges.ends]
    lots = mixed(starts + (ends if links.symmetric else mixed(ends)), seed) / 2.0**64
    hidden = (lots - turn * share) % 1 < share
    for nodes, new, salt in ((starts, new_sources, 1), (ends, new_targets, 2)):
        if new:
            hidden |= mixed(mixed(nodes, 2 * turn + salt), seed) / 2.0**64 < new
    truth = links.as_links(links.edges.take(hidden)).pattern(links.shape)
    return HoldOut(replace(links, edges=links.edges.take(~hidden)), truth)


def window(links: Links, start: float, horizon: float) -> HoldOut:
    """The links from `start` until a horizon later."""
    assert links.edges.times is not None
    times = links.edges.times
    inside = links.edges.take((times >= start) & (times < min(start + horizon, links.at)))
    return HoldOut(replace(links, at=start), links.as_links(inside).pattern(links.shape))
