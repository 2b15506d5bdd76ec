"""Pajek networks, and the partitions and vectors that a project file has after one."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from hopstack.io.files import File
from hopstack.io.network import Listing, Network, check_node_count

_WORD = re.compile(r'"([^"]*)"|(\S+)')
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_COUNT = re.compile(r"[0-9]{1,18}")
_SHAPES = ("ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman")
_DRAWING = re.compile(r"s_size|[xy]_fact|phi|[rq]|[ibl]c|bw|l[ar]|lphi|fos|font|url|shape", re.I)
_COLUMNS = ("partition", "vector")
_PASSED_OVER = ("network", "permutation", "cluster", "hierarchy", "description")

# A line's words, and its place for a message.
Line = tuple[list[str], str]


@dataclass
class _Section:
    """A line that starts with a star, and the lines below it."""

    kind: str
    words: list[str]
    place: str
    lines: list[Line] = field(default_factory=list)


def read_pajek(file: File) -> Network:
    listing, first_mode = Listing(file.name), 0
    by_label: dict[str, str] = {}
    for section in _sections(file):
        if section.kind == "vertices":
            first_mode = _add_vertices(section, listing, file)
            by_label = {values.get("label", id): id for id, values in listing.nodes.items()}
        elif section.kind in ("arcs", "edges", "arcslist", "edgeslist"):
            _add_edges(section, listing, by_label)
        elif section.kind == "matrix":
            _add_matrix(section, listing, first_mode)
        elif section.kind in _COLUMNS:
            _add_column(section, listing)
        elif section.kind not in _PASSED_OVER:
            cause = f"starts a section *{section.kind}, which hopstack cannot read. Remove it"
            raise listing.refusal(section.place, cause)
    return replace(listing.network(), goes_by_name=True)


def _sections(file: File) -> list[_Section]:
    sections: list[_Section] = []
    for number, line in enumerate(file.utf8().decode().split("\n"), 1):
        line = line.strip()
        if not line or line[0] in "%#":
            continue
        words = [bare or html.unescape(quoted) for quoted, bare in _WORD.findall(line)]
        if line[0] != "*" and sections:
            sections[-1].lines.append((words, f"Line {number}"))
            continue
        kind = words[0].removeprefix("*").lower()
        # Within a partition and the like, *Vertices only says how many values follow.
        within = sections and sections[-1].kind in (*_COLUMNS, *_PASSED_OVER[1:4])
        if not (kind == "vertices" and within):
            sections.append(_Section(kind, words[1:], f"Line {number}"))
    return sections


def _add_vertices(section: _Section, listing: Listing, file: File) -> int:
    """Returns how many are of the first mode, if there are two. Both share one count."""
    counts = [int(word) for word in section.words[:2] if _COUNT.fullmatch(word)]
    if listing.nodes:
        raise listing.refusal(section.place, "starts a second network. Keep one in a file")
    if not counts or len(section.lines) > counts[0] or counts[-1] > counts[0]:
        cause = "does not say how many vertices there are. Correct the number after *Vertices"
        raise listing.refusal(section.place, cause)
    check_node_count(counts[0], file)
    for words, place in section.lines:
        listing.add_node(_number(words[0]), _vertex(words[1:]), place)
    if len(listing.nodes) < counts[0]:  # A vertex without a label needs no line.
        numbers = map(str, range(1, counts[0] + 1))
        listing.nodes = {number: {} for number in numbers} | listing.nodes
    return counts[1] if len(counts) > 1 else 0


def _vertex(words: list[str]) -> dict[str, Any]:
    """Its label, and the pairs of name and value that follow its place and its shape."""
    rest = words[1:]
    while rest and (_NUMBER.fullmatch(rest[0]) or rest[0] in _SHAPES):
        rest = rest[1:]
    pairs = zip(rest[0::2], rest[1::2], strict=False)
    values = {name: value for name, value in pairs if name and not _DRAWING.fullmatch(name)}
    return {**values, "label": words[0]} if words else {}


def _add_edges(section: _Section, listing: Listing, by_label: dict[str, str]) -> None:
    def vertex(word: str, place: str) -> str:
        if (number := _number(word)) in listing.nodes or not listing.nodes:
            return number
        if word not in by_label:
            raise listing.refusal(place, f"mentions {word!r}, which is not a vertex. Correct it")
        return by_label[word]

    for words, place in section.lines:
        source = vertex(words[0], place)
        for word, values in _targets(section.kind, words):
            target = None if word is None else vertex(word, place)
            listing.add_edge((source, target), section.kind.startswith("arcs"), values, place)


def _targets(kind: str, words: list[str]) -> Iterator[tuple[str | None, dict[str, float]]]:
    if kind.endswith("list"):
        yield from ((word, {}) for word in words[1:])
    else:
        weighted = len(words) > 2 and _NUMBER.fullmatch(words[2])
        yield words[1] if words[1:] else None, {"weight": float(words[2])} if weighted else {}


def _add_matrix(section: _Section, listing: Listing, first_mode: int) -> None:
    ids = list(listing.nodes)
    rows, columns = (ids[:first_mode], ids[first_mode:]) if first_mode else (ids, ids)
    cells = [word for words, _ in section.lines for word in words]
    if len(cells) != len(rows) * len(columns) or not all(map(_NUMBER.fullmatch, cells)):
        cause = f"starts a matrix that is not {len(rows):,} by {len(columns):,} numbers. Correct it"
        raise listing.refusal(section.place, cause)
    for position, weight in enumerate(map(float, cells)):
        if weight:
            row, column = divmod(position, len(columns))
            ends = rows[row], columns[column]
            listing.add_edge(ends, not first_mode, {"weight": weight}, section.place)


def _add_column(section: _Section, listing: Listing) -> None:
    name = re.sub(r"\.(clu|vec)$", "", " ".join(section.words)).strip() or section.kind
    if len(section.lines) != len(listing.nodes):
        cause = f"starts a {section.kind} without a value for each vertex. Complete or remove it"
        raise listing.refusal(section.place, cause)
    for values, (words, _) in zip(listing.nodes.values(), section.lines, strict=True):
        values[name] = words[0]


def _number(word: str) -> str:
    return str(int(word)) if _COUNT.fullmatch(word) else word
