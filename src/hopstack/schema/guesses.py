"""What each guess about the user's files says: what was taken, and how to have it otherwise."""

from enum import Enum, unique
from typing import Any

from hopstack.runtime.messages import note

# For refusals of a guess that a model has already made.
READ_AS_FITTED = "For a fitted model in Python, read the data with schema=model.schema_."


@unique
class Guess(Enum):
    # Files
    ENCODING = (
        "{file} is not UTF-8, so it was read as Windows-1252, as in {example!r}. If that is wrong, "
        "name its encoding, such as `encoding='cp1251'`."
    )
    SHEET = (
        "Read the {role} from sheet {sheet!r} of {file}, which has {sheets}. To choose another, "
        "call it {role!r}."
    )
    HEADER = (
        "Took the first row of {file}, {row!r}, for its header. If it is data, put a row of column "
        "names above it."
    )
    ROW_NAMES = (
        "The header of {file} is one name short, so its first column was taken for row names, as R "
        "writes them. If it is not, name every column."
    )
    NO_BREAK_SPACE = (
        "Line {line} of {file} has a no-break space, which was taken for part of a cell. If it "
        "parts two cells, write a plain space."
    )
    SHAPE = (
        "Read {file} as {shape}. If it has a row for each edge, name the ends with `source` and "
        "`target`."
    )
    WEIGHTED_ROWS = "Took each row of the array in {file} for an edge's two ends and its weight."
    VARIABLE = "The {role} are the variable {name!r} of {file}."
    FOLDER = "Read {folder} as {layout}, from {files}."
    UNUSED = "Did not use {names} in {file}."

    # Ids
    IDS = "The ids are {place}. `id` names another column."
    ROW_NUMBERS = "{file} has no id column, so its rows are numbered from 0."
    NUMBERED = "The nodes of {file} have no names, so they are numbered from {first}."
    IN_ORDER = "{file} has no ids, so its rows were matched to those of {other} in order."
    ROWS_BY_ID = "{file} has more rows than {other}, whose ids were taken for its rows' numbers."
    NAMES = (
        "The ids are {place}, which fits the other files. To use the file's own ids, pass "
        "`ignore={column!r}`."
    )
    NAMES_UNUSED = "The nodes of {file} go by its own ids. `id={column!r}` gives them their names."
    GRAPH_IDS = "The graphs' ids are {place}."
    MISSING_AS_ID = (
        "Took {mark!r} in {file} for a node. If it means that an end is not known, empty those "
        "cells."
    )

    # Edges
    ENDS = "The edges of {file} go from {source!r} to {target!r}."
    WEIGHTS = "The weights are {place}. `ignore={column!r}` drops them."
    UNDIRECTED = "Read {file} as undirected. Pass `directed` to keep its directions."
    AGAINST = "Made an edge type of its own, {name!r}, of {edges} of negative weight in {file}."
    SEVERAL_VALUES = (
        "Cells of {column!r} list several values, joined by {mark!r}, and each one links. "
        "`type={override!r}` keeps them whole."
    )
    JOINED_BY_ID = (
        "Joined {file} to the predicted nodes by id. If it describes {node_type!r}, give its "
        "column of ids that name, and put it first."
    )

    # Databases
    TABLE = "The table to predict is {table!r}, which has the label. `nodes` names another."
    KEY = (
        "Took {key} for a key to {target}. To change that, pass `key={other!r}`, or "
        "`key={none!r}` for none."
    )
    LABEL_IS_KEY = "{key} is the label, so it is not used as a link to {target}."
    NOT_LINKED = "Did not use {tables}, which no key links to {table!r}. `key` adds one."
    POSSIBLE_KEY = (
        "{key} links to nothing, and all its values are ids of {target}. If it points there, pass "
        "`key={text!r}`."
    )

    # Molecules
    SMILES = "The molecules are {place}. `smiles` names another column."

    # Labels
    LABELS = "The labels are {place}. `label` names another column."
    NUMBERS = "The labels in {place} are numbers. `task='classification'` changes that."
    NUMBERED_CLASSES = (
        "Took the {count:,} different numbers in {place} for classes, in no order. If they are a "
        "measurement, pass `task='regression'`, or use a regressor."
    )
    NUMBERS_AND_WORDS = (
        "Most labels in {place} are numbers, but {word!r} is not, so they were taken for classes. "
        "If they are a measurement, correct or empty such cells, and pass `task='regression'`."
    )
    MINUS_ONE_IS_A_GAP = "Took -1 in {column!r} for unknown, since 0 is its no."
    MINUS_ONE = (
        "Took -1 for no label, in {rows} of {place}. To keep it as a number, pass `unlabelled=''`."
    )
    POSITIVES = "Every row of {file} is a known positive, with its id in {column!r}."
    NO_LABEL = (
        "Took {marks} for no label, in {rows} of {place}. To make it a class, pass `unlabelled=''`."
    )
    A_CLASS = (
        "Took {value!r} for a class, in {rows} of {place}. If it means no label, pass "
        "`unlabelled={value!r}`."
    )
    ONE_CLASS = (
        "Took {value!r} in {place} for one class. If it is several labels, pass "
        "`label_separator={separator!r}`."
    )
    JOINED_LABELS = (
        "Cells of {place} hold several labels, {how}. To make each cell one class, pass "
        "`label_separator=''`."
    )
    LABELS_IN_ROWS = "{file} has several rows for {ids}, which were taken for several labels."
    LABELS_AFTER_ID = (
        "Took all the cells after each id in {file} for its labels. If they are columns, put a row "
        "of names above them."
    )
    SPLIT = "The split is {place}. `ignore={column!r}` drops it."
    MASKS = "The split is {names} in {file}. `ignore` drops them."

    # Time
    TIMES = "Took the numbers in {place} for {unit}, the first being {first}."
    ELAPSED = (
        "Took the numbers in {place} for {unit} since some start. `time='{column}=hours'` gives "
        "another unit."
    )
    SHORT_YEARS = (
        "In {place}, {text!r} was read as {date}. If that is wrong, write years in full, or for "
        "the rows' dates give `time='COL=%y/%m/%d'`."
    )
    ONLY_DATES = (
        "Dated the rows of {file} by {column!r}, its only dates. If those do not say when a row "
        "became known, `type='{column}=date'` makes them a feature."
    )
    COARSE_DATES = (
        "Each date in {place} stands for a {unit}, so its row is seen only once that has ended."
    )
    INHERITED_DATES = (
        "Dated each row of {tables} by the rows that it points to. If it came later than those, "
        "name its own date with `time`, or `ignore` the table."
    )
    NODE_TYPES = (
        "Took {names} in {file} for other nodes that its events name. `other_kind` lists those, or "
        "is 'none'."
    )
    AT_THE_END = (
        "Predicted for every node as of {date}, the end of the data. `at` gives another date."
    )

    # Features
    DRAWING = (
        "Left out {names} in {file}, which say how the nodes are drawn. `type='COL=number'` keeps "
        "one."
    )
    LABEL_COPIES = (
        "Left out {names}, which are the label {label!r} in one-hot form. `type='COL=number'` "
        "keeps one."
    )
    NUMBER_FORMAT = (
        "In {place}, {text!r} was read as {number:g}. If that is wrong, save the column with "
        "decimal points and no thousands separators."
    )
    UNIT = "Read {place} as numbers, in {unit}."
    BOUNDS = "Read {cells} of {place}, such as {example!r}, as the number that is the bound."
    MOSTLY_NUMBERS = (
        "Most of column {column!r} is numbers, so cells such as {example!r} count as empty. "
        "Correct them, or pass `type={override!r}`."
    )
    VECTORS = "Took each cell of {place} for {count:,} numbers. `type={override!r}` reads words."
    VALUES = "Took the lists in {file} for {count:,} values of features each."
    PAIRS = "Took each row of {file} for one feature of one node."
    LATEST = "{names} in {file} changes over time, so each takes its latest value."

    def say(self, how_many: int | None = None, /, **details: Any) -> None:
        note("guessed", self.value.format(**details), how_many)

    def warn(self, how_many: int | None = None, /, **details: Any) -> None:
        """For a guess that spoils the result if it is wrong, and has little to go by."""
        note("warning", self.value.format(**details), how_many)
