"""What every template can use, and what every report has."""

import re
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hopstack.analysis.report.charts import SHARES
from hopstack.analysis.report.drivers import driver_plots
from hopstack.runtime.messages import listed, spelling
from hopstack.targets.scales import Scale, amount, percent, scale_of
from hopstack.validation.drivers import Drivers

# Longer texts are cut, so that the page's size has a bound whatever the data holds.
_LONGEST_NAME, _LEFT_OUT_SHOWN = 80, 3
# Control characters, and the marks that would turn the rest of a line round.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# What is in quotes is the user's own, and is matched only to be passed over.
_JARGON = re.compile(r"\B'.*?'\B|(?<= )(a node|nodes?|edges?)(?=[,.]?( |$))")
# The folders in a path, and a sentence on which option to give.
_FOR_ANALYSTS = re.compile(r"(?<![^ (])[^ ']*[/\\](?=[^ /\\]+\.\w)|(?<=\.) (?:(?!\. ).)*(?:`|--).*")


def report(
    template: str,
    summary: dict[str, Any],
    drivers: Drivers | None,
    ignored: Sequence[str],
    **more: Any,
) -> str:
    """The template extends report.html. `more` is for its sections."""
    notes, estimate, head = summary["notes"], summary["estimate"], summary["headline"]
    estimate = estimate if head["result"] else None
    # Warnings come first, and then leaks, which are repairs of no count of rows.
    omitted = sorted(
        (each for each in notes if each["left_out"]),
        key=lambda each: (
            each["kind"] != "warning",
            each["kind"] != "repaired",
            bool(each["count"]),
        ),
    )
    left_out = [each["text"] for each in omitted]
    warnings = [each["text"] for each in notes if each["kind"] == "warning"]
    warnings = [text for text in warnings if text not in left_out[:_LEFT_OUT_SHOWN]]
    left_out += [f"The analyst chose to leave out {listed(ignored)}."] if ignored else []
    found = environment(scale_of(summary["metric"]))
    found.globals |= more | {"entity": _name(head["noun"]), "entities": _name(head["nouns"])}
    return found.get_template(template).render(
        summary=summary,
        data=summary["data"],
        estimate=estimate,
        drivers=drivers,
        plots=drivers and driver_plots(drivers, bool(summary["data"]["time"])),
        left_out=[_for_managers(text, head) for text in left_out[:_LEFT_OUT_SHOWN]],
        more_left_out=len(left_out[_LEFT_OUT_SHOWN:]),
        warnings=warnings + (estimate["caveats"] if estimate else []),
        as_typed=spelling.get(),
    )


def _for_managers(text: str, head: dict[str, Any]) -> str:
    own = {"edge": "link", "edges": "links", "node": head["noun"], "nodes": head["nouns"]}
    own["a node"] = f"a{'n' * (head['noun'][0] in 'aeio')} {head['noun']}"
    return _JARGON.sub(lambda found: own.get(found[0], found[0]), _FOR_ANALYSTS.sub("", text))


def environment(scale: Scale) -> Environment:
    found = Environment(
        loader=PackageLoader("hopstack.analysis.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Each template runs once, so it would only cost time.
    )
    found.filters |= {"percent": percent, "count": "{:,}".format, "name": _name}
    found.filters |= {"amount": amount, "score": scale.shown, "fill": scale.fill}
    found.globals |= {"shares": SHARES}
    return found


def _name(text: object, longest: int = _LONGEST_NAME) -> str:
    """A user's text, cut short, and with whatever cannot be printed spelt out."""
    text = str(text)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text)
