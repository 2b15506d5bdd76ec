"""What every template can use."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from hopstack.analysis.report.charts import SHARES
from hopstack.targets.scales import Scale, amount, percent

# Longer texts are cut, so that the page's size has a bound whatever the data holds.
_LONGEST_NAME = 80
# Control characters, and the marks that would turn the rest of a line round.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def environment(scale: Scale) -> Environment:
    found = Environment(
        loader=PackageLoader("hopstack.analysis.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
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
