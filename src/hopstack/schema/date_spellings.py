"""The ways in which dates are written, as tables. A new spelling is a new row."""

import re
from typing import NamedTuple

# A column's format is one of these, which a time of day may follow; or one of the counts.
DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%j", "%G-W%V-%u"),
    *("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %B %Y"),
    *("%y-%m-%d", "%y/%m/%d", "%y.%m.%d"),
)
TIMES = [
    "",
    *(
        f" {hour}:%M{second}{half}{zone}"
        for zone in ("", "%#z")
        for hour, half in (("%H", ""), ("%I", " %p"))
        for second in (":%S%.f", "")
    ),
]


class Count(NamedTuple):
    """Numbers from `low` up to `high` count `step` seconds each. 1970 starts at `zero`."""

    low: float
    high: float
    step: float
    zero: float = 0


COUNTS = {
    "spreadsheet dates": Count(10_000, 80_000, 86_400, 25_569),
    "Julian days": Count(2.4e6, 2.5e6, 86_400, 2_440_587.5),
    "Unix seconds": Count(1e8, 1e11, 1),
    "Unix milliseconds": Count(1e11, 1e14, 1e-3),
    "Unix microseconds": Count(1e14, 1e17, 1e-6),
    "Unix nanoseconds": Count(1e17, 1e19, 1e-9),
}
# The last day there is, as packed digits and in a spreadsheet.
OPEN_ENDS = [99_991_231, 2_958_465]
# Time since some start, such as a study's. Only a column's name or the user can tell these apart.
_STEPS = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
ELAPSED = {unit: Count(-1e10 / step, 1e10 / step, step) for unit, step in _STEPS.items()}

