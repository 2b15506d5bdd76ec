"""What is filled after the event is left out or refused, and what is only strong is kept."""

import numpy as np
import polars as pl
import pytest
from post import (
    DATED,
    DAYS,
    HALF,
    IDS,
    LABELLED,
    LATE,
    NOISE,
    PAST,
    RANDOM,
    SIZE,
    left_out,
    parcels,
    rows_of,
    where,
)

import hopstack
from hopstack import Graph, InputError, NodeClassifier
from hopstack.graph.labels import Labels, Split
from hopstack.graph.leaks.check import Leaks

SCANS = [rows_of(PAST | True, step=np.full(SIZE, step)) for step in ("packed", "sorted")]
LEAKS = {
    "a weak measurement": ({"x": where(PAST, LATE + NOISE[1])}, None),
    "a note for some of one class": ({"x": where(PAST & LATE & HALF, "lost")}, None),
    "zero until then": ({"x": PAST * LATE * HALF * np.exp(NOISE[1])}, None),
    "a status": ({"x": np.where(PAST, np.where(LATE ^ (NOISE[1] > 1), "a", "b"), "open")}, None),
    "one value of several": (
        {"x": np.where(PAST & LATE, "z", np.where(HALF, "a", "b"))},
        None,
    ),
    "a table": (None, {"x": rows_of(PAST & LATE & HALF, paid=NOISE[1])}),
    "a linked column": (None, {"t": rows_of(PAST | True, x=where(PAST, LATE + NOISE[1]))}),
    "a kind of linked row": (
        None,
        {"t": pl.concat([*SCANS, rows_of(PAST & LATE & HALF, step=np.full(SIZE, "traced"))])},
    ),
}
HONEST = {
    "a strong number": 5 * LATE + NOISE[1],
    "a number that decides": LATE + HALF * 0.1 + NOISE[1] / 100,
    "a strong flag": LATE ^ (NOISE[1] > 1.8),
    "filled for one class, in time": where(LATE & HALF | LATE & (NOISE[2] > 0), NOISE[1]),
    "a little more often empty": where(PAST | (NOISE[2] > -0.7), 2 * LATE + NOISE[1]),
}


@pytest.mark.parametrize("options", [{}, DATED], ids=["plain", "dated"])
@pytest.mark.parametrize("kind", LEAKS)
def test_what_the_open_rows_lack_is_left_out_or_else_refused_later(kind, options):
    whole = parcels(*LEAKS[kind], **options)
    [name] = left_out(whole)
    assert "x" in name or name == "t.step"
    early = Leaks.of(parcels(*LEAKS[kind], rows=slice(LABELLED), **options))
    if not early.left_out:
        with pytest.raises(InputError, match=rf"relies on .*{name}"):
            early.require(whole)


@pytest.mark.parametrize("options", [{}, DATED], ids=["plain", "dated"])
@pytest.mark.parametrize("kind", HONEST)
def test_a_strong_feature_that_the_open_rows_have_is_kept(kind, options):
    graph = parcels({"x": HONEST[kind]}, **options)
    assert left_out(graph) == []
    Leaks.of(graph).require(graph)


@pytest.mark.parametrize("options", [{}, DATED], ids=["plain", "dated"])
def test_the_flag_of_a_class_that_has_become_rare_is_kept(options):
    late = LATE & (PAST | (NOISE[2] > 1.5))
    assert (
        left_out(parcels({"x": late ^ (NOISE[1] > 1.3), "mass": late + NOISE[0]}, **options)) == []
    )


def test_a_value_of_one_class_is_kept_if_others_show_that_class_to_be_rare():
    late = LATE & (PAST | (NOISE[2] > 1.5))
    columns = {"x": np.where(late & (NOISE[1] > -1.3), "air", "road")}
    graph = parcels(columns | {"mass": 2 * late + NOISE[0]})
    assert left_out(graph) == []
    Leaks.of(graph).require(graph)
    assert left_out(parcels(columns | {"mass": 2 * LATE + NOISE[0]})) == ["x"]


