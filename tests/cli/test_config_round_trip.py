"""The config.toml that `fit` writes repeats the fit, and each edit of it changes what it says."""

import json
import shutil
import tomllib
from pathlib import Path

import networkx as nx
import polars as pl
import pytest
from servers import PASSWORD, execute

EXAMPLES = Path(__file__).parents[2] / "examples" / "data"
QUICK = ["--effort", "quick", "--no-report"]
CLUB = "--edges club/edges.csv --nodes club/nodes.csv --label interest"
SHOP = "--database shop --label status"
MARKET = "--edges market/payments.csv --labels market/failures.csv --time date --horizon 27d"
JOBS = {
    "graph": CLUB,
    "numbers": "--edges club/edges.csv --nodes club/spending.csv --label spend --coverage 0.8",
    "several labels": "--nodes club/survey.csv --label choir --label marathon",
    "positives": "--edges club/edges.csv --nodes club/survey.csv --positives club/singers.txt",
    "relations": f"{CLUB} --edges more/calls.csv --link-by town",
    "odd files": "--edges more/plain.txt --nodes more/people.csv",
    "database": f"{SHOP} --link-by address",
    "database with a split": "--database split --label status",
    "dated": MARKET,
    "dated positives": "--edges market/payments.csv --positives more/found.csv --time date "
    "--horizon 30d",
    "whole graphs": "--edges teams/edges.csv --nodes teams/nodes.csv --graph-id team "
    "--graph-labels teams/labels.csv",
    "molecules": "--molecules lab/compounds.csv --label active",
    "named model": f"{CLUB} --model label-propagation --seed 3",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A copy of the example data, and some more, as the working folder."""
    folder = Path(shutil.copytree(EXAMPLES, tmp_path / "my project"))
    monkeypatch.chdir(folder)
    Path("more").mkdir()
    edges, nodes = pl.read_csv("club/edges.csv"), pl.read_csv("club/nodes.csv")
    calls = edges.select(caller="source", callee=pl.col("target").reverse(), weight=pl.lit(2))
    calls.write_csv("more/calls.csv")
    edges.write_csv("more/plain.txt", include_header=False, separator=" ")
    part = pl.when(pl.int_range(pl.len()) % 4 == 0).then(pl.lit("test")).otherwise(pl.lit("train"))
    people = nodes.rename({"id": "person", "interest": "class"}).with_columns(
        pl.col("joined").str.to_date().dt.strftime("%d/%m/%Y"),
        town=pl.col("town") + "é",
        part=part,
        always=pl.lit(1),
    )
    Path("more/people.csv").write_bytes(people.write_csv().encode("cp1252"))
    shutil.copytree("shop", "split")
    pl.read_csv("shop/customers.csv").with_columns(part=part).write_csv("split/customers.csv")
    failed = pl.read_csv("market/failures.csv").filter(fails="yes")
    failed.unique("id", keep="first", maintain_order=True).drop("fails").write_csv("more/found.csv")
    return folder


def written(path="first/config.toml"):
    return tomllib.loads(Path(path).read_text())


def edit(old, new, path="first/config.toml"):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def types_in(columns):
    return {each["column"]: each["type"] for each in columns}


def repeats(run, monkeypatch, *flags):
    run("fit", *flags, *QUICK, "--out", "first")
    first, elsewhere = Path("first").absolute(), Path("..", "elsewhere").resolve()
    elsewhere.mkdir()
    monkeypatch.chdir(elsewhere)
    said = run("fit", "--config", first / "config.toml", "--out", first.with_name("second")).err
    assert "Guessed" not in said
    assert "Windows-1252" not in said
    assert "config.toml" not in said
    for name in ("predictions.csv", "config.toml"):
        assert (first.with_name("second") / name).read_text() == (first / name).read_text()
    return first


@pytest.mark.parametrize("job", JOBS)
def test_the_file_repeats_the_fit_from_any_folder_and_says_no_guess(run, project, monkeypatch, job):
    if job == "molecules":
        pytest.importorskip("rdkit")
    first = repeats(run, monkeypatch, *JOBS[job].split())
    config, before = first / "config.toml", (first / "predictions.csv").read_bytes()
    said = run("predict", first / "model.safetensors", "--config", config, "--out", "new.csv").err
    assert "has no effect" not in said
    assert pl.read_csv("new.csv")["id"].equals(pl.read_csv(before)["id"])
    assert (first / "predictions.csv").read_bytes() == before


def test_a_real_database_with_declared_keys_repeats(run, project, monkeypatch, real_data):
    file = real_data / "tables" / "chinook" / "Chinook_Sqlite.sqlite"
    if not file.exists():
        pytest.skip("chinook is not among the data")
    first = repeats(
        run, monkeypatch, "--database", file, "--nodes", "Customer", "--label", "SupportRepId"
    )
    assert written(first / "config.toml")["tables"]["Album"]["keys"] == {
        "ArtistId": "Artist.ArtistId"
    }


def test_a_graph_that_goes_through_files_repeats(run, project, monkeypatch, any_budget):
    flags = "--edges", "more/calls.csv", "--nodes", "more/people.csv", "--memory", "1K"
    first = repeats(run, monkeypatch, *flags)
    assert "the work uses files" in json.dumps(summary(first)["notes"])


def test_a_graph_file_repeats_with_its_directions(run, project, monkeypatch):
    graph = nx.DiGraph(pl.read_csv("club/edges.csv").rows())
    for row in pl.read_csv("club/nodes.csv").iter_rows(named=True):
        graph.add_node(row.pop("id"), **{k: v for k, v in row.items() if v is not None})
    nx.write_graphml(graph, "more/club.graphml")
    first = repeats(run, monkeypatch, "--graph", "more/club.graphml", "--label", "interest")
    assert written(first / "config.toml")["directed"] is True


def test_inspect_does_not_settle_what_fit_would_ask(run, project):
    flags = "--nodes", "club/nodes.csv", "--label", "age"
    run("inspect", *flags, "--save-config", "job.toml")
    said = run("fit", "--config", "job.toml", "--out", "first", status=2).err
    assert "could be a measurement" in said


def test_a_written_date_type_does_not_excuse_a_fit_from_time(run, project):
    last = pl.read_csv("market/failures.csv").drop_nulls().unique("id", keep="first")
    last.sort("id").write_csv("more/accounts.csv")
    flags = "--edges", "market/payments.csv", "--nodes", "more/accounts.csv", "--label", "fails"
    refusal = run("fit", *flags, "--out", "first", status=2).err.splitlines()[-1]
    assert "--time" in refusal
    run("inspect", *flags, "--save-config", "job.toml")
    assert written("job.toml")["tables"]["edges"]["types"]["date"] == "date"
    assert refusal in run("fit", "--config", "job.toml", "--out", "first", status=2).err


def test_a_server_is_refitted_with_the_password_from_the_environment(
    run, project, postgres, monkeypatch
):
    for name in ("customers", "orders", "products"):
        frame = pl.read_csv(f"shop/{name}.csv")
        kinds = (f"{k} {'integer' if v.is_integer() else 'text'}" for k, v in frame.schema.items())
        rows = ", ".join(map(repr, frame.rows())).replace("None", "NULL")
        made = f"CREATE TABLE {name} ({', '.join(kinds)})"
        execute(postgres, made, f"INSERT INTO {name} VALUES {rows}")
    monkeypatch.setenv("HOPSTACK_DB_PASSWORD", PASSWORD)
    first = repeats(run, monkeypatch, "--database", postgres, "--label", "status")
    config = first / "config.toml"
    assert ":${HOPSTACK_DB_PASSWORD}@" in written(config)["database"]
    assert not [file for file in first.iterdir() if PASSWORD.encode() in file.read_bytes()]
    monkeypatch.delenv("HOPSTACK_DB_PASSWORD")
    assert "HOPSTACK_DB_PASSWORD" in run("inspect", "--config", config, status=2).err
    monkeypatch.setenv("SHOP", postgres)
    edit(written(config)["database"], "${SHOP}", config)
    run("inspect", "--config", config, "--save-config", "copy.toml")
    assert written("copy.toml")["database"] == "${SHOP}"


def test_each_guess_is_written_as_a_key(run, project):
    run("inspect", *JOBS["odd files"].split(), "--save-config", "job.toml")
    config = written("job.toml")
    assert config["label"] == "class"
    assert config["for-label"] == {"class": {"task": "classification"}}
    assert config["encoding"] == "cp1252"
    assert config["tables"]["edges"] == {"source": "column_1", "target": "column_2"}
    assert config["tables"]["nodes"] == {
        "id": "person",
        "split-column": "part",
        "types": {"age": "number", "town": "category", "joined": "date", "bio": "text"},
        "formats": {"joined": "%d/%m/%Y"},
    }
    assert config["settled"]["guesses"] == ["Not used as a feature (constant): 'always'."]


@pytest.fixture
def inspected(run):
    def inspected(*flags):
        return run("inspect", "--config", "job.toml", "--json", *flags).json

    return inspected


def links(found):
    return {each["name"] for each in found["data"]["schema"]["relations"]}


def test_a_key_that_is_removed_or_edited_is_removed_or_changed(run, project, inspected):
    orders = pl.read_csv("shop/orders.csv")
    orders.with_columns(gift=pl.col("product_id").reverse()).write_csv("shop/orders.csv")
    run("inspect", *SHOP.split(), "--save-config", "job.toml")
    assert links(inspected()) == {"orders"}
    edit('product_id = "products.product_id"', 'gift = "products"', "job.toml")
    types = types_in(inspected()["columns"])
    assert "orders.product_id" in types
    assert "orders.gift" not in types
    edit('gift = "products"', "", "job.toml")
    found = inspected()
    assert links(found) == {"orders.customer_id"}
    assert not [each for each in found["notes"] if "as a foreign key" in each["text"]]
    assert links(inspected("--key", "orders.product_id=products")) == {"orders"}


def test_a_key_may_take_a_part_from_the_row_that_is_pointed_to(run, project, inspected):
    orders = pl.read_csv("shop/orders.csv")
    stock = pl.DataFrame({"on_offer": ["yes", "no"]}).join(orders.select("quantity"), how="cross")
    stock.unique(maintain_order=True).with_row_index("days").write_csv("shop/terms.csv")
    key = "orders.products.on_offer,quantity=terms.on_offer,quantity"
    first = run("inspect", *SHOP.split(), "--key", key, "--save-config", "job.toml", "--json").json
    assert "terms" in first["data"]["schema"]["kinds"]
    assert inspected()["data"] == first["data"]


def test_a_flag_can_ignore_a_table_or_a_column_that_the_file_describes(run, project, inspected):
    run("inspect", *SHOP.split(), "--save-config", "job.toml")
    found = inspected("--ignore", "products", "--ignore", "age")
    assert links(found) == {"orders.customer_id"}
    assert "age" not in types_in(found["columns"])


def test_an_edited_type_changes_that_column_alone_as_the_flag_does(run, project):
    run("fit", *CLUB.split(), *QUICK, "--out", "first")
    run("fit", *CLUB.split(), *QUICK, "--type", "age=category", "--out", "flagged")
    edit('age = "number"', 'age = "category"')
    run("fit", "--config", "first/config.toml", "--out", "edited")
    before, after = (types_in(summary(name)["columns"]) for name in ("first", "edited"))
    assert after == before | {"age": "category"} != before
    assert Path("edited/predictions.csv").read_text() == Path("flagged/predictions.csv").read_text()


def test_numbers_that_are_called_dates_are_dates_for_the_model_too(run, project):
    nodes = pl.read_csv("club/nodes.csv")
    nodes.with_columns(n=pl.col("joined").str.to_date().dt.epoch("s")).write_csv("club/nodes.csv")
    run("fit", *CLUB.split(), *QUICK, "--out", "first")
    edit('\nn = "number"', '\nn = "date"')
    run("fit", "--config", "first/config.toml")
    assert types_in(summary("first")["columns"])["n"] == "date"
    run("predict", "first/model.safetensors", *CLUB.split(), "--out", "new.csv")
    fitted, again = (pl.read_csv(name) for name in ("first/predictions.csv", "new.csv"))
    assert again["confidence"].to_list() == pytest.approx(fitted["confidence"].to_list(), abs=1e-4)


def test_numbers_that_were_taken_for_dates_can_be_called_numbers(run, project, inspected):
    nodes = pl.read_csv("club/nodes.csv", try_parse_dates=True)
    nodes.with_columns(pl.col("joined").dt.epoch("s")).write_csv("club/nodes.csv")
    run("inspect", *CLUB.split(), "--save-config", "job.toml")
    edit('joined = "date"', 'joined = "number"', "job.toml")
    assert types_in(inspected()["columns"])["joined"] == "number"


def test_a_key_that_cannot_act_is_named(run, project):
    run("inspect", *CLUB.split(), "--save-config", "job.toml")
    assert "Warning" not in run("inspect", "--config", "job.toml").err
    edit('id = "id"', 'id = "id"\nweight = "age"', "job.toml")
    edit("%Y-%m-%d", "%d/%m/%Y", "job.toml")
    said = run("inspect", "--config", "job.toml").err
    assert "'weight' of club/nodes.csv has no effect" in said
    assert "were read as '%Y-%m-%d', and not as '%d/%m/%Y'" in said


def test_an_edited_id_and_edited_ends_are_used(run, project, inspected):
    nodes = pl.read_csv("club/nodes.csv")
    nodes.with_columns(member="m" + pl.col("id")).write_csv("club/nodes.csv")
    edges = pl.read_csv("club/edges.csv")
    edges.with_columns(a="m" + pl.col("source"), b="m" + pl.col("target")).write_csv(
        "club/edges.csv"
    )
    run("inspect", *CLUB.split(), "--save-config", "job.toml")
    for old, new in (
        ('id = "id"', "member"),
        ('source = "source"', "a"),
        ('target = "target"', "b"),
    ):
        edit(old, f'{old.split()[0]} = "{new}"', "job.toml")
    found = inspected()
    assert found["taken"]["first_id"] == "mada"
    assert found["taken"]["edges"][0].startswith("from 'a' to 'b'")
    assert found["data"]["nodes"] == len(nodes)


def test_an_edited_date_and_an_edited_format_are_used(run, project, inspected):
    labels = pl.read_csv("market/failures.csv", try_parse_dates=True)
    later = pl.col("date").dt.offset_by("2d").dt.strftime("%d/%m/%Y")
    labels.with_columns(checked=later).write_csv("market/failures.csv")
    run("inspect", *MARKET.split(), "--label", "fails", "--save-config", "job.toml")
    config = written("job.toml")
    assert "time" not in config
    assert "at" not in config
    assert inspected()["data"]["time"]["first"] == "2024-02-01"
    head, title, rest = Path("job.toml").read_text().partition("[tables.labels]")
    rest = rest.replace('time = "date"', 'time = "checked"')
    rest = rest.replace("[tables.labels.formats]", '[tables.labels.formats]\nchecked = "%d/%m/%Y"')
    Path("job.toml").write_text(head + title + rest)
    assert inspected()["data"]["time"]["first"] == "2024-02-03"
    edit("%d/%m/%Y", "%m/%d/%Y", "job.toml")
    assert inspected()["data"]["time"]["first"] == "2024-03-02"


def test_the_refit_follows_new_rows_and_keeps_the_users_file(run, project):
    payments = pl.read_csv("market/payments.csv")
    labels = pl.read_csv("market/failures.csv")
    labels = labels.drop_nulls("fails")
    payments.filter(pl.col("date") < "2024-11-15").write_csv("market/payments.csv")
    labels.filter(pl.col("date") < "2024-10-15").write_csv("market/failures.csv")
    run("fit", *MARKET.split(), *QUICK, "--out", "first")
    earlier = pl.read_csv("first/predictions.csv")["time"].max()
    edit("seed = 0", "seed = 4  # my own")
    edited = Path("first/config.toml").read_bytes()
    payments.write_csv("market/payments.csv")
    labels.write_csv("market/failures.csv")
    assert "Guessed" not in run("fit", "--config", "first/config.toml").err
    assert pl.read_csv("first/predictions.csv")["time"].max() > earlier
    assert summary("first")["seed"] == 4
    assert Path("first/config.toml").read_bytes() == edited


def test_a_new_guess_is_said(run, project, inspected):
    run("inspect", *CLUB.split(), "--save-config", "job.toml")
    pl.read_csv("club/nodes.csv").with_columns(site=pl.lit("a")).write_csv("club/nodes.csv")
    assert [each["text"] for each in inspected()["notes"] if each["kind"] == "guessed"] == [
        "Not used as a feature (constant): 'site'."
    ]


def test_a_file_is_replaced_silently_only_if_nobody_has_edited_it(run, project):
    flags = "inspect", *CLUB.split(), "--save-config", "job.toml"
    run(*flags)
    run(*flags, "--ignore", "bio")
    assert [path.name for path in Path().glob("*.toml")] == ["job.toml"]
    edit("seed = 0", "seed = 0  # mine", "job.toml")
    assert "kept as job.edited.toml" in run(*flags).err
    assert "# mine" in Path("job.edited.toml").read_text()
    assert "ignore" not in written("job.toml")
    assert "--save-config" in run(*flags[:-1], "club/nodes.csv", status=2).err


def with_a_refund(leaking):
    """Of the customers. It follows the label, or is drawn by the rows' order."""
    customers = pl.read_csv("shop/customers.csv")
    tells = pl.col("status") != "stays" if leaking else pl.int_range(pl.len()) % 3 == 0
    refund = pl.when(tells).then(pl.lit("full")).when(~tells).then(pl.lit("none"))
    customers.with_columns(refund=refund).write_csv("shop/customers.csv")


def test_a_written_type_does_not_keep_a_leak_and_the_leak_then_stays_out(run, project):
    with_a_refund(leaking=False)
    run("fit", *SHOP.split(), *QUICK, "--out", "first")
    assert written()["tables"]["customers"]["types"]["refund"] == "category"
    edit("seed = 0", "seed = 0  # mine")
    with_a_refund(leaking=True)
    run("fit", "--config", "first/config.toml")
    assert "refund" not in types_in(summary("first")["columns"])
    assert written()["settled"]["leaks"] == ["refund"]
    assert "# mine" in Path("first/config.toml").read_text()
    with_a_refund(leaking=False)
    run("fit", "--config", "first/config.toml")
    assert "refund" not in types_in(summary("first")["columns"])
    run("fit", "--config", "first/config.toml", "--type", "refund=category")
    assert "refund" in types_in(summary("first")["columns"])


def test_other_commands_never_write_over_the_fits_results(run, project):
    run("fit", *CLUB.split(), *QUICK, "--embeddings", "vectors.csv", "--out", "first")
    Path("vectors.csv").write_text("the fit's")
    config = "--config", "first/config.toml"
    for command in (["predict", "first/model.safetensors"], ["suggest"], ["tune"]):
        assert "--out" in run(*command, *config, status=2).err
    later = "--edges", "club/later/edges.csv", "--nodes", "club/later/nodes.csv"
    run("predict", "first/model.safetensors", *config, *later, "--out", "later.csv")
    assert len(pl.read_csv("later.csv")) == len(pl.read_csv("club/later/nodes.csv"))
    assert Path("vectors.csv").read_text() == "the fit's"
    assert "ada" in run("explain", "first/model.safetensors", *config, "--node", "ada").out
    flags = "--model", "label-propagation", "--split", "folds:2", "--json"
    assert run("evaluate", *config, *flags).json["split"] == "folds:2"


def test_tune_writes_the_settings_that_it_found(run, project):
    flags = "--model", "mlp", "--set", "epochs=3", "--trials", 3, "--effort", "quick"
    run("tune", *CLUB.split(), *flags, "--out", "first")
    run("fit", "--config", "first/config.toml", "--no-report", "--out", "second")
    assert summary("second")["settings"] == summary("first")["settings"]
    assert len(written()["set"]) == len(summary("first")["tuning"]["settings"]) > 0


def test_text_like_a_variable_survives_and_a_variable_stays_one(run, project, monkeypatch):
    nodes = pl.read_csv("club/nodes.csv").rename({"interest": "${what}", "id": "${id}"})
    nodes.write_csv("club/${n}.csv")
    run("inspect", "--nodes", "club/${n}.csv", "--label", "${what}", "--save-config", "job.toml")
    monkeypatch.setenv("PART", "club")
    edit('"club/', '"${PART}/', "job.toml")
    found = run("inspect", "--config", "job.toml", "--save-config", "deep/job.toml", "--json").json
    assert found["data"]["labels"]["column"] == "${what}"
    assert written("deep/job.toml")["nodes"] == "../${PART}/$${n}.csv"
    assert run("inspect", "--config", "deep/job.toml", "--json").json["data"] == found["data"]


def test_a_doubtful_guess_is_settled_too(run, project):
    nodes = pl.read_csv("club/nodes.csv")
    age = pl.col("age").cast(pl.String).replace(str(nodes["age"][0]), "about 5")
    nodes.select(age, "interest").write_csv("more/unnamed.csv")
    nodes.select("id", "town").write_csv("more/named.csv")
    flags = "--nodes", "more/named.csv", "--nodes", "more/unnamed.csv", "--label", "interest"
    said = run("inspect", *flags, "--save-config", "job.toml").err
    assert "Warning: Most of column 'age'" in said
    assert "Warning: more/unnamed.csv has no ids" in said
    said = run("inspect", "--config", "job.toml").err
    assert "Warning" not in said
    assert "Guessed" not in said


def test_words_that_are_called_numbers_are_refused(run, project):
    run("inspect", *CLUB.split(), "--save-config", "job.toml")
    edit('town = "category"', 'town = "number"', "job.toml")
    said = run("inspect", "--config", "job.toml", status=2).err
    assert "No cell of column 'town' is a number, although [tables.nodes.types]" in said


def test_codes_and_booleans_keep_their_names(run, project, inspected):
    nodes = pl.read_csv("club/nodes.csv")
    nodes.with_columns(zip=pl.col("age") % 5, even=pl.col("age") % 2 == 0).write_csv("more/n.csv")
    flags = "--nodes", "more/n.csv", "--label", "interest", "--save-config", "job.toml", "--json"
    columns = run("inspect", *flags).json["columns"]
    assert {"code", "boolean"} <= {*types_in(columns).values()}
    assert inspected()["columns"] == columns


def test_an_edited_label_has_its_own_task_and_metric(run, project):
    nodes = pl.read_csv("club/nodes.csv").select("id", "interest")
    nodes.with_columns(spend=pl.int_range(pl.len()) % 40 * 1.37).write_csv("more/both.csv")
    flags = "--nodes", "more/both.csv", "--label", "interest", "--metric", "macro-f1"
    run("fit", *flags, *QUICK, "--out", "first")
    for label, is_as_written in (("interest", True), ("spend", False)):
        edit('label = "interest"', f'label = "{label}"')
        summary = run("fit", "--config", "first/config.toml", "--json").json
        assert (summary["metric"] == "macro-f1") == is_as_written
        assert ("classes" in summary["data"]["labels"]) == is_as_written


def test_a_file_that_is_written_anew_keeps_what_other_commands_need(run, project):
    Path("job.toml").write_text(
        'database = "shop"\nlabel = "status"\nif-exists = "replace"\n'
        '[predict]\nout = "postgresql://ann:secret@127.0.0.1/shop"\ntable = "${UNSET_TABLE}"\n'
        '[suggest]\nout = "next.csv"\nseed = 0\n'
    )
    run("fit", "--config", "job.toml", *QUICK, "--out", "first")
    config, url = written(), "postgresql://ann:${HOPSTACK_DB_PASSWORD}@127.0.0.1/shop"
    assert config["predict"] == {"out": url, "table": "${UNSET_TABLE}"}
    assert config["suggest"] == {"out": "../next.csv", "seed": 0}
    assert config["if-exists"] == "replace"
