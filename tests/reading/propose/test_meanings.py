"""Columns, lines and marks that are not what they first seem."""

import io

import pandas as pd
import pytest
from readings import first_reading, next_reading, told

import bayesbed
from bayesbed import InputError

DAYS = ["2024-01-01", "2024-01-02", "2024-01-03"]
ELM = [50, 51, 53]
FIR = [20, 22, 21]
BOTH = {"Elm": ELM, "Fir": FIR}


def text(*rows):
    return io.StringIO("".join(",".join(map(str, row)) + "\n" for row in rows))


def down(header, *columns):
    return text([header], *zip(*columns, strict=True))


def across(*more, dates=DAYS):
    return text(["Ward", *dates], ["Elm", *ELM], ["Fir", *FIR], *more)


def values(source, **options):
    table = bayesbed.read(source, **options).dropna(subset="occupied")
    assert set(table["date"].dt.strftime("%F")) <= set(DAYS)
    return table.groupby("site")["occupied"].agg(list).to_dict()


def said(source, **options):
    return told(first_reading(source, **options))


@pytest.mark.parametrize(
    "name", ["Unoccupied beds", "FreeBeds", "vacant", "Beds available", "Admissions", "Closed beds", "ICU capacity"]
)
def test_another_measure_is_occupancy_only_on_request(name):
    with pytest.raises(InputError, match=r"free=.*value="):
        values(down(f"date,{name}", DAYS, ELM))
    assert values(down(f"date,{name}", DAYS, ELM), value=name) == {"hospital": ELM}


def test_other_measures_are_no_sites():
    with pytest.raises(InputError, match="value="):
        values(down("date,Vacant,Closed", DAYS, ELM, FIR))
    assert list(values(down("date,Open ward,Closed ward", DAYS, ELM, FIR))) == ["Closed ward", "Open ward"]


def test_capacity_less_free_beds():
    source = down("date,free,total beds", DAYS, [10, 9, 7], [60] * 3)
    first = first_reading(source, **{"free": "free"})
    for reading in (first, next_reading(source, first)):
        assert reading.rows[["occupied", "capacity"]].to_numpy().T.tolist() == [ELM, [60] * 3]
    with pytest.raises(InputError, match="row 3, more beds are free"):
        values(down("date,free,capacity", DAYS, [10, 90, 7], [60] * 3), free="free")


def test_capacity_under_another_name_in_a_later_file():
    early = down("date,occupied,capacity", DAYS[:2], ELM[:2], [80, 80])
    late = text(["date,occupied,total beds"], [DAYS[2], 53, 54])
    run = first_reading(early)
    for options in ({}, {"capacity": "capacity"}):
        assert bayesbed.read([early, late], **options)["capacity"].tolist() == [80, 80, 54]
    for update in (late, [early, late]):
        assert next_reading(update, run).rows["capacity"].iloc[-1] == 54
    assert "table 2 has no column 'capacity'" in said([early, text(["date,occupied,open"], [DAYS[2], 53, 54])])


@pytest.mark.parametrize("mark", ["*", " (p)", " [note 3]", "¹", "†*"])
def test_a_date_with_a_footnote_mark(mark):
    marked = [DAYS[0] + mark, DAYS[1], DAYS[2] + mark]
    assert values(across(dates=marked)) == values(down("date,Elm,Fir", marked, ELM, FIR)) == BOTH


def test_no_last_column_is_lost_unsaid():
    for last in ("2024-01-03 at noon", "3 Jan"):
        with pytest.raises(InputError, match="among the dates"):
            values(across(dates=[*DAYS[:2], last]))
    assert "column 'Latest' not taken" in said(across(dates=[*DAYS[:2], "Latest"]))


def test_serial_dates_as_headers():
    assert values(across(dates=[45292, 45293, 45294])) == BOTH
    assert values(down("date,45001,45002", DAYS, ELM, FIR)) == {"45001": ELM, "45002": FIR}


