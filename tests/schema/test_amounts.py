"""Numbers with currencies, units and bounds, as features and as labels."""

from dataclasses import replace

import polars as pl
import pytest

from hopstack import Graph, InputError

EXACT = ["1", "2", "3", "4", "5"]
SIZES = [1.5 * k * k + 0.25 for k in range(40)]


def read(cells, schema=None, **options):
    frame = pl.DataFrame({"x": cells}).with_row_index("id")
    return Graph.from_frames(nodes=frame, schema=schema, **{"label": False} | options)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([" $1,250.00 ", " $(35.10)", " $-   ", "$   7.00"], [1250, -35.1, 0, 7]),
        (["1.250,00 €", "- €", "(3,50 €)", "12,- €"], [1250, 0, -3.5, 12]),
        ([" 1,200.50 ", " (35.10)", "-", " -   "], [1200.5, -35.1, None, 0]),
        (["10 kg", "n/a", "", "3.5- kg"], [10, None, None, -3.5]),
        (["1,200.5 sq ft", "900 sq. ft."], [1200.5, 900]),
        (["1200円", "1300円"], [1200, 1300]),
        ([*(f"{k} years" for k in EXACT), "< 1 year", "10+ years"], [1, 2, 3, 4, 5, 1, 10]),
        (["12.50 EUR", "n/a", "-3.00 EUR"], [12.5, None, -3]),
        (["USD 1,250.00", "USD -2.50", "(USD 4.00)"], [1250, -2.5, -4]),
        (["R$ 1.250,50", "R$ 3,00"], [1250.5, 3]),
        (["₹1,25,000.50", "₹1,02,03,004", "₹12"], [125_000.5, 10_203_004, 12]),
        (["1 250,50 kr", "99,00 kr"], [1250.5, 99]),
        (["$950", "$1.2K", "$3M", "$2K"], [950, 1200, 3e6, 2000]),
        (["$5", "$1.5m", "$2 million", "$3bn"], [5, 1.5e6, 2e6, 3e9]),
        (["1.5K", "2K"], [1500, 2000]),
        (["300 K", "77 K"], [300, 77]),
        (["₹5 Cr", "₹2 Cr", "₹25 L"], [5, 2, 0.25]),
        (["12 nM", "1.5 µM", "30nM"], [12, 1500, 30]),
        (["1,5 kg", "250 g", "2 kg"], [1.5, 0.25, 2]),
        (["1 year", "2 years", "6 months"], [1, 2, 0.5]),
        (["21.5°C", "-3°C"], [21.5, -3]),
        (["1.2 ± 0.3", "2.5 x 10^-3"], [1.2, 0.0025]),
        ([*EXACT, ">10000", "< 0.5", "≥7", "9+"], [1, 2, 3, 4, 5, 10_000, 0.5, 7, 9]),
        (["24.5", "31.25", "02:03.1"], [24.5, 31.25, 123.1]),
    ],
)
def test_amounts_are_numbers_and_each_is_read_alone_later(cells, numbers):
    fitted = read(cells)
    assert fitted.columns["x"].to_list() == pytest.approx(numbers)
    assert read(cells[-1:], fitted.schema).columns["x"][0] == pytest.approx(numbers[-1])


@pytest.mark.parametrize(
    "cells",
    [
        ["12 EUR", "13 USD"],
        ["<=50K", ">50K"],
        ["1", "2", "3+"],
        ["12A", "13A"],
        ["INV 1001", "INV 1002"],
        ["18-25", "26-35"],
        ["12 Main", "14 High"],
        ["2G", "3G", "4G", "5G"],
        ["4K", "8K"],
        [*map(str, range(40)), "12A", "12B"],
        ["32A", "32B", "34B", "36B", "38B", "40B"],
        ["20s", "30s", "40s", "50s", "60s", "70+"],
        ["<18", "18-24", "25-34", "65+"],
        ["1 AM", "2 AM", "3 AM", "4 AM", "5 AM", "1 PM"],
        ["PEN101", "PEN202"],
        ["SAR-1001", "SAR-1002"],
        ["+1 555 123 4567", "+1 555 987 6543"],
        ["06 12 34 56 78", "06 98 76 54 32"],
    ],
)
def test_codes_classes_and_mixed_currencies_stay_text(cells):
    assert read(cells).columns["x"].to_list() == cells


