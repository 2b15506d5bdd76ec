"""What the user calls the things that are predicted."""

import re
from pathlib import PurePath

from hopstack.graph.data import Data
from hopstack.schema.key_names import subject
from hopstack.schema.words import singular, split_words

VAGUE = re.compile("node|vertice|vertex|label|target|class|y|feature|attribute|row|source|id|")


def named_in(data: Data) -> tuple[str, str]:
    """The column and the file or table that the ids came from, or else empty texts."""
    place = re.fullmatch(r"column '(.*)' of (.*)", data.origin.ids)
    return (place[1], PurePath(place[2]).name) if place else ("", "")


def noun_of(data: Data) -> str:
    """What one entity is called: by its node type, its ids' column, or else its table."""
    usual = data.task.entities.noun
    column, table = named_in(data)
    columns = column, *(each.roles.get("id") or "" for each in data.schema.tables.values())
    last = split_words(table.partition(".")[0])[-1]
    names = [usual * (usual == "molecules"), data.dataset.predicted * (usual != "graphs")]
    names += [subject(each) for each in columns if subject(each) != " ".join(split_words(each))]
    names += [column] * (usual == "graphs" and len(column) > 2)
    names += [last] * (singular(last) != last)
    label = singular(data.labels.name) if data.labels else ""
    fitting = (k for k in map(singular, names) if k != label and not VAGUE.fullmatch(k))
    noun = next(fitting, "graph" if usual == "graphs" else "node")
    return re.sub(r"\b(mov|cook|self)y$", r"\1ie", noun)
