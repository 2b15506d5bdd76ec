"""What kind of links these are, as JSON values."""

from typing import Any

import numpy as np

from hopstack.domains.links.drivers import nouns_of
from hopstack.domains.links.links import Links
from hopstack.graph.pairs import Pairs
from hopstack.schema.times import span_in_words
from hopstack.schema.words import plural


def describe_links(links: Links, pairs: Pairs) -> dict[str, Any]:
    """`links` counts distinct pairs, and `rows` repeats too. `time` is `None` without dates."""
    nouns = nouns_of((links := links.canonical).sources, links.offered)
    matrix, times, time = links.matrix, links.edges.times, None
    if times is not None and len(times := times[np.isfinite(times)]):
        time = {
            "first": pairs.written(times.min()),
            "last": pairs.written(times.max()),
            "at": pairs.written(pairs.at),
            "horizon": pairs.horizon and span_in_words(pairs.horizon),
        }
    return {
        "name": links.name,
        "links": matrix.nnz // (1 + links.symmetric),
        "rows": len(links.edges),
        "one_type": links.one_type,
        "directed": not links.symmetric,
        "weighted": links.edges.weights is not None and bool(np.any(links.edges.weights != 1)),
        "sources": _side(nouns["source"], np.diff(matrix.indptr)),
        "targets": _side(nouns["target"], np.bincount(matrix.indices, minlength=matrix.shape[1])),
        "evidence": [
            {"name": each.name, "start": each.start, "end": each.end, "edges": len(each.edges)}
            for each in links.evidence
        ],
        "time": time,
    }


def _side(noun: str, degrees: np.ndarray) -> dict[str, Any]:
    least, median, most = np.quantile(degrees, [0, 0.5, 1]).tolist()
    return {
        "noun": noun,
        "plural": plural(noun),
        "count": len(degrees),
        "without_links": int(np.sum(degrees == 0)),
        "degrees": {"min": int(least), "median": median, "max": int(most)},
    }
