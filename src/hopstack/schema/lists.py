"""Lists and vectors that were written into one cell of text."""

import polars as pl

from hopstack.schema.cells import as_numbers

_QUOTED = r"""'[^']*'|"[^"]*\""""
_ENTRIES = rf"""(?:{_QUOTED}|[^\[\]{{}}])*"""
_LIST = rf"""^(?:\[{_ENTRIES}\]|\{{{_ENTRIES}\}}|\((?:\s*(?:{_QUOTED}),?)*\)|set\(\))$"""
_NUMBER = r"(?:[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[nN]a[nN])"
_NUMBERS = rf"{_NUMBER}(?:(?:\s*[,;|]\s*|\s+){_NUMBER})*"
_R_VECTOR = rf"^c\(((?:{_QUOTED}|{_NUMBER})(?:,\s*(?:{_QUOTED}|{_NUMBER}))+)\)$"
_BRACKETED = rf"^c?[\[({{]\s*{_NUMBERS}\s*[\])}}]$"
# Fewer whole numbers, in no brackets, could be a date or a telephone number.
_FEWEST_WHOLE = 4


def lists_in(text: pl.Series) -> pl.Series | None:
    """The entries, if every cell is a list as Python, NumPy, JSON, PostgreSQL or R writes one.

    >>> lists_in(pl.Series(["['a, b', 'c']", "[1 2]", "{x y,z}", "[]"])).to_list()
    [['a, b', 'c'], ['1', '2'], ['x y', 'z'], []]
    """
    text = _from_r(_unwrapped(text))
    if not _all_match(text, _LIST):
        return None
    inner = text.str.strip_chars().str.replace(r"^set\(\)$", "[]").str.slice(1).str.head(-1)
    spaced = inner.str.contains(rf"^\s*{_NUMBERS}\s*$") & ~inner.str.contains(",")
    inner = inner.str.replace_all(r"\s+", ",").zip_with(spaced.fill_null(False), inner)
    entries = inner.str.extract_all(rf"{_QUOTED}|[^,\s][^,]*")
    unquoted = pl.element().str.strip_chars().str.replace(r"""(?s)^'(.*)'$|^"(.*)"$""", "$1$2")
    return entries.list.eval(unquoted)


def vectors_in(text: pl.Series) -> pl.Series | None:
    """The numbers, if every cell has equally many, and is not one number such as 1,234,567.

    >>> vectors_in(pl.Series(["[1, 2.5]", None])).to_list()
    [[1.0, 2.5], None]
    """
    text = _unwrapped(text)
    bracketed = _all_match(text, _BRACKETED)
    if not bracketed and not _all_match(text, rf"^{_NUMBER}[,;|\s]+{_NUMBERS}$"):
        return None
    vectors = numbers_in(text)
    lengths = vectors.list.len().drop_nulls().unique()
    if len(lengths) != 1:
        return None
    plain = lengths[0] >= _FEWEST_WHOLE or text.str.contains(".", literal=True).any()
    if bracketed or (plain and as_numbers(text).count() < text.count()):
        return vectors
    return None


def are_phone_numbers(text: pl.Series) -> bool:
    """Whether they are groups of digits, some with a plus or a zero in front."""
    return _all_match(text, r"^\+?[0-9 ]+$") and bool(text.str.contains(r"\+|\b0[0-9]").any())


def numbers_in(text: pl.Series) -> pl.Series:
    """A list of them for each cell."""
    return _unwrapped(text).str.extract_all(_NUMBER).cast(pl.List(pl.Float64), strict=False)


def are_shortened(text: pl.Series) -> bool:
    """Whether the cells are long arrays as NumPy and torch print them, with dots for the middle."""
    return _all_match(
        text, rf"^(?:array\(|tensor\()?\[\s*{_NUMBERS},?\s+\.\.\.,?\s+{_NUMBERS}\s*\]"
    )


def _unwrapped(text: pl.Series) -> pl.Series:
    """Without the types that NumPy and torch print: `[np.int64(1)]`, `tensor([1], device=…)`."""
    if not text.drop_nulls().head(1000).str.contains(r"^(?:[\[({]np\.|array\(|tensor\()").any():
        return text
    bare = text.str.replace_all(rf"np\.\w+\(({_QUOTED}|[^()]*)\)", "$1")
    return bare.str.replace(r"(?s)^(?:array|tensor)\((\[.*\])(?:,\s+\w+=[^\[\]]*)?\)$", "$1")


def _from_r(text: pl.Series) -> pl.Series:
    """R writes `c("a", "b")`, but one entry bare and none as `character(0)`."""
    several = text.str.contains(_R_VECTOR) if text.str.starts_with("c(").any() else None
    if several is None or not several.any():
        return text
    bare = ('["' + text + '"]').replace({'["character(0)"]': "[]", '["NA"]': None})
    return text.str.replace(_R_VECTOR, "[$1]").zip_with(several.fill_null(False), bare)


def _all_match(text: pl.Series, pattern: str) -> bool:
    """The first cells settle it for nearly every column."""
    given = text.drop_nulls()
    return len(given) > 0 and all(
        cells.str.strip_chars().str.contains(pattern).all() for cells in (given.head(5), given)
    )
