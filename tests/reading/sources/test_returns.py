"""Publishers' returns, as their spreadsheets change over the years. All figures are invented."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from readings import first_reading, next_reading

import bayesbed
from bayesbed import InputError

DAYS = pd.date_range("2024-01-01", periods=20).strftime("%F").tolist()
QUARTERS = "Year,{},site,occupied\n{year},June,Elm,1\n{year},September,Elm,2\n"


def read(*rows, **keywords):
    return bayesbed.read(io.StringIO("".join(",".join(map(str, row)) + "\n" for row in rows)), **keywords)


def days_of(table):
    return table["date"].dt.strftime("%F").tolist()


@pytest.mark.parametrize("block", ["Issued:,9 July 2024", "Issued:,,,2024-07-09\nRevised:,1 August 2024", "2024-07-09"])
def test_dates_in_the_title_block(block):
    table = read([f"Return:,Beds\n{block}\n"], [QUARTERS.format("Period End", year="2023-24")])
    assert days_of(table) == ["2023-06-30", "2023-09-30"]


def test_a_header_that_was_renamed():
    early, late = (
        io.StringIO(QUARTERS.format(name, year=year))
        for name, year in [("Period", "2022-23"), ("Period End", "2023-24")]
    )
    assert days_of(bayesbed.read([early, late])) == ["2022-06-30", "2022-09-30", "2023-06-30", "2023-09-30"]
    with pytest.raises(InputError, match="another name"):
        next_reading(late, first_reading(early))
    assert days_of(next_reading(late, first_reading(early), alias="Period End=Period").rows)[0] == "2023-06-01"


@pytest.mark.parametrize("order", [1, -1])
def test_an_incomplete_row_of_dates_beside_the_whole_one(order):
    helper = ["", *np.repeat(DAYS[:17] + [""] * 3, 2)]
    whole = ["", *(cell for day in DAYS for cell in (day, ""))]
    table = read(*[helper, whole][::order], ["Name", *["Open", "Used"] * 20], ["Elm", *range(40)], value="Used")
    assert (days_of(table), table["occupied"].tolist()) == (DAYS, list(range(1, 40, 2)))


@pytest.mark.parametrize("place", [0, 7, 19])
def test_a_serial_number_among_dates(place):
    header = [45292 + i if i == place else day for i, day in enumerate(DAYS)]
    assert days_of(read(["Area", *header], ["Elm", *range(20)])) == DAYS


@pytest.mark.parametrize("name", ["%Y_%m_Home_Beds", "beds %b %Y v2", "beds-%Y%m", "%m-%Y beds", "%Y-%B"])
def test_a_file_for_each_month(name, tmp_path):
    months = pd.date_range("2023-11-01", periods=4, freq="MS")
    for month in months:
        Path(tmp_path / f"{month:{name}}.csv").write_text("site,occupied\nElm,5\nFir,7\n")
    assert bayesbed.read(tmp_path, date="file")["date"].unique().tolist() == list(months)


@pytest.mark.parametrize("words", ["Count not taken", "888"])
def test_words_for_a_missing_count(words):
    counts = [words.upper() if i % 3 else i for i in range(20)]
    for rows in (
        [["date", "occupied"], *zip(DAYS, counts, strict=True)],
        [["date", "Elm", "Fir"], *zip(DAYS, counts, [0] * 20, strict=True)],
        [["Area", *DAYS], ["Elm", *counts]],
    ):
        assert read(*rows, missing=words)["occupied"].sum() == 63


def test_all_beds_less_the_free_ones():
    rows = [["date", "spare", "all", "other"], [DAYS[0], 3, 40, 9], [DAYS[1], 5, 41, 9]]
    table = read(*rows, capacity="all", free="spare")
    assert table[["occupied", "capacity"]].to_numpy().tolist() == [[37, 40], [36, 41]]


@pytest.mark.parametrize("winters", [1, 2])
def test_the_first_day_of_another_winter(winters):
    days = [day for year in range(2024 - winters, 2024) for day in pd.date_range(f"{year}-12-02", periods=90)]
    assert (
        len(bayesbed.read(pd.DataFrame({"date": [*days, pd.Timestamp("2024-11-30")], "occupied": 5}))) == len(days) + 1
    )
    with pytest.raises(InputError, match="nearest of the other dates"):
        bayesbed.read(pd.DataFrame({"date": [*days, pd.Timestamp("2024-08-03")], "occupied": 5}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_stray_byte_garbles_no_name(encoding):
    content = "date,site,occupied,note\n2024-01-01,Süd,1,\n2024-01-02,Süd,2,".encode(encoding) + b"\xe9\n"
    with pytest.raises(InputError, match="Line 3 is not utf-8"):
        bayesbed.read(io.BytesIO(content))
