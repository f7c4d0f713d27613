"""A file as people save it reads as the clean one does, or gets a message that names the cause."""

import datetime as dt
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesbed
from bayesbed import InputError
from bayesbed.reading.cells import dates, numbers
from bayesbed.reading.cells.column import Column

DAYS = pd.date_range("2021-01-01", periods=20)
CLEAN = pd.DataFrame(
    {
        "date": np.tile(DAYS, 3),
        "site": np.repeat(["007", "NA", "Süd"], 20),
        "occupied": np.r_[np.arange(20) + 990.5, np.arange(20), np.arange(20) * 1.25],
    }
)
TEXT = CLEAN.to_csv(index=False)
WIDE = CLEAN.pivot(index="date", columns="site", values="occupied")


@pytest.fixture
def read(tmp_path):
    def call(content, name="beds.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return bayesbed.read(tmp_path / name, **options)

    return call


def assert_clean(table, expected=CLEAN):
    pd.testing.assert_frame_equal(table, expected.astype({"date": "datetime64[s]"}), check_dtype=False)


def dated(pattern):
    return CLEAN.assign(date=CLEAN["date"].dt.strftime(pattern)).to_csv(index=False)


VARIANTS = {
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "thousands": CLEAN.to_csv(index=False, float_format="{:,.2f}".format),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "byte order mark": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "title and footer": f"Bed report\nRun on,2021-02-01\n\n{TEXT}\nTotal,,123\nSource: the bed office, third floor\n",
    "blank rows": TEXT.replace("\n2021-01-05", "\n,,\n\n2021-01-05"),
    "letter case": TEXT.replace("date,site,occupied", " DATE , Site ,Occupied").replace("03,Süd", "03,SÜD"),
    "slips in a name": TEXT.replace("03,Süd", "03,Süd.").replace("04,NA", "04,ＮＡ"),
    "repeated rows": TEXT + TEXT.split("\n", 1)[1],
    "placeholders": TEXT + "2021-01-21,007,-999999\n2021-01-21,NA,n/a\n",
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "month names": dated("%a, %d %B %Y"),
    "zones": dated("%Y-%m-%dT00:00:00+01:00").replace("10T00:00:00+01:00", "10T23:30:00-05:00"),
    "sites as columns": WIDE.to_csv(),
    "dates as columns": WIDE.T.to_csv(date_format="%Y-%m-%d"),
    "shuffled": CLEAN.sample(frac=1, random_state=0)[["occupied", "site", "date"]].to_csv(index=False),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_reads_as_the_clean_file(read, name):
    assert_clean(read(VARIANTS[name]))


def test_workbooks_parquet_and_pandas(tmp_path):
    with pd.ExcelWriter(tmp_path / "beds.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"Notes": ["nothing here"]}).to_excel(book, sheet_name="Cover", index=False)
        CLEAN.to_excel(book, sheet_name="Beds", index=False, startrow=2, startcol=1)
    CLEAN.to_parquet(tmp_path / "beds.parquet")
    assert_clean(bayesbed.read(tmp_path / "beds.XLSX", sheet="beds"))
    for source in (tmp_path / "beds.parquet", CLEAN, WIDE):
        assert_clean(bayesbed.read(source))
    with pytest.raises(InputError, match="sheet= can choose 'Beds'"):
        bayesbed.read(tmp_path / "beds.XLSX")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["2020-W52", "2020-W53", "2021W01"], ["2020-12-27", "2021-01-03", "2021-01-10"]),
        (["2020Q4", "2021-q1", "Q2 2021"], ["2020-12-31", "2021-03-31", "2021-06-30"]),
        (["Dec-20", "JAN-21", "February 2021"], ["2020-12-01", "2021-01-01", "2021-02-01"]),
    ],
)
def test_periods(read, labels, expected):
    table = read("period,beds\n" + "".join(f"{label},5\n" for label in labels))
    assert table["date"].dt.strftime("%Y-%m-%d").tolist() == expected


def test_a_true_ambiguity_is_a_question(read):
    text = "date,beds\n01/02/2021,1\n02/02/2021,2\n03/02/2021,3\n"
    with pytest.raises(InputError, match="date_order="):
        read(text)
    assert read(text, date_order="dmy")["date"].dt.day.tolist() == [1, 2, 3]
    text = "date;beds\n2021-01-01;1.234\n2021-01-02;1.250\n"
    with pytest.raises(InputError, match="decimal="):
        read(text)
    assert read(text, decimal=",")["occupied"].tolist() == [1234, 1250]


