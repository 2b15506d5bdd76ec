"""Feed the readers damaged files. Each must give a sound graph or one refusal, within the caps.

python -m benchmarks.runners.fuzz [--parser gml] [--minutes 10] [--out DIR]

A run goes on where the last one in `--out` stopped, until each parser has had its minutes. Input
number n of a parser is always the same, and one that fails is kept in `--out` with its traceback.
Exits with 1 if any is there.
"""

import argparse
import json
import multiprocessing
import random
import re
import shutil
import sys
import time
import traceback
import warnings
import zipfile
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.data.places import RESULTS, ROOT

CASES = ROOT / "tests/io/cases"
MAX_CPU_SECONDS, MAX_MEMORY = 20, 2 << 30
# Of a large seed, so many lines are kept at each end: it is their kinds that matter.
HEAD, TAIL = 14, 8

VALUE = rb'"[^"\n]*"|(?<=>)[^<\n]+|[0-9.]+'
BOOK = "xl/workbook.xml"
# A seed is a file's content, a pattern of files in CASES, or the parts of a folder or a workbook.
SEEDS = {
    "graphml": [
        "graphml-*/*.graphml",
        b'<graphml><key id="y" for="node" yfiles.type="nodegraphics"/><key id="w" for="all" '
        b'attr.name="weight" attr.type="double"><default>2</default></key><graph '
        b'edgedefault="directed"><node id="a"><port name="p"/><data key="y"><y:ShapeNode>'
        b'<y:NodeLabel>A</y:NodeLabel></y:ShapeNode></data><graph><node id="b"/></graph></node>'
        b'<edge source="a" target="b" directed="false"><data key="w">1</data></edge></graph>'
        b"</graphml>",
    ],
    "gexf": ["gexf-*/*.gexf"],
    "gml": [
        b'Creator "x" # note\ngraph [ directed 1\nnode [ id 0 label "a&amp;&#233;" team "x" v 1 v '
        b'2.5 ]\nnode [ id 1 label "b" graphics [ x 1 ] more [ a NaN ] team "y" ]\nnode [ id 2 '
        b'label "c" team "x" ]\nnode [ ]\nedge [ source 0 target 1 weight 1e-05 ]\n'
        b"edge [ source 1 target 2 ]\n]",
    ],
    "pajek": [
        "pajek-*/*.net",
        b'*Network n\n*Vertices 3\n1 "a b" 0.1 0.2 box team x\n2 b\n*Arcs :1 "r"\n1 2 0.5 c Red\n'
        b"*Edgeslist\n1 2 3\n*Partition team.clu\n*Vertices 3\n1\n2\n1\n",
        b"*Vertices 3 1\n*Matrix\n1 0.5\n*Vector v\n*Vertices 3\n0.1\n0.2\n0.3\n",
    ],
    "json": [
        b'{"directed": true, "nodes": [\n{"id": "a", "team": "x", "v": [1, 2]},\n{"id": [0, 1]},\n'
        b'{"id": 3, "team": "y"}\n], "links": [\n{"source": "a", "target": 3, "weight": 2}\n]}',
        b'{"elements": {"nodes": [{"data": {"id": "a"}}, "b"], "edges": [["a", "b", 1]]}}',
        b'{"nodes": [{"name": "a"}, {"name": "b"}], "adjacency": [[{"id": "b"}], []]}',
        b'{"a": ["b"], "b": ["a", "c"], "c": []}',
    ],
    "text": [
        *("adjacency-*/*.adjlist", "nx-*/*.edgelist", "sif-*/*.sif", "*/*.emb", "apoc-*/*.csv"),
        *("cytoscape-edge*/edges.csv", "edge-index*/edges.csv", "matrix-two-mode/edges.csv"),
        *("labels-ragged/labels.txt", "labels-[pr]*/nodes.csv", "mask-*/nodes.csv", "*/pairs.txt"),
        *("vector-*/nodes.csv", "comment-*/edges.txt", "two-kinds-of-id/edges.csv"),
        b",a,b,c\na,0,1,0\nb,1,0,2\nc,0,2,0\n",
        b"0 1 0 0\n1 0 1 0\n0 0 0 1\n1 0 0 0\n",
        b'node,friends\na,"b;c"\nb,a\nc,\n',
    ],
    "arrays": ["*/*.mat", "*/*.mtx", "*/*.npz"],
    "tgf": [{"graph.tgf": b"1 a b\n2 c\n3\n#\n1 2 knows well\n2 3\n"}],
    "ogb": [
        {
            "edge.csv": b"0,1\n1,2\n2,3\n",
            "num-node-list.csv": b"4\n",
            "num-edge-list.csv": b"3\n",
            "node-feat.csv": b"0.5,1\n1,2\n0,0\n3,1\n",
            "node-label.csv": b"0\n1\n0\n1\n",
        }
    ],
    "collections": [
        {
            "own_A.txt": b"1, 2\n2, 1\n3, 4\n5, 6\n",
            "own_graph_indicator.txt": b"1\n1\n2\n2\n3\n3\n",
            "own_graph_labels.txt": b"1\n-1\n1\n",
            "own_node_labels.txt": b"0\n1\n0\n2\n1\n1\n",
            "own_node_attributes.txt": b"0.5\n1\n2\n0\n1\n3\n",
        },
        {
            "edge.csv": b"0,1\n1,2\n0,1\n",
            "num-node-list.csv": b"3\n2\n",
            "num-edge-list.csv": b"2\n1\n",
            "node-feat.csv": b"1\n2\n0\n3\n1\n",
            "graph-label.csv": b"0,1\n1,\n",
        },
    ],
    "smiles": [
        {"named.smi": b"# note\nCCO ethyl alcohol\nc1ccccc1 |c:0| benzene, dry\n[Na+].[Cl-]\n"},
        {"columns.smi": b"CCO a 1\nCCN b 0\nCC(=O)O c 1\n"},
        {"headed.smi": b"smiles name label\nCCO a 1\nC1CC1 b 0\n"},
        {"table.csv": b"CCO,0.5\nCCN,1.5\nc1ccccc1,\n"},
    ],
    "workbook": [
        {
            BOOK: b'<workbook xmlns="m" xmlns:r="r"><sheets><sheet name="edges" sheetId="1" '
            b'r:id="s"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": b'<Relationships><Relationship Id="s" Type="http://'
            b'schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet" '
            b'Target="worksheets/one.xml"/></Relationships>',
            "_rels/.rels": b'<Relationships><Relationship Id="b" Type="http://schemas.'
            b'openxmlformats.org/officeDocument/2006/relationships/officeDocument" '
            b'Target="xl/workbook.xml"/></Relationships>',
            "xl/worksheets/one.xml": b'<worksheet><sheetData>\n<row r="1"><c r="B1" t="str"><v>'
            b'source</v></c><c r="C1" t="str"><v>target</v></c></row>\n<row r="2"><c r="B2"><v>1'
            b'</v></c><c r="C2"><v>2</v></c></row>\n<row r="3"><c r="B3"/><c r="C3"><v>3</v></c>'
            b'</row>\n</sheetData><mergeCells>\n<mergeCell ref="B2:B3"/>\n</mergeCells>'
            b"</worksheet>",
        }
    ],
}
# The arguments that a parser's files are given as, where that is not `read_graph`'s `graph`.
ROLES = {"text": ["edges", "edges", "nodes", "features", "labels"], "ogb": ["edges"]}
ROLES["workbook"] = ["edges", "edges", "nodes"]
MANY_GRAPHS = {"collections": "edges", "smiles": "molecules"}
ODD = [
    *(b"", b" ", b"\n", b"\t", b",", b";", b'"', b"'", b"#", b"*", b"[", b"]", b"{", b"}", b"<"),
    *(b"0", b"1", b"-1", b"0.5", b"1e999", b"nan", b"null", b"true", b"9" * 12, b"9" * 30),
    *(b"id", b"source", b"label", b"weight", b"name", b"[]", b"{}", b"&#0;", b"\\ud800", b"\xff"),
    *("é²".encode(), b"^a$", b"column_1"),
]


