"""The layouts and periods of health publishers, and their few bad rows."""

import io

import numpy as np
import pandas as pd
import pytest
from readings import first_reading, next_reading, told

import bayesbed
from bayesbed import InputError
from bayesbed.reading.cells import dates
from bayesbed.reading.cells.column import Column
from bayesbed.reading.cells.moments import moment

DAYS = pd.date_range("2024-03-01", periods=12)
LONG = "date,site,occupied\n" + "".join(f"{day:%F},{site},{day.day}\n" for site in ("Elm", "Fir") for day in DAYS)


def read(text, **options):
    return bayesbed.read(io.StringIO(text), **options)


def days_of(header, labels, **options):
    table = read(f"{header},beds\n" + "".join(f"{label},5\n" for label in labels), **options)
    return table["date"].dt.strftime("%F").tolist()


DATES_OVER = ",,2024-03-01,,2024-03-02,\nCode,Name,Open,Occupied,Open,Occupied\n"
DATES_REPEATED = "Code,Name,2024-03-01,2024-03-01,2024-03-02,2024-03-02\n,,Open,Occupied,Open,Occupied\n"
BY_DATE = "X,Elm,20,11,21,12\nY,Fir,30,13,30,14\n"
MEASURES_OVER = ",,Open,,Occupied,\nCode,Name,2024-03-01,2024-03-02,2024-03-01,2024-03-02\n"
BY_SITE = "2024-03-01,20,11,30,13\n2024-03-02,21,12,30,14\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (f"Bed return\n\n{DATES_OVER}{BY_DATE}", {"site": "Name"}),
        (DATES_OVER.replace("\n", "\n\n") + f"{BY_DATE}Total,,50,24,51,26\n", {"site": "Name"}),
        (DATES_REPEATED + BY_DATE, {"site": "Name"}),
        (f"{MEASURES_OVER}X,Elm,20,21,11,12\nY,Fir,30,30,13,14\n", {"site": "Name"}),
        (f"Date,(Elm) Open,(Elm) Occupied,(Fir) Open,(Fir) Occupied\n{BY_SITE}", {}),
        (f",Elm,,Fir,\nDate,Open,Occupied,Open,Occupied\n{BY_SITE}", {}),
        (f"Date,open_Elm,occupied_Elm,open_Fir,occupied_Fir\n{BY_SITE}", {"sites_as_columns": True}),
    ],
)
def test_several_measures_in_a_wide_table(text, options):
    first = first_reading(io.StringIO(text), **{"value": "Occupied", "capacity": "Open", **options})
    for rows in (first.rows, next_reading(io.StringIO(text), first).rows):
        assert rows[["site", "occupied", "capacity"]].to_numpy().tolist() == [
            ["Elm", 11, 20],
            ["Elm", 12, 21],
            ["Fir", 13, 30],
            ["Fir", 14, 30],
        ]


def test_dates_over_two_rows_of_measures():
    text = ",2024-03-01,,,,2024-03-02,,,\n,Adult,,Child,,Adult,,Child,\nName" + ",Open,Occupied" * 4
    assert read(f"{text}\nElm,1,2,3,4,5,6,7,8\n", value="Child Occupied")["occupied"].tolist() == [4, 8]


def test_measures_are_not_taken_for_sites():
    with pytest.raises(InputError, match="value=: 'Waiting', 'In hospital'"):
        read(f"Date,(Elm) Waiting,(Elm) In hospital,(Fir) Waiting,(Fir) In hospital\n{BY_SITE}")
    with pytest.raises(InputError, match="no column 'beds'"):
        read("date,free beds,occupied beds\n2024-03-01,1,2\n", value="beds")


