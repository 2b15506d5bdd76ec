"""The kinds of people and things that the ends of edges are usually called after."""

import re

from hopstack.schema.role_columns import end_name
from hopstack.schema.words import singular

# No person is a thing.
PEOPLE = re.compile(
    "user|customer|client|person|member|student|patient|author|actor|player|employee|visitor"
    "|reader|listener|viewer|reviewer|shopper|voter|candidate"
)
THINGS = re.compile(
    "item|product|sku|movie|film|book|song|track|album|game|anime|video|article|paper|post|page|ad"
    "|course|club|group|team|project|event|tag|topic|genre|category|skill|job|recipe|hotel|venue"
    "|restaurant|business|store|shop|device|drug|disease|question|repo|artist|place"
)


def noun_of(column: str) -> str:
    return singular(end_name(column))


def kind_named(column: str) -> str | None:
    """Its noun, if that is a usual one."""
    return noun if PEOPLE.fullmatch(noun := noun_of(column)) or THINGS.fullmatch(noun) else None
