"""Numbers with currencies, units and bounds, as features and as labels."""

from dataclasses import replace

import polars as pl
import pytest

from hopstack import Graph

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
