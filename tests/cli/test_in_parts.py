"""Large data is cut by node, and gets the answers that it would get whole and in memory."""

import gc
import re
from datetime import timedelta
from itertools import product
from types import SimpleNamespace

import logs
import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from in_parts import small_sizes
from polars.testing import assert_frame_equal

import hopstack
from hopstack import InputError
from hopstack.runtime.store.work_folder import NAME

LOG = logs.purchases(customers=320)
TABLES = logs.as_database(LOG)
CHURN = ["--outcome", "count(*) = 0", "--horizon", "30d"]
OF_LINES = ["--nodes", "customers", "--events", "order_items", "--time", "orders.date"]
SPEND = ["--outcome", "sum(quantity * products.price)", "--horizon", "30d"]
QUICK = ["--effort", "quick", "--no-report"]


@pytest.fixture(autouse=True)
def _small_sizes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with small_sizes():
        yield


@pytest.fixture
def costly_cells(monkeypatch):
    """The log then needs over 3 GB, and its sample less."""
    monkeypatch.setattr("hopstack.io.large._MEMORY_FOR_A_CELL", 200_000)


def answers(path="out/predictions.csv"):
    return pl.read_csv(path, schema_overrides={"id": pl.String})


def fitted(run, *flags):
    summary = run("fit", *flags, "--out", "out", "--work-folder", "work", "--json").json
    assert summary["data"]["whole"]["parts"] > 1
    return summary


def assert_as_in_memory(found, reasons=0, in_order=True, **files):
    """The same model scores all the data at once."""
    model = hopstack.load("out/model.safetensors")
    whole = hopstack.read_graph(**files, schema=model.schema_)
    assert whole.parts is None
    model.write_predictions(whole, "whole.csv", reasons=reasons)
    expected = answers("whole.csv")
    assert_frame_equal(found, expected, check_row_order=in_order, rel_tol=1e-5, abs_tol=1e-6)


def folder(path, tables, suffix="parquet"):
    path.mkdir()
    for name, frame in tables.items():
        getattr(frame, f"write_{suffix}")(path / f"{name}.{suffix}")
    return path


