"""Gathers the sections, and fills in the template."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hopstack.analysis.explain.ablation import Shift, by_channel, by_radius
from hopstack.analysis.explain.probe import Probe
from hopstack.analysis.report.charts import SHARES, Axis, Chart, line, upright
from hopstack.analysis.report.classes import class_sections
from hopstack.analysis.report.environment import environment, report
from hopstack.analysis.report.map import draw_map
from hopstack.analysis.report.molecules import (
    as_image,
    molecule_section,
    picture,
    smiles_by_id,
    worded,
)
from hopstack.analysis.report.numbers import number_sections
from hopstack.analysis.report.rankings import ranking_sections
from hopstack.analysis.report.subject import Subject
from hopstack.analysis.report.verdict import verdict
from hopstack.runtime.messages import muted_notes, note
from hopstack.runtime.progress import Callback, counted, no_progress
from hopstack.targets.categorical import Categorical
from hopstack.targets.numbers import Numbers
from hopstack.targets.positives import Positives
from hopstack.targets.scales import Scale, spelt

# The template for each kind of target, which extends report.html, and what fills its sections.
_KINDS: dict[type, tuple[str, Callable[[Subject], dict[str, Any]]]] = {
    Categorical: ("classes.html", class_sections),
    Numbers: ("numbers.html", number_sections),
    Positives: ("positives.html", ranking_sections),
}
_PARTS_SHOWN, _EPOCHS_SHOWN = 6, 300


def render(subject: Subject, progress: Callback = no_progress) -> str:
    """The page. A picture or a measurement that fails is left out, with a warning."""
    held_out = subject.held_out
    optional: dict[str, Callable[[Subject], Any]] = {"map": draw_map}
    if of_molecules := subject.pipeline.molecules is not None:
        optional["molecules"] = molecule_section
    # Fingerprints and descriptors would stay as they are when bonds were cut.
    # A ranking's scores are relative to the whole graph, so those of a part of it do not compare.
    plain = not (subject.inputs.hetero or subject.pipeline.plan.dated)
    if ablated := plain and subject.target.sampled and not of_molecules:
        optional["hops"] = partial(_shifts, by_radius)
        if subject.inputs.features.shape[1]:
            optional["channels"] = partial(_shifts, by_channel)
    sections, failed = dict.fromkeys(("map", "hops", "channels", "molecules")), []
    for name, make in counted(progress, "Drawing the report", optional.items(), len(optional)):
        try:
            with muted_notes():
                sections[name] = make(subject)
        except Exception as error:
            note("warning", f"The report lacks its section on the {name} ({error!r}).")
            failed.append(name)

    page, findings = next(
        (found for kind, found in _KINDS.items() if isinstance(subject.target, kind)),
        ("report.html", lambda subject: {}),
    )
    with muted_notes():
        sections |= findings(subject)
    summary, metric = subject.summary, subject.summary["metric"]
    periods = summary["estimate"].get("periods", ()) if held_out else ()
    return report(
        page,
        summary,
        subject.pipeline.drivers,
        subject.data.schema.options.ignore,
        **sections,
        failed=failed,
        picture=picture,
        smiles_of=smiles_by_id(subject),
        ablated=ablated,
        labels=summary["data"]["labels"],
        metric=spelt(metric),
        watched=spelt(subject.target.watched(metric)),
        num_rows=subject.num_answers,
        all_trained=len(subject.train) == subject.num_answers,
        verdict=held_out and verdict(subject, held_out),
        periods=[
            (" to ".join(dict.fromkeys([k["from"], k["to"]])), k["labels"], k["score"])
            for k in periods
        ],
        curves=_training_curves(subject),
        epochs=len(subject.pipeline.curves.get("train_loss", ())),
    )


def render_explanation(found: dict[str, Any]) -> str:
    """The page of one molecule's explanation."""
    # Parts that mirror each other, as a sulphonyl's two oxygens do, leave the same molecule.
    distinct = {part["result"]: part for part in found["parts"]}.values()
    parts = sorted(distinct, key=lambda part: -abs(part["effect"]))[:_PARTS_SHOWN]
    page = environment(Scale())
    page.globals["picture"] = picture
    return page.get_template("explanation.html").render(
        found=found, parts=parts, as_image=as_image, worded=worded
    )


def _training_curves(subject: Subject) -> dict[str, Chart]:
    """The loss and the score by epoch. Empty for a model that has no epochs."""
    history, charts = subject.pipeline.curves, {}
    for kind in ("loss", "score"):
        series = {p: history[key] for p in ("train", "val") if (key := f"{p}_{kind}") in history}
        if not series:
            continue
        epochs = len(series["train"])
        shown = np.unique(np.linspace(0, epochs - 1, _EPOCHS_SHOWN).round().astype(int))
        top = 1 if kind == "score" else max(each.max() for each in series.values())
        up, last = Axis.around(np.array([0, top])), max(epochs - 1, 1)
        lines = {"guide": upright((subject.pipeline.details.get("epoch_kept", epochs) - 1) / last)}
        lines |= {part: line(shown / last, up.place(each[shown])) for part, each in series.items()}
        charts[kind] = Chart(("1", f"{epochs:,}"), SHARES if kind == "score" else up.ticks, lines)
    return charts


def _shifts(measure: Callable[..., dict[Any, Shift]], subject: Subject) -> dict[Any, Shift]:
    return measure(Probe.of(subject.pipeline, subject.blocks), subject.open_rows)
