import io
import json
import os
import pickle
import re
import socket
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import platformdirs
import pooch
import pytest
from platformdirs.macos import MacOS
from platformdirs.unix import Unix
from platformdirs.windows import Windows

from hopstack.io import download
from hopstack.io.datasets import heterophilous, load_dataset, planetoid, ppi, source, tu
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.cache import cache_folder

TOY_TU = {
    "A": "1, 2\n2, 1\n2, 3\n3, 3\n",
    "graph_indicator": "1\n1\n1\n2\n",
    "graph_labels": "1\n-1\n",
    "node_labels": "7\n3\n7\n9\n",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.withheld))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Every dataset's address points at this server, and the cache is empty."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.withheld = {}, [], 0
        address = f"http://127.0.0.1:{server.server_port}"
        for family in (planetoid, heterophilous, tu):
            monkeypatch.setattr(family, "URL", address)
        monkeypatch.setattr(ppi, "URL", f"{address}/ppi.zip")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("HOPSTACK_CACHE", str(tmp_path / "cache"))
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def data(monkeypatch, tmp_path):
    """An empty data folder."""
    monkeypatch.setenv("HOPSTACK_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tu_zip(name, parts=TOY_TU):
    return zipped({f"{name}/{name}_{part}.txt": text for part, text in parts.items()})


def write_tu(root, name, parts):
    folder = root / "tu" / name / "raw"
    folder.mkdir(parents=True)
    for part, text in parts.items():
        (folder / f"{name}_{part}.txt").write_text(text)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def toy_npz():
    buffer, masks = io.BytesIO(), np.eye(3, dtype=bool)[:, None]
    np.savez(
        buffer,
        node_features=np.eye(3),
        node_labels=[0, 1, 0],
        edges=[[0, 1]],
        **dict(zip(("train_masks", "val_masks", "test_masks"), masks, strict=True)),
    )
    return buffer.getvalue()


def cached_files():
    return [path for path in cache_folder().rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", ["Cora", "CiteSeer"])
@pytest.mark.filterwarnings("ignore")
def test_planetoid_matches_pyg(real_data, name):
    from torch_geometric.io import read_planetoid_data

    graph = load_dataset(name.upper())
    theirs = read_planetoid_data(str(real_data / "planetoid" / name / "raw"), name)
    np.testing.assert_array_equal(graph.features.toarray(), theirs.x)
    np.testing.assert_array_equal(graph.labels.targets, theirs.y)
    np.testing.assert_array_equal(graph.adjacency.nonzero(), theirs.edge_index.flip(0))
    for part, mask in vars(graph.splits[0]).items():
        np.testing.assert_array_equal(mask, theirs[f"{part}_mask"])
        assert graph.labels.known[mask].all()
    assert (~graph.labels.known).sum() == {"Cora": 0, "CiteSeer": 15}[name]


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "splits"),
    [("pubmed", 19_717, 44_324, 1), ("Texas", 183, 279, 10), ("chameleon-filtered", 890, 8854, 10)],
)
def test_published_sizes(real_data, name, nodes, edges, splits):
    graph = load_dataset(name)
    assert (graph.num_nodes, graph.num_edges, len(graph.splits)) == (nodes, edges, splits)


def test_proteins_uses_node_labels_alone(real_data):
    graphs = load_dataset("proteins")
    assert (len(graphs), graphs.union.features.shape) == (1113, (43_471, 3))


def test_checksums_are_those_of_the_real_files(real_data, server, monkeypatch):
    for path in (real_data / "planetoid/Cora/raw").iterdir():
        server.files[f"/{path.name}"] = path.read_bytes()
    monkeypatch.delenv("HOPSTACK_DATA")
    assert load_dataset("cora").num_nodes == 2708
    assert {path.name for path in cached_files()} < set(source.known_checksums())


