"""Build molecules from a table that has a column of SMILES."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hopstack.chemistry.parsing import Parsed, rdkit
from hopstack.chemistry.structures import Structures
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.label_column import read_supervision
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import Molecules
from hopstack.graph.labels import Labels, label_array
from hopstack.graph.origin import ROW_NUMBERS, Origin, id_type_of
from hopstack.graph.tables import NodeType, row_numbers
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, counted, listed, note, note_left_out
from hopstack.schema.cells import as_numbers, without_marks
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.guesses import Guess
from hopstack.schema.molecule_columns import molecule_id_column, naming_columns
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.schema import ColumnType, Schema
from hopstack.schema.table import Table, is_plain

_SAMPLED, _MOST_COLUMNS, _MOST_NAMED = 50, 200, 20
_MOSTLY = 0.8


def assemble_molecules(given: Tables, roles: Roles) -> Data:
    """One for each row of the one table, in order, even where ids or molecules repeat."""
    if not len(table := given.nodes[0]):
        raise InputError(f"There are no molecules in {table.name}. Give it a row for each.")
    roles = roles.recalling([], [table])
    roles.check([], [table])
    table = roles.usable(table)
    named = roles.smiles and table.require(roles.smiles)
    column = named or str(table.column_for("smiles", lambda: _smiles_column(table, roles)))
    written = table.text(column).str.strip_chars().alias(column)
    structures, parsed = Structures.parse(written.to_list(), roles.follows(Rule.COUNTER_IONS_FIRST))
    # Without a valid cell, it is the wrong column, unless it is a batch to be scored.
    vouched = roles.schema is not None or ("smiles" in column.casefold() and not roles.needs_label)
    _say_what_is_invalid(table, written, parsed, vouched)

    taken = [table.find(name) for name in (*roles.label_and_group, roles.split_column) if name]
    table = _without_words_beside_no_molecule(table, structures.valid)
    again, partners = _other_smiles(table.without([column, *taken]), structures)
    table = replace(table, types=dict.fromkeys(partners, "smiles") | dict(table.types))
    table.schema.columns.update(dict.fromkeys(partners, ColumnType("text")))
    taken += [*again, *partners, *(name for name in table.names if table.type_of(name))]
    id_column = molecule_id_column(table.without([column, *taken]), table, roles.id)
    ids, origin = row_numbers(len(table)), ROW_NUMBERS
    if id_column is not None:
        ids = table.text(id_column).fill_null("").alias("id")
        origin = Origin(table.place(id_column), id_type_of(table.frame[id_column]))
    supervising = read_supervision(table.without([column, id_column, table.index]), roles)
    used = [column, id_column, *supervising.columns]
    columns = typed_columns(table, [*used, *_other_names(table.without(used))])
    rows = NodeType(ids, columns=columns, column_types=table.types_of(columns))
    dataset, molecules = of_structures(structures, written, [each.stripped for each in parsed])
    task = Task(molecules, rows, **supervising.fields(len(table)))
    _say_what_was_made_alike(table, molecules, task.labels)
    origin = replace(origin, from_pandas=table.from_pandas)
    return Data(dataset, task, Schema(molecules=True), origin)


def of_structures(
    structures: Structures, written: pl.Series, stripped: list[bool]
) -> tuple[Dataset, Molecules]:
    """Their atoms and bonds, and the molecules as entities."""
    atoms = structures.atoms()
    nodes = NodeType(row_numbers(len(atoms.features)), features=atoms.features)
    molecules = Molecules(atoms.offsets, structures, written, np.array(stripped))
    return Dataset({"node": nodes}, atoms.bonds), molecules


def are_smiles(given: Any) -> bool:
    """Whether a program gave a sequence of texts, in place of one of graphs."""
    sequence = isinstance(given, list | tuple | pl.Series) or getattr(given, "ndim", 0) == 1
    return sequence and any(isinstance(each, str) for each in given)


def from_smiles(given: Iterable[Any], fitted: Schema | None = None) -> Data:
    """By the rules of a model's schema, if it is for one."""
    cells = [each if isinstance(each, str) else None for each in label_array(given).tolist()]
    table = Table.from_columns(["smiles"], [pl.Series(cells, dtype=pl.String)], "the SMILES")
    table = replace(table, from_pandas=hasattr(given, "iloc"))
    roles = Roles(smiles="smiles", guess_label=False, schema=fitted and Schema(rules=fitted.rules))
    return assemble_molecules(Tables(nodes=[table]), roles)


def _smiles_column(table: Table, roles: Roles) -> str:
    others = table.without(table.find(name) for name in roles.label_and_group)
    called = [name for name in others.names if "smiles" in name.casefold()]
    if len(called) == 1:
        return called[0]
    shares = {name: _share_read(table, name) for name in called or others.names[:_MOST_COLUMNS]}
    best = max(shares, key=shares.__getitem__, default=None)
    if best is None or shares[best] <= 0.5:
        raise InputError(
            f"No column of {table.name} holds SMILES, such as CC(=O)O: it has "
            f"{listed(table.names)}. Add one, or name it with `smiles`."
        )
    Guess.SMILES.say(place=table.place(best))
    return best


