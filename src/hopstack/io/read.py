"""Read a graph, or many graphs, from a user's files."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import polars as pl

from hopstack.graph.assembly.assemble import assemble, check_options
from hopstack.graph.assembly.given import Tables
from hopstack.graph.collection import GraphCollection
from hopstack.graph.data import Data
from hopstack.graph.entities import Level
from hopstack.graph.graph import Graph
from hopstack.io.chunks import memory_to_read_all
from hopstack.io.databases.folder import files_of
from hopstack.io.databases.read import read_database
from hopstack.io.datasets import load_dataset
from hopstack.io.files import checked_encoding
from hopstack.io.large import read_large
from hopstack.io.molecules import read_molecules
from hopstack.io.output import write_table
from hopstack.io.parts import as_paths, parts_of
from hopstack.io.positives import with_listed_positives
from hopstack.io.sources import Files
from hopstack.options.config.keywords import takes_config
from hopstack.options.data import OF_A_GRAPH, OF_GRAPHS, DataOptions
from hopstack.options.declare import takes
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.budget import DEFAULT_BUDGET, MemoryBudget
from hopstack.runtime.store.writing import check_output
from hopstack.runtime.urls import is_url
from hopstack.schema.large_table import WHY_WHOLE, cells_in_a_row, is_large
from hopstack.schema.roles import Roles
from hopstack.schema.schema import Schema
from hopstack.schema.table import OnlyWholeError, Table

Cut = Literal["never", "past the budget", "always"]


@takes_config
@takes(DataOptions, OF_A_GRAPH)
def read_graph(
    edges: Any = None,
    nodes: Any = None,
    *,
    schema: Schema | None = None,
    memory: int | str | None = None,
    work_folder: str | Path | None = None,
    **options: Any,
) -> Graph:
    """Read one graph. Columns that are not named are guessed where that is safe, and logged.

    An option that can be repeated takes a list. `label=False` says that there is no label, and
    `database` may be a dict of data frames. With a model's `schema_` as `schema`, the files are
    read as its own were. `memory` and `work_folder` are as for an estimator.

    Raises:
        InputError: With the place, the cause and the remedy.
    """
    given = DataOptions(edges=edges, nodes=nodes, **options)
    budget = MemoryBudget(memory=memory, work_folder=work_folder)
    return Graph.of(_for_python(given, schema, "nodes", budget))


@takes_config
@takes(DataOptions, OF_GRAPHS)
def read_graphs(
    edges: Any = None, nodes: Any = None, *, schema: Schema | None = None, **options: Any
) -> GraphCollection:
    """Read many graphs from one table of edges and one of nodes, as `read_graph` reads one.

    `edges` may be the folder of a data set in the layout of TU or OGB, and `molecules` a data
    frame. Without a table of labels, those may be a column of `nodes`, the same throughout each
    graph.
    """
    given = DataOptions(edges=edges, nodes=nodes, **options)
    return GraphCollection.of(_for_python(given, schema, "graphs", DEFAULT_BUDGET))


def read(
    options: DataOptions,
    schema: Schema | None = None,
    level: Level | None = None,
    budget: MemoryBudget | None = None,
    to_fit: bool = False,
    to_serve: bool = False,
    cut: Cut = "never",
) -> Data:
    """Any data, by a model's `schema` if one is given. Without a `level`, the options show it.

    `cut` says when large data comes as a sample, with the `parts` of all of it.
    """
    if options.dataset is not None:
        return _named_dataset(options, options.dataset)
    budget = budget or DEFAULT_BUDGET
    roles, files = replace(_roles(options, schema, to_fit), to_serve=to_serve), Files.of(options)
    others = files.sources or options.database is not None
    if options.molecules is not None:
        if others or options.positives:
            raise InputError(
                "`molecules` holds all the data: a table of SMILES, labels and other columns. "
                "Leave out the other files."
            )
        check_options("molecules", roles)
        table = read_molecules(options.molecules, roles)
        return assemble(Tables(nodes=[table], about="molecules"), roles)
    if schema and schema.molecules:
        raise InputError("The model was fitted on molecules. Give a table with `molecules`.")
    if not others:
        raise InputError(
            "No data was given. Pass `edges` and `nodes`, `database`, `molecules` or `dataset`."
        )
    if level == "graphs" or options.graph_labels or options.graph_id or files.holds_many():
        if level == "nodes" and files.holds_many():
            raise InputError(
                f"{files.sources[0].path} holds many graphs. Read it with read_graphs."
            )
        if options.positives or options.database:
            raise InputError("`positives` and `database` are for nodes, and not for whole graphs.")
        if options.events:
            raise InputError("`events` can be used only to predict nodes, not whole graphs.")
        check_options("graphs", roles)
        return assemble(*files.of_graphs(roles))
    if options.positives is None:
        whole = partial(_of_nodes, options, files, roles)
        told = replace(
            options, task=roles.task, save_labels=None if schema else options.save_labels
        )
        if cut == "never" or to_serve or not _may_be_cut(told):
            return _with_labels_saved(options, whole(budget), schema)
        return read_large(options, files, roles, budget, whole, cut == "always")
    if roles.needs_label or options.task or options.labels or options.events:
        raise InputError("`positives` replaces the labels. Leave out the options that give labels.")
    if roles.time:  # They are a table of ids and dates.
        files = Files.of(replace(options, labels=options.positives))
        return _of_nodes(options, files, replace(roles, label=None), budget)
    return with_listed_positives(_of_nodes(options, files, roles, budget), options.positives, roles)


def paths_of(options: DataOptions) -> list[Path]:
    """All the files that would be read."""
    database = files_of(options.database) if isinstance(options.database, Path) else []
    return [*(part for path in options.named_paths() for part in parts_of(path)), *database]


def inputs_of(options: DataOptions) -> tuple[Path, ...]:
    """The same files, with a database's folder and the tables that options name."""
    named = () if options.database is None else (options.database, *as_paths(options.nodes))
    return tuple(x.absolute() for x in (*paths_of(options), *named) if isinstance(x, Path))


