"""Numbers that are written with a currency, a unit or a bound, respelt as plain ones."""

import re
from typing import NamedTuple

import polars as pl

from hopstack.runtime.messages import InputError, counted, listed
from hopstack.schema.cells import DecimalMark, as_numbers, decimal_mark_of, without_marks
from hopstack.schema.guesses import Guess
from hopstack.schema.key_names import holds_codes

_CURRENCY = (
    r"(?:[A-Z]{1,3})?\$|[£¥₠-₿฿円元원]|kr\.?|Rs\.?|Rp\.?|zł|Kč|Fr\.|USD|EUR|GBP|JPY|CNY|RMB|INR|CAD|AUD"
    "|NZD|CHF|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|UAH|TRY|BRL|MXN|ARS|CLP|COP|PEN|ZAR|NGN|KES|EGP|AED"
    "|SAR|ILS|PKR|BDT|HKD|SGD|TWD|KRW|THB|IDR|MYR|PHP|VND"
)
# The units in a row can be turned into each other, by these sizes. Others cannot be mixed.
_SIZES: list[dict[str, float]] = [
    {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9},
    {"L": 1, "Lac": 1, "Lakh": 1, "Cr": 100},
    {"": 1, "DR": 1, "Dr": 1, "CR": -1, "Cr": -1},
    {"M": 1e12, "mM": 1e9, "uM": 1e6, "nM": 1e3, "pM": 1, "fM": 1e-3},
    {"mol/L": 1e9, "mmol/L": 1e6, "umol/L": 1e3, "nmol/L": 1},
    {"g/L": 1e6, "mg/mL": 1e6, "mg/L": 1e3, "ug/mL": 1e3, "ug/L": 1, "ng/mL": 1},
    {"t": 1e6, "kg": 1e3, "g": 1, "mg": 1e-3, "ug": 1e-6, "lb": 453.59237, "oz": 28.349523125},
    {"km": 1e6, "m": 1e3, "cm": 10, "mm": 1, "mi": 1_609_344, "ft": 304.8, "in": 25.4},
    {"L": 1e3, "l": 1e3, "cl": 10, "mL": 1, "ml": 1, "uL": 1e-3},
    {"TB": 1e12, "GB": 1e9, "MB": 1e6, "KB": 1e3, "kB": 1e3, "B": 1},
    {"h": 3600, "hr": 3600, "hour": 3600, "min": 60, "minute": 60, "s": 1, "sec": 1, "ms": 1e-3},
    {"year": 12, "yr": 12, "month": 1},
    {"week": 7, "day": 1},
    {"GWh": 1e6, "MWh": 1e3, "kWh": 1, "Wh": 1e-3},
    {"MW": 1e6, "kW": 1e3, "W": 1},
]
# Other spellings, and what takes their place.
_RESPELT = {
    rf"^({_CURRENCY})\s*[-–]$|^[-–]\s*({_CURRENCY})$": "${1}0${2}",  # Accounting's zero
    r"^([^0-9(]*)\(([^0-9]*[0-9][^)]*)\)": "-$1$2",  # and its negatives.
    rf"(({_CURRENCY}).*[0-9]) ?(m|M|mn|million)$": "${1}M",
    rf"(({_CURRENCY}).*[0-9]) ?(b|B|bn|billion)$": "${1}B",
    r"([0-9])[.,][-–]": "$1",
    # Lakhs and crores.
    r"^([^0-9]*[0-9]{1,2})(?:,([0-9]{2}))?,([0-9]{2}),([0-9]{3}(?:[^0-9,]|$))": "$1$2$3$4",
    r"\s*(±|\+/-)\s*[0-9.,]+": "",
    r"\s*[x×*]\s*10\^([-+]?[0-9])": "e$1",
    "[µμ]": "u",
    r"([0-9]\+? ?[a-z]{2,})s$": "$1",
    r"sq\.? ?(ft|m|km|mi)\.?$": "$1²",
    r"^([0-9][0-9.,]*)-( |$)": "-$1$2",
}
_AMOUNT = (
    rf"^(?<bound>[<>≤≥~≈]=?)?=?\s*(?<sign>[-−+])?\s*(?<currency>{_CURRENCY})?\s*"
    r"(?<digits>[-−]?[.,]?[0-9](?:[0-9.,'’\s]*[0-9])?(?:[eE][-+]?[0-9]+)?(?: ?%)?)(?<over>\+)?"
    r"(?<gap>\s*)(?<unit>[A-Za-zА-я°Ω$£¥₠-₿฿円元원][A-Za-zА-я$²³/.·łč]{0,11}[23]?)?$"
)
_SIGN = "([$€£¥])"
# A column without this is read as numbers, or not, with no help from here.
_UNUSUAL = r"[^-+0-9.,eE$€£¥%]|[-+]$|,[0-9]{2},"
# Zero, as Excel saves an account without a currency. Any other dash is a gap.
_ZERO = " -   "
# For a glance: one number, with hardly a word before it and at most one after.
_LIKE_AN_AMOUNT = re.compile(
    r"\W*([A-Z]{1,3}|[a-zA-Z]\w)?\W*\d[\d.,'’\s]*([eEx×*±+].*|\W*(sq\W+)?[^\d\s:]*[23]?)\W*"
)
# As 32B, 4K, 1980s and 70+ are. A few different ones are the names of classes.
_LIKE_A_CLASS = r"^[0-9]+([A-Z]|0s|\+)?$"
# As PEN101 and SAR-1001 are, though they start with a currency.
_LIKE_A_CODE = r"^[A-Z]{3}-?[0-9]+$"
_FEW, _GLANCE, _DECIDING, _LONGEST, _MOSTLY = 20, 20, 1000, 40, 0.8
# With fewer exact values, cells such as 3+ and >50K are the names of classes.
_FEWEST_EXACT = 5