def test_any_tu_set_on_disk_loads_in_any_letter_case(data):
    write_tu(data, "MyToy", TOY_TU)
    graphs = load_dataset("mytoy")
    assert graphs.offsets.tolist() == [0, 3, 4]
    assert graphs.labels.classes[graphs.labels.targets].tolist() == [1, -1]
    assert graphs[0].adjacency.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert graphs.union.features.toarray().argmax(axis=1).tolist() == [1, 0, 1, 2]


def test_tu_attributes_stand_in_for_missing_node_labels(data):
    parts = {part: text for part, text in TOY_TU.items() if part != "node_labels"}
    write_tu(data, "Bare", parts)
    write_tu(data, "Measured", parts | {"node_attributes": "0.5, 1\n" * 4})
    assert load_dataset("Bare").union.features is None
    assert load_dataset("Measured").union.features.tolist() == [[0.5, 1]] * 4


@pytest.mark.parametrize(
    "damage",
    [{"A": "1, 4\n"}, {"A": "1, 9\n"}, {"A": "x"}, {"graph_labels": "1\n"}, {"node_labels": "1\n"}],
)
def test_damaged_files_are_refused(data, damage):
    write_tu(data, "Toy", TOY_TU | damage)
    with pytest.raises(InputError, match=r"files of Toy in .* cannot be read"):
        load_dataset("Toy")


