"""Days become weeks and hours become days, whatever the order and slicing of the rows."""

import numpy as np
import pandas as pd
import pytest
from readings import first_reading, next_reading

import bayesbed
from bayesbed.reading.coarsen import coarsen
from bayesbed.reading.description import Description

PEAK = Description(weekly="peak")


def reports(first, periods, freq, start=0.0):
    dates = pd.date_range(first, periods=periods, freq=freq, unit="s")
    return pd.DataFrame({"date": dates, "site": "A", "occupied": start + np.arange(periods)})


def test_weekly_reports_are_their_weeks_before_or_after_days():
    rows = pd.concat(
        [reports("2024-01-07", 3, "7D", 100), reports("2024-01-22", 14, "D"), reports("2024-02-11", 2, "7D", 200)]
    )
    weeks = coarsen(rows.sample(frac=1, random_state=0), Description(weekly="mean"))
    assert weeks["occupied"].tolist() == [100, 101, 102, 3, 10, 200, 201]
    assert weeks["date"].tolist() == list(pd.date_range("2024-01-07", periods=7, freq="7D"))


@pytest.mark.parametrize("days", range(1, 7))
def test_an_open_week_is_no_weekly_report(days):
    rows = pd.concat([reports("2024-01-07", 3, "7D", 100), reports("2024-01-22", days, "D")])
    assert coarsen(rows, PEAK)["occupied"].tolist() == [100, 101, 102]


def test_a_unit_survives_a_second_reading():
    table = bayesbed.read(reports("2024-01-01", 9, "D", 80), unit="percent")
    pd.testing.assert_frame_equal(bayesbed.read(table), table)
    assert set(table["unit"]) == {"percent"}


def test_hours_become_days_by_peak_mean_or_a_chosen_time():
    hours = reports("2024-01-01 20:00", 4 + 48 + 15, "h", 20.0)  # each value is the hours since 1 January
    peak = bayesbed.read(hours, daily="peak")
    assert (peak["date"].dt.day.tolist(), peak["occupied"].tolist()) == ([2, 3], [47, 71])
    assert bayesbed.read(hours, daily="mean")["occupied"].tolist() == [35.5, 59.5]
    assert bayesbed.read(hours, census_at="8:00")["occupied"].tolist() == [32, 56, 80]
    pd.testing.assert_frame_equal(bayesbed.read(hours), hours)


def test_weeks_are_made_of_the_days():
    hours = reports("2024-01-01", 24 * 15, "h")
    assert bayesbed.read(hours, daily="peak", weekly="mean")["occupied"].tolist() == [95, 95 + 168]
    assert bayesbed.read(hours, weekly="peak")["occupied"].tolist() == [167, 167 + 168]


def test_flows_add_up_over_days_and_weeks():
    hours = reports("2024-01-01", 24 * 15, "h").assign(came=1)
    for options, total in (({"daily": "peak"}, 24), ({"census_at": "12:00"}, 24), ({"weekly": "mean"}, 168)):
        assert set(bayesbed.read(hours, admissions="came", **options)["admissions"].dropna()) == {total}


def test_a_few_readings_a_day_are_a_question():
    readings = reports("2024-01-01 00:05", 12, "6h")
    with pytest.raises(bayesbed.InputError, match=r"daily='peak'.*census_at="):
        bayesbed.read(readings)
    assert bayesbed.read(readings, census_at="12:00")["occupied"].tolist() == [2, 6, 10]
    with pytest.raises(bayesbed.InputError, match="no reading within an hour of 9:00"):
        bayesbed.read(readings, census_at="9:00")


def test_a_time_of_day_does_not_make_days_hourly():
    days = reports("2024-01-01", 9, "D")
    timed = days.assign(date=days["date"] + pd.to_timedelta(np.arange(9) + 7, "h"))
    pd.testing.assert_frame_equal(bayesbed.read(timed), days)


@pytest.mark.parametrize("options", [{}, {"daily": "peak"}, {"census_at": "12:00"}])
def test_hours_may_come_one_at_a_time(options):
    hours = reports("2024-01-01", 72, "h")
    first = first_reading(hours[:60], **options)
    rows = first.rows
    for i in range(60, 72):
        rows = pd.concat([rows, next_reading(hours[i : i + 1], first, rows).rows])
    pd.testing.assert_frame_equal(coarsen(rows, first.description), bayesbed.read(hours, **options))


@pytest.mark.parametrize("stamp", ["wall clock", "offset", "utc"])
def test_clock_changes(stamp):
    def read(first):
        local = pd.date_range(first, periods=72, freq="h", tz="Europe/London")
        dates = {"wall clock": local.tz_localize(None), "offset": local, "utc": local.tz_convert("UTC")}[stamp]
        table = pd.DataFrame({"date": dates.astype(str), "occupied": 100 - np.arange(72)})
        return bayesbed.read(table, timezone="Europe/London" if stamp == "utc" else None).set_index("date")["occupied"]

    assert read("2024-10-26")["2024-10-27 00:00":"2024-10-27 02:00"].tolist() == [76, 75, 73]
    assert read("2024-03-30")["2024-03-31 00:00":"2024-03-31 02:00"].to_dict() == {
        pd.Timestamp("2024-03-31 00:00"): 76,
        pd.Timestamp("2024-03-31 02:00"): 75,
    }


def test_another_hour_reported_twice_is_an_error():
    hours = reports("2024-01-01", 48, "h")
    with pytest.raises(bayesbed.InputError, match="different values of occupied on 2024-01-01 01:00"):
        bayesbed.read(pd.concat([hours, hours[1:2].assign(occupied=9)]))


def test_local_midnights_in_utc_need_their_zone():
    days = reports("2024-03-25", 14, "D")
    stored = days.assign(date=days["date"].dt.tz_localize("Europe/London").dt.tz_convert("UTC"))
    with pytest.raises(bayesbed.InputError, match="timezone="):
        bayesbed.read(stored)
    pd.testing.assert_frame_equal(bayesbed.read(stored, timezone="Europe/London"), days)


def test_times_in_a_column_of_their_own():
    hours = reports("2024-01-01", 48, "h")
    clock = hours["date"].dt
    for name, times in (("Hour", clock.hour), ("Time", clock.strftime("%I:%M %p")), ("Uhr", clock.time)):
        table = pd.DataFrame({"date": clock.date, name: times, "A": hours["occupied"], "B": 1.0})
        pd.testing.assert_frame_equal(bayesbed.read(table).head(48), hours)


def test_weeks_may_end_on_any_day():
    days = pd.date_range("2024-01-03", "2024-02-02")  # a Wednesday to a Friday
    table = pd.DataFrame({"date": days, "occupied": days.day_of_year})
    weeks = bayesbed.read(table, weekly="mean", week_ends="saturday")
    assert weeks["date"].dt.day.tolist() == [13, 20, 27] and weeks["occupied"].tolist() == [10, 17, 24]
    working = bayesbed.read(table[days.day_of_week < 5], weekly="peak", week_ends="Sat")
    assert working["occupied"].tolist() == [12, 19, 26, 33]


def test_a_weeks_capacity_is_like_its_occupancy_unless_it_has_changed():
    days = pd.date_range("2024-01-01", periods=28)
    capacity = [100] * 7 + [107, 107, 107, 107, 107, 100, 100] + [100] * 7 + [100, 100, 100, 60, 60, 60, 60]
    weeks = bayesbed.read(pd.DataFrame({"date": days, "occupied": 50, "capacity": capacity}), weekly="mean")
    assert weeks["capacity"].tolist() == [100, 105, 100, 60]
