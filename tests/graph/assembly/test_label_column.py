import numpy as np
import polars as pl
import pytest
from reading import labels_of, read

from hopstack.runtime.messages import InputError
from hopstack.targets.categorical import class_keys


def labelled(folder, labels, **options):
    rows = "".join(f'n{row},"{label}"\n' for row, label in enumerate(labels))
    return read(folder, nodes="id,topic\n" + rows, label="topic", **options)


@pytest.mark.parametrize(
    "classes",
    [
        ["0", "1", "12"],
        ["-2", "2", "10"],
        ["p2", "p10", "q1"],
        ["apple", "Bean"],
        ["False", "True"],
    ],
)
def test_classes_are_text_in_natural_order(tmp_path, classes):
    graph, _ = labelled(tmp_path, classes[::-1])
    assert graph.labels.classes.tolist() == classes
    assert graph.labels.targets.tolist() == list(range(len(classes)))[::-1]


def test_spellings_of_a_class_are_one_class(tmp_path):
    graph, said = labelled(tmp_path, ["Spam", "spam", "spam ", "spam", "ham", "1", "1.0"])
    assert labels_of(graph) == ["spam"] * 4 + ["ham", "1", "1"]
    assert "Treated 3 labels" in said


def test_class_keys_match_across_types():
    assert class_keys(pl.Series([1.0, 2.5])).to_list() == ["1", "2.5"]
    assert class_keys(pl.Series([True])).equals(class_keys(pl.Series([" True"])))


@pytest.mark.parametrize(
    ("labels", "expected", "reading"),
    [
        (["a", "", "b"], ["a", None, "b"], ""),
        (["a", "NA", "?"], ["a", None, None], "as a missing label"),
        (["0", "1", "2", "-1"], ["0", "1", "2", None], "Treated '-1' as a missing label"),
        (["a", "b", "-1"], ["a", "b", None], "Treated '-1' as a missing label"),
        (["0", "1", "-1", "-1", "-1"], ["0", "1", None, None, None], "as a missing label"),
        (["-1", "1"], ["-1", "1"], "Treated '-1' as a class"),
        (["-1", "0", "1"], ["-1", "0", "1"], "`unlabelled='-1'`"),
        (["-2", "-1", "1"], ["-2", "-1", "1"], "as a class"),
        (["+", "-"], ["+", "-"], ""),
        (["a", "unknown"], ["a", "unknown"], "`unlabelled='unknown'`"),
    ],
)
def test_the_reading_of_a_mark_for_no_label_is_said(tmp_path, labels, expected, reading):
    graph, said = labelled(tmp_path, labels)
    assert labels_of(graph) == expected
    assert reading in said if reading else said == ""


def test_the_reading_can_be_changed(tmp_path):
    assert labels_of(labelled(tmp_path, ["EU", "NA", ""], unlabelled="")[0]) == ["EU", "NA", None]
    assert labels_of(labelled(tmp_path, ["-1.0", "1", "NA"], unlabelled=-1)[0]) == [None, "1", "NA"]
    assert "no label in" in labelled(tmp_path, ["a", "b"], unlabelled="c")[1]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([f"person {row}" for row in range(200)], "names or ids"),
    ],
)
def test_what_is_not_a_class_is_refused(tmp_path, labels, cause):
    with pytest.raises(InputError, match=cause):
        labelled(tmp_path, labels)


def test_repeated_whole_numbers_may_be_either(tmp_path):
    assert "If they are a measurement" in labelled(tmp_path, [*range(18, 60)] * 3)[1]
    assert len(labelled(tmp_path, range(42))[0].labels.classes) == 42
    assert len(labelled(tmp_path, [0.5, 1, 1.5] * 4)[0].labels.classes) == 3


def test_an_empty_label_column_is_read(tmp_path):
    assert labels_of(labelled(tmp_path, ["", ""])[0]) == [None, None]
    assert labels_of(labelled(tmp_path, ["", ""], label_separator=";")[0]) == [None, None]


def test_several_labels_in_a_cell(tmp_path):
    graph, said = labelled(tmp_path, ["a|b", "b", "", "B | c|"])
    assert labels_of(graph) == [["a", "b"], ["b"], None, ["b", "c"]]
    assert graph.labels.separator == "|"
    assert "`label_separator=''`" in said
    assert labels_of(labelled(tmp_path, ["a|b", "b"], label_separator="")[0]) == ["a|b", "b"]


def test_a_comma_separates_labels_only_when_asked(tmp_path):
    graph, said = labelled(tmp_path, ["a, b", "b"])
    assert labels_of(graph) == ["a, b", "b"]
    assert "`label_separator=','`" in said
    graph, _ = labelled(tmp_path, ["a, b", "b"], label_separator=",")
    assert labels_of(graph) == [["a", "b"], ["b"]]


@pytest.mark.parametrize(
    ("header", "guessed"),
    [
        ("id,age,class", "class"),
        ("id,Label,class", "class"),
        ("id,x,y", None),
        ("id,Label,kind", None),
    ],
)
def test_the_label_column_is_guessed_only_where_safe(tmp_path, header, guessed):
    nodes = f"{header}\na,11,0\nb,12,1\nc,13,0\nd,14,1\n"
    labels = read(tmp_path, nodes=nodes)[0].labels
    assert (labels and labels.name) == guessed
    assert read(tmp_path, nodes=nodes, label=False)[0].labels is None


def test_the_split_column(tmp_path):
    nodes = "id,topic,Split\na,x,Train\nb,y,valid\nc,x,test\nd,y,\ne,,train\n"
    graph, said = read(tmp_path, nodes=nodes, label="topic")
    (split,) = graph.splits
    assert [np.flatnonzero(mask).tolist() for mask in vars(split).values()] == [[0], [1], [2]]
    assert "Did not use 1 label" in said
    with pytest.raises(InputError, match=r"Row 7 .* 'trian'"):
        read(tmp_path, nodes=nodes + "f,x,trian\n", label="topic")