def _share_read(table: Table, column: str) -> float:
    """Of some distinct cells. A column of N and Y, or of one solvent, does not pass for them."""
    cells = table.frame.get_column(column)
    if not is_plain(cells) or cells.dtype.is_numeric():
        return 0.0
    sample = table.text(column).drop_nulls().unique(maintain_order=True).head(_SAMPLED)
    sample = sample.filter(sample.str.len_chars() > 1) if len(table) > len(sample) else sample
    return Structures.parse(sample.to_list())[0].valid.sum() / max(len(sample), min(len(table), 5))


def _without_words_beside_no_molecule(table: Table, valid: np.ndarray) -> Table:
    """Rows of types and units, as PubChem puts under its header, leave a column numbers."""
    if valid.all():
        return table
    kept, cleared = pl.Series(valid), []
    for cells in (each for each in table.frame if each.dtype == pl.String):
        words = cells.is_not_null() & as_numbers(cells).is_null() & ~kept
        filled = without_marks(cells.filter(kept)).drop_nulls()
        if words.any() and as_numbers(filled).count() > _MOSTLY * len(filled):
            cleared.append(cells.set(words, None))
    return table.with_columns(cleared)


def _other_smiles(others: Table, structures: Structures) -> tuple[list[str], list[str]]:
    """The columns that spell each row's molecule again, and those of a partner, as in a pair."""
    again: list[str] = []
    partners: list[str] = []
    rows = np.flatnonzero(structures.valid)
    rows = rows[:: 1 + len(rows) // _SAMPLED]
    for name in naming_columns(others) if others.fitted is None else ():
        theirs = Structures.parse(others.text(name).gather(rows).to_list())[0]
        if name not in others.types and theirs.valid.sum() > len(rows) / 2:
            same = _flat(theirs.smiles) == _flat(structures.smiles.gather(rows))
            (again if same.sum() > theirs.valid.sum() / 2 else partners).append(name)
    return again, partners


def _flat(smiles: pl.Series) -> pl.Series:
    """Without stereochemistry and isotopes, which one spelling may have and the other not."""
    with rdkit() as chem:
        return pl.Series([each and chem.CanonSmiles(each, useChiral=0) for each in smiles])


def _other_names(others: Table) -> list[str]:
    """Columns that say again which molecule it is. New molecules would have to bring them too."""
    found = [n for n in naming_columns(others) if n not in others.types and not others.type_of(n)]
    if found and others.fitted is None:
        why = "a name or code only says which molecule it is"
        Guess.UNUSED.say(names=listed(found), file=others.name, why=why)
    return found


def _say_what_is_invalid(
    table: Table, written: pl.Series, parsed: list[Parsed], vouched: bool
) -> None:
    if not (rows := [row for row, each in enumerate(parsed) if each.smiles is None]):
        return
    first, place = rows[0], table.place(written.name)
    example = f"Row {table.row(first)} has {(written[first] or '')[:60]!r}: {parsed[first].problem}"
    if not vouched and len(rows) == len(parsed):
        raise InputError(
            f"No cell of {place} is a valid SMILES. {example}. Name another column with `smiles`."
        )
    named = ", ".join(map(table.row, rows[:_MOST_NAMED]))
    more = f" and {len(rows) - _MOST_NAMED:,} more" if len(rows) > _MOST_NAMED else ""
    note_left_out(
        "warning",
        f"Found no valid SMILES in {counted(len(rows), 'row')} of {place}: {named}{more}. "
        f"{example}. Such rows are not learned from, and their predictions are empty.",
        len(rows),
    )


def _say_what_was_made_alike(table: Table, molecules: Molecules, labels: Labels | None) -> None:
    if len(stripped := np.flatnonzero(molecules.stripped)):
        text = f"Kept the main part of a salt or mixture in {counted(len(stripped), 'row')}"
        where = f"of {table.name}, such as row {table.row(stripped[0])}"
        note("repaired", f"{text} {where}.", len(stripped))
    twins = molecules.structures.twins
    if len(repeats := np.flatnonzero(twins != np.arange(len(twins)))):
        first, at_odds = repeats[0], _at_odds(twins, labels)
        note(
            "repaired",
            f"Found a repeated molecule in {counted(len(repeats), 'row')} of {table.name}, such "
            f"as row {table.row(first)}, which repeats row {table.row(twins[first])}. Copies of a "
            "molecule are kept in the same fold."
            + f" The labels differ for {counted(at_odds, 'molecule')}."
            * bool(at_odds),
            len(repeats),
        )


def _at_odds(twins: np.ndarray, labels: Labels | None) -> int:
    if labels is None:
        return 0
    held = labels.examples(labels.known)
    truth, seen = held.matrix(), held.evidence() > 0
    least, most = np.full((2, len(twins), truth.shape[1]), np.nan)
    np.fmin.at(least, twins[held.rows], np.where(seen, truth, np.nan))
    np.fmax.at(most, twins[held.rows], np.where(seen, truth, np.nan))
    return int((most > least).any(axis=1).sum())