_MONTH = (
    "((?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))"
    "(?i:uary|ruary|ch|il|e|y|ust|tember|t|ober|ember)?"
)
_WEEKDAY = r"(?i:mon|tue|wed|thu|fri|sat|sun)[A-Za-z]*\.?,? +"
_YEAR, _MM, _DD = "((?:1[5-9]|20)[0-9]{2})", "(0[1-9]|1[0-2])", "([0-3][0-9])"
_N, _NN, _NTH = "([0-9]{1,2})", "([0-9]{2})", "([0-9]{1,2})(?:st|nd|rd|th)?"
_OFFSET = "(:[0-9.]+ ?(?:Z|(?:GMT|UTC)?[+-][0-9:]+))"
_HOUR = "([01][0-9]|2[0-3])"
_QUARTERS = {1: "01", 2: "04", 3: "07", 4: "10"}
_DAY = "^([0-9]{1,4}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3})[-/. ][0-9]{1,4})"
# Those of RFC 2822, and others that mean one thing, by their offset.
_ZONES = {
    "+00": "Z|UTC|GMT|WET",
    "+01": "CET|BST|WEST",
    "+02": "CEST|EET",
    "+03": "EEST|MSK",
    "+09": "JST|KST",
    "+10": "AEST",
    "+11": "AEDT",
    "-04": "EDT",
    "-05": "EST|CDT",
    "-06": "CST|MDT",
    "-07": "MST|PDT",
    "-08": "PST",
}
# A zone by its place, whose offset depends on the date.
PLACE = r" ?\[?((?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US)/[\w/-]+)\]?$"
# Dates that stand for longer than the day that they start on, which their values do not show.
PERIODS = {
    "week": f"^{_YEAR}-?W[0-9]{{2}}$",
    "quarter": f"^({_YEAR}[- ]?Q[1-4]|Q[1-4][-/ ]{_YEAR})$",
}
# Each row is an example, a pattern and what takes its place. They apply in order, and leave a day
# of `DAYS` and a time of `TIMES`. Python and polars must read a pattern alike.
RESPELT = [
    ("Wed, 31 Jan 2024", f"^{_WEEKDAY}", ""),
    ("2024-01-31T00:00+00:00[Europe/London]", f"{_OFFSET} ?[(\\[][A-Za-z][^0-9]*[)\\]]$", r"\1"),
    ("2024-01-31 01:00 (CET)", r" ?\(([A-Z]{3,4})\)$", r" \1"),
    ("2024-01-31 00:00 Europe/London", PLACE, ""),
    ("2024-01-31 (Wed)", r" ?\((?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\)$", ""),
    # Digits alone.
    ("2024013100", f"^{_YEAR}{_MM}{_DD}{_HOUR}$", r"\1-\2-\3 \4:00"),
    ("202401310000", f"^{_YEAR}{_MM}{_DD}[T_ -]?{_HOUR}:?{_NN}", r"\1-\2-\3 \4:\5"),
    ("20240131000000000", "( [0-9]{2}:[0-9]{4})([0-9]{3})$", r"\1.\2"),
    ("20240131T000000Z", f"( [0-9]{{2}}:[0-9]{{2}}){_NN}", r"\1:\2"),
    ("20240131", f"^([12][0-9]{{3}}){_MM}{_DD}$", r"\1-\2-\3"),
    ("310124", f"^{_NN}{_NN}{_NN}$", r"\1-\2-\3"),
    # Years, quarters, months and weeks, which stand for their first day.
    ("Q1 2024", f"^(Q[1-4])[-/ ]{_YEAR}$", r"\2\1"),
    *((None, f"^{_YEAR}[- ]?Q{k}$", rf"\1-{month}") for k, month in _QUARTERS.items()),
    ("2024-W01", f"^{_YEAR}-?W{_NN}$", r"\1-W\2-1"),
    ("2024", "^([12][0-9]{3})$", r"\1-01"),
    ("2024-01", f"^([12][0-9]{{3}})[-/M]{_MM}$", r"\1-\2-01"),
    ("01/2024", f"^{_N}[-/.]{_YEAR}$", r"\2-\1-01"),
    ("January 2024", f"^{_MONTH}[-. ]+{_YEAR}$", r"1 \1 \2"),
    # Days.
    ("Jan 31 00:00:00 UTC 2024", f"^({_MONTH} +[0-9]+) ([0-9]+:.*) ([0-9]{{4}})$", r"\1 \4 \3"),
    ("January 31st, 2024", f"^{_MONTH}[-/. ]+{_NTH}[-/, ]+([0-9]{{2}})", r"\2 \1 \3"),
    ("2024-Jan-31", f"^([0-9]{{4}})[-/ ]{_MONTH}[-/ ]{_N}", r"\3 \2 \1"),
    ("31JAN2024", f"^{_NTH}[-/. ]*{_MONTH}[-/., ]*([0-9]{{2}})", r"\1 \2 \3"),
    ("2024年1月31日", f"^([0-9]{{4}})[年년] ?{_N}[月월] ?{_N}[日일]", r"\1-\2-\3"),
    ("31. 1. 2024", rf"^([0-9]{{1,4}})\. {_N}\. ([0-9]{{1,4}})\.?", r"\1.\2.\3"),
    # Times of day.
    ("31/Jan/2024:00:00:00", f"{_DAY}(?:[-T:_]|, +| at | - |  +)([0-9])", r"\1 \2"),
    ("31-JAN-24 00.00.00.000000", rf"{_DAY} {_N}[-.]{_NN}[-.]{_NN}", r"\1 \2:\3:\4"),
    ("2024-01-31 00:00:00,000", "( [0-9]{1,2}:[0-9]{2}:[0-9]{2})[,:]([0-9])", r"\1.\2"),
    ("1/31/2024 12:00 a.m.", "([0-9])[ \u202f]?([AaPp])\\.?[Mm]\\.?", r"\1 \2M"),
    ("1/31/2024 12 AM", f"{_DAY} {_N} ([AaPp]M)", r"\1 \2:00 \3"),
    # Zones.
    ("2024-01-31 01:00 GMT+0100", " ?(?:GMT|UTC)([+-][0-9])", r"\1"),
    ("2024-01-31 00:00 +0000 UTC", "([+-][0-9]{4}) [A-Z]{3,5}$", r"\1"),
    ("2024-01-31 UTC", f"{_DAY} ?(?:UTC|GMT)$", r"\1"),
    *((None, f"([0-9M]) ?(?:{names})$", rf"\1{offset}") for offset, names in _ZONES.items()),
    ("2024-01-31 01:00 +01:00", "([0-9M]) ([+-][0-9:]{1,5})$", r"\1\2"),
    ("2024-01-31 01:00+1", "(:[0-9. AaPpM]+[+-])([0-9](?::[0-9]{2})?)$", r"\g<1>0\2"),
]
_DAY_AND_MONTH = "^([0-9]{1,2}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3})[-/. ])"
SHORT_YEAR = "^[0-9]{1,2}[-/. ]+[0-9A-Za-z]+[-/. ][0-9]{2}( |$)"
# Years of two digits, by whether the format has them first.
CENTURIES = {
    False: [
        (_DAY_AND_MONTH + "(69|[7-9][0-9])( |$)", r"\g<1>19\2\3"),
        (_DAY_AND_MONTH + "([0-9]{2})( |$)", r"\g<1>20\2\3"),
    ],
    True: [
        ("^((?:69|[7-9][0-9])[-/.][0-9]{1,2}[-/.][0-9]{2})( |$)", r"19\1\2"),
        ("^([0-9]{2}[-/.][0-9]{1,2}[-/.][0-9]{2})( |$)", r"20\1\2"),
    ],
}