def test_no_site_is_taken_for_something_else(read):
    table = read("Datum;KW;ICU;Hospital;Day\n2021-01-04;1;5;200;9\n2021-01-05;1;6;207;3\n2021-01-06;1;4;190;8\n")
    assert set(table["site"]) == {"ICU", "Hospital", "Day"}


def test_the_year_may_come_first(read):
    days = pd.date_range("2024-01-01", periods=200)
    assert read("date,beds\n" + "".join(f"{day:%y/%m/%d},5\n" for day in days))["date"].tolist() == list(days)


def test_filter_and_units(read):
    text = "date,kind,rate\n2021-01-01,Adult,81.5%\n2021-01-02,adult,90 %\n2021-01-01,child,10%\n"
    table = read(text, where=["KIND=adult"])
    assert (table["occupied"].tolist(), table["unit"][0]) == ([81.5, 90], "percent")
    assert read("date,occupancy\n2021-01-01,0.8\n2021-01-02,1.02\n")["unit"][0] == "fraction"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TEXT + "2021-01-02,007,5\n", {}, "Rows 3 and 62 give site '007' different values"),
        (TEXT.replace("991.5", "closed"), {}, "Row 3, column 'occupied': 'closed' is not a number"),
        (TEXT.replace("991.5", "-4"), {}, "Row 3.*is negative"),
        (TEXT.replace("991.5", "991,5"), {}, "Row 3 has more cells"),
        (TEXT.replace("2021-01-02,007", "2021-02-30,007"), {}, "Row 3.*is not a date"),
        (TEXT.replace("2021-01-02,007", ",007"), {}, "Row 3 has a value but no date"),
        (TEXT.replace("2021-01-02,007", "2021-01-02,"), {}, "Row 3 has no site"),
        (TEXT.replace("2021-01-02,007", "2042-01-02,007"), {}, "Row 3 is dated 2042-01-02"),
        (TEXT.replace("2021-01-02,007", "9021-01-02,007"), {}, "Row 3.*unlikely year"),
        (dated("%d/%m/%Y").replace("14/01", "01/14"), {}, "Use one order"),
        (dated("%b-%d"), {}, "without a year"),
        (TEXT, {"value": "beds"}, "no column 'beds'.*'occupied'"),
        (TEXT, {"where": ["site=West"]}, "No row has 'West'"),
        ("date,admissions,patients\n2021-01-01,1,2\n", {}, "'admissions', 'patients'. Choose one with value="),
        ("date,site,occupied\n", {}, "no rows"),
        ("", {}, "empty"),
        (CLEAN.to_html(), {}, "a web page"),
        (TEXT, {"covariates": ["occupied"]}, "cannot be a covariate"),
        (WIDE.to_csv() + "2021-01-20,1,2,3\n", {}, "Rows 21 and 22 give site"),
        ("date,A,B\n2021-01-01,1,2\n2021-01-02,1,shut\n2021-01-03,1,closed\n", {}, "'B' mixes numbers and text"),
        (TEXT.replace("991.5", "85%"), {}, "has a percent sign, but"),
        (TEXT, {"encoding": "nonsense"}, "no such encoding"),
        ('date,occupied,note\n2021-01-01,1,"\n2021-01-02,2,\n2021-01-03,3,"\n', {}, "Row 2 opens a quote"),
        ("date,patients,unoccupied beds\n2021-01-01,1,2\n", {}, "Choose one with value="),
        ("date,A,B,C\n2021-01-01,1,2,12*\n2021-01-02,1,2,13*\n", {}, "column 'C'.*not a number"),
        ("site,2021-01-30,2021-01-31,2021-01-32\nA,1,2,3\n", {}, "'2021-01-32' stands among the dates"),
    ],
)
def test_bad_input_is_named(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_weekly_leaves_out_partial_weeks():
    table = pd.DataFrame({"date": DAYS, "occupied": np.arange(20.0)})  # a Friday to a Wednesday
    assert bayesbed.read(table, weekly="mean")["occupied"].tolist() == [6, 13]
    peak = bayesbed.read(table, weekly="peak")
    assert (peak["occupied"].tolist(), peak["date"].dt.day.tolist()) == ([9, 16], [10, 17])


def column(cells):
    return Column(pd.Series(cells, dtype=object), "x")


@settings(max_examples=600)
@given(st.lists(st.text("0123456789 .,-/:+%eWQTZjanpm'٣²", max_size=22) | st.text(max_size=8), min_size=1, max_size=3))
def test_any_cell_parses_or_is_refused(cells):
    for parse in (dates.parse, lambda own: numbers.parse(own, None, ";")):
        try:
            assert len(parse(column(cells)).values) == len(cells)
        except InputError as error:
            assert "Row" in str(error)


@given(
    st.lists(st.dates(dt.date(1970, 1, 1), dt.date(2068, 1, 1)), min_size=1),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%y 07:30 PM", "%d-%b-%y", "%B %d, %Y", "%G-W%V-%u"]),
)
def test_dates_round_trip(days, pattern):
    parsed = dates.parse(column([day.strftime(pattern) for day in days]), "dmy")
    assert parsed.values.astype("datetime64[D]").tolist() == days


@given(st.lists(st.integers(0, 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]))
def test_numbers_round_trip(hundredths, marks):
    cells = [f"{value / 100 + 0.01:,.2f}".translate(str.maketrans(",.", marks)) for value in hundredths]
    parsed = numbers.parse(column(cells), None, ";").values
    np.testing.assert_allclose(parsed, np.where(np.isnan(parsed), np.nan, np.array(hundredths) / 100 + 0.01))
    assert all(set(cell) <= set(f"90{marks}") for cell, value in zip(cells, parsed, strict=True) if np.isnan(value))


def test_an_encoding_is_obeyed(read):
    text = "date,site,occupied\n2021-01-01,Łódź,1\n"
    assert read(text.encode("cp1250"), encoding="windows-1250")["site"][0] == "Łódź"
    assert_clean(read(TEXT.encode("utf-8-sig"), encoding="utf-8"))
    with pytest.raises(InputError, match="not utf-8 text"):
        read(TEXT.encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize("labels", [["2024-01", "2024-02", "2024-13"], ["202401", "202402", "202413"]])
def test_numbers_under_a_header_week_are_weeks(read, labels):
    table = read("Week,beds\n" + "".join(f"{label},5\n" for label in labels))
    assert table["date"].dt.strftime("%m-%d").tolist() == ["01-07", "01-14", "03-31"]


def test_what_is_left_out_is_said(cli):
    rows = "2021-01-01,9,*,*,ok\n2021-01-02,8,<5,*,ok\n2021-01-03,7,6,*,\n2021-01-03,7,6,*,\nTotal,31,12,,\n"
    Path("beds.csv").write_text(f"date,A,B,C,remark\n{rows}")
    code, out, said = cli("tidy", "beds.csv")
    assert (code, "4 values at 2 sites" in out) == (0, True)
    for note in ("6 marks", "no values for 'C'", "'remark' not taken", "total in row 6", "repeated value"):
        assert note in said


def test_other_objects_and_nested_columns(tmp_path):
    nested = CLEAN.assign(tags=[["a", "b"]] * 60, record=[{"a": 1}] * 60)
    nested.to_parquet(tmp_path / "beds.parquet")
    for source in (tmp_path / "beds.parquet", pa.table(nested), io.StringIO(TEXT), io.BytesIO(TEXT.encode())):
        assert_clean(bayesbed.read(source))
    with pytest.raises(InputError, match="is not a number"):
        bayesbed.read(nested, value="tags")
    with pytest.raises(InputError, match="The data is of type int"):
        bayesbed.read([1, 2, 3])


def test_an_option_given_twice_is_refused(cli):
    Path("beds.csv").write_text(TEXT)
    for command in (["tidy", "beds.csv"], ["fit", "beds.csv"], ["forecast", "run"]):
        code, _, said = cli(*command, "--value", "free", "--value=occupied")
        assert (code, "--value is given 2 times" in said) == (2, True)
    assert cli("tidy", "beds.csv", "--where", "site=007", "--where", "site=NA")[0] == 0
