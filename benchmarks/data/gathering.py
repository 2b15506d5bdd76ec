"""Ways in which people come by their labels. Each returns the rows of `count` nodes."""

from collections import deque

import numpy as np
from scipy import sparse

STARTS = 20


def at_random(links: sparse.csr_array, count: int, random: np.random.Generator) -> np.ndarray:
    return random.choice(links.shape[0], count, replace=False)


def outwards(links: sparse.csr_array, count: int, random: np.random.Generator) -> np.ndarray:
    """Breadth first from 20 nodes, in turns. A search that runs dry starts somewhere else."""
    found: dict[int, None] = {}
    queues = [deque() for _ in range(STARTS)]
    while len(found) < count:
        queue = queues[len(found) % STARTS]
        node = queue.popleft() if queue else int(random.integers(links.shape[0]))
        if node not in found:
            found[node] = None
            queue.extend(random.permutation(_neighbours(links, node)).tolist())
    return np.array([*found])


def by_walk(links: sparse.csr_array, count: int, random: np.random.Generator) -> np.ndarray:
    """One random walk, which jumps only when it has found nothing new for 50 steps."""
    found: dict[int, None] = {}
    node, idle = int(random.integers(links.shape[0])), 0
    while len(found) < count:
        idle = idle + 1 if node in found else 0
        found[node] = None
        around = _neighbours(links, node)
        node = int(random.choice(around if len(around) and idle < 50 else links.shape[0]))
    return np.array([*found])


def by_degree(links: sparse.csr_array, count: int, random: np.random.Generator) -> np.ndarray:
    """With a chance in proportion to the degree."""
    degrees = np.diff(links.indptr)
    return random.choice(len(degrees), count, replace=False, p=degrees / degrees.sum())


def _neighbours(links: sparse.csr_array, node: int) -> np.ndarray:
    return links.indices[links.indptr[node] : links.indptr[node + 1]]


WAYS = {"at random": at_random, "outwards": outwards, "by a walk": by_walk, "by degree": by_degree}