def test_a_raised_digit_is_no_digit():
    assert values(down("date,occupied", DAYS, ["50", "51 ²", "53¹⁴"])) == {"hospital": ELM}
    for cell in ("¹53", "53①", "53₁"):
        with pytest.raises(InputError, match="not a number"):
            values(down("date,occupied", DAYS, [50, 51, cell]))


def test_a_site_with_a_footnote_mark():
    assert values(down("date,ward,occupied", DAYS, ["Elm", "Elm*", "Elm*"], ELM)) == {"Elm": ELM}
    assert len(values(down("date,ward,occupied", DAYS, ["Ward 1", "Ward 1²", "Ward 12"], ELM))["Ward 1"]) == 2


@pytest.mark.parametrize("name", ["No.", "#", "S/N", "Nr", "Sl. No"])
def test_row_numbers_are_no_site(name):
    assert values(down(f"{name},Date,Elm,Fir", [1, 2, 3], DAYS, ELM, FIR)) == BOTH
    assert values(down("Date,Elm,NO", DAYS, ELM, FIR))["NO"] == FIR


def test_figures_below_the_sites_are_no_sites():
    total = ["TOTAL", 70, 73, 74]
    share = ["% occupancy", "82%", "86%", "87%"]
    for foot in ([share], [total, share], [total, ["Capacity", 85, 85, 85], share]):
        assert values(across(*foot)) == BOTH
    assert values(down("Date,Elm,Fir,Full (%)", DAYS, ELM, FIR, [82, 86, 87])) == BOTH


@pytest.mark.parametrize(
    "source",
    [
        down("Date,Elm (%),Fir %", DAYS, ELM, FIR),
        down("Date,Elm,Fir\n,%,%", DAYS, ELM, FIR),
        text(["Ward", *DAYS], ["Elm (%)", *ELM], ["Fir (%)", *FIR]),
        text(["Ward", *DAYS], ["", "%", "%", "%"], ["Elm", *ELM], ["Fir", *FIR]),
        down("date,site,Occupancy (per cent)", DAYS * 2, ["Elm"] * 3 + ["Fir"] * 3, ELM + FIR),
        down("date,site,occupied\n,,%", DAYS * 2, ["Elm"] * 3 + ["Fir"] * 3, ELM + FIR),
        down("date,site,Unit,value", DAYS * 2, ["Elm"] * 3 + ["Fir"] * 3, ["%", "Percent"] * 3, ELM + FIR),
    ],
)
def test_percentages_are_no_beds(source):
    assert (values(source), bayesbed.read(source)["unit"][0]) == (BOTH, "percent")


def test_a_column_of_several_units():
    source = down("date,unit,value", DAYS * 2, ["%"] * 3 + ["beds"] * 3, ELM + FIR)
    with pytest.raises(InputError, match=r"mixes the units.*where="):
        values(source)
    assert said(source, where="unit=%").endswith("in percent.")


def test_a_file_of_fractions_beside_one_of_percent():
    def files(name):
        return [down(f"date,{name}", DAYS[:2], [0.5, 0.51]), down(f"date,{name}", DAYS[1:], ELM[1:])]

    assert values(files("occupancy rate")) == {"hospital": ELM}
    with pytest.raises(InputError, match=r"table 1.*fractions"):
        values(files("occupied"))


@pytest.mark.parametrize("mark", ["x", "X", ":", "n.p.", "Suppressed", "1-4"])
def test_a_suppression_mark_is_missing(mark):
    assert values(down("date,occupied", DAYS, [mark, 51, 53])) == {"hospital": [51, 53]}


def test_a_column_of_crosses_is_no_site():
    assert values(down("date,beds,holiday", DAYS, ELM, ["x", "", ""])) == {"hospital": ELM}


def test_a_line_without_a_site_is_one_bad_row():
    days = pd.date_range(DAYS[0], periods=20).strftime("%F")
    source = text(["Code", "Name", *days], *([code, name, *[5] * 20] for code, name in [("", "All"), "1a", "2b"]))
    assert "left out 1 bad row(s), where there is no site: row 2." in said(source, site="Code", skip_bad_rows=True)
