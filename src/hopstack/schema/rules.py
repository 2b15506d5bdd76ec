"""The rules of reading that have changed. A schema lists those that its model was fitted under."""

from enum import StrEnum, auto


class Rule(StrEnum):
    """New data is read by all. A model that predates one reads without it, as it did."""

    # With dates.
    UNNAMED_DATES_DATE_TABLES = auto()
    LATEST_NAMED_DATE = auto()
    UNDATED_ROWS_HIDDEN = auto()
    COARSE_DATES_END_LATE = auto()
    NEVER_BEFORE_A_PARENT = auto()
    LABEL_KNOWN_AT_HORIZON = auto()
    # Of edges.
    REPEATS_ADD_UP = auto()
    NEGATIVE_EDGES_APART = auto()
    # Of databases.
    CELLS_AS_THE_DATABASE_HAS_THEM = auto()
    # Of cells.
    DURATIONS_IN_ONE_UNIT = auto()
    ZONES_ALIKE = auto()
    COUNTER_IONS_FIRST = auto()
    LISTS_AND_GAPS_ALIKE = auto()
    UNLABELLED_IS_NO_CLASS = auto()
    MISSING_END_IS_NO_NODE = auto()
    # Of files.
    VISIBLE_SHEETS_BY_WORD = auto()
    QUOTED_TSV_UNWRAPPED = auto()
    ROW_OF_UNITS_SKIPPED = auto()
    FILES_NAMED_BY_PLURAL = auto()
    # Of dates, numbers and keys.
    EXPORTED_DATES = auto()
    UNITS_AND_BOUNDS = auto()
    KEYS_NAME_ONE_ROW = auto()
