"""Dates as programs export them are read alike for `time` and as features."""

from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from hopstack import Graph, NodeClassifier
from hopstack.analysis.summary import describe
from hopstack.features.columns.encoder import Encoder
from hopstack.features.setup import Setup
from hopstack.runtime.messages import InputError
from hopstack.schema.date_spellings import RESPELT
from hopstack.schema.dates import parse_dates, read_dates

TIMES = [datetime(2023, 1, 1, 0, 7) + timedelta(hours=73 * k, minutes=k) for k in range(120)]
DAYS = [each.date() for each in TIMES]
OF_TIMES = [
    *("%m/%d/%Y, %I:%M:%S %p", "%d/%b/%y %I:%M %p", "%d-%b-%y %I.%M.%S.%f %p", "%Y%m%d%H%M"),
    *("%d/%b/%Y:%H:%M:%S +0000", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S +0000 %Y"),
    *("%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)", "%d%b%Y:%H:%M:%S"),
    *("%B %d, %Y at %I:%M%p", "%Y-%m-%d-%H.%M.%S.%f", "%Y%m%dT%H%M%SZ", "%Y%m%d%H%M%S"),
    *("%Y%m%d%H%M%S000", "%b %d %Y %I:%M:%S:000%p", "%y-%m-%d %H:%M", "%d.%m.%y, %H:%M"),
]
OF_DAYS = [
    *("%d-%b-%y", "%m/%d/%y", "%d/%m/%y", "%y/%m/%d", "%y%m%d", "%Y%m%d", "%d%m%Y", "%Y%j"),
    *("%Y.%m.%d", "%A, %B %d, %Y", "%d. %m. %Y", "%b-%d-%Y"),
]


def nodes(schema=None, **columns):
    frame = pl.DataFrame(columns).with_row_index("id")
    return Graph.from_frames(nodes=frame, label=False, schema=schema)


@pytest.mark.parametrize("form", OF_TIMES + OF_DAYS)
def test_a_spelling_is_read_for_time_and_as_a_feature_and_remembered(form):
    right = TIMES if form in OF_TIMES else DAYS
    cells = [f"{each:{form}}" for each in right]
    assert read_dates(pl.Series(cells), "").values.equals(pl.Series(right).cast(pl.Datetime))
    fitted = nodes(start_date=cells)
    assert fitted.columns["start_date"].to_list() == right
    for row in (1, 11):
        assert nodes(fitted.schema, start_date=[cells[row]]).columns.row(0) == (right[row],)


@pytest.mark.parametrize("example", [row[0] for row in RESPELT if row[0]])
def test_each_row_of_the_table_reads_its_example_wherever_it_stands(example):
    alone = read_dates(pl.Series([example]), "")
    assert alone.values[0] in (datetime(2024, 1, 31), datetime(2024, 1, 1))
    assert parse_dates(pl.Series(["soon", example]), alone.format)[1] == alone.values[0]


def test_named_zones_and_both_centuries_in_one_column():
    zoned = pl.Series(["2024-01-31 01:00:00 EST", "2024-01-31 07:00 CET", "2024-01-31 06:00"])
    assert set(read_dates(zoned, "").values) == {datetime(2024, 1, 31, 6)}
    assert [*read_dates(pl.Series(["31-Jan-24", "31-Jan-85"]), "").values.dt.year()] == [2024, 1985]
    assert [*nodes(dob=["31-Jan-55", "31-Jan-04"]).columns["dob"].dt.year()] == [1955, 2004]


@pytest.mark.parametrize("cells", [["23-10-19", "23-10-20"], ["31/12/19", "31/12/20"]])
def test_a_short_year_that_could_be_first_or_last_is_refused(cells):
    with pytest.raises(InputError, match="the day or the year first"):
        read_dates(pl.Series(cells), "")


def test_a_day_that_does_not_exist_does_not_put_the_year_first():
    with pytest.raises(InputError, match="'31/02/23' is not a date"):
        read_dates(pl.Series(["13/01/23", "31/02/23"]), "")


@pytest.mark.parametrize("zero", [25_569, 2_440_587.5])
@pytest.mark.parametrize("kind", [pl.Float64, pl.String])
def test_serials_are_dates_under_the_name_of_one(zero, kind):
    serials = (pl.Series(DAYS).cast(pl.Int64) + zero).cast(kind)
    names = ["signup_date", "salary", "sales_to_date", "candidate"]
    columns = nodes(**dict.fromkeys(names, serials)).columns
    assert columns["signup_date"].to_list() == DAYS
    assert all(each.is_numeric() for each in columns.dtypes[1:])


@pytest.mark.parametrize("cells", [[45322, 0, 2958465], [20240131, 0, 99991231]])
def test_numbers_for_no_date_and_no_end_leave_a_column_of_dates(cells):
    right = [date(2024, 1, 31), None, date(9999, 12, 31)]
    assert nodes(end_date=cells).columns["end_date"].to_list() == right


@pytest.mark.parametrize("cells", [["1.2.10", "1.3.11"], ["Marvel 2024", "Junior 2023"]])
def test_versions_and_titles_are_no_dates(cells):
    assert nodes(v=cells).columns["v"].to_list() == cells


@pytest.mark.parametrize("cells", [["22.04.10", "20.04.16"], ["2023.1.2", "2023.2.13"]])
def test_a_name_tells_versions_from_dates(cells):
    columns = nodes(app_version=cells, version_date=cells).columns
    assert columns.dtypes == [pl.String, pl.Date]


def test_quantities_at_a_date_are_no_dates():
    names = ["orders_by_date", "salary_at_hire_date", "due_date_amount", "tickets_created"]
    names += ["mandate", "foreign_born", "days_since_start_date", "sales_todate"]
    columns = nodes(**{name: [12_000, 45_000] for name in [*names, "paid_on_date"]}).columns
    assert columns.dtypes == [pl.Int64] * len(names) + [pl.Date]


def test_a_number_too_long_for_any_date_stays_one():
    assert nodes(end_date=pl.Series([2**63, 1], dtype=pl.UInt64)).columns.row(0) == (2**63,)


def test_a_birth_whose_year_is_written_in_full_keeps_its_century():
    assert nodes(expected_birth=["2031-01-05"]).columns.row(0) == (date(2031, 1, 5),)


@pytest.mark.parametrize("zone", [" America/New_York", "[America/New_York]", " US/Eastern"])
def test_a_zone_that_is_named_by_its_place_follows_summer_time(zone):
    cells = [f"2024-01-31 06:00{zone}", f"2024-07-31T06:00:00{zone}", "2024-07-31 06:00"]
    cells += [f"2024-07-31 06:00-04:00{zone}"]
    assert [*read_dates(pl.Series(cells), "").values.dt.hour()] == [11, 10, 6, 10]


def test_a_zone_that_is_not_known_is_not_taken_for_utc():
    for zone in ("Europe/Gondor", "(IST)"):
        with pytest.raises(InputError, match=r"is not a (date|known time zone)"):
            read_dates(pl.Series([f"2024-01-31 06:00 {zone}"]), "")


@pytest.mark.parametrize(
    ("cells", "first", "last"),
    [
        (["2023Q4", "2024-Q1"], date(2024, 1, 1), date(2024, 3, 31)),
        (["Q3 2024", "Q4 2024"], date(2024, 10, 1), date(2024, 12, 31)),
        (["2020-W53", "2025W01"], date(2024, 12, 30), date(2025, 1, 5)),
    ],
)
def test_a_quarter_or_a_week_is_its_first_day_but_is_known_only_at_its_end(cells, first, last):
    assert nodes(period=cells).columns["period"][1] == first
    doses = pl.DataFrame({"dose_id": [1, 2], "patient_id": [1, 2], "period": cells})
    patients = pl.DataFrame({"patient_id": [1, 2], "seen": DAYS[:2], "y": [*"ab"]})
    tables = {"patients": patients, "doses": doses}
    graph = Graph.from_frames(database=tables, label="y", time=["seen", "period"], horizon="1d")
    end = graph.dataset.node_types["doses"].times[1]
    assert end / 86_400 == pytest.approx((last - date(1970, 1, 1)).days + 1, abs=1e-6)


def test_zeros_and_a_few_words_are_gaps_among_dates():
    cells = ["0000-00-00", "TBD", *map(str, DAYS)]
    assert nodes(ends=cells).columns["ends"].to_list() == [None, None, *DAYS]


def test_an_open_end_is_marked_and_does_not_dwarf_the_real_dates():
    table = nodes(ends=["9999-12-31"] * 20 + [*map(str, DAYS)]).dataset.nodes
    encoder = Encoder.fit(table, Setup())
    features = np.asarray(encoder.transform(table, "node", Setup()).features)
    assert np.ptp(features[20:, 0]) > 2
    assert features[:20, -1].min() > features[20:, -1].max()


def test_an_older_model_reads_what_it_did():
    columns = {"joined": ["31-Jan-24", "01-Feb-24"], "end_date": [45322, 45323]}
    older = replace(nodes(**columns).schema, rules=[], tables={})
    assert nodes(older, **columns).columns.to_dict(as_series=False) == columns


def study(events, time="day", **more):
    tables = {
        "patients": pl.DataFrame({"patient_id": [1, 2], "age": [30, 40]}),
        "doses": pl.DataFrame({"dose_id": [1, 2, 3], "patient_id": [1, 2, 1], **events}),
    }
    labels = pl.DataFrame({"patient_id": [1, 2] * 2, "day": [60, 60, 90, 90], "y": [*"abab"]})
    return Graph.from_frames(
        database=tables, nodes="patients", labels=labels, label="y", time=time, horizon="9d", **more
    )


@pytest.mark.parametrize("name", ["day", "dose_day"])
def test_days_since_a_start_date_the_rows_from_zero_and_before(name):
    times = study({name: [-5, 0, 31]}).dataset.node_types["doses"].times
    assert (times / 86_400).tolist() == [-5, 0, 31]


def test_a_numbered_week_is_known_only_on_its_last_day():
    times = study({"step": [-5, 0, 31]}, ["day", "step=weeks"]).dataset.node_types["doses"].times
    assert (times // 86_400).tolist() == [-29, 6, 223]


@pytest.mark.parametrize(("time", "unit"), [("day", "day"), ("day=weeks", "week")])
def test_times_since_a_start_come_back_as_they_were_written(time, unit):
    ids, days = np.tile(np.arange(30), 6), np.repeat(np.arange(6) * 10, 30)
    labels = pl.DataFrame({"id": ids, "day": days, "y": ids % 2})
    patients = pl.DataFrame({"id": ids[:30], "dose": ids[:30] % 2})
    graph = Graph.from_frames(nodes=patients, labels=labels, label="y", time=time, horizon="1d")
    model = NodeClassifier(effort="quick").fit(graph)
    times = model.predict_frame(graph)["time"]
    assert times.dtype == pl.Int64
    assert times[:180].to_list() == days.tolist()
    assert describe(graph)["time"]["first"] == f"{unit} 0"


def test_serials_date_a_table_whose_column_is_not_named():
    doses = pl.DataFrame({"dose_id": [1, 2], "patient_id": [1, 2], "dose_date": [45322, 45330]})
    patients = pl.DataFrame({"patient_id": [1, 2], "seen": DAYS[:2], "y": [*"ab"]})
    graph = Graph.from_frames(
        database={"patients": patients, "doses": doses}, label="y", time="seen", horizon="1d"
    )
    assert graph.dataset.node_types["doses"].times[0] == 19_753 * 86_400


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ({"day": [1, 2, 3], "month": [1, 2, 2]}, "restart with each 'month'.*day=days"),
        ({"day": [date(2024, 1, k) for k in (1, 2, 3)]}, "cannot be put in order"),
    ],
)
def test_day_numbers_that_give_no_order_are_refused(events, message):
    with pytest.raises(InputError, match=message):
        study(events)