class Amounts(NamedTuple):
    """The `unit` is "" for none, and `None` if the text was left as it is."""

    text: pl.Series
    unit: str | None


def are_names(text: pl.Series) -> bool:
    """Whether they are codes or classes, though they may be spelt as amounts are."""
    cells = _first_of(text)
    classes = cells.str.contains(_LIKE_A_CLASS).all() and cells.str.contains("[A-Zs]").any()
    codes = holds_codes(text.name) or cells.str.contains(_LIKE_A_CODE).all()
    lettered = cells.str.contains("^[0-9]+A$").any()  # Beside house 12A, 12B is no billions.
    return bool(codes or lettered or (classes and len(cells) <= _FEW))


def without_units(
    text: pl.Series, place: str, mark: DecimalMark, unit: str | None = None
) -> Amounts:
    """Each amount as a plain number in one `unit`, by default the commonest. Other cells stay.

    >>> without_units(pl.Series(["5 nM", ">1.5 µM", "n/a"]), "", ".", "nM").text.to_list()
    ['5', '1500.0', 'n/a']
    """
    if unit is None and not _start_as_amounts(text):
        return Amounts(text, None)
    unusual = text.filter(text.str.contains(_UNUSUAL))
    if (unusual == _ZERO).any():
        text = text.replace(_ZERO, "0")
    elif not without_marks(unusual).count():
        return Amounts(text, None)
    cells, guessed = text.unique(maintain_order=True), unit is None
    if unit is None and (unit := _unit_of(_first_of(cells))) is None:
        return Amounts(text, None)
    parts = _parts(cells)
    numbers = _in_unit(parts, unit, mark)
    if guessed and unit:
        Guess.UNIT.say(place=place, unit=unit)
        _note_points(cells, numbers, place, mark)
    bounds = cells.filter(parts["bounded"] & numbers.is_not_null())
    if count := int(text.is_in(bounds.implode()).sum()):
        Guess.BOUNDS.say(count, cells=counted(count, "cell"), place=place, example=bounds[0])
    return Amounts(text.replace(cells, numbers.fill_null(cells)), unit)


def check_one_currency(text: pl.Series, place: str, remedy: str) -> None:
    """A number is read without its sign of currency, so $12 and £17 would pass for one scale."""
    signed = text.filter(text.str.contains(_SIGN))
    if (signs := signed.str.extract(_SIGN)).n_unique() < 2:
        return
    signs = signs.filter(as_numbers(_parts(signed)["digits"]).is_not_null()).unique().sort()
    cells = _first_of(text)
    if len(signs) > 1 and as_numbers(_parts(cells)["digits"]).count() >= _MOSTLY * len(cells):
        raise InputError(
            f"The amounts in {place} are in several currencies, {listed(signs)}. Convert them to "
            f"one, or {remedy}."
        )


def _first_of(text: pl.Series) -> pl.Series:
    first = without_marks(text.drop_nulls().head(_DECIDING))
    return first.drop_nulls().unique(maintain_order=True)


