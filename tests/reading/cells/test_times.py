"""Times land on their hour, sums need every day, and no count comes from a date that has not come."""

import io

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed import InputError
from bayesbed.core.notices import BayesbedWarning

HOURS = pd.date_range("2024-01-01", periods=240, freq="h")
TODAY = pd.Timestamp.now().normalize()


def days(first, values, **columns):
    dates = pd.date_range(TODAY + pd.Timedelta(days=first), periods=len(values))
    return pd.DataFrame({"date": dates, "site": "Elm", "occupied": values, **columns})


@pytest.mark.parametrize("decimals", [None, 2, 3, 4, 5])
@pytest.mark.parametrize("route", ["serials", "frame", "text", "workbook", "clock"])
def test_spreadsheet_times_land_on_their_hour(decimals, route, tmp_path):
    serials = np.cumsum([45292, *[1 / 24] * 239])
    serials = serials if decimals is None else serials.round(decimals)
    table = pd.DataFrame({"date": serials, "occupied": np.arange(240) % 50})
    if route == "clock":
        table = table.assign(date=HOURS.date, time=(serials + 1e-7) % 1)[["date", "time", "occupied"]].round(6)
        table["time"] = table["time"].map("{:f}".format)
    elif route != "serials":
        table["date"] = pd.Timestamp("1899-12-30") + pd.to_timedelta(serials, "D")
    if route == "workbook":
        table.to_excel(source := tmp_path / "hours.xlsx", index=False)
    else:
        source = table if route == "frame" else io.StringIO(table.to_csv(index=False))
    assert bayesbed.read(source)["date"].tolist() == list(HOURS)


def test_a_stamp_at_the_end_of_its_day_stays_in_it():
    table = pd.DataFrame({"date": HOURS[::24] + pd.Timedelta("23:59:59.997"), "occupied": 5})
    assert bayesbed.read(table)["date"].tolist() == list(HOURS[::24])


def test_a_weekly_sum_needs_every_day_and_has_no_capacity():
    table = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=24), "new": 3.0, "capacity": 9, "heat": 2})
    weeks = bayesbed.read(table.drop(9), value="new", weekly="sum", covariates=["heat"])
    np.testing.assert_array_equal(weeks["occupied"], [21, np.nan, 21, np.nan])
    assert "capacity" not in weeks and set(weeks["heat"]) == {2}
    for options in ({"capacity": 9}, {"unit": "percent"}):
        with pytest.raises(InputError, match="A sum is of"):
            bayesbed.read(table, value="new", weekly="sum", **options)
    hourly = pd.DataFrame({"date": HOURS, "new": 1})
    assert bayesbed.read(hourly, value="new", weekly="sum")["occupied"].tolist() == [168]


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        ([28, 29, 30, 0, 0, 0], [28, 29, 30]),
        ([28, 0, 0, 0, 0, 0], [28]),
        ([28, 29, 29, 29, 29, 29], [28, 29]),
        ([28, 0, 27, 31, 30, 5], [28, 0, 27]),
    ],
)
def test_no_count_is_taken_from_a_template(values, kept):
    with pytest.warns(BayesbedWarning, match="dated after today"):
        table = bayesbed.read(days(-2, values, capacity=[30] * 5 + [24], booked=4), covariates=["booked"])
    assert table["occupied"].dropna().tolist() == kept
    assert table.iloc[-1][["capacity", "booked"]].tolist() == [24, 4]


def test_a_templates_zero_beds_are_no_closure_and_a_closed_ward_stays_empty():
    shut = days(-60, [0] * 64, capacity=0).assign(site="Fir")
    table = bayesbed.read(pd.concat([days(-2, [28, 29, 0, 0, 0, 0], capacity=[30, 30, 0, 0, 0, 0]), shut]))
    assert table.query("site == 'Elm'")["capacity"].tolist() == [30, 30]
    assert table.query("site == 'Fir'")["occupied"].count() == 61


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_the_present_is_that_of_the_datas_own_clock(zone):
    hours = pd.date_range(pd.Timestamp.now(zone).floor("h") - pd.Timedelta(hours=30), periods=60, freq="h")
    table = pd.DataFrame({"date": hours, "occupied": np.arange(60) % 7 + 1})
    assert (
        len(bayesbed.read(table)) == len(bayesbed.read(table.assign(date=hours.tz_localize(None)), timezone=zone)) == 31
    )


def test_stays_are_counted_up_to_the_present_of_their_own_clock():
    hours = pd.date_range(end=pd.Timestamp.now("Pacific/Kiritimati").floor("h"), periods=6, freq="h")
    assert bayesbed.read(pd.DataFrame({"admitted": hours, "discharged": None}), hourly=True)["occupied"].max() == 6


def test_stays_are_counted_up_to_now_and_data_from_the_future_is_refused():
    stays = pd.DataFrame({"admitted": days(-5, [0] * 9)["date"], "discharged": pd.NaT})
    stays.loc[0, "discharged"] = TODAY
    assert bayesbed.read(stays, extract_date=TODAY + pd.Timedelta(days=9))["date"].max() == TODAY
    with pytest.raises(InputError, match="after today"):
        bayesbed.read(days(1, [3, 4, 5]))


def test_a_template_is_no_all_clear(cli):
    days(-120, np.tile([30, 29, 30, 31, 30, 28, 30], 17), capacity=30).to_csv("past.csv", index=False)
    days(-1, [30] + [0] * 20, capacity=30).to_csv("template.csv", index=False)
    assert cli("fit", "past.csv", "--spec", "instant")[0] == 0
    code, _, said = cli("forecast", "run", "template.csv", "--alert", "0.2")
    assert code == 3 and "dated after today" in said