def test_later_cells_are_turned_into_the_unit_of_the_fit_or_left():
    schema = read(["12 nM", "30 nM"]).schema
    assert read(["2 uM", "3 uM"], schema).columns["x"].to_list() == [2000, 3000]
    assert read(["2 kg"], schema).columns["x"].to_list() == ["2 kg"]


def test_labels_are_read_with_their_unit_and_at_their_bounds():
    fitted = read([*(f"{each} nM" for each in SIZES), ">10 uM", "<0.1 nM"], label="x")
    assert fitted.labels.values.tolist() == [*SIZES, 10_000, 0.1]
    later = read(["2 uM", "3 uM"], fitted.schema, label="x", task="regression")
    assert later.labels.values.tolist() == [2000, 3000]


def test_a_bound_can_be_named_as_no_label():
    labels = read([*map(str, SIZES), ">10000", "<1"], label="x", unlabelled=">10000").labels
    assert labels.known.tolist() == [True] * 40 + [False, True]


def test_a_few_amounts_are_classes_as_they_are_written():
    assert [*read(["5 mg", "10 mg"] * 10, label="x").labels.classes] == ["5 mg", "10 mg"]


def test_weights_may_have_a_currency():
    edges = pl.DataFrame({"source": [*"ab"], "target": [*"bc"], "paid": ["2.5 EUR", "4 EUR"]})
    graph = Graph.from_frames(edges=edges, weight="paid")
    assert set(graph.adjacency.data) == {2.5, 4}


def test_an_older_model_reads_what_it_did():
    older = replace(read(["5 mg", "10 mg"]).schema, rules=[], tables={})
    assert read(["5 mg", "10 mg"], older).columns["x"].to_list() == ["5 mg", "10 mg"]


def test_an_older_model_still_has_a_vector_for_a_phone_number():
    older = replace(read(["a"]).schema, rules=[], tables={})
    assert read(["+1 555 123 4567"], older).columns.rows() == [(1, 555, 123, 4567)]


def test_what_looks_like_a_class_is_a_number_if_the_user_says_so():
    assert read(["4K", "8K"], type="x=number").columns["x"].to_list() == [4000, 8000]


@pytest.mark.parametrize(
    ("cell", "vector"), [("(40.7, 74)", (40.7, 74)), ("10,20,300,4", (10, 20, 300, 4))]
)
def test_a_vector_is_no_negative_amount_and_no_lakh(cell, vector):
    assert read([cell]).columns.rows() == [vector]


@pytest.mark.parametrize("fitted", [["1.5K", "2K"], ["300 K", "77 K"], ["$1.5 M", "$2 M"]])
def test_a_bare_number_is_the_same_in_any_batch(fitted):
    schema = read(fitted).schema
    assert read(["950"], schema).columns["x"][0] == 950
    assert read(["950", *fitted], schema).columns["x"][0] == 950


def test_a_point_that_may_part_thousands_is_mentioned(caplog):
    with caplog.at_level("INFO", "hopstack"):
        read(["Rp 15.000", "Rp 250.000"])
    assert "'Rp 15.000' was read as 15" in caplog.text


@pytest.mark.parametrize("spelling", ["£{}", "{} €", "¥{}K"])
def test_amounts_with_several_signs_of_currency_are_refused(spelling):
    cells = [*(f"${each}" for each in SIZES), spelling.format(17)]
    edges = pl.DataFrame({"source": range(41), "target": range(1, 42), "x": cells})
    for options in ({}, {"label": "x"}, {"edges": edges, "weight": "x"}):
        with pytest.raises(InputError, match=r"'x' .* several currencies, '\$' and"):
            Graph.from_frames(**options) if "edges" in options else read(cells, **options)


def test_several_currencies_are_read_if_the_user_or_the_model_says_so():
    cells, prose = ["$12", "£17"], ["It cost $12", "It cost £17"]
    assert read(cells, type="x=number").columns["x"].to_list() == [12, 17]
    assert read(cells, read(["$1", "$2"]).schema).columns["x"].to_list() == [12, 17]
    assert read(prose).columns["x"].to_list() == prose