AS_IF_IN_TIME = LATE & PAST ^ (NOISE[1] > 1.3)
OF_ONE_CLASS = {
    "a flag": ({"x": AS_IF_IN_TIME}, None),
    "an amount": ({"x": AS_IF_IN_TIME * np.exp(NOISE[2])}, None),
    "a remark": ({"x": where(AS_IF_IN_TIME, "called")}, None),
    "a table": ({}, {"x": rows_of(AS_IF_IN_TIME, minutes=NOISE[2])}),
}


@pytest.mark.parametrize("kind", OF_ONE_CLASS)
def test_open_rows_may_not_look_like_one_class_by_one_column_alone(kind):
    columns, tables = OF_ONE_CLASS[kind]
    [name] = left_out(parcels(columns | {"mass": 1.5 * LATE + NOISE[0]}, tables))
    assert name.startswith("x")
    with pytest.raises(InputError, match=r"Cannot tell from 300 rows.*'x.*`ignore='x"):
        Leaks.of(parcels(columns, tables))


def remarks(added):
    words = np.random.default_rng(2).choice(["box", "door", "left", "red", "big", "at"], (SIZE, 6))
    return [" ".join([*each, last]) for each, last in zip(words, added, strict=True)]


def test_a_word_that_is_added_after_the_event_is_seen():
    columns = {"x": remarks(np.where(PAST & LATE & (NOISE[1] > -1), "(Refunded)", ""))}
    assert left_out(parcels(columns)) == ["x"]
    assert left_out(parcels(columns, type={"x": "text"})) == []
    with pytest.raises(InputError, match=r"relies on 'x'.*words.*`type='x=text'`"):
        Leaks.of(parcels(columns, rows=slice(LABELLED))).require(parcels(columns))


def test_a_telling_word_may_become_rare():
    late = LATE & (PAST | (NOISE[2] > 1.5))
    assert left_out(parcels({"x": remarks(np.where(late, "fragile", ""))})) == []


@pytest.mark.parametrize("options", [{}, DATED], ids=["plain", "dated"])
def test_a_table_with_a_row_for_every_labelled_one_is_missed_later(options):
    tables = {"reviews": rows_of(PAST, stars=2 * LATE + NOISE[1])}
    early = Leaks.of(parcels(None, tables, rows=slice(LABELLED), **options))
    with pytest.raises(
        InputError, match=r"link 'reviews.*ignore='reviews'.*'reviews.stars=number'"
    ):
        early.require(parcels(None, tables, **options))
    early.require(parcels(None, tables, type={"reviews.stars": "number"}, **options))


@pytest.mark.parametrize("kind", [name for name, (columns, _) in LEAKS.items() if columns])
def test_a_leak_is_found_among_many_numbers(kind):
    noise = np.random.default_rng(3).normal(size=(300, SIZE))
    columns = {f"n{k}": each for k, each in enumerate(noise)} | LEAKS[kind][0]
    assert set(left_out(parcels(columns | {"copy": 2.5 * LATE}))) == {"x", "copy"}


def test_a_strong_feature_is_kept_without_open_rows_too():
    columns = {"x": 3.5 * LATE + NOISE[1], "flag": HONEST["a strong flag"]}
    assert left_out(parcels(columns, rows=slice(LABELLED))) == []


def test_what_goes_by_the_date_is_kept_though_the_open_rows_agree_in_it():
    season = np.arange(SIZE) // 150 % 2 | ~PAST
    late = where(PAST, np.where((season == 1) ^ (NOISE[1] > 1), "yes", "no"))
    assert left_out(parcels({"season": season, "late": late}, **DATED)) == []


def test_a_rare_remark_that_tells_nothing_may_fall_out_of_use():
    assert left_out(parcels({"x": where(PAST & (NOISE[1] > 1.1), "fragile")})) == []


