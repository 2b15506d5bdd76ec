"""All that runs a text model. It is a tiny one, built on the spot, and the hub is a stand-in."""

import json
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from docs.test_pages import CLUB, ROOT, follow
from generated import inputs_of
from shop import frames, write_folder

import hopstack
from hopstack import Graph, InputError, NodeClassifier
from hopstack.cli import main
from hopstack.runtime.messages import collecting_notes
from hopstack.runtime.store.rows import dense
from hopstack.text import model as finding
from hopstack.text import vectors
from hopstack.text.model import TextModel

if find_spec("sentence_transformers") is None:
    pytest.skip("needs the extra text", allow_module_level=True)

TOPICS = {name: [f"{name}{k}" for k in range(30)] for name in ("music", "sport")}
TRUTH = np.array([*TOPICS] * 30)
STORED = Path(__file__).parents[1] / "estimators/stored/format-2/text"


def write_text_model(folder):
    """A BERT in which the words of one topic lie together."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *TOPICS["music"], *TOPICS["sport"]]
    sizes = {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 16}
    sizes["vocab_size"] = len(words)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        bert = BertModel(BertConfig(num_hidden_layers=1, num_attention_heads=1, **sizes))
        for each in TOPICS.values():
            bert.embeddings.word_embeddings.weight[[*map(words.index, each)]] += torch.randn(8)
    bert.save_pretrained(folder)
    BertTokenizer(vocab={word: k for k, word in enumerate(words)}).save_pretrained(folder)
    return folder


def notes(text_model=None, **columns):
    """No two rows share a word, and the edges say nothing. Ten rows have labels."""
    texts = [" ".join([TOPICS[topic][row // 2]] * 3) for row, topic in enumerate(TRUTH)]
    nodes = pl.DataFrame({"id": range(60), "note": texts, "topic": [*TRUTH[:10], *[None] * 50]})
    edges = pl.DataFrame({"source": [0, 20], "target": [1, 23]})
    nodes = nodes.with_columns(**columns)
    return Graph.from_frames(edges, nodes, label="topic", type="note=text", text_model=text_model)


def fitted(graph):
    """Barely, for the tests that care only how the text model is found."""
    return NodeClassifier("mlp", settings={"epochs": 1}, cross_validate=False).fit(graph)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return write_text_model(tmp_path_factory.mktemp("text-model"))


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "my-model")


@pytest.fixture
def hub(built, tmp_path, monkeypatch):
    """Has one model. Returns each name and revision that was downloaded."""
    downloads = []

    def snapshot(name, revision, local_files_only):
        here = tmp_path / "hub" / "abc123"
        if name != "sentence-transformers/tiny" or (local_files_only and not here.exists()):
            raise OSError("not found")
        if not local_files_only:
            downloads.append((name, revision))
            shutil.copytree(built, here)
        return here

    monkeypatch.setattr(finding, "_snapshot", snapshot)
    return downloads


def test_the_manuals_page_runs(built, tmp_path):
    for name in ("edges.csv", "nodes.csv", "later/edges.csv", "later/nodes.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / CLUB / name, tmp_path / name)
    shutil.copytree(built, tmp_path / "my-model")
    follow(ROOT / "docs/text.md", tmp_path, ".")
    columns = json.loads((tmp_path / "with-text/summary.json").read_text())["columns"]
    assert {"bio", "bio (embedding)"} <= {each["column"] for each in columns}


def test_the_config_file_finds_the_models_folder_and_repeats_the_fit(folder, tmp_path, monkeypatch):
    def fit(*flags):
        with pytest.raises(SystemExit, match="0"):
            main(["fit", *map(str, flags)])

    monkeypatch.chdir(folder.parent)
    data = "--nodes", ROOT / CLUB / "nodes.csv", "--label", "interest", "--text-model", folder.name
    fit(*data, "--effort", "quick", "--no-report", "--out", tmp_path / "first")
    monkeypatch.chdir(tmp_path / "first")
    fit("--config", "config.toml", "--out", tmp_path / "second")
    first, second = (tmp_path / name / "predictions.csv" for name in ("first", "second"))
    assert second.read_bytes() == first.read_bytes()
    assert "bio (embedding)" in second.with_name("summary.json").read_text()


def test_it_knows_words_that_no_label_has_and_embeds_each_text_once(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOPSTACK_CACHE", str(tmp_path / "cache"))
    shown = []

    def watch(stage, done, total):
        shown.extend([(done, total)] * (stage == "Embedding text"))

    graph = notes(folder)
    model = NodeClassifier(effort="quick", verbose=watch).fit(graph)
    assert model.predict(graph).tolist() == TRUTH.tolist()
    assert model.explain(graph, 40)["reasons"][0]["name"] == "note (embedding)"
    assert shown == [(0, 60), (60, 60)]

    changed = pl.col("note").replace(
        {"music9 music9 music9": "sport1 sport2", TOPICS["sport"][0]: None}
    )
    assert model.predict(notes(note=changed))[18] == "sport"
    assert shown[2:] == [(0, 1), (1, 1)]
    monkeypatch.setattr(vectors, "loaded", None)
    fitted(notes(folder))


def test_the_text_of_another_table_is_read_too(folder, tmp_path):
    tables = frames()[0]
    blurbs = [TOPICS[topic][row // 2] for row, topic in enumerate(TRUTH[:30])]
    tables["products"] = tables["products"].with_columns(blurb=pl.Series(blurbs))
    shop = {"database": write_folder(tmp_path / "shop", tables), "nodes": "customers"}
    graph = hopstack.read_graph(**shop, label="status", type="blurb=text", text_model=folder)
    products = inputs_of(graph).hetero.node_block("products")
    (embedding,) = (group for group in products.groups if group.name == "blurb (embedding)")
    music = dense(products.features)[:, embedding.start] > 0
    assert len({*zip(music, TRUTH, strict=False)}) == 2


def test_a_saved_model_takes_a_copy_of_its_text_model_and_no_other(folder, tmp_path):
    (first := fitted(notes(folder))).save(tmp_path / "saved")
    answers = first.predict_proba(notes())
    model, moved = hopstack.load(tmp_path / "saved"), folder.rename(tmp_path / "moved")
    with pytest.raises(InputError, match=r"my-model at revision \w+, which is not on this machine"):
        model.predict(notes())
    np.testing.assert_array_equal(model.predict_proba(notes(moved)), answers)
    (moved / "config.json").write_text("{}")
    with pytest.raises(InputError, match="moved are different"):
        model.predict(notes(moved))


def test_only_the_flag_downloads_and_then_the_recorded_revision(hub, tmp_path):
    model = fitted(notes("tiny"))
    model.predict(notes())
    assert hub == [("sentence-transformers/tiny", None)]
    shutil.rmtree(tmp_path / "hub")
    with pytest.raises(
        InputError, match="Pass `text_model='sentence-transformers/tiny'` to download"
    ):
        model.predict(notes())
    answers = model.predict_proba(notes("tiny"))
    assert hub[1:] == [("sentence-transformers/tiny", "abc123")]
    (tmp_path / "hub/abc123/fetched_by_another_program.json").write_text("{}")
    np.testing.assert_array_equal(model.predict_proba(notes()), answers)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tinny", "could not be downloaded"),
        ("./gone", "neither a folder nor"),
        ("", "neither a folder nor"),
    ],
)
def test_a_model_that_cannot_be_had_is_refused(hub, name, message):
    with pytest.raises(InputError, match=message):
        TextModel.named(name)


def test_a_models_own_code_is_not_run(folder):
    (folder / "own.py").write_text("raise SystemExit('it was run')")
    (folder / "modules.json").write_text('[{"idx": 0, "name": "0", "path": "", "type": "own.Own"}]')
    with pytest.raises(InputError, match="code of its own"):
        fitted(notes(folder))

    (folder / "modules.json").unlink()
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Own", "AutoModel": "own.Own"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="code of its own"):
        fitted(notes(folder))

    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickles"):
        fitted(notes(folder))


def test_a_layers_pickle_is_not_opened(folder, tmp_path):
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.base.modules import Dense

    whole = SentenceTransformer(str(folder)).append(layer := Dense(8, 4))
    whole.save(str(tmp_path / "whole"), create_model_card=False)
    (tmp_path / "whole/2_Dense/model.safetensors").unlink()
    torch.save(layer.state_dict(), tmp_path / "whole/2_Dense/pytorch_model.bin")
    with pytest.raises(InputError, match=r"pytorch_model\.bin is a pickle"):
        fitted(notes(tmp_path / "whole"))


def test_the_hint_is_given_once_and_only_without_the_flag(folder):
    for text_model, count in ((None, 1), (folder, 0)):
        with collecting_notes() as said:
            fitted(notes(text_model, note=pl.format("{} on day {}", "note", pl.col("id") % 7)))
        assert sum("`text_model" in each.text for each in said) == count


def test_a_stored_model_gives_its_stored_answers():
    """As in test_stored.py: never regenerate these files."""
    answers = hopstack.load(STORED / "auto.safetensors").predict_proba(notes(STORED / "text-model"))
    np.testing.assert_allclose(
        answers, json.loads((STORED / "answers.json").read_text()), atol=1e-3
    )


def test_a_model_that_only_passes_for_a_known_kind_is_refused(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"auto_map": {"AutoModel": "own.Own"}}))
    with pytest.raises(InputError, match=r"code of its own, 'own\.Own'"):
        fitted(notes(folder))

    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(InputError, match=r"lacks the weights 'encoder\.layer\.1\."):
        fitted(notes(folder))


def test_a_model_without_a_tokenizer_is_refused(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(InputError, match="lacks its tokenizer"):
        fitted(notes(folder))


def test_it_runs_on_the_device_that_was_named(folder, tmp_path, monkeypatch):
    import sentence_transformers as library

    monkeypatch.setenv("HOPSTACK_CACHE", str(tmp_path / "cache"))
    devices, load = [], library.SentenceTransformer.__init__

    def watched(*given, **options):
        devices.append(options["device"])
        load(*given, **options)

    monkeypatch.setattr(library.SentenceTransformer, "__init__", watched)
    NodeClassifier("mlp", settings={"epochs": 1}, device="cpu").fit(notes(folder))
    assert devices == ["cpu"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_the_cache_is_its_owners_alone_even_if_it_was_not(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOPSTACK_CACHE", str(tmp_path))
    (cache := tmp_path / "text").mkdir()
    cache.chmod(0o755)
    fitted(notes(folder))
    assert [each.stat().st_mode & 0o777 for each in (cache, *cache.iterdir())] == [0o700, 0o600]
