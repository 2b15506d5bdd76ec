"""Tell the tables that hopstack wrote from a user's own, so that they never become features."""

from collections.abc import Iterable

# The last column of each table that is written to a database: when the run wrote the row, in UTC.
# Unlike a comment on the table, it is there in every engine, and stays with a copy or an export.
WRITTEN_AT = "hopstack_written_at"
# A file is known by the columns that it always has.
_SIGNS = (
    {WRITTEN_AT},
    {"id", "prediction", "confidence", "given"},
    {"id", "prediction", "low", "high", "given"},
    {"id", "score", "rank", "given"},
    {"id", "target", "rank", "score"},
    {"id", "e0", "e1"},  # Embeddings, which were learned from the labels.
    {"id", "stands_for"},  # Suggestions.
)
_MADE_LABELS = {"id", "time", "outcome"}
# Beside a `p_` for each class and the reasons, all that a table of predictions can have.
_OF_PREDICTIONS = {
    *("id", "time", "prediction", "confidence", "given", "low", "high", "prediction_set"),
    *("score", "rank", "flagged", "target", "because_of"),
    *("smiles", "nearest", "nearest_smiles", "nearest_given", "similarity"),
}


def is_of_predictions(column: str) -> bool:
    return column in _OF_PREDICTIONS or column.startswith(("p_", "reason_"))


def is_written_by_hopstack(columns: Iterable[str]) -> bool:
    """Whether a table with these columns is one of hopstack's outputs.

    >>> is_written_by_hopstack(["id", "score", "rank", "given"]), is_written_by_hopstack(["id"])
    (True, False)
    """
    names = {name.casefold() for name in columns}
    return names == _MADE_LABELS or any(sign <= names for sign in _SIGNS)