def _note_points(cells: pl.Series, numbers: pl.Series, place: str, mark: DecimalMark) -> None:
    """Rp 15.000 is fifteen thousand, though nothing in its column may show that."""
    doubted = numbers.str.contains(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$").arg_true()
    if len(doubted) and mark == "." and decimal_mark_of(numbers) is None:
        row = doubted[0]
        Guess.NUMBER_FORMAT.say(place=place, text=cells[row], number=float(numbers[row]))


def _start_as_amounts(text: pl.Series) -> bool:
    first = text.drop_nulls().head(_DECIDING).unique(maintain_order=True).head(_GLANCE)
    digits = [cell for cell in first if re.search(r"\d", cell)]
    like = [cell for cell in digits if len(cell) < _LONGEST and _LIKE_AN_AMOUNT.fullmatch(cell)]
    return 2 * len(like) > len(digits)


def _parts(cells: pl.Series) -> pl.DataFrame:
    """The `digits`, the `unit` after any currency, and whether they are `bounded` and `spaced`."""
    usual = pl.first().str.strip_chars()
    for spelling, replacement in _RESPELT.items():
        usual = usual.str.replace(spelling, replacement)
    parts = cells.to_frame().select(usual.str.extract_groups(_AMOUNT)).to_series().struct.unnest()
    # 12A and 2013J are codes.
    known = pl.col("unit").is_in([name for sizes in _SIZES for name in sizes])
    known |= pl.col("unit").str.contains(f"^(°|{_CURRENCY})") | (pl.col("gap") != "")
    sign = pl.col("sign").fill_null("")
    return parts.select(
        digits=pl.when(known | pl.col("unit").is_null()).then(sign + pl.col("digits")),
        unit=pl.concat_str("currency", "unit", separator=" ", ignore_nulls=True),
        bounded=pl.col("bound").is_not_null() | pl.col("over").is_not_null(),
        spaced=pl.col("gap") != "",
    )


def _unit_of(cells: pl.Series) -> str | None:
    """The commonest that distinct cells can be given in: all of a few, or else most."""
    read = (parts := _parts(cells)).filter(as_numbers(parts["digits"]).is_not_null())
    exact = read.filter(~pl.col("bounded"))
    if read.is_empty() or len(exact) < min(len(read), _FEWEST_EXACT):
        return None
    counts = dict(read.group_by("unit", maintain_order=True).len().iter_rows())
    ranked = sorted(counts, key=counts.__getitem__, reverse=True)[:5]
    # 1.2K is given in ones. 300 K may be a temperature.
    ones = [] if read["spaced"].all() else [_split(unit)[0] for unit in ranked]
    # Words may be gaps. Among a few cells, one such as 1 PM after 5 AM is a class.
    needed = cells.str.contains("[0-9]").sum() if len(cells) <= _FEW else 0
    for unit in (*ones, *ranked):
        fitting = sum(count for each, count in counts.items() if _size(each, unit))
        named = not unit or 2 * counts.get("", 0) < len(read)
        if named and fitting >= max(needed, _MOSTLY * len(cells)):
            return str(unit)
    return None


def _split(unit: str) -> tuple[str, str]:
    found = re.match(f"({_CURRENCY})( |$)", unit)
    return (found[1], unit[found.end() :]) if found else ("", unit)


def _size(unit: str, wanted: str) -> float | None:
    """One of a unit in another. A bare number is in the column's.

    >>> _size("$ K", "$"), _size("g", "kg"), _size("", "kg"), _size("EUR", "USD")
    (1000.0, 0.001, 1.0, None)
    """
    (currency, ours), (wanted_currency, theirs) = _split(unit), _split(wanted)
    if currency not in ("", wanted_currency):
        return None
    sizes = (each[ours] / each[theirs] for each in _SIZES if {ours, theirs} <= each.keys())
    return 1.0 if ours in ("", theirs) else next(sizes, None)


def _in_unit(parts: pl.DataFrame, unit: str, mark: DecimalMark) -> pl.Series:
    """As text with the column's own decimal mark, and null for a cell that is no such amount."""
    units = {each: _size(each, unit) for each in parts["unit"].unique()}
    sizes = parts["unit"].replace_strict(units, return_dtype=pl.Float64)
    digits = parts["digits"].set(sizes.is_null(), None)
    if (sizes == 1).all():
        return digits
    mark = decimal_mark_of(digits) or mark
    scaled = (as_numbers(digits, mark) * sizes).round_sig_figs(12).cast(pl.String)
    return digits.zip_with(sizes == 1, scaled.str.replace(".", mark, literal=True))
