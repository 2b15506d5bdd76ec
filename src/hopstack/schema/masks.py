"""A split that was saved as a column of true and false for each part."""

import re
from dataclasses import replace

import polars as pl

from hopstack.runtime.messages import InputError, listed
from hopstack.schema.guesses import Guess
from hopstack.schema.role_columns import SPLIT_PARTS, role_name
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table, is_plain

_MASK = re.compile(rf"(is|in|mask)?({'|'.join(SPLIT_PARTS)})(masks?|set|split)?[0-9]*")
_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def mask_columns(table: Table) -> dict[str, str]:
    """Each mask's part. A `valid` or a `test` with no `train` beside it may well be a feature."""
    named = {name: _MASK.fullmatch(role_name(name)) for name in table.names}
    found = {
        name: match
        for name, match in named.items()
        if match and name not in table.types and not table.type_of(name)
        if _as_mask(table, name) is not None
    }
    parts = {name: SPLIT_PARTS[match[2]] for name, match in found.items()}
    outright = any(
        "mask" in match[0] or match[0] in ("istrain", "istest") for match in found.values()
    )
    return parts if outright or {"train"} < set(parts.values()) else {}


def with_masks_as_split(table: Table, roles: Roles) -> tuple[Table, Roles, list[str]]:
    """The table with one split column in place of its masks, the roles that name it, and those."""
    parts = mask_columns(table.without(table.find(name) for name in roles.label_and_group))
    chosen = roles.split_column and table.find(roles.split_column)
    if not parts or (roles.split_column and chosen not in parts):
        return table.without(parts), roles, list(parts)
    firsts = {part: name for name, part in reversed(parts.items())}
    masks = pl.DataFrame({part: _as_mask(table, name) for part, name in firsts.items()})
    if len(twice := (masks.sum_horizontal() > 1).arg_true()):
        raise InputError(
            f"Row {table.row(twice[0])} of {table.name} is in two of {listed(parts)}. Put each "
            "row in only one of them, or leave these columns out with `ignore`."
        )
    rest = "train" if "train" not in firsts else "test" if len(firsts) == 1 else None
    words = pl.coalesce(*(pl.when(part).then(pl.lit(part)) for part in firsts), pl.lit(rest))
    if table.new(names := sorted(firsts.values(), key=list(parts).index)):
        Guess.MASKS.say(names=listed(names), file=table.name)
    column = next(iter(parts))
    frame = pl.DataFrame([*table.without(parts).frame, masks.select(words.alias(column))[column]])
    return replace(table, frame=frame), replace(roles, split_column=column), list(parts)


def _as_mask(table: Table, column: str) -> pl.Series | None:
    if not is_plain(table.frame.get_column(column)):
        return None
    words = table.text(column).str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
    mask = words.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
    return mask.fill_null(False) if 0 < mask.count() == words.count() else None
