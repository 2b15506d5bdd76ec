"""What each guess about the user's files says: what was taken, and how to have it otherwise."""

from enum import Enum, unique
from typing import Any

from hopstack.runtime.messages import note

# For refusals of a guess that a model has already made.
READ_AS_FITTED = "In Python, if this data is for a fitted model, read it with schema=model.schema_."
ONLY_LABELS = "only the labels are read from a table of labels"


@unique
class Guess(Enum):
    # Files
    ENCODING = (
        "{file} is not UTF-8, so it was read as Windows-1252, as in {example!r}. If that is "
        "wrong, give its encoding, such as `encoding='cp1251'`."
    )
    SHEET = (
        "Read the {role} from sheet {sheet!r} of {file}, which has the sheets {sheets}. To use "
        "another sheet, rename it to {role!r}."
    )
    HEADER = (
        "Read the first row of {file}, {row!r}, as its header. If that row is data, add a row of "
        "column names above it."
    )
    ROW_NAMES = (
        "The header of {file} is one name short, so its first column was read as row names, as R "
        "writes them. If that is wrong, give every column a name."
    )
    NO_BREAK_SPACE = (
        "Line {line} of {file} has a no-break space, which was read as part of a cell. If it "
        "separates two cells, replace it with a plain space."
    )
    SHAPE = (
        "Read {file} as {shape}. If it is a table with a row for each edge, name its two id "
        "columns with `source` and `target`."
    )
    WEIGHTED_ROWS = "Read each row of the array in {file} as an edge's source, target and weight."
    VARIABLE = "Read the {role} from the variable {name!r} of {file}."
    FOLDER = "Read {folder} as {layout}, from {files}."
    UNUSED = "Did not use {names} in {file}, since {why}."

    # Ids
    IDS = "The ids are in {place}. Use `id` to choose another column."
    ROW_NUMBERS = "{file} has no id column, so its rows are numbered from 0."
    NUMBERED = "The nodes of {file} have no names, so they are numbered from {first}."
    IN_ORDER = "{file} has no ids, so its rows were matched to those of {other} in order."
    ROWS_BY_ID = (
        "{file} has more rows than {other}, so the ids in the second were read as row numbers of "
        "the first."
    )
    NAMES = (
        "The ids are in {place}, which matches the other files. To use the file's own ids, pass "
        "`ignore={column!r}`."
    )
    NAMES_UNUSED = (
        "The nodes of {file} keep the file's own ids. To use their names instead, pass "
        "`id={column!r}`."
    )
    GRAPH_IDS = "The graphs' ids are in {place}."
    MISSING_AS_ID = (
        "Treated {mark!r} in {file} as the id of a node. If it means that the value is missing, "
        "empty those cells."
    )

    # Edges
    ENDS = "The edges of {file} go from {source!r} to {target!r}."
    WEIGHTS = "The edge weights are in {place}. To do without them, pass `ignore={column!r}`."
    UNDIRECTED = "Read {file} as undirected. Pass `directed` to keep its directions."
    AGAINST = "Put {edges} of negative weight in {file} into a separate edge type, {name!r}."
    SEVERAL_VALUES = (
        "Cells of {column!r} list several values separated by {mark!r}, and rows are linked by "
        "each of them. To treat each cell as one value, pass `type={override!r}`."
    )
    JOINED_BY_ID = (
        "Joined {file} to the predicted nodes by id. If it describes {node_type!r} instead, give "
        "its id column that name and make it the first column."
    )

    # Databases
    TABLE = "The table to predict is {table!r}, which has the label. Use `nodes` to choose another."
    KEY = (
        "Treated {key} as a foreign key to {target}. To change that, pass `key={other!r}`, or "
        "`key={none!r}` for no key."
    )
    LABEL_IS_KEY = "{key} is the label, so it is not used as a link to {target}."
    NOT_LINKED = (
        "Did not use {tables}, which no foreign key connects to {table!r}. Use `key` to add one."
    )
    POSSIBLE_KEY = (
        "{key} was not treated as a foreign key, although all its values are ids of {target}. If "
        "it does refer to that table, pass `key={text!r}`."
    )

    # Molecules
    SMILES = "The molecules are in {place}. Use `smiles` to choose another column."

    # Labels
    LABELS = "The labels are in {place}. Use `label` to choose another column."
    NUMBERS = (
        "The labels in {place} are predicted as numbers. If they are classes, pass "
        "`task='classification'`."
    )
    NUMBERED_CLASSES = (
        "Treated the {count:,} different numbers in {place} as unordered classes. If they are a "
        "measurement, pass `task='regression'`, or use a regressor."
    )
    NUMBERS_AND_WORDS = (
        "Most labels in {place} are numbers, but {word!r} is not, so they were treated as "
        "classes. If they are a measurement, correct or empty such cells, and pass "
        "`task='regression'`."
    )
    MINUS_ONE_IS_A_GAP = (
        "Treated -1 in {column!r} as unknown, since the column also has 0 for no and 1 for yes."
    )
    MINUS_ONE = (
        "Treated -1 as a missing label in {rows} of {place}. To keep it as a number, pass "
        "`unlabelled=''`."
    )
    POSITIVES = "Every row of {file} is a known positive, with its id in {column!r}."
    NO_LABEL = (
        "Treated {marks} as a missing label in {rows} of {place}. To make it a class, pass "
        "`unlabelled=''`."
    )
    A_CLASS = (
        "Treated {value!r} as a class in {rows} of {place}. If it marks a missing label, pass "
        "`unlabelled={value!r}`."
    )
    ONE_CLASS = (
        "Treated {value!r} in {place} as one class. If it is several labels, pass "
        "`label_separator={separator!r}`."
    )
    JOINED_LABELS = (
        "Cells of {place} hold several labels, {how}. To make each cell one class, pass "
        "`label_separator=''`."
    )
    LABELS_IN_ROWS = "{file} has several rows for {ids}, which were read as several labels per id."
    LABELS_AFTER_ID = (
        "Read all the cells after each id in {file} as its labels. If they are separate columns, "
        "add a row of column names above them."
    )
    SPLIT = "The train/test split is in {place}. To do without it, pass `ignore={column!r}`."
    MASKS = "The train/test split is given by {names} in {file}. Use `ignore` to do without it."

    # Time
    TIMES = "Read the numbers in {place} as {unit}, so the earliest date is {first}."
    ELAPSED = (
        "Read the numbers in {place} as {unit} since some starting point. For another unit, pass "
        "for example `time='{column}=hours'`."
    )
    SHORT_YEARS = (
        "In {place}, {text!r} was read as {date}. If that is wrong, write the years in full or, "
        "for the column that dates the rows, give a format such as `time='COL=%y/%m/%d'`."
    )
    ONLY_DATES = (
        "Dated the rows of {file} by {column!r}, its only date column. If that is not when a row "
        "became known, pass `type='{column}=date'` to use it only as a feature."
    )
    COARSE_DATES = (
        "The dates in {place} give only the {unit}, so each row counts as known only at the end "
        "of that period."
    )
    INHERITED_DATES = (
        "Each row of {tables} takes its date from the rows that it refers to. If it was recorded "
        "later than those, name its own date column with `time`, or leave out the table with "
        "`ignore`."
    )
    NODE_TYPES = (
        "Treated {names} in {file} as the ids of other things that the events involve. Use "
        "`other_kind` to choose these columns, or pass `other_kind='none'`."
    )
    AT_THE_END = (
        "The predictions are as of {date}, the end of the data. Use `at` to choose another date."
    )

    # Features
    DRAWING = (
        "Left out {names} in {file}, which only say how the nodes are drawn. To keep one, pass "
        "`type='COL=number'`."
    )
    LABEL_COPIES = (
        "Left out {names}, which are the label {label!r} in one-hot form. To keep one, pass "
        "`type='COL=number'`."
    )
    NUMBER_FORMAT = (
        "In {place}, {text!r} was read as {number:g}. If that is wrong, save the column with "
        "decimal points and no thousands separators."
    )
    UNIT = "Read {place} as numbers, in {unit}."
    BOUNDS = "Read {cells} of {place} with a bound, such as {example!r}, as just the number."
    MOSTLY_NUMBERS = (
        "Most of column {column!r} is numbers, so cells such as {example!r} count as empty. "
        "Correct them, or pass `type={override!r}`."
    )
    VECTORS = (
        "Read each cell of {place} as a list of {count:,} numbers. To read it as text, pass "
        "`type={override!r}`."
    )
    VALUES = "Read each list in {file} as the values of {count:,} features."
    PAIRS = "Read each row of {file} as one feature of one node."
    LATEST = "{names} in {file} changes over time, so only the latest value is used."

    def say(self, how_many: int | None = None, /, **details: Any) -> None:
        left_out = self in (Guess.UNUSED, Guess.NOT_LINKED, Guess.DRAWING, Guess.LABEL_COPIES)
        note("guessed", self.value.format(**details), how_many, left_out)

    def warn(self, how_many: int | None = None, /, **details: Any) -> None:
        """For a guess that spoils the result if it is wrong, and has little to go by."""
        note("warning", self.value.format(**details), how_many)