class Input(NamedTuple):
    name: str
    data: bytes
    beside: dict[str, bytes]

    def write(self, folder: Path) -> Path:
        """Returns the file to give the reader, which is a folder's first."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        files = self.beside | {self.name: self.data}
        if BOOK in files:
            with zipfile.ZipFile(folder / "input.xlsx", "w") as archive:
                for name, data in files.items():
                    archive.writestr(name, data)
            return folder / "input.xlsx"
        for name, data in files.items():
            (folder / name).write_bytes(data)
        return folder / next(iter(files))


def seeds_of(parser: str) -> list[Input]:
    seeds = [Input("input", seed, {}) for seed in SEEDS[parser] if isinstance(seed, bytes)]
    for files in (seed for seed in SEEDS[parser] if isinstance(seed, dict)):
        seeds += [Input(name, data, files) for name, data in files.items()]
    for pattern in (seed for seed in SEEDS[parser] if isinstance(seed, str)):
        for path in sorted(CASES.glob(pattern)):
            lines = path.read_bytes().splitlines(keepends=True)
            if parser in ("graphml", "gexf"):
                listed = [
                    n for n, line in enumerate(lines) if re.match(rb"<(node|edge) .*>$", line)
                ]
                dropped = [n for n in listed[3:-3] if b"<graph" not in lines[n]]
                lines = [line for n, line in enumerate(lines) if n not in dropped]
            elif parser == "text" and len(lines) > HEAD + TAIL:
                lines = lines[:HEAD] + lines[-TAIL:]
            seeds.append(Input(f"input{path.suffix}", b"".join(lines), {}))
    return seeds


def damaged(seeds: list[Input], number: int) -> Input:
    """Most changes are to values, words or lines, so that the file gets past its first check."""
    chance = random.Random(number)
    name, data, beside = chance.choice(seeds)
    only_values = chance.random() < 0.5
    for _ in range(chance.choice([1, 1, 2, 3, 6])):
        if only_values and (values := list(re.finditer(VALUE, data))):
            old, other = chance.choices(values, k=2)
            new = chance.choice([other[0], chance.choice(ODD)]).strip(b'"<')
            quoted = old[0].startswith(b'"')
            data = data[: old.start()] + (b'"%s"' % new if quoted else new) + data[old.end() :]
            continue
        cut = chance.choice([rb"[\w.+-]+|.", rb'"[^"]*"|[\w.+-]+|.', rb"[^\n]*\n|[^\n]+", rb"."])
        pieces = re.findall(cut, data, re.DOTALL) or [b""]
        words = [place for place, piece in enumerate(pieces) if len(piece) > 1 or piece.isalnum()]
        place = chance.choice(words if words and chance.random() < 0.8 else range(len(pieces)))
        odd, other = chance.choice(ODD), chance.choice(pieces)
        odd = b'"%s"' % odd if pieces[place].startswith(b'"') and chance.random() < 0.8 else odd
        pieces[place] = chance.choice([odd, odd, other, other, b"", pieces[place] * 2, other + odd])
        data = b"".join(pieces[:place] if chance.random() < 0.03 else pieces)
    return Input(name, data, beside)


def read(path: Path, parser: str, number: int):
    from hopstack import read_graph, read_graphs

    if parser in MANY_GRAPHS:
        return read_graphs(**{MANY_GRAPHS[parser]: path})
    role = ROLES.get(parser, ["graph"])
    given = {role[number % len(role)]: path, "directed": number % 2 == 0}
    if "labels" in given or "features" in given or number % 7 == 0:
        given["nodes"] = CASES / "adjacency-list/nodes.csv"
    return read_graph(**given)


def check(path: Path, parser: str, number: int) -> None:
    """Raises unless the file gives a sound graph or a refusal."""
    from hopstack import InputError

    try:
        data = read(path, parser, number)
    except InputError as error:
        if not str(error).endswith("."):  # It was cut short, or is a library's own.
            raise
        return
    graph = data.union if parser in MANY_GRAPHS else data
    links = graph.adjacency
    # A table of molecules keeps its rows, even where their ids repeat.
    assert parser == "smiles" or data.ids.is_unique().all()
    assert not data.ids.has_nulls()
    assert len(graph.ids) == graph.num_nodes == links.shape[1] > 0
    assert graph.columns.height in (0, graph.num_nodes)
    assert not links.diagonal().any()
    assert (links.data > 0).all()
    assert graph.directed or (links != links.T).nnz == 0


def work(parser: str, current, out: Path) -> None:
    """Go through the inputs from `current`, which is shared with the process that watches."""
    from hopstack.runtime.messages import muted_notes

    warnings.simplefilter("error")
    seeds, seen = seeds_of(parser), set()
    with muted_notes():
        while True:
            path = damaged(seeds, current.value).write(out / "input")
            try:
                check(path, parser, current.value)
            except BaseException as error:  # A panic of polars is no Exception.
                if isinstance(error, KeyboardInterrupt):
                    return
                frames = traceback.extract_tb(error.__traceback__)
                if (fault := tuple((frame.name, frame.lineno) for frame in frames)) not in seen:
                    seen.add(fault)
                    keep(parser, current.value, traceback.format_exc(), out)
            current.value += 1


def keep(parser: str, number: int, cause: str, out: Path) -> None:
    damaged(seeds_of(parser), number).write(out / f"{parser}-{number}")
    (out / f"{parser}-{number}.fault").write_text(cause)


def watch(parser: str, state: dict, seconds: float, out: Path) -> None:
    """Run one worker until the time is up, or until an input ends it or passes a cap."""
    context = multiprocessing.get_context("spawn")
    current = context.Value("q", state["inputs"], lock=False)
    worker = context.Process(target=work, args=(parser, current, out), daemon=True)
    worker.start()
    process, used, at_last_input, fault = psutil.Process(worker.pid), 0.0, 0.0, None
    while state["seconds"] < seconds and fault is None:
        start = time.monotonic()
        worker.join(0.5)
        if not worker.is_alive():
            fault = f"The process ended with the status {worker.exitcode}."
            break
        before, used = used, sum(process.cpu_times()[:2])
        at_last_input = used if current.value != state["inputs"] else at_last_input
        if used - at_last_input > MAX_CPU_SECONDS:
            fault = f"It took over {MAX_CPU_SECONDS} s."
        elif process.memory_info().rss > MAX_MEMORY:
            fault = f"It took over {MAX_MEMORY >> 30} GB."
        state["inputs"] = current.value
        state["seconds"] += time.monotonic() - start
        state["cpu_seconds"] += used - before
        (out / "state.new").write_text(json.dumps(state))
        (out / "state.new").replace(out / f"{parser}.state")
    worker.kill()
    worker.join()
    if fault is not None:
        keep(parser, current.value, fault, out)
        state["inputs"] = current.value + 1


def main() -> int:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("--parser", choices=SEEDS, action="append", help="by default, each")
    options.add_argument("--minutes", type=float, default=10)
    options.add_argument("--out", type=Path, default=RESULTS / "fuzz")
    given = options.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    for parser in given.parser or SEEDS:
        saved, state = given.out / f"{parser}.state", {"inputs": 0, "seconds": 0, "cpu_seconds": 0}
        state = json.loads(saved.read_text()) if saved.exists() else state
        while state["seconds"] < 60 * given.minutes:
            watch(parser, state, 60 * given.minutes, given.out)
        faults = len(list(given.out.glob(f"{parser}-*.fault")))
        spent = "{inputs:>8,} inputs  {seconds:5.0f} s  {cpu_seconds:5.0f} s of CPU".format(**state)
        print(f"{parser:8} {spent}  {faults} faults", flush=True)
    return int(any(given.out.glob("*.fault")))


if __name__ == "__main__":
    sys.exit(main())
