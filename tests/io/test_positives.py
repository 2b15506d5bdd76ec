from itertools import pairwise

import pytest

from hopstack import InputError, read_graph
from hopstack.runtime.messages import collecting_notes

NAMES = ["Ann Lee", "bo", "cy", "dee", "eve"]


@pytest.fixture
def read(tmp_path):
    def read(content, ids=NAMES, **options):
        rows = "".join(f"{a},{b}\n" for a, b in pairwise(ids))
        (tmp_path / "edges.csv").write_text("source,target\n" + rows)
        (tmp_path / "cases").write_bytes(content)
        with collecting_notes() as notes:
            graph = read_graph(tmp_path / "edges.csv", positives=tmp_path / "cases", **options)
        warnings = [each for each in notes if each.kind == "warning"]
        return graph.ids.filter(graph.labels.known).to_list(), warnings

    return read


@pytest.mark.parametrize(
    "content",
    [
        b"Ann Lee\ncy\n",
        b"\xef\xbb\xbfAnn Lee\r\n\r\n cy \r\ncy",
        "Ann Lee\rcy".encode("utf-16"),
        b'# caught so far\n"Ann Lee"\n"cy"\n',
        b"id\nAnn Lee\ncy\n",
        b"caught,member\n2021,Ann Lee\n2022,cy\n",
    ],
)
def test_a_list_as_people_save_it(read, content):
    assert read(content) == (["Ann Lee", "cy"], [])


@pytest.mark.parametrize(
    "content", [b"7, 12", b"Gene\n7\n12\n", b"7.0\n12.0\n", b"7\t0.9\n12\t0.8\n"]
)
def test_numbered_cases(read, content):
    assert read(content, ids=[7, 8, 12, 1]) == (["7", "12"], [])


def test_cases_that_the_graph_lacks_are_counted_and_named(read):
    found, [warning] = read(b"zed\nbo\nyan\ncy\n")
    assert (found, warning.count) == (["bo", "cy"], 2)
    assert "'zed', 'yan'" in warning.text


@pytest.mark.parametrize("content", [b"x\ny\n", b"\n"])
def test_a_list_without_a_node_is_refused(read, content):
    with pytest.raises(InputError, match=r"ids look like|empty"):
        read(content)


def test_two_columns_that_could_be_the_ids_are_not_guessed_between(read):
    assert read(b"rank,id\n1,3\n2,4\n", ids=[1, 2, 3, 4])[0] == ["3", "4"]
    with pytest.raises(InputError, match="could be"):
        read(b"rank,gene\n1,3\n2,4\n", ids=[1, 2, 3, 4])
