"""Gathers the sections, and fills in the template."""

import re
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hopstack.insight.ablation import Shift, by_channel, by_radius
from hopstack.insight.probe import Probe
from hopstack.messages import muted_notes, note
from hopstack.progress import Callback, no_progress
from hopstack.report import results
from hopstack.report.curves import training_curves
from hopstack.report.map import draw_map
from hopstack.report.subject import Subject
from hopstack.report.verdict import spelt, verdict

# Longer texts are cut, so that the page's size has a bound whatever the data holds.
_LONGEST_NAME = 80
# Control characters, and the marks that would turn the rest of a line round.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def render(subject: Subject, progress: Callback = no_progress) -> str:
    """The page. A picture or a measurement that fails is left out, with a warning."""
    held_out = subject.held_out
    optional: dict[str, Callable[[Subject], Any]] = {"map": draw_map, "hops": _hops}
    if subject.inputs.features.shape[1]:
        optional["channels"] = _channels
    sections, failed = dict.fromkeys(("map", "hops", "channels")), []
    for done, (name, make) in enumerate(optional.items()):
        progress("Drawing the report", done, len(optional))
        try:
            with muted_notes():
                sections[name] = make(subject)
        except Exception as error:
            note("warning", f"The report lacks its section on the {name} ({error!r}).")
            failed.append(name)

    template = _environment().get_template("report.html")
    return template.render(
        sections,
        failed=failed,
        summary=subject.summary,
        estimate=subject.summary["estimate"] if held_out else None,
        metric=spelt(subject.summary["metric"]),
        unit=subject.pipeline.plan.task.removesuffix("s"),
        multilabel=subject.target.multilabel,
        num_rows=subject.inputs.num_rows,
        all_trained=len(subject.train) == subject.inputs.num_rows,
        num_classes=len(subject.target.names),
        verdict=verdict(subject),
        classes=results.class_rows(subject),
        confusion=held_out
        and not subject.target.multilabel
        and results.confusion(subject, held_out),
        calibration=held_out and results.calibration(subject, held_out),
        uncertain=results.least_certain(subject),
        suspects=held_out and results.wrong_labels(subject, held_out),
        curves=training_curves(subject),
    )


def _hops(subject: Subject) -> dict[int, Shift]:
    return by_radius(Probe.of(subject.pipeline, subject.blocks), subject.open_rows)


def _channels(subject: Subject) -> dict[str, Shift]:
    return by_channel(Probe.of(subject.pipeline, subject.blocks), subject.open_rows)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("hopstack.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "count": "{:,}".format, "name": _name}
    return environment


def _percent(share: float, decimals: int = 0) -> str:
    """Rounding never claims all or none.

    >>> _percent(0.999), _percent(1), _percent(0.001), _percent(0.8512, 1)
    ('>99%', '100%', '<1%', '85.1%')
    """
    least = 0.01 / 10**decimals
    if 0 < share <= least / 2:
        return f"<{least:.{decimals}%}"
    if 1 - least / 2 <= share < 1:
        return f">{1 - least:.{decimals}%}"
    return f"{share:.{decimals}%}"


def _name(text: object, longest: int = _LONGEST_NAME) -> str:
    """A user's text, cut short, and with whatever cannot be printed spelt out."""
    text = str(text)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text)