def test_a_pickle_cannot_run_code(data, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    cora = planetoid.source("Cora")
    (data / cora.folder).mkdir(parents=True)
    for name in cora.files:
        (data / cora.folder / name).write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(InputError, match="mkdir, which is not allowed"):
        load_dataset("cora")
    assert not (tmp_path / "ran").exists()


def test_ppi_is_one_graph_split_by_graph(data, server):
    files = {}
    for value, (part, graph_of) in enumerate(
        {"train": [1, 1, 2, 2], "valid": [21, 21], "test": [23, 23]}.items()
    ):
        size = len(graph_of)
        pairs = [(0, 0), *((node, node + 1) for node in range(size - 1))]
        links = [{"source": source, "target": target} for source, target in pairs]
        files[f"{part}_graph.json"] = json.dumps({"links": links})
        files[f"{part}_graph_id.npy"] = npy(graph_of)
        files[f"{part}_feats.npy"] = npy(np.full((size, 5), value))
        files[f"{part}_labels.npy"] = npy(np.tile([1, 0, value % 2], (size, 1)))
    server.files["/ppi.zip"] = zipped(files)
    graph = load_dataset("ppi")
    (split,) = graph.splits
    assert graph.adjacency.indices.tolist() == [1, 0, 3, 2, 5, 4, 7, 6]
    assert [graph.features[mask, 0].tolist() for mask in vars(split).values()] == [
        [0, 0, 0, 0],
        [1, 1],
        [2, 2],
    ]
    assert graph.labels.targets[split.val].tolist() == [[True, False, True]] * 2


def test_a_download_is_kept_and_the_data_folder_comes_first(data, server):
    server.files["/Novel.zip"] = tu_zip("Novel")
    assert len(load_dataset("Novel")) == len(load_dataset("novel")) == 2
    assert server.asked == ["/Novel.zip"]
    assert not data.exists()
    write_tu(data, "Novel", TOY_TU | {"graph_labels": "5\n6\n"})
    assert load_dataset("Novel").labels.classes.tolist() == [5, 6]


def test_a_file_without_a_known_checksum_is_checked_by_parsing(data, server):
    server.files["/wisconsin.npz"] = b"<html>Sign in</html>"
    with pytest.raises(InputError, match="what arrived cannot be read"):
        load_dataset("wisconsin")
    server.files["/wisconsin.npz"] = toy_npz()
    assert load_dataset("wisconsin").num_edges == 1


@pytest.mark.parametrize(
    ("name", "files", "withheld", "cause"),
    [
        ("MUTAG", {}, 0, "answered 404"),
        ("MUTAG", {"/MUTAG.zip": tu_zip("MUTAG")}, 10, "broke off 10 bytes before its end"),
        ("MUTAG", {"/MUTAG.zip": b"not a zip"}, 0, "not a valid zip"),
        ("MUTAG", {"/MUTAG.zip": tu_zip("MUTAG", {"A": "1, 2"})}, 0, "cannot be read"),
        ("MUTAG", {"/MUTAG.zip": tu_zip("MUTAG", {"A": "1" * 9000})}, 0, "unpacks to more"),
        ("MUTAG", {"/MUTAG.zip": bytes(9000)}, 0, "is larger than 5,000 bytes"),
        ("texas", {"/texas.npz": toy_npz()}, 0, "SHA-256 differs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failed_download_leaves_nothing(data, server, monkeypatch, name, files, withheld, cause):
    monkeypatch.setattr(download, "MAX_BYTES", 5000)
    server.files, server.withheld = files, withheld
    with pytest.raises(InputError, match=cause):
        load_dataset(name)
    assert list(cache_folder().iterdir()) == []


def test_paths_in_an_archive_are_not_followed(data, server, tmp_path):
    members = {f"../../Toy_{part}.txt": text for part, text in TOY_TU.items()}
    server.files["/Toy.zip"] = zipped(members | {"../other.txt": ""})
    load_dataset("Toy")
    assert {path.parent for path in tmp_path.rglob("*.txt")} == {tmp_path / "cache/tu/Toy/raw"}


def test_offline_it_says_which_files_go_where(data, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(planetoid, "URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(InputError) as refusal:
            load_dataset("cora")
    assert re.search(r"failed with: \[\w+ \d+\] [^()]*refused", str(refusal.value))
    assert "ind.cora.allx" in str(refusal.value)
    assert str(cache_folder() / "planetoid/Cora/raw") in str(refusal.value)


def test_a_server_that_never_answers_is_given_up(data, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        monkeypatch.setattr(planetoid, "URL", f"http://127.0.0.1:{mute.getsockname()[1]}")
        with pytest.raises(InputError, match="failed with: timed out"):
            load_dataset("cora")


def test_a_download_says_one_line(data, server, caplog, monkeypatch):
    monkeypatch.setattr(pooch.get_logger(), "handlers", [caplog.handler])
    server.files["/Novel.zip"] = tu_zip("Novel")
    load_dataset("Novel")
    assert [message.partition(" from ")[0] for message in caplog.messages] == ["Downloading Novel"]


def test_an_unknown_name_gets_the_nearest(data, server):
    with pytest.raises(InputError, match="Did you mean 'Cora'"):
        load_dataset("corra")
    with pytest.raises(InputError, match="There is no dataset"):
        load_dataset("../elsewhere")
    assert server.asked == ["/corra.zip"]


@pytest.mark.parametrize(
    ("platform", "variable", "expected"),
    [
        (Unix, None, ".cache/hopstack"),
        (Unix, "XDG_CACHE_HOME", "chosen/hopstack"),
        (MacOS, None, "Library/Caches/hopstack"),
        (MacOS, "XDG_CACHE_HOME", "chosen/hopstack"),
        (Windows, "LOCALAPPDATA", "chosen/hopstack"),
    ],
)
@pytest.mark.skipif(sys.platform == "win32", reason="its folders are not set by variables")
def test_the_cache_is_where_the_first_release_had_it(
    monkeypatch, tmp_path, platform, variable, expected
):
    monkeypatch.setattr(platformdirs, "PlatformDirs", platform)
    monkeypatch.setattr("platformdirs.windows.get_win_folder", lambda _: os.environ["LOCALAPPDATA"])
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    if variable:
        monkeypatch.setenv(variable, str(tmp_path / "chosen"))
    assert cache_folder() == tmp_path / "cache"
    monkeypatch.delenv("HOPSTACK_CACHE")
    assert cache_folder() == tmp_path / expected