def test_weekdays_under_dates_are_no_measures_and_a_total_is_no_site():
    table = read(",2024-03-01,2024-03-02\nWard,Fri,Sat\nElm,1,2\nFir,3,4\nTotal,4,6\n")
    assert (table["site"].unique().tolist(), table["occupied"].tolist()) == (["Elm", "Fir"], [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("header", "labels", "options", "expected"),
    [
        ("period", ["2010-11 Q3", "Q4 2010/11", "FY2011-2012 Q1"], {}, ["2010-12-31", "2011-03-31", "2011-06-30"]),
        ("period", ["2020-21 Q1", "2020-21 Q4"], {"year_starts": 7}, ["2020-09-30", "2021-06-30"]),
        ("Year,Period End", ["2010-11,December", "2010-11,March"], {}, ["2010-12-31", "2011-03-31"]),
        ("Financial year,Quarter", ["2020/21,Q3", "2020/21,4"], {}, ["2020-12-31", "2021-03-31"]),
        ("Year,Month", ["2020-21,Dec", "2020-21,Jan"], {}, ["2020-12-01", "2021-01-01"]),
        ("month,year", ["12,2020", "1,2021"], {}, ["2020-12-01", "2021-01-01"]),
        ("year,quarter", ["2020,4", "2021,1"], {}, ["2020-12-31", "2021-03-31"]),
        ("year,month,day", ["2020,12,31", "2021,1,2"], {}, ["2020-12-31", "2021-01-02"]),
        ("year,week", ["2020,53", "2021,Week 1"], {}, ["2021-01-03", "2021-01-10"]),
        ("y,wk", ["2020,53", "2021,1"], {"date": ["y", "wk"], "value": "beds"}, ["2021-01-03", "2021-01-10"]),
        ("month", ["202012", "202101"], {}, ["2020-12-01", "2021-01-01"]),
        ("week", ["2014-W52", "2014-W53", "2015-W01"], {}, ["2014-12-27", "2015-01-03", "2015-01-10"]),
        ("MMWR Year,MMWR Week", ["2015,1", "2015,2"], {}, ["2015-01-10", "2015-01-17"]),
        ("epiweek", ["202601"], {}, ["2026-01-10"]),
        ("week", ["2015-W01"], {"weeks": "us"}, ["2015-01-10"]),
    ],
)
def test_periods(header, labels, options, expected):
    assert days_of(header, labels, **options) == expected


@pytest.mark.parametrize(("header", "label"), [("period", "2020-23 Q1"), ("week", "2016-W53"), ("year,week", "2020,")])
def test_a_period_that_does_not_exist_is_refused(header, label):
    with pytest.raises(InputError, match="Row 3"):
        days_of(header, ["2020,1" if "," in header else "2020-W01", label])


def test_an_update_numbers_its_weeks_as_the_run_did():
    def update(history, label):
        first = first_reading(io.StringIO(f"week,beds\n{history},5\n"))
        return next_reading(io.StringIO(f"week,beds\n{label},5\n"), first)

    assert update("2014-W53", "2015-W01").rows["date"].tolist() == [pd.Timestamp("2015-01-10")]
    with pytest.raises(InputError, match=r"not an ISO week.*weeks="):
        update("2014-W52", "2014-W53")


def test_a_site_over_two_columns(cli, tmp_path):
    (tmp_path / "beds.csv").write_text(
        "date,board,site,occupied\n2024-03-01,North,Elm,1\n2024-03-02,North.,Elm,3\n2024-03-01,South,Elm,2\n"
    )
    assert cli("tidy", "beds.csv", "--site", "board", "--site", "site", "--out", "tidy.csv")[0] == 0
    assert pd.read_csv("tidy.csv")["site"].tolist() == ["North / Elm", "North / Elm", "South / Elm"]


@pytest.mark.parametrize(
    "row",
    [
        "2024-03-05,,1",
        ",Gum,1",
        "2024-02-30,Elm,1",
        "2024-03-13,Elm,shut",
        "2024-03-13,Elm,-4",
        "2042-03-01,Elm,1",
        "9024-03-01,Elm,1",
        "2024-03-13,Elm,1,5",
    ],
)
def test_a_bad_row_is_left_out_only_on_request(row):
    with pytest.raises(InputError, match=r"Row 26.*skip_bad_rows="):
        read(f"{LONG}{row}\n")
    reading = first_reading(io.StringIO(f"{LONG}{row}\n"), **{"skip_bad_rows": True})
    pd.testing.assert_frame_equal(reading.periods(), read(LONG))
    assert "left out 1 bad row(s)" in told(reading)
    assert "row 26" in told(reading)


def test_many_bad_rows_are_refused_even_so():
    with pytest.raises(InputError, match="12 rows are bad"):
        read(LONG.replace("Fir", ""), skip_bad_rows=True)


def test_a_bad_cell_costs_a_wide_table_only_that_cell():
    wide = read(LONG).pivot(index="date", columns="site", values="occupied").astype(object)
    wide.iloc[3, 0] = "shut"
    for table in (wide, wide.T):
        assert read(table.to_csv(), skip_bad_rows=True)["occupied"].sum() == 2 * sum(range(13)) - 4


def test_the_later_of_two_rows_is_kept_on_request():
    for text in (
        "date,Elm,Fir\n2024-03-01,1,2\n2024-03-02,9,4\n2024-03-03,5,6\n2024-03-02,3,\n",
        "site,2024-03-01,2024-03-02,2024-03-03,2024-03-02\nElm,1,9,5,3\nFir,2,4,6,\n",
    ):
        with pytest.raises(InputError, match=r"2024-03-02.*keep_later="):
            read(text)
        assert read(text, keep_later=True)["occupied"].tolist() == [1, 3, 5, 2, 4, 6]


@pytest.mark.parametrize(
    "pattern",
    [
        "%F %T",
        "%FT%T.%fZ",
        "%FT%H:%M+05:30",
        "%d/%m/%Y %I:%M %p",
        "%a, %d %b %Y, %H:%M",
        "%d%b%Y:%T",
        "%F %T UTC",
        "%F",
    ],
)
def test_stamps_read_together_as_they_do_one_by_one(pattern):
    times = pd.Timestamp("2024-03-13") + pd.to_timedelta(np.arange(60) * 3541, "s")
    cells = times.strftime(pattern).tolist()
    expected = [moment(cell).replace(tzinfo=None) for cell in cells]
    for dtype in (str, object):
        assert dates.parse(Column(pd.Series([*cells, None], dtype=dtype), "x")).values.tolist() == [*expected, None]


def test_times_with_a_zone_in_a_data_frame():
    times = pd.date_range("2024-03-30 20:00", periods=12, freq="h", tz="Europe/Berlin")
    parsed = dates.parse(Column(pd.Series(times), "x"), timezone="Europe/London").values
    assert parsed.tolist() == times.tz_convert("Europe/London").tz_localize(None).tolist()
