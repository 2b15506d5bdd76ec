"""Finding the column for a role: the one that the user named, or a guess where that is safe."""

import re
from collections.abc import Sequence

import polars as pl

from hopstack.runtime.messages import InputError, listed
from hopstack.schema.cells import as_numbers
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import share_found, tidy
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table, is_plain

ID_NAMES = ("id", "nodeid", "node", "vertexid", "vertex")
_GRAPH_IDS = ("graphid", "graph")
_LABELS = ("label", "labels", "class", "y", "target")
WEIGHT_NAMES = ("weight", "weights", "edgeweight")
END_NAMES = (
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("from", "to"),
    ("origin", "destination"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("citing", "cited"),
    ("head", "tail"),
    ("start", "end"),
    ("u", "v"),
)
SPLIT_PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def role_name(name: str) -> str:
    """A column's name without its case, punctuation and Neo4j notation.

    >>> [role_name(name) for name in ["Node ID", "person:ID(People)", ":START_ID", "weight:float"]]
    ['nodeid', 'id', 'startid', 'weight']
    """
    neo4j = re.fullmatch(r".*:(ID|START_ID|END_ID|LABEL)(\(.*\))?", name.strip(), re.IGNORECASE)
    return re.sub(r"[\W_]", "", neo4j[1] if neo4j else name.partition(":")[0]).casefold()


def is_id_name(name: str) -> bool:
    return role_name(name) in (*ID_NAMES, *_GRAPH_IDS, "name")


def is_usual_name(name: str) -> bool:
    """Whether a cell reads like the heading of a column that has a role."""
    ends = {end for pair in END_NAMES for end in pair if len(end) > 1}
    return (
        is_id_name(name)
        or role_name(name) in ("label", "labels", "class", "split", *WEIGHT_NAMES)
        or end_name(name) in ends
        or bool(re.search(r"[a-z][_ ]id$|^(id|node|vertex)[_ ]?[12]$", name.strip().casefold()))
    )


def id_column(nodes: Table, wanted: str | None, mentions: pl.Series | None) -> str | None:
    """The column of ids, given some that another table mentions. `None` stands for row numbers."""
    if wanted is not None:
        return nodes.require(wanted)
    if known := nodes.known_as("id"):
        return known
    return nodes.column_for("id", lambda: guess_id_column(nodes, mentions))


def guess_id_column(nodes: Table, mentions: pl.Series | None) -> str | None:
    found = column_called(nodes, ID_NAMES)
    if found is None and nodes.names:
        if mentions is None or mentions.is_empty():
            found = nodes.names[0] if _names_the_rows(nodes, nodes.names[0]) else None
        else:
            found = _id_column_by_content(nodes, mentions)
    if found is None:
        Guess.ROW_NUMBERS.say(file=nodes.name)
    elif role_name(found) != "id":
        Guess.IDS.say(place=nodes.place(found))
    return found


def fitting_columns(nodes: Table, mentions: pl.Series) -> list[str]:
    """The columns that hold the largest share of these ids, if that is more than half."""
    shares = {name: share_found(mentions, nodes, name) for name in nodes.names[:200]}
    best = max(shares.values(), default=0)
    return [name for name, share in shares.items() if share == best and best > 0.5]


def graph_id_column(table: Table, wanted: str | None) -> str | None:
    return column_called(table, _GRAPH_IDS) if wanted is None else table.find(wanted)


def label_column(others: Table, roles: Roles) -> str | None:
    """The labels, among the columns of a table that have no other role."""
    if roles.label is not None:
        return others.require(roles.label) if roles.needs_label else others.find(roles.label)
    if not roles.guess_label:
        return None
    others = others.without([others.index])
    usual, names = _usual_labels(others), others.names
    named = [name for name in names if role_name(name) in usual or len(names) == 1]
    found = [name for name in named if _could_be_classes(others, name)]
    if not found and (roles.needs_label or roles.task == "regression"):
        found = [name for name in named if _could_be_numbers(others, name, roles)]
    if len(found) == 1:
        Guess.LABELS.say(place=others.place(found[0]))
        return found[0]
    if roles.needs_label:
        likely = [name for name in others.names[:200] if _could_be_classes(others, name)]
        choices = f" It could be {listed(likely or others.names, 'or')}." if others.names else ""
        raise InputError(
            f"Cannot tell which column of {others.name} holds the labels.{choices} Name it with "
            "`label`."
        )
    return None


def usual_label(table: Table) -> str | None:
    """The column that is called like labels, if it could hold them."""
    found = column_called(table, _usual_labels(table))
    return found if found is not None and _could_be_classes(table, found) else None


def _usual_labels(table: Table) -> list[str]:
    """Beside an x, y is a coordinate."""
    return [role for role in _LABELS if role != "y" or not column_called(table, ["x"])]


def split_column(others: Table, roles: Roles) -> str | None:
    if roles.split_column is not None:
        return others.require(roles.split_column)
    if "split_column" in others.written.roles:
        return others.column_for("split_column", lambda: None)
    others = others.without(name for name in others.names if others.type_of(name))
    found = column_called(others, ("split", "set", "subset", "partition"))
    # Under any other name too, since training on test labels would spoil every score unseen.
    found = found or next((name for name in others.names[:200] if _holds_parts(others, name)), None)
    if found is None or not is_plain(others.frame.get_column(found)):
        return None
    if found == (roles.label and others.find(roles.label)):
        return None
    if split_parts(others, found).count() < max(1, others.text(found).count() / 2):
        return None
    if others.new([found]):
        Guess.SPLIT.say(place=others.place(found), column=found)
    others.schema.roles["split_column"] = found
    return found


def split_parts(table: Table, column: str) -> pl.Series:
    """Each row's part of the split as `train`, `val` or `test`, or null."""
    words = table.text(column).str.strip_chars().str.to_lowercase()
    return words.replace_strict(SPLIT_PARTS, default=None, return_dtype=pl.String)


def _holds_parts(table: Table, column: str) -> bool:
    """Whether a column holds `train`, `val` or `test` beside it, and nothing else."""
    cells = table.frame.get_column(column)
    if not is_plain(cells) or cells.dtype.is_numeric() or cells.head(1000).n_unique() > 20:
        return False
    words = table.text(column).drop_nulls().unique().str.strip_chars().str.to_lowercase()
    parts = {SPLIT_PARTS.get(word) for word in words if word}
    return "train" in parts and len(parts) > 1 and None not in parts


def column_called(table: Table, usual: Sequence[str]) -> str | None:
    by_role = {role_name(name): name for name in reversed(table.names)}
    return next((by_role[name] for name in usual if name in by_role), None)


def end_name(name: str) -> str:
    return re.sub(r"^(node|id)+|(node|id|name)+$", "", role_name(name))


def is_called_like_ids(column: str) -> bool:
    return is_id_name(column) or bool(re.search(r"(_id|I[dD])$", column))


def _names_the_rows(nodes: Table, column: str) -> bool:
    """With no edges to go by: an index, a name such as `user_id`, or a word for each row."""
    if column == nodes.index or is_called_like_ids(column) or not nodes.has_header:
        return could_be_ids(nodes, column, numbers=True)
    if "smiles" in column.casefold():  # They tell the rows apart, but are a feature.
        return False
    return could_be_ids(nodes, column) and not nodes.text(column).str.contains(r"\S\s+\S").any()


def _id_column_by_content(nodes: Table, mentions: pl.Series) -> str | None:
    fitting = fitting_columns(nodes, mentions)
    rows = tidy(mentions).cast(pl.Int64, strict=False)
    rows_fit = not rows.has_nulls() and rows.is_between(0, len(nodes)).all()
    if rows_fit:  # Any column of counts holds many of the row numbers, from 0 or 1.
        fitting = [name for name in fitting if _holds_every_id(nodes, name, mentions)]
    if len(fitting) > 1:
        fitting = [name for name in fitting if name != nodes.index]
        fitting = [name for name in fitting if could_be_ids(nodes, name, numbers=True)] or fitting
    copies = all(nodes.text(name).equals(nodes.text(fitting[0])) for name in fitting[1:])
    if fitting and (copies or (not nodes.has_header and fitting[0] == nodes.names[0])):
        return fitting[0]
    if fitting:
        raise InputError(
            f"The ids of {nodes.name} could be {listed(fitting, 'or')}. Name the column with `id`."
        )
    candidates = [name for name in nodes.names[:200] if could_be_ids(nodes, name, numbers=True)]
    reaches_the_end = rows_fit and (rows >= 0.9 * (len(nodes) - 1)).any()
    if rows_fit and (not candidates or reaches_the_end):
        return next(
            (n for n in candidates if is_called_like_ids(n) and role_name(n) != "name"), None
        )
    return (candidates or nodes.names)[0]


def _holds_every_id(nodes: Table, column: str, mentions: pl.Series) -> bool:
    if is_called_like_ids(column):
        return True
    distinct = column == nodes.names[0] or could_be_ids(nodes, column, numbers=True)
    return distinct and share_found(mentions, nodes, column) > 0.95


def could_be_ids(table: Table, column: str, numbers: bool = False) -> bool:
    """Whether every row has its own word here or, with `numbers`, its own whole number."""
    if not is_plain(table.frame.get_column(column)):
        return False
    text = table.text(column)
    values = as_numbers(text)
    if text.has_nulls() or text.n_unique() < 0.9 * len(text):
        return False
    return values.has_nulls() or (numbers and bool((values % 1 == 0).all()))


def _could_be_classes(table: Table, column: str) -> bool:
    """Classes repeat and are not fractions. Gephi's `Label`, a title for each node, is not one."""
    cells = table.frame.get_column(column)
    if not is_plain(cells):
        return cells.dtype == pl.List
    given = table.text(column).drop_nulls()
    numbers = as_numbers(given.unique()).drop_nans()
    if not numbers.has_nulls() and (numbers % 1 != 0).any():
        return False
    return given.n_unique() < 0.9 * len(table) or (len(table) <= 2 and len(given) > 0)


def _could_be_numbers(table: Table, column: str, roles: Roles) -> bool:
    """A column with any name is too much of a guess, unless the user asked for numbers."""
    called = role_name(column) in _LABELS or roles.task == "regression"
    plain = is_plain(table.frame.get_column(column))
    return called and plain and not as_numbers(table.text(column).drop_nulls()).has_nulls()
