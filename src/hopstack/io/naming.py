"""Choose the ids of a graph file's nodes, which may have a number and a name each."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from hopstack.graph.assembly.feature_file import FeatureFile
from hopstack.io.network import ENDS, Network
from hopstack.runtime.messages import InputError
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import positions_in, required_ids, sample_of, share_among
from hopstack.schema.role_columns import ID_NAMES, column_called, could_be_ids, role_name
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table, is_plain

# Where networkx, igraph, yEd, Cytoscape and files of arrays keep the user's own ids.
_NAMES = ("label", "name", "id", "sharedname", "names", "nodenames", "ids", "nodeids")


def named(
    network: Network, others: Sequence[Table | FeatureFile], roles: Roles, alone: bool
) -> tuple[Network, str | None]:
    """With the ids that the user asks for or that the other files use; and their attribute.

    Unless the file is `alone` in giving edges, a count of its own would clash with the others'.
    """
    nodes = network.nodes
    if nodes is None or not len(nodes):
        return network, None
    own = nodes.known["id"]
    attributes = nodes.without([own])
    if wanted := roles.id and attributes.find(roles.id):
        return _with_ids(network, wanted, _checked_ids(nodes, wanted)), wanted
    mentions = [each for other in others for each in _possible_ids(other, roles)]
    tables = [other for other in others if isinstance(other, Table)]
    here = [name for name in roles.label_and_group if not any(t.find(name) for t in tables)]
    attributes = attributes.without(attributes.find(name) for name in (*roles.ignore, *here))
    candidates = [name for name in attributes.names if _could_name(attributes, name)]
    candidates.sort(key=lambda name: _NAMES.index(role_name(name)))
    remembered = [roles.schema and roles.schema.named_by, roles.fitted.id]
    if earlier := next((name for name in candidates if name in remembered), None):
        return _with_ids(network, earlier, nodes.text(earlier)), earlier
    fit = {name: _fit(mentions, nodes.text(name)) for name in (*candidates, own)}
    if network.first is not None and all(fit[name] <= 0.5 for name in candidates):
        return _numbered(network, nodes, mentions, others), None

    best = max(fit, key=fit.__getitem__)  # Of equals, the name: a counter fits any small numbers.
    if best != own and fit[best] > 0.5 and not nodes.text(best).equals(nodes.text(own)):
        if fit[best] == fit[own] and not _counts(nodes.text(own)):
            return network, None
        say = Guess.NAMES.warn if fit[best] == fit[own] else Guess.NAMES.say
        say(place=nodes.place(best), column=best)
        return _with_ids(network, best, nodes.text(best)), best
    names = [name for name in candidates if not nodes.text(name).equals(nodes.text(own))]
    if names and fit[own] <= 0.5 and _counts(nodes.text(own)):
        if network.goes_by_name or not alone:
            return _with_ids(network, names[0], nodes.text(names[0])), names[0]
        Guess.NAMES_UNUSED.say(file=nodes.name.removeprefix("the nodes of "), column=names[0])
    return network, None


def _numbered(
    network: Network, nodes: Table, mentions: list[pl.Series], others: Sequence[Table | FeatureFile]
) -> Network:
    """The rows of a matrix count from 0 or 1, or else follow those of the node table."""
    firsts = (network.first or 0, 1 - (network.first or 0))
    counts = {at: pl.int_range(at, at + len(nodes), eager=True) for at in firsts}
    fit = {first: _fit(mentions, ids.cast(pl.String)) for first, ids in counts.items()}
    first = max(fit, key=fit.__getitem__)
    table = others[0] if others else None
    if fit[first] <= 0.5 and isinstance(table, Table) and len(table) == len(nodes):
        names = [name for name in table.names[:200] if _are_ids(table, name)]
        if column := column_called(table, ID_NAMES) or next(iter(names), None):
            Guess.IN_ORDER.warn(file=network.edges.name, other=table.name)
            return _with_ids(network, "id", _checked_ids(table, column))
    Guess.NUMBERED.say(file=network.edges.name, first=first)
    return network if first == network.first else _with_ids(network, "id", counts[first])


def _with_ids(network: Network, column: str, ids: pl.Series) -> Network:
    edges, nodes = network.edges, network.nodes
    assert nodes is not None
    own = nodes.known["id"]
    ends = [edges.text(edges.known[end]) for end in ENDS]
    # An end that is no node's becomes empty, and is counted with those.
    rows = [pl.Series(positions_in(cells, nodes.text(own))).replace(-1, None) for cells in ends]
    renamed = [ids.gather(at).alias(cells.name) for at, cells in zip(rows, ends, strict=True)]
    nodes = nodes.without([own]).with_columns([ids.alias(column)])
    return replace(
        network, edges=edges.with_columns(renamed), nodes=replace(nodes, known={"id": column})
    )


def _possible_ids(other: Table | FeatureFile, roles: Roles) -> list[pl.Series]:
    if isinstance(other, FeatureFile):
        return [] if other.ids is None else [sample_of(other.ids)]
    column = (roles.id and other.find(roles.id)) or column_called(other, ID_NAMES)
    names = [column] if column else [n for n in other.names[:20] if could_be_ids(other, n, True)]
    if not names and len(other.names) > 1:  # Such as a row for each of a node's labels.
        names = other.names[:1]
    return [sample_of(other.text(name)) for name in names if is_plain(other.frame[name])]


def _fit(mentions: list[pl.Series], ids: pl.Series) -> float:
    return max((share_among(each, ids) for each in mentions), default=0.0)


def _could_name(table: Table, column: str) -> bool:
    return role_name(column) in _NAMES and _are_ids(table, column)


def _are_ids(table: Table, column: str) -> bool:
    if not could_be_ids(table, column, numbers=True) and table.frame[column].dtype != pl.String:
        return False
    cells = table.text(column)
    return not cells.has_nulls() and cells.n_unique() == len(cells)


def _counts(ids: pl.Series) -> bool:
    """Whether they are 0, 1, 2, …, or n1, n2, …, as a program numbers what it saves."""
    numbers = ids.str.strip_prefix("n").cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and numbers[0] in (0, 1) and bool((numbers.diff() == 1).all())


def _checked_ids(table: Table, column: str) -> pl.Series:
    ids = required_ids(table, column)
    if len(repeated := ids.filter(ids.is_duplicated())):
        raise InputError(
            f"Several rows have {repeated[0]!r} in {table.place(column)}, so it cannot give the "
            "ids. Make its values differ, or choose another column with `id`."
        )
    return ids