def test_events_after_a_question_are_no_leak():
    claims = rows_of(PAST & LATE, sent=DAYS + 5, paid=NOISE[1])
    assert left_out(parcels(tables={"claims": claims}, **DATED)) == []


def test_two_dates_whose_difference_tells_the_label_are_leaned_on():
    due = DAYS + RANDOM.integers(-200, 200, SIZE)
    came = where(PAST, due + np.where(LATE, 1, -1) * RANDOM.integers(1, 9, SIZE))
    columns = {"due": due, "came": came}
    with pytest.raises(InputError, match="relies on 'came'"):
        Leaks.of(parcels(columns, rows=slice(LABELLED))).require(parcels(columns))


def test_the_rows_of_the_fit_do_not_hide_what_new_ones_lack():
    early = Leaks.of(parcels(*LEAKS["a weak measurement"], rows=slice(LABELLED)))
    with pytest.raises(InputError, match="relies on 'x'"):
        early.require(parcels(*LEAKS["a weak measurement"]).with_task(labels=None))


@pytest.mark.parametrize("awaited", [True, False])
def test_a_column_beside_the_labels_is_kept_only_if_the_rows_to_predict_have_it(awaited):
    columns = {"id": np.resize(IDS[:90], SIZE), "sent": DAYS, "x": 2 * LATE + NOISE[1]}
    rows = pl.DataFrame(columns | {"late": where(PAST, LATE)})[: SIZE if awaited else LABELLED]
    graph = Graph.from_frames(nodes=rows, label="late", **DATED)
    assert left_out(graph) == ([] if awaited else ["x"])


def test_a_type_keeps_a_column():
    assert left_out(parcels(LEAKS["a status"][0], type={"x": "category"})) == []
    assert left_out(parcels(*LEAKS["a table"], type={"x.paid": "number"})) == []


def test_test_labels_do_not_steer_it():
    graph = parcels({"x": np.where(np.arange(SIZE) < 30, HALF, LATE), "late": LATE})
    assert left_out(graph) == ["x"]
    train = np.arange(SIZE) < 30
    assert left_out(graph.with_task(splits=(Split(train, train & False, ~train),))) == []


def test_a_table_that_lists_the_positives_is_left_out():
    graph = parcels(tables={"found": rows_of(LATE, by=NOISE[1])})
    assert len(left_out(graph.with_task(labels=Labels.of_positives(LATE)))) == 1


def test_a_key_among_the_predicted_rows_leaves_the_graph_too():
    others = where(PAST & LATE, RANDOM.permutation(IDS))
    graph = parcels({"resent_parcel_id": others}, {"t": SCANS[0]})
    assert graph.dataset.matrix.nnz
    assert not Leaks.of(graph).removed_from(graph).dataset.matrix.nnz


@pytest.mark.parametrize("options", [{}, DATED], ids=["plain", "dated"])
def test_a_model_is_fitted_without_a_leak_and_its_file_refuses_later_rows(options, tmp_path):
    columns, tables = {"x": where(PAST, 2 * LATE + NOISE[1])}, {"t": rows_of(PAST & LATE, a=HALF)}
    graph = parcels(columns, tables, **options)
    model = NodeClassifier(effort="quick").fit(graph)
    assert model.estimate_["value"] < 0.7
    assert len(model.predict(graph)) == SIZE

    model.fit(parcels(columns, rows=slice(LABELLED), **options)).save(tmp_path / "model")
    model = hopstack.load(tmp_path / "model")
    with pytest.raises(InputError, match=r"relies on 'x'.*`ignore='x'`"):
        model.predict(parcels(columns, **options))
    assert len(model.predict(parcels(columns, rows=slice(LABELLED + 1), **options))) == LABELLED + 1
    assert len(model.predict(parcels(columns, type={"x": "number"}, **options))) == SIZE