PACKED = f"^{_YEAR}{_MM}{_DD}(?:{_HOUR}(?:[0-5][0-9]){{0,2}}(?:[0-9]{{3}})?)?$"
# A column of whole numbers is dates if all of them fit one of these, which then respells them.
DIGITS = [
    (f"(^[12][0-9]{{3}}$|{PACKED})", r"\1"),
    (f"^{_YEAR}{_MM}$", r"\1-\2"),
    (f"^([0-3]?[0-9]){_DD}{_YEAR}$", r"\1-\2-\3"),
    (f"^{_YEAR}([0-3][0-9]{{2}})$", r"\1-\2"),
    (f"^{_NN}{_DD}{_NN}$", r"\1-\2-\3"),
]
# How a date starts, unless it is only digits. 1.2.10 is a version.
LIKE_A_DATE = (
    rf"^ *(?:{_WEEKDAY})?(?:[0-9]{{4}}[-/.年년] ?[0-9]{{1,2}}[-/.月월] ?[0-9]"
    r"|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{1,2}[-.] ?[0-9]{1,2}[-.] ?[12][0-9]{3}"
    r"|[0-9]{2}[-.][0-9]{2}[-.][0-9]{2}(?:$|[ ,T])|[0-9]{8}[T_ ][0-9]{2}:?[0-9]{2}"
    rf"|[0-9]{{1,4}}(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*[0-9]{{2}}"
    rf"|{_MONTH}[-/. ]+(?:[0-9]{{4}}$|{_NTH}[-/, ]+[0-9])"
    rf"|{_YEAR}-W{_NN}-[1-7]|{'|'.join(PERIODS.values())})"
)
# All that was a date as a feature before `Rule.EXPORTED_DATES`.
PLAIN = (
    r"^ *(?:[12][0-9]{3}[-/][0-9]+[-/][0-9]+|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][12][0-9]{3}"
    r"|[0-9]+[- ][A-Za-z]+[- ][12][0-9]{3}|[A-Za-z]+ [0-9]+, [12][0-9]{3})"
    r"(?:[ T][0-9]+:[-+0-9:. APMapmZUTCG]+)? *$"
)


def time_format(cell: str) -> str:
    """That of a cell that has been respelt, without what would keep polars from its fast parser.

    >>> time_format("2024-01-31 06:00:00"), time_format("1/31/2024 6:00 PM+01")
    (' %H:%M:%S', ' %I:%M %p%#z')
    """
    found = re.search(r" [0-9]+:[0-9]+(:[0-9]+)?(\.[0-9]+)?( [AaPp]M)?([+-].*)?$", cell)
    if found is None:
        return ""
    parts = zip(found.groups(), (":%S", "%.f", " %p", "%#z"), strict=True)
    return (" %I:%M" if found[3] else " %H:%M") + "".join(form for there, form in parts if there)
