"""The report's section on molecules, and their pictures."""

from base64 import b64encode
from typing import Any, NamedTuple

import numpy as np

from hopstack.analysis.explain.probe import largest
from hopstack.analysis.report.subject import Subject
from hopstack.chemistry.drawing import drawing
from hopstack.domains.molecules.nearest import molecules_of
from hopstack.targets.scales import amount

_SIZE, _PAIRS = (300, 170), 4
_BANDS = (0.0, 0.3, 0.5, 0.7, 1.0)


class Shown(NamedTuple):
    id: str
    smiles: str
    label: str


class Pair(NamedTuple):
    """A molecule with its prediction, and its nearest labelled one with its label."""

    own: Shown
    nearest: Shown
    similarity: float


def as_image(svg: str) -> str:
    """The address for an `img`, inside which nothing of an SVG can act on the page."""
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


def picture(smiles: str) -> str:
    return as_image(drawing(smiles, _SIZE))


def molecule_section(subject: Subject) -> dict[str, Any]:
    """Of the rows that were not learned from, or of all if there are none such."""
    data, known, target = subject.data, subject.pipeline.molecules, subject.target
    assert known is not None
    validated = subject.blocks.labels.val.rows
    rows = np.setdiff1d(subject.open_rows, validated)
    rows = rows if len(rows) else np.sort(subject.open_rows)
    places, similarity = known.nearest(data, rows)
    order = largest(similarity, len(rows))
    # Twins would fill the table with pairs of the same picture.
    order = order[similarity[order] < 1] if (similarity < 1).any() else order
    # Two that are each other's nearest would be shown twice.
    pairs = {frozenset((data.ids[int(rows[k])], known.ids[int(places[k])])): k for k in order}
    order = np.array([*pairs.values()])

    def pair(k: int) -> Pair:
        row, place = int(rows[k]), int(places[k])
        said = target.text(target.decide(subject.outputs[[row]]))[0]
        given = target.text(known.values[[place]])[0]
        own = Shown(data.ids[row], molecules_of(data).structures.smiles[row], worded(said))
        other = Shown(known.ids[place], known.smiles[place], worded(given))
        return Pair(own, other, float(similarity[k]))

    counts = np.histogram(similarity, _BANDS)[0]
    return {
        "rows": len(rows),
        "labelled": bool(np.isin(rows, [*subject.train.rows, *validated]).any()),
        "bands": [*zip(_BANDS, _BANDS[1:], counts / len(rows), strict=False)][::-1],
        "closest": [pair(k) for k in order[:_PAIRS]],
        "furthest": [pair(k) for k in order[_PAIRS:][::-1][:_PAIRS]],
    }


def smiles_by_id(subject: Subject) -> dict[str, str]:
    """For drawing the rows that other sections name. An id with two molecules has no picture."""
    if subject.pipeline.molecules is None:
        return {}
    data = subject.data
    pairs = (
        data.ids.to_frame("id")
        .with_columns(molecules_of(data).structures.smiles)
        .unique()
        .drop_nulls()
    )
    return dict(pairs.filter(pairs["id"].is_unique()).iter_rows())


def worded(label: Any) -> str:
    return amount(label) if isinstance(label, float) else label or "no label"
