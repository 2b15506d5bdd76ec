from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from hopstack.runtime.messages import InputError
from hopstack.schema.dates import read_dates
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table
from hopstack.schema.time_columns import dated, named_in
from hopstack.schema.times import DAY, TIME, as_seconds, likely_time_column, span_of

MIDNIGHT = datetime(2024, 1, 31, tzinfo=UTC).timestamp()


def seconds_of(cells):
    return as_seconds(read_dates(cells, "").values)


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        *[(text, 0) for text in ("2024-01-31", "2024/01/31", "20240131", " 2024-1-31 ")],
        *[(text, 0) for text in ("31/01/2024", "1/31/2024", "31.01.2024", "31-01-2024")],
        *[(text, 0) for text in ("1/31/24", "31.01.24", "31-Jan-24", "31 January 2024")],
        *[(text, 0) for text in ("Jan 31, 2024", "45322", "1706659200", "1706659200000")],
        *[(each, 0) for each in (45322, 20240131, 1706659200, 1706659200.0, date(2024, 1, 31))],
        (45322.25, 6),
        ("2024-01-31 06:00", 6),
        ("2024-01-31T06:00:00.000", 6),
        ("2024-01-31T06:00:00Z", 6),
        ("2024-01-31T06:00Z", 6),
        ("2024-01-31 06:00:00 UTC", 6),
        ("2024-01-31T08:00+02:00", 6),
        ("2024-01-31 01:00:00-05", 6),
        ("2024-01-31 01:00:00 -0500", 6),
        ("1/31/24 6:00", 6),
        ("1/31/2024 6:00 PM", 18),
        (datetime(2024, 1, 31, 6, tzinfo=UTC), 6),
        ("2024", -30 * 24),
        (2024, -30 * 24),
        ("2024-01", -30 * 24),
    ],
)
def test_a_date_as_people_have_it(cell, hours):
    assert seconds_of(pl.Series([cell, None])).to_list() == [MIDNIGHT + 3600 * hours, None]


def test_one_cell_settles_the_order_of_day_and_month_for_all():
    for cells in (["01/02/2024", "31/01/2024"], ["02/01/2024", "01/31/2024"]):
        assert seconds_of(pl.Series(cells)).to_list() == [MIDNIGHT + DAY, MIDNIGHT]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01/02/2024", "03/04/2024"], "day or the month first.*COL=%d/%m/%Y"),
        (["1/2/24", "3/4/24"], "day or the month first"),
        (["2024-01-31", "soon", "2024-02-01"], "'soon' is not a date"),
        (["2024-01-31", "2024-02-30"], "'2024-02-30' is not a date"),
        (
            ["31/01/2024", "01/31/2024"],
            "'01/31/2024' is not a date, or is not in the same format as the others",
        ),
        ([1706659200, 1706659200000], "of one unit"),
        ([1, 2, 3], "not all years"),
    ],
)
def test_an_unclear_column_gets_a_message(cells, words):
    with pytest.raises(InputError, match=words):
        seconds_of(pl.Series(cells))


def test_a_format_is_the_remedy():
    table = Table(pl.DataFrame({"Day": ["01/02/2024"]}), "")
    assert (
        dated(table, named_in(table, ["day=%d/%m/%Y"], []), Roles()).frame[TIME][0]
        == MIDNIGHT + DAY
    )


def test_a_horizon_needs_its_unit():
    assert span_of("3mo") == span_of(timedelta(90)) == span_of("90 Days") == 90 * DAY
    for text in ("90", "-1d", "3m"):
        with pytest.raises(InputError, match="a number and a unit"):
            span_of(text)


@pytest.mark.parametrize(
    ("name", "cell", "noticed"),
    [
        ("when", "2024-01-31", True),
        ("when", "1/31/24", True),
        ("when", date(2024, 1, 31), True),
        ("created_at", 1706659200, True),
        ("timestamp", "1289241911.72836", True),
        ("phone", "1706659200", False),
        ("time", 12.5, False),
        ("version", "1.2.10", False),
    ],
)
def test_a_column_of_dates_is_noticed(name, cell, noticed):
    table = Table(pl.DataFrame({"id": ["a"], name: [cell]}), "")
    assert likely_time_column(table) == (name if noticed else None)
