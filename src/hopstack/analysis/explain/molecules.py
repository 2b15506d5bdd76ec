"""One molecule's explanation: change a part of it at a time, and ask the model again."""

from dataclasses import replace
from typing import Any

import numpy as np

from hopstack.analysis.explain.explanation import REASONS, by_source, find_row
from hopstack.analysis.explain.probe import largest
from hopstack.chemistry.drawing import drawing
from hopstack.chemistry.edits import Edit, edits_of
from hopstack.chemistry.fingerprints import tanimoto
from hopstack.chemistry.structures import Structures
from hopstack.domains.molecules.nearest import molecules_of
from hopstack.graph.assembly.molecules import of_structures
from hopstack.graph.data import Data
from hopstack.graph.task import Task
from hopstack.pipeline.explaining import Explainer
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import InputError, muted_notes, note
from hopstack.targets.target import Explained

_NEAREST, _MOST_EDITS, _SIZE = 5, 100, (520, 340)
_MEANINGS = {
    "labelled": "The labelled molecules with the most similar structure. They did not necessarily "
    "cause the prediction.",
    "parts": "How far the {} falls when this part of the molecule is replaced.",
    **dict.fromkeys(("reasons", "columns"), REASONS),
}


def molecule_explanation(
    pipeline: Pipeline, data: Data, molecule: Any, label: Any, space: Workspace
) -> dict[str, Any]:
    """See `GraphClassifier.explain`."""
    one = data.select(np.array([row := find_row(data.ids, molecule, "molecule")]))
    if (count := int((data.ids == one.ids[0]).sum())) > 1:
        text = f"{count:,} rows have the id {one.ids[0]!r}, and this is the first."
        note("warning", f"{text} For another, name a column that tells them apart with `id`.")
    if (smiles := molecules_of(one).structures.smiles[0]) is None:
        raise InputError(f"{one.ids[0]!r} has no valid SMILES, so there is nothing to explain.")
    with muted_notes():  # One row would seem to have drifted from all the training rows.
        blocks = pipeline.blocks(one, space)
        target, outputs = pipeline.target, pipeline.model.outputs(blocks)
        asked = target.explained(outputs[0], label)
        figure = float(asked.of(outputs)[0])
        edits, left = _edits(smiles)
        after = _figures(pipeline, _variants(one, left), asked, space) if edits else np.zeros(0)
        # An older model's drivers are measured on all the molecules at hand.
        some, place = (one, 0) if pipeline.drivers else (data, row)
        blocks = blocks if some is one else pipeline.blocks(data, space)
        reasons = Explainer(pipeline, some, blocks, space).of_row(place, asked.label)
    parts = [
        edit._asdict() | {"atoms": list(edit.atoms), "effect": figure - float(changed)}
        for edit, changed in zip(edits, after, strict=True)
    ]
    labels, labelled = one.labels, _nearest(pipeline, one)
    return {
        "id": one.ids[0],
        "smiles": smiles,
        "given": labels.target.text(labels.values)[0] if labels and labels.known[0] else None,
        "prediction": figure if asked.label is None else target.text(target.decide(outputs))[0],
        "class": asked.label,
        "explains": asked.noun,
        asked.noun: figure,
        "labelled": labelled,
        "parts": sorted(parts, key=lambda part: -part["effect"]),
        **by_source(reasons),
        "meanings": {kind: text.format(asked.noun) for kind, text in _MEANINGS.items()},
        "totals": {"labelled": len(labelled), "parts": len(parts)},
        "drawing": drawing(smiles, _SIZE, _shades(parts)),
    }


def _edits(smiles: str) -> tuple[list[Edit], Structures]:
    """Those that leave a valid molecule, the smallest first, and what they leave."""
    edits = edits_of(smiles)[:_MOST_EDITS]
    left = Structures.parse([edit.result for edit in edits])[0]
    kept = np.flatnonzero(left.valid)
    return [edits[k]._replace(result=left.smiles[k]) for k in kept.tolist()], left.take(kept)


def _variants(one: Data, structures: Structures) -> Data:
    """Other molecules, each with this one's counter-ions and other columns."""
    structures = replace(structures, ions=[*molecules_of(one).structures.ions] * len(structures))
    dataset, molecules = of_structures(structures, structures.smiles, [False] * len(structures))
    rows = one.task.table.take(np.zeros(len(structures), int))
    return one.changed(dataset=dataset, task=Task(molecules, rows))


def _figures(pipeline: Pipeline, data: Data, asked: Explained, space: Workspace) -> np.ndarray:
    return asked.of(pipeline.model.outputs(pipeline.blocks(data, space)))


def _nearest(pipeline: Pipeline, one: Data) -> list[dict[str, Any]]:
    known = pipeline.molecules
    assert known is not None
    alike, own = (
        tanimoto(molecules_of(one).structures.fingerprints, known.fingerprints)[0],
        known.own_places(one),
    )
    places = [k for k in largest(alike, _NEAREST + 1).tolist() if k != own[0]][:_NEAREST]
    return [
        {
            "id": known.ids[place],
            "smiles": known.smiles[place],
            "given": given,
            "similarity": round(float(alike[place]), 3),
            "effect": None,
        }
        for place, given in zip(places, pipeline.target.text(known.values[places]), strict=True)
    ]


def _shades(parts: list[dict[str, Any]]) -> dict[int, float]:
    """Each atom gets its share of the smallest part that holds it, beside the greatest share."""
    shares = {
        atom: part["effect"] / len(part["atoms"])
        for part in sorted(parts, key=lambda part: -len(part["atoms"]))
        for atom in part["atoms"]
    }
    greatest = max(map(abs, shares.values()), default=0) or 1
    return {atom: share / greatest for atom, share in shares.items()}
