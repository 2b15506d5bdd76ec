"""The formats that hold a whole graph. To add one, write its file and give it a row here."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, NoReturn

from hopstack.io import arrays
from hopstack.io.files import File
from hopstack.io.formats.gexf import read_gexf
from hopstack.io.formats.gml import read_gml
from hopstack.io.formats.graphml import read_graphml
from hopstack.io.formats.matrices import read_matrices
from hopstack.io.formats.networkx_lists import read_adjacency_list, read_edge_list
from hopstack.io.formats.node_link import read_node_link
from hopstack.io.formats.pajek import read_pajek
from hopstack.io.formats.sif import read_sif
from hopstack.io.formats.tgf import read_tgf
from hopstack.io.network import Network
from hopstack.runtime.messages import InputError
from hopstack.schema.edge_columns import two_node_types

_COMMENTS = rb"(?:[ \t]*+(?:[#%][^\n]*+)?\n)*+[ \t]*+"


class Format(NamedTuple):
    """A format is known by its first bytes, which are a pattern or a test, or else by its suffix.

    Attributes:
        like_a_table: Whether a table of nodes could start in the same way.
    """

    name: str
    read: Callable[[File], Network]
    start: bytes | Callable[[File], bool] | None = None
    suffix: str | None = None
    like_a_table: bool = False

    def starts(self, file: File) -> bool:
        if isinstance(self.start, bytes):
            return file.starts_like(self.start)
        return self.start is not None and self.start(file)


def format_of(file: File) -> Format | None:
    """`None` leaves the file to be read as a table."""
    by_suffix = next((each for each in _FORMATS if each.suffix == file.suffix), None)
    return next((each for each in _FORMATS if each.starts(file)), by_suffix)


def _refused(name: str, start: bytes, suffix: str | None = None) -> Format:
    def refuse(file: File) -> NoReturn:
        raise InputError(
            f"{file.name} is {name}, which hopstack cannot read. Save the graph as GraphML, GEXF, "
            "GML or Pajek, or as a table with a row for each edge."
        )

    return Format(name, refuse, start, suffix)


def _refuse_bipartite(file: File) -> NoReturn:
    raise two_node_types(f"The first line of {file.name} says 'bip'")


_XML = rb"(?s)\s*+(?=<).*?<(?:\w+:)?"
_GML = rb'(?:\s*+(?:#[^\n]*+|(?!graph\b)[A-Za-z]\w*+[ \t]++(?:"[^"]*+"|\S++)))*+\s*+graph\s*+\['
_DICT_OR_TUPLES = rb"""(?:[^\n{"]++(?<=[ \t,;])\{(?:'[^\n]*)?\}[ \t]*(?:\n|\Z)|\([^\n]*\)[ \t]\()"""
# Three nodes, each as a comment above its neighbours.
_LGL = rb"(?:# \S++\n(?:[^\s#,;|]++(?: [-+.\de]++)?\n)++(?:# \S++\n)*?){3}"

_FORMATS = (
    *(Format(each.name, partial(read_matrices, each), each.holds) for each in arrays.FORMATS),
    Format("GraphML", read_graphml, _XML + rb"graphml[\s>/]", ".graphml"),
    Format("GEXF", read_gexf, _XML + rb"gexf[\s>/]", ".gexf"),
    _refused("XML, but not GraphML or GEXF", rb"\s*<(?:[?!]|(?:html|graph|gxl)[\s>/])"),
    _refused("JSON Lines", rb'\s*\{"[^\n]*+(?<=\})\n\{"'),
    Format("JSON", read_node_link, rb'\s*\{\s*"[^"\n]*"\s*:', ".json"),
    Format("GML", read_gml, _GML, ".gml"),
    Format("a Pajek file", read_pajek, rb"(?i)" + _COMMENTS + rb"\*(?:network|vertices)\s"),
    Format("an adjacency list", read_adjacency_list, rb"#.*\n# GMT .*\n#", ".adjlist"),
    Format(
        "an edge list of networkx", read_edge_list, _COMMENTS + _DICT_OR_TUPLES, like_a_table=True
    ),
    Format("a SIF file", read_sif, suffix=".sif"),
    Format("a TGF file", read_tgf, suffix=".tgf"),
    Format("a KONECT file", _refuse_bipartite, rb"%\s*bip\s"),
    _refused("in the LGL format", _LGL, ".lgl"),
    _refused("a UCINET DL file", rb"(?i)\s*dl[\s,]+(?:n[rcm]?\s*=|format\b)"),
    _refused(
        "a DOT file",
        rb"(?i)(?:\s*+(?:/\*.*\*/|//.*))*+\s*+(?:strict\s+)?(?:di)?graph\b[^\n{,;\t]*+\s*+\{",
    ),
    _refused("a LEDA file", _COMMENTS + rb"LEDA\.GRAPH"),
    _refused("a DIMACS file", rb"(?:c\b.*\n)*+p [a-z]+ \d+ \d+\n"),
    _refused("a VNA file", rb"(?i)\s*\*(?:node|tie) (?:data|properties)\s"),
    _refused("a GDF file", rb"(?i)\s*nodedef>"),
)