def _with_labels_saved(options: DataOptions, data: Data, schema: Schema | None) -> Data:
    """A model's data has none to save, though a config file may name the fit's."""
    if options.save_labels is not None and schema is None:
        if (made := Graph.of(data).made_labels) is None:
            raise InputError(
                "`save_labels` writes the labels that `outcome` makes from `events`. Give both."
            )
        check_output([options.save_labels], paths_of(options), "save_labels")
        write_table(made, options.save_labels)
    return data


def _of_nodes(options: DataOptions, files: Files, roles: Roles, budget: MemoryBudget) -> Data:
    def assembled(tables: Tables, named_by: str | None) -> Data:
        dated_positives = bool(options.positives and roles.time)
        data = assemble(replace(tables, lists_positives=dated_positives), roles)
        return data.changed(schema=replace(data.schema, named_by=named_by))

    if options.database is not None:
        return assembled(read_database(options, files, roles, budget), None)
    if roles.schema and roles.schema.table:
        raise InputError("The model was fitted on a database. Give a copy of it with `database`.")
    if options.database_schema is not None:
        raise InputError("`database_schema` applies only to a database. Give one with `database`.")
    if roles.key:
        raise InputError("`key` links the tables of a database. Give one with `database`.")
    need = memory_to_read_all(each.path for each in files.sources)
    if options.events is not None or roles.to_serve:
        budget.check_whole(need, "it is to be served" if roles.to_serve else WHY_WHOLE)
        return assembled(*files.of_a_graph(roles))
    try:
        with budget.for_reading(need) as store:
            return assembled(*files.of_a_graph(roles, store, budget))
    except OnlyWholeError as reason:
        budget.check_whole(need, str(reason))
        return assembled(*files.of_a_graph(roles))


def _named_dataset(options: DataOptions, name: str) -> Data:
    for each in fields(options):
        if each.name in ("dataset", "config") or (each.name, options.task) == ("task", "links"):
            continue
        if getattr(options, each.name) not in (each.default, []):
            raise InputError(
                f"`dataset` brings its own files and columns. Leave out `{each.name}`."
            )
    return load_dataset(name)


def _for_python(
    options: DataOptions, schema: Schema | None, level: Level, budget: MemoryBudget
) -> Data:
    """A program reads its data before it names the model, which may have to read it again."""
    data = read(options, schema, level, budget, cut="past the budget")
    data = data.changed(origin=replace(data.origin, inputs=inputs_of(options)))
    if schema:
        return data
    files = [*options.file_options, "database", "config"]
    options = replace(options, **{name: _lasting(getattr(options, name)) for name in files})
    again = partial(_read_again, options, level, budget, state := _state_of(options), data.ids)
    tables = [t for _, t in data.dataset.tables if t.times is not None or t.columns.width]
    # It errs high, as the ids and the dates are no longer among the columns.
    cells = 2 * sum(len(t) * cells_in_a_row(Table(t.columns, "")) for t in tables)
    whole = data.parts is None and is_large(sum(map(len, tables)), cells) and _may_be_cut(options)
    return data.changed(
        reader=again, sampler=partial(_sample, options, budget, state) if whole else None
    )


def _may_be_cut(options: DataOptions) -> bool:
    others = options.save_labels, options.features, options.positives, options.graph_id
    return not any(others) and options.task != "links"


def _sample(options: DataOptions, budget: MemoryBudget, state: Any) -> Data | None:
    """So that a model is the same whether or not the whole fitted the budget."""
    if not state or state != _state_of(options):
        return None
    return read_large(options, Files.of(options), _roles(options), budget, lambda _: None, True)


def _roles(options: DataOptions, schema: Schema | None = None, to_fit: bool = False) -> Roles:
    roles = Roles.of(options, schema, to_fit)
    return replace(roles, encoding=roles.encoding and checked_encoding(roles.encoding))


def _lasting(source: Any) -> Any:
    """As it is now, though the caller go on to change a frame or the working folder."""
    if isinstance(source, Mapping):
        return {name: _lasting(each) for name, each in source.items()}
    if isinstance(source, list | tuple):
        return [_lasting(each) for each in source]
    return Path(source).expanduser().absolute() if isinstance(source, str | Path) else copy(source)


def _read_again(
    options: DataOptions,
    level: Level,
    budget: MemoryBudget,
    state: Any,
    ids: pl.Series,
    schema: Schema,
) -> Data | None:
    """A server does not say whether it has changed, so its rows must show that."""
    if not state or state != _state_of(options):
        return None
    data = read(options, schema, level, budget, cut="past the budget")
    return None if is_url(options.database) and not data.ids.equals(ids) else data


def _state_of(options: DataOptions) -> tuple[Any, ...] | None:
    """It changes if any of the files does. A pipe, which can be read only once, has none."""
    with suppress(OSError, InputError):
        found = [(path.resolve(), path.stat()) for path in paths_of(options)]
        if all(path.is_file() or path.is_dir() for path, _ in found):
            return "files", *((path, each.st_size, each.st_mtime_ns) for path, each in found)
    return None
