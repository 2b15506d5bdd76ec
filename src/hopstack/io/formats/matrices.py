"""A graph as arrays: an adjacency matrix or a list of edges, and perhaps labels and features."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.io import arrays
from hopstack.io.features import checked_features
from hopstack.io.files import File
from hopstack.io.network import ENDS, Network, check_node_count, ends_table, id_table, not_square
from hopstack.runtime.messages import InputError, listed
from hopstack.schema.guesses import Guess

_MATRIX_NAMES = re.compile(r"a|w|g|adj|adjacency(_matrix)?|net|network|graph", re.IGNORECASE)
_EDGE_NAMES = re.compile(r"edges?|edge_?(index|list)", re.IGNORECASE)
_WEIGHT_NAMES = re.compile(r"(edge_?)?weights?", re.IGNORECASE)
_FEATURE_NAMES = re.compile(r"x|(node_?)?(fea|feats?|features?|attrs?|attributes?)", re.IGNORECASE)


def read_matrices(kind: arrays.ArrayFormat, file: File) -> Network:
    network = _network(kind, file)
    edges, weight = network.edges, network.edges.known_as("weight")
    if kind is arrays.MATRIX_MARKET and weight and (edges.frame[weight] < 0).any():
        known = {role: edges.known[role] for role in ENDS}  # Those are equations, not weights.
        return replace(network, edges=replace(edges, known=known))
    return network


def _network(kind: arrays.ArrayFormat, file: File) -> Network:
    named = kind.read(file)
    name = _variable_of_edges(named, kind.name, file)
    array = named.pop(name)
    if named:
        Guess.VARIABLE.say(role="edges", name=name, file=file.name)
    if _lists_edges(name, array):
        network = _of_ends(array.T if len(array) == 2 else array, named, file)
    elif _lists_weighted_edges(array):
        Guess.WEIGHTED_ROWS.say(file=file.name)
        named["weight"] = array[:, 2]
        network = _of_ends(array[:, :2], named, file)
    elif array.shape[0] != array.shape[1]:
        raise not_square(file.name, kind.name, array.shape)
    else:
        check_node_count(array.shape[0], file)
        network = Network.of_matrix(array, file.name, first=kind.first)
    return _with_node_data(network, named, file)


def _variable_of_edges(named: arrays.Arrays, kind: str, file: File) -> str:
    usable = [name for name, each in named.items() if each.ndim == 2 and each.dtype.kind in "biuf"]
    called = [n for n in usable if _MATRIX_NAMES.fullmatch(n) or _EDGE_NAMES.fullmatch(n)]
    square = [name for name in usable if named[name].shape[0] == named[name].shape[1]]
    for found in (usable, called, square):
        if len(found) == 1 and 0 not in named[found[0]].shape:
            return found[0]
    raise InputError(
        f"{file.name} is {kind} that does not hold exactly one adjacency matrix of real "
        f"numbers{f' among {listed(named)}' if any(named) else ''}. Save the matrix alone, or "
        "call it 'A'."
    )


def _lists_edges(name: str, array: Any) -> bool:
    """Two rows or two columns of whole numbers, as PyG's `edge_index`."""
    if sparse.issparse(array) or 2 not in array.shape:
        return False
    whole = bool((np.isfinite(array) & (array == np.round(array.astype(float)))).all())
    return whole and (array.shape != (2, 2) or bool(_EDGE_NAMES.fullmatch(name)))


def _lists_weighted_edges(array: Any) -> bool:
    """Three columns, of which the first two are numbers of nodes and no mere 0 and 1."""
    if sparse.issparse(array) or not len(array) > array.shape[1] == 3:
        return False
    ends = array[:, :2]
    return _lists_edges("", ends) and (ends != 0).mean() > 2 / 3 and ends.max() > 2


def _of_ends(ends: np.ndarray, others: arrays.Arrays, file: File) -> Network:
    """The edges' weights are taken out of `others`."""
    columns = {}
    for name in list(filter(_WEIGHT_NAMES.fullmatch, others)):
        if others[name].shape == (len(ends),) and others[name].dtype.kind in "iuf":
            columns["weight"] = pl.Series(others.pop(name).astype(np.float64))
    edges = ends_table(file.name, *ends.T.astype(np.int64), **columns)
    of_nodes = (_FEATURE_NAMES, arrays.LABEL_NAMES)
    described = [others[name] for name in others if any(each.fullmatch(name) for each in of_nodes)]
    if not described or not described[0].ndim:
        return Network(edges)
    check_node_count(count := described[0].shape[0], file)
    first = int(ends.min() > 0 and ends.max() == count)
    return Network(edges, id_table(pl.int_range(first, first + count, eager=True), file.name))


def _with_node_data(network: Network, named: arrays.Arrays, file: File) -> Network:
    """Each array with a row for each node gives the features, or columns."""
    nodes, columns, unused = network.nodes, [], []
    for name, array in named.items():
        if nodes is None or array.ndim not in (1, 2) or array.shape[0] != len(nodes):
            unused.append(name)
        elif _FEATURE_NAMES.fullmatch(name) and network.features is None:
            Guess.VARIABLE.say(role="features", name=name, file=file.name)
            network = replace(network, features=checked_features(array, file.name))
        elif made := arrays.columns_of("id_" if name == "id" else name, array):
            columns += made
        else:
            unused.append(name)
    if unused:
        why = "only plain arrays with a row for each node can be features"
        Guess.UNUSED.say(names=listed(unused), file=file.name, why=why)
    return network if nodes is None else replace(network, nodes=nodes.with_columns(columns))
