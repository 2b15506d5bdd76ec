"""Which column names the rows of a table of molecules."""

import re

from hopstack.schema.cells import as_numbers
from hopstack.schema.guesses import Guess
from hopstack.schema.role_columns import (
    ID_NAMES,
    column_called,
    could_be_ids,
    is_called_like_ids,
    role_name,
)
from hopstack.schema.table import Table, is_plain

_MOLECULE = "(mol(ecule)?|compound|cmpd|drug|chemical|ligand)"
_NAMES = f"{_MOLECULE}(name|title)?|(iupac)?name|title|cid|cas(rn|number)?"
_COUNTERS = ("num", "no", "nr", "number", "index", "idx", "row")
# The same molecule may be listed again, under the same id.
_LEAST_DISTINCT = 0.5


def molecule_id_column(others: Table, whole: Table, wanted: str | None) -> str | None:
    """Among the columns that have no other role. `None` stands for the rows' numbers."""
    if wanted is not None:
        return whole.require(wanted)
    return others.column_for("id", lambda: _guessed_ids(others))


def _guessed_ids(others: Table) -> str | None:
    names = [name for name in others.names[:200] if _tells_apart(others, name)]
    likely = [
        *(name for name in names if is_called_like_ids(name) and role_name(name) != "name"),
        *(name for name in names if name.casefold().endswith(" id")),
        # A counter goes before a name, since as a feature it would give a sorted table away.
        *(name for name in names if role_name(name) in _COUNTERS),
        *(name for name in names if re.fullmatch(_NAMES, role_name(name))),
        *(name for name in names if name == others.index),
        *(name for name in names if not others.has_header and _holds_words(others, name)),
        *(name for name in names if not others.has_header and could_be_ids(others, name, True)),
    ]
    found = column_called(others, ID_NAMES) or next(iter(likely), None)
    if found is not None and role_name(found) != "id":
        Guess.IDS.say(place=others.place(found))
    return found


def naming_columns(table: Table) -> list[str]:
    """Those that hold each molecule's name, its number in a registry, or its structure."""
    pattern = f"{_NAMES}|romol|.*(smiles|inchi).*"
    called = [name for name in table.names if re.fullmatch(pattern, role_name(name))]
    return [name for name in called if _tells_apart(table, name)]


def _tells_apart(table: Table, column: str) -> bool:
    cells = table.frame.get_column(column)
    return is_plain(cells) and cells.drop_nulls().n_unique() > _LEAST_DISTINCT * len(table)


def _holds_words(table: Table, column: str) -> bool:
    return as_numbers(table.text(column).drop_nulls()).has_nulls()
