"""The columns of a database that a model can do without."""

import re
from collections.abc import Collection

from hopstack.schema.schema import Schema


def unread_columns(schema: Schema, features: Collection[str]) -> list[str]:
    """Those that were read as features and gave none of these, each as TABLE.COL."""
    options = schema.options
    ids = [name for key in schema.primary_keys.values() for name in key]
    roles = [*schema.labels, *ids, *schema.foreign_keys, *options.time, *options.link_by]
    spoken_for = ",".join([*roles, options.id or "", options.group or ""]).casefold()
    # A vector, a struct or a date gives several features, whose names start with its own.
    starts = {name[: at.start()] for name in features for at in re.finditer(r"\W|$", name)}
    return [
        f"{place.removeprefix('table ')}.{name}"
        for place, table in schema.tables.items()
        if place.startswith("table ")
        for name, kind in table.columns.items()
        if name in table.names and name not in starts and not kind.unit
        if not re.search(rf"(^|[.,=])\s*{re.escape(name.casefold())}\s*($|[,=])", spoken_for)
    ]
