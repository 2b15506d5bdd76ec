import codecs
import subprocess
import sys

import pytest
from reading import PATH, write

from hopstack.io.files import File
from hopstack.runtime.messages import InputError, collecting_notes

TEXT = "id,town\nzoë,Málaga – €\n"
UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


def decoded(data):
    with collecting_notes() as notes:
        text = File("nodes.csv", ".csv", data).utf8().decode()
    return text, [note.text for note in notes]


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", [TEXT, "id\n犬🐕\n", "a", ""])
def test_a_mark_names_the_encoding_and_nothing_is_said(encoding, text, caplog):
    assert decoded(f"\ufeff{text}".encode(encoding)) == (text, [])
    assert not caplog.records


def test_utf8_is_not_copied():
    data = TEXT.encode()
    assert File("nodes.csv", ".csv", data).utf8() is data


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_windows_1252_is_read_with_a_note(mark):
    text, (said,) = decoded(mark + TEXT.encode("cp1252"))
    assert text == TEXT
    assert all(words in said for words in ("Windows-1252, as in 'zoë'", "`encoding="))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        *((TEXT.encode(encoding), "without a byte-order mark") for encoding in UNICODE[1:]),
        (PATH.encode("utf-16-le"), "without a byte-order mark"),
        (TEXT.encode("utf-16")[:-1], "is damaged"),
        (("id,町\n1,東京、大阪。\n" * 50).encode("shift_jis"), "not UTF-8, UTF-16 or Windows-1252"),
        (b"<?xml encoding='cp437'?>\nM\x81ller\n", "not UTF-8, UTF-16 or Windows-1252"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_encodings_are_refused_and_never_guessed(data, cause, caplog):
    with pytest.raises(InputError, match=cause):
        decoded(data)
    assert not caplog.records


def test_reading_and_writing_plain_csv_imports_nothing_that_it_does_not_use(tmp_path):
    script = (
        "import sys; from hopstack.io import read_graph\n"
        "from hopstack.io.output import write_table\n"
        "write_table(read_graph(*sys.argv[1:3]).columns, sys.argv[3]); print(*sys.modules)"
    )
    nodes = write(tmp_path, "nodes.csv", "id,label,size\na,x,1\nb,y,2\nc,,3\nd,,4\n")
    paths = [write(tmp_path, "edges.csv", PATH), nodes, tmp_path / "out.csv"]
    imported = subprocess.check_output([sys.executable, "-c", script, *paths], text=True).split()
    unused = {"networkx", "pandas", "torch", "sklearn", "bs4", "pooch", "fastexcel"}
    assert unused.isdisjoint(imported)