def monthly_labels():
    """Whether each customer buys in a month. Those of the last are to be predicted."""
    dates = pl.DataFrame({"date": [logs.START + timedelta(days=k) for k in range(90, 301, 30)]})
    rows = TABLES["customers"].select("customer_id").join(dates, how="cross")
    month = logs.START + pl.duration(days=(pl.col("date") - logs.START).dt.total_days() // 30 * 30)
    bought = LOG.select("customer_id", date=month, buys=pl.lit("yes")).unique()
    rows = rows.join(bought, ["customer_id", "date"], "left", maintain_order="left")
    known = pl.col("date") < pl.col("date").max()
    return rows.with_columns(buys=pl.when(known).then(pl.col("buys").fill_null("no")))


@pytest.mark.usefixtures("costly_cells")
def test_a_log_has_one_model_and_the_same_answers_whatever_the_budget(run, tmp_path):
    LOG.write_parquet("log.parquet")
    flags = ["--events", "log.parquet", "--id", "customer_id", *CHURN, "--effort", "quick"]
    summary = fitted(run, *flags, "--reasons", 2)
    assert summary["data"]["whole"] | {"parts": 0} == {
        "rows": len(LOG),
        "predicted": LOG["customer_id"].n_unique(),
        "parts": 0,
    }
    assert summary["data"]["time"]["outcome"]["events"] < len(LOG) / 2
    assert summary["estimate"]["value"] > 0.5
    assert summary["drivers"]
    assert "That is a sample of" in (tmp_path / "out/report.html").read_text()
    assert not [*(tmp_path / "work").iterdir()]
    assert_as_in_memory(answers(), reasons=2, events="log.parquet")

    told = {"events": "log.parquet", "id": "customer_id", "outcome": "count(*) = 0"}
    for memory, is_cut in (("3G", True), ("100G", False)):
        graph = hopstack.read_graph(**told, horizon="30d", memory=memory)
        assert (graph.parts is not None) == is_cut
        model = hopstack.NodeClassifier(effort="quick", cross_validate=False).fit(graph)
        assert np.allclose(model.predict_frame(graph)["p_true"], answers()["p_true"], atol=1e-6)
    with pytest.raises(InputError, match="only a sample"):
        model.predict(hopstack.read_graph(**told, horizon="30d", memory="3G"))


def test_a_messy_csv_with_its_nodes_gets_the_answers_of_the_whole(run):
    """Ids have several spellings, some rows have none, and one stray event ends the log."""
    row, own = pl.int_range(pl.len()), pl.col("customer_id")
    spelt = pl.when(row % 3 == 0).then(pl.format("{}.0", own)).otherwise(own.cast(pl.String))
    late = LOG.head(1).with_columns(date=LOG["date"].max() + timedelta(days=1))
    log = pl.concat([LOG, late]).with_columns(customer_id=pl.when(row % 50 > 0).then(spelt))
    log.write_csv("log.csv")
    TABLES["customers"].reverse().write_csv("customers.csv")
    files = ["--events", "log.csv", "--nodes", "customers.csv"]
    fitted(run, *files, "--id", "customer_id", *CHURN, *QUICK)
    assert_as_in_memory(answers(), events="log.csv", nodes="customers.csv")
    run("predict", "out/model.safetensors", *files, "--out", "again.csv")
    assert_frame_equal(answers("again.csv"), answers())


def test_dates_in_the_users_own_format_end_where_the_whole_log_does(run):
    late = LOG.unique("customer_id", maintain_order=True).head(8)
    late = late.with_columns(date=LOG["date"].max() + pl.duration(days=pl.int_range(1, 9)))
    pl.concat([LOG, late]).with_columns(pl.col("date").dt.strftime("%d|%Y|%m")).write_csv("log.csv")
    flags = ["--events", "log.csv", "--id", "customer_id", "--time", "date=%d|%Y|%m"]
    fitted(run, *flags, *CHURN, *QUICK)
    assert_as_in_memory(answers(), events="log.csv")


def test_a_database_gets_the_same_answers_from_files_and_from_servers(run, tmp_path, postgres):
    """A line reaches its customer only by its order, and every part has all the products."""
    path = folder(tmp_path / "shop", TABLES)
    fitted(run, "--database", path, *OF_LINES, *SPEND, *QUICK)
    assert_as_in_memory(found := answers(), database=path)
    for url in (postgres, "sqlite:///shop.db", "duckdb:///shop.duckdb"):
        engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
        with engine.begin() as connection:
            for name, frame in TABLES.items():
                frame.to_pandas().to_sql(name, connection, index=False, method="multi")
        engine.dispose()
        said = run("predict", "out/model.safetensors", "--database", url, "--out", "again.csv")
        assert "cut into parts" in said.err
        assert_frame_equal(answers("again.csv"), found)
    fitted(run, "--database", postgres, *OF_LINES, *SPEND, *QUICK)
    assert_frame_equal(answers(), found)


@pytest.mark.parametrize(
    ("form", "joined"), [*product(["database", "log"], [False, True]), ("log alone", False)]
)
def test_parts_with_no_event_before_at_get_the_answers_of_the_whole(run, tmp_path, form, joined):
    """Three customers came early. The others are known by then only if they have `joined`."""
    own, at = pl.col("customer_id"), logs.START + timedelta(days=300)
    busiest = LOG["customer_id"].value_counts(sort=True)["customer_id"][:3]
    moved = pl.when(own.is_in(busiest.implode())).then("date")
    log = LOG.with_columns(date=moved.otherwise(pl.col("date") + timedelta(days=301)))
    customers = TABLES["customers"].select("customer_id", age=own % 50)
    if joined:
        customers = customers.with_columns(date=logs.START + pl.duration(days=own % 200))
    if form != "database":
        log.write_parquet("log.parquet")
        customers.write_parquet("customers.parquet")
        files, flags = {"events": "log.parquet"}, ["--id=customer_id"]
        files |= {"nodes": "customers.parquet"} if form == "log" else {}
    else:
        files = {"database": folder(tmp_path / "shop", {"customers": customers, "sales": log})}
        flags = ["--nodes=customers", "--events=sales"]
    files["at"] = f"{at:%Y-%m-%d}"
    flags += [f"--{name}={value}" for name, value in files.items()]
    fitted(run, *flags, "--time=date", "--outcome=sum(quantity)", "--horizon=30d", *QUICK)
    assert len(answers()) == (len(customers) if joined else 3)
    assert_as_in_memory(answers(), **files)


@pytest.mark.parametrize("dated", [False, True])
def test_parts_with_edges_and_few_events_or_none_get_the_answers_of_the_whole(run, dated):
    """Five customers came early, and are in many clubs. Every tenth is in one."""
    own = pl.col("customer_id")
    early = own.is_in(LOG["customer_id"].value_counts(sort=True)["customer_id"][:5].implode())
    moved = pl.when(early).then("date").otherwise(pl.col("date") + timedelta(days=301))
    LOG.with_columns(date=moved).write_parquet("log.parquet")
    clubs = TABLES["customers"].select(own).join(pl.DataFrame({"club": range(30)}), how="cross")
    clubs = clubs.filter(early | (own == 10 * pl.col("club")))
    clubs = clubs.with_columns(date=logs.START + pl.duration(days="club")) if dated else clubs
    clubs.write_parquet("clubs.parquet")
    files = {"events": "log.parquet", "edges": "clubs.parquet", "at": "2024-10-27"}
    flags = [f"--{name}={value}" for name, value in files.items()]
    flags += ["--id=customer_id", "--other-kind=club", "--time=date", "--outcome=sum(quantity)"]
    fitted(run, *flags, "--horizon=30d", *QUICK)
    assert len(answers()) == (clubs["customer_id"].n_unique() if dated else 5)
    assert_as_in_memory(answers(), in_order=False, **files)


def test_parts_that_have_no_row_of_the_table_of_nodes_get_the_answers_of_the_whole(run):
    LOG.write_parquet("log.parquet")
    ids = LOG["customer_id"].unique(maintain_order=True)[:3]
    pl.DataFrame({"customer_id": ids, "age": [31, 47, 52]}).write_parquet("customers.parquet")
    files = {"events": "log.parquet", "nodes": "customers.parquet"}
    fitted(run, *(f"--{k}={v}" for k, v in files.items()), "--id=customer_id", *CHURN, *QUICK)
    assert_as_in_memory(answers(), **files)


def test_dated_labels_are_all_predicted_and_all_remembered(run, tmp_path):
    path = folder(tmp_path / "shop", TABLES, "csv")
    monthly_labels().write_csv("labels.csv")
    flags = ["--database", path, "--nodes", "customers", "--labels", "labels.csv"]
    fitted(run, *flags, "--label", "buys", "--time", "date", "--horizon", "30d", *QUICK)
    assert_as_in_memory(found := answers(), database=path, labels="labels.csv")
    last = found.filter(pl.col("given").is_null())
    at = ["--at", last["time"][0][:10]]
    run("predict", "out/model.safetensors", "--database", path, *at, "--out", "again.csv")
    assert_frame_equal(answers("again.csv"), last)


def test_dated_edges_to_another_node_type(run):
    LOG.drop("price").write_parquet("log.parquet")
    monthly_labels().drop_nulls().write_csv("labels.csv")
    flags = ["--edges", "log.parquet", "--labels", "labels.csv", "--other-kind", "product_id"]
    fitted(run, *flags, "--label", "buys", "--time", "date", "--horizon", "30d", *QUICK)
    model = hopstack.load("out/model.safetensors")
    whole = hopstack.read_graph(edges="log.parquet", labels="labels.csv", schema=model.schema_)
    model.write_predictions(whole, "whole.csv")
    assert_frame_equal(answers(), answers("whole.csv"), check_row_order=False, abs_tol=1e-6)


def test_orders_with_labels_stay_with_their_customers(run, tmp_path):
    known = pl.col("order_id") < 0.9 * len(LOG)
    late = pl.when(known).then((pl.col("customer_id") % 4 == 0) ^ (pl.col("order_id") % 7 == 0))
    path = folder(tmp_path / "shop", TABLES | {"orders": TABLES["orders"].with_columns(late=late)})
    flags = ["--database", path, "--label", "late", "--time", "date", "--horizon", "0"]
    summary = fitted(run, *flags, *QUICK)
    assert any("share its customer" in each["column"] for each in summary["columns"])
    assert_as_in_memory(answers(), database=path)


def test_an_undated_database_learns_from_its_few_labels_and_is_checked_for_leaks(run, tmp_path):
    size = LOG.group_by("customer_id").agg(big=pl.mean("quantity") > 3)
    customers = TABLES["customers"].join(size, "customer_id", maintain_order="left")
    customers = customers.with_columns(big=pl.when(pl.col("customer_id") % 6 == 0).then("big"))
    customers = customers.with_columns(copy=pl.col("big").cast(pl.Int8))
    path = folder(tmp_path / "shop", TABLES | {"customers": customers})
    summary = fitted(run, "--database", path, "--label", "big", "--time", "none", *QUICK)
    assert summary["data"]["labels"]["labelled"] > customers["big"].count() / 2
    assert any(re.match("Left out .*copy", each["text"]) for each in summary["notes"])
    assert_as_in_memory(answers(), database=path)


@pytest.mark.parametrize(("mark", "flags"), [("NA", []), ("todo", ["--unlabelled", "todo"])])
def test_rows_that_are_marked_as_unlabelled_leave_the_sample_to_the_labels(
    run, tmp_path, mark, flags
):
    own = pl.col("customer_id")
    big = pl.when(own % 12 == 0).then(pl.format("c{}", own % 24)).otherwise(pl.lit(mark))
    customers = TABLES["customers"].with_columns(big=big)
    path = folder(tmp_path / "shop", TABLES | {"customers": customers}, "csv")
    summary = fitted(run, "--database", path, "--label", "big", "--time", "none", *flags, *QUICK)
    assert summary["data"]["labels"]["labelled"] == (customers["big"] != mark).sum()


def test_an_outcome_may_read_columns_that_are_empty_in_some_part(run):
    rare = pl.when(pl.col("customer_id") == LOG["customer_id"][0])  # The sample has the first row.
    log = LOG.with_columns(refund=rare.then(2.5), void=rare.then(pl.col("quantity") > 5))
    log.with_columns(code=pl.lit(None, pl.String)).write_csv("log.csv")
    outcome = ["--outcome", "sum(quantity) - sum(refund)", "--horizon", "30d"]
    where = ["--where", "coalesce(not void and code like 'a%', true)"]
    fitted(run, "--events", "log.csv", "--id", "customer_id", *outcome, *where, *QUICK)
    assert_as_in_memory(answers(), events="log.csv")


def test_machines_that_cannot_see_the_files_are_sent_the_parts(run, pretend_ray, monkeypatch):
    monkeypatch.setattr("hopstack.runtime.parallel.workers._Cluster.can_read", lambda *_: False)
    LOG.write_parquet("log.parquet")
    flags = ["--events", "log.parquet", "--id", "customer_id", *CHURN, *QUICK]
    summary = fitted(run, *flags, "--ray", "local", "--positive", "true", "--flag-top", 9)
    assert len(pretend_ray) >= summary["data"]["whole"]["parts"]
    assert_as_in_memory(found := answers(), events="log.parquet")
    assert found["flagged"].sum() == 9


@pytest.mark.usefixtures("costly_cells")
def test_the_parts_are_found_and_removed_from_another_current_folder(tmp_path, monkeypatch):
    """A Ray worker has one of its own."""
    LOG.write_parquet("log.parquet")
    told = {"id": "customer_id", "outcome": "count(*) = 0", "horizon": "30d"}
    graph = hopstack.read_graph(events="log.parquet", **told, memory="3G", work_folder="work")
    monkeypatch.chdir(folder(tmp_path / "elsewhere", {}))
    model = hopstack.NodeClassifier(effort="quick", cross_validate=False).fit(graph)
    assert len(model.predict_frame(graph)) == LOG["customer_id"].n_unique()
    del graph, model
    gc.collect()
    assert not [*(tmp_path / "work").iterdir()]


def test_the_config_file_fits_the_same_again_and_evaluate_takes_the_sample(run, tmp_path):
    flags = ["--database", folder(tmp_path / "shop", TABLES), *OF_LINES, *CHURN]
    fitted(run, *flags, *QUICK)
    found = answers()
    fitted(run, "--config", "out/config.toml")
    assert_frame_equal(answers(), found)
    said = run("evaluate", *flags, "--effort", "quick", "--split", "time:1")
    assert "a sample of" in said.err


def test_a_bad_cell_is_found_by_its_file_and_line(run, tmp_path):
    (tmp_path / "log").mkdir()
    for number, rows in enumerate(LOG.iter_slices(400)):
        dates = rows["date"].cast(pl.String)
        rows.with_columns(dates.scatter(98, None) if number == 5 else dates).write_csv(
            f"log/{number}.csv"
        )
    said = run("fit", "--events", "log", "--id", "customer_id", *CHURN, *QUICK, "--out", "out")
    assert "no date in 1 row of log, such as row 100 (in log/5.csv)" in said.err


def test_a_model_of_smaller_data_and_too_small_a_budget_are_refused(run, costly_cells):
    LOG.head(1900).write_parquet("small.parquet")
    LOG.write_parquet("log.parquet")
    flags = ["--id", "customer_id", *CHURN, *QUICK, "--out", "out"]
    run("fit", "--events", "small.parquet", *flags)
    scoring = ["predict", "out/model.safetensors", "--events", "log.parquet", "--out", "new.csv"]
    assert "fitted on smaller data" in run(*scoring, "--memory", "3G", status=2).err
    said = run("fit", "--events", "log.parquet", *flags, "--memory", "1G", status=2)
    assert "Even in parts" in said.err


@pytest.mark.parametrize("width", [{"note": "word " * 200}, {f"c{k}": k for k in range(32)}])
def test_wide_rows_count_by_their_cells(run, monkeypatch, width):
    """There are too few rows to be cut for their number, or to be sampled for it."""
    monkeypatch.setattr("hopstack.schema.large_table.LARGE_ROWS", len(LOG))
    monkeypatch.setattr("hopstack.schema.large_table.LARGE_CELLS", 20 * len(LOG))
    monkeypatch.setattr("hopstack.graph.parts.parts.SAMPLE_ROWS", len(LOG))
    monkeypatch.setattr("hopstack.graph.parts.parts.SAMPLE_CELLS", 12 * len(LOG))
    monkeypatch.setattr("hopstack.graph.parts.cutting.CELLS_IN_A_PART", 10 * len(LOG))
    LOG.with_columns(**{k: pl.lit(v) for k, v in width.items()}).write_csv("log.csv")
    summary = fitted(run, "--events", "log.csv", "--id", "customer_id", *CHURN, *QUICK)
    assert summary["data"]["time"]["outcome"]["events"] < len(LOG) / 2
    assert_as_in_memory(found := answers(), events="log.csv")
    told = {"id": "customer_id", "outcome": "count(*) = 0", "horizon": "30d"}
    graph = hopstack.read_graph(events="log.csv", **told)
    model = hopstack.NodeClassifier(effort="quick", cross_validate=False).fit(graph)
    assert np.allclose(model.predict_frame(graph)["p_true"], found["p_true"], atol=1e-6)


def test_the_disk_is_checked_for_long_text_and_for_all_the_predictions(run, monkeypatch):
    def with_free(size, folder):
        free = lambda path: SimpleNamespace(free=size if path.name == folder else 10**12)  # noqa: E731
        monkeypatch.setattr("shutil.disk_usage", free)
        return run("fit", *flags, "--out", "out", "--work-folder", "work", status=2).err

    flags = ["--events", "log.parquet", "--id", "customer_id", *CHURN, "--memory", "3G"]
    LOG.with_columns(note=pl.lit("word " * 200)).write_parquet("log.parquet")
    assert "another disk with --work-folder" in with_free(900 * len(LOG), NAME)
    LOG.write_parquet("log.parquet")
    assert "another disk with --out" in with_free(20 * LOG["customer_id"].n_unique(), "out")


def test_the_bar_shows_the_parts_and_not_the_stages_within_one(run, monkeypatch):
    shown = []
    monkeypatch.setattr("hopstack.runtime.progress._Stages.update", lambda _, *k: shown.append(k))
    LOG.write_parquet("log.parquet")
    summary = fitted(run, "--events", "log.parquet", "--id", "customer_id", *CHURN, *QUICK)
    parts = summary["data"]["whole"]["parts"]
    start = shown.index(("Predicting", 0, parts))
    assert shown[start : start + parts + 1] == [("Predicting", k, parts) for k in range(parts + 1)]
    assert "Cutting log into parts" in {stage for stage, *_ in shown}


def test_the_budget_covers_the_answers(run, monkeypatch):
    monkeypatch.setattr("hopstack.io.large._MEMORY_FOR_AN_ANSWER", 10**7)
    LOG.write_parquet("log.parquet")
    flags = ["--events", "log.parquet", "--id", "customer_id", *CHURN, "--memory", "3G"]
    assert "Even in parts" in run("fit", *flags, "--out", "out", status=2).err


def test_a_worker_that_hashes_differently_is_refused(run, monkeypatch):
    monkeypatch.setattr("hopstack.graph.parts.dealing._some_hashes", lambda: [1, 2])
    LOG.write_parquet("log.parquet")
    flags = ["--events", "log.parquet", "--id", "customer_id", *CHURN]
    assert "same version of polars" in run("fit", *flags, "--out", "out", status=2).err


@pytest.mark.parametrize(
    ("renamed", "cause"),
    [
        ({"customer_id": "sender", "product_id": "recipient"}, "link the predicted nodes"),
        ({"product_id": "sender"}, "rows belong to only"),
    ],
)
def test_what_cannot_be_cut_is_refused(run, costly_cells, monkeypatch, renamed, cause):
    monkeypatch.setattr("hopstack.graph.parts.parts.FEWEST_NODES", 100)
    LOG.rename(renamed).write_parquet("log.parquet")
    flags = ["--events", "log.parquet", "--id", "sender", *CHURN, "--memory", "3G"]
    assert cause in run("fit", *flags, "--out", "out", status=2).err
