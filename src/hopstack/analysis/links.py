"""What kind of links these are, as JSON values."""

import re
from typing import Any

import numpy as np

from hopstack.analysis.summary import _spread as spread
from hopstack.domains.links.links import Links, Side
from hopstack.graph.pairs import Pairs
from hopstack.schema.times import span_in_words
from hopstack.schema.words import plural, singular


def describe_links(links: Links, pairs: Pairs) -> dict[str, Any]:
    """`links` counts distinct pairs, and `rows` repeats too. `time` is `None` without dates."""
    links = links.canonical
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
        "weighted": links.edges.weights is not None,
        "sources": _side(links.sources, np.diff(matrix.indptr), "source"),
        "targets": _side(
            links.offered, np.bincount(matrix.indices, minlength=matrix.shape[1]), "target"
        ),
        "evidence": [
            {"name": each.name, "start": each.start, "end": each.end, "edges": len(each.edges)}
            for each in links.evidence
        ],
        "time": time,
    }


def noun_of(side: Side, otherwise: str) -> str:
    """What one of its nodes is called."""
    return otherwise if re.fullmatch(r"column_\d+|(?i:id)", side.name) else singular(side.name)


def _side(side: Side, degrees: np.ndarray, end: str) -> dict[str, Any]:
    return {
        "noun": (noun := noun_of(side, end)),
        "plural": plural(noun),
        "count": len(side),
        "without_links": int(np.sum(degrees == 0)),
        "degrees": spread(degrees),
    }
