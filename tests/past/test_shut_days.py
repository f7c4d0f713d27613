"""Wards that are shut on some days of the week. All data is simulated."""

import holidays
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import bayesbed
from bayesbed.core.panel import Panel
from bayesbed.past import shut_days
from bayesbed.past.shut_days import ShutDays

FRIDAY, SUNDAY = "2026-10-23", "2026-10-25"


def ward(weeks, end=FRIDAY, weekdays=(5, 6), level=45, left=0.0):
    days = pd.date_range(end=end, periods=250)
    occupied = level + lfilter([1], [1, -0.8], np.random.default_rng(0).normal(0, 0.3 * level**0.5, len(days)))
    shut = days.day_of_week.isin(weekdays) & (days > days[-1] - pd.Timedelta(weeks=weeks))
    return pd.DataFrame({"date": days, "site": "Ward", "occupied": np.where(shut, left * occupied, occupied).round()})


@pytest.mark.parametrize(("weeks", "end", "weekdays"), [(2, FRIDAY, (5, 6)), (3, SUNDAY, (5, 6)), (4, FRIDAY, (2,))])
def test_open_days_are_forecast_as_if_it_had_never_shut(weeks, end, weekdays):
    newly, never = (bayesbed.forecast(ward(count, end, weekdays)) for count in (weeks, 0))
    shut = newly.dates.day_of_week.isin(weekdays)
    assert (newly.summary()["median"][shut] == 0).all() and not newly.notes
    np.testing.assert_allclose(newly.bands[95][0, ~shut], never.bands[95][0, ~shut], atol=6)
    assert newly.risk()["beds_needed"].item() == pytest.approx(never.risk()["beds_needed"].item(), rel=0.07)


def test_one_empty_weekend_is_no_habit_and_needs_no_more_beds():
    once, never = (bayesbed.forecast(ward(weeks)) for weeks in (1, 0))
    assert once.summary()["median"].min() > 40
    assert once.risk()["beds_needed"].item() == pytest.approx(never.risk()["beds_needed"].item(), rel=0.07)


def test_beds_that_close_with_the_ward_open_again_on_monday():
    table = ward(4, SUNDAY)
    issue = bayesbed.issue(table.assign(capacity=np.where(table["occupied"] > 0, 70, 0)))
    forecast = issue.forecast
    weekend = forecast.dates.day_of_week >= 5
    np.testing.assert_array_equal(np.median(forecast.joint.capacity[0], axis=1), np.where(weekend, 0, 70))
    assert forecast.latest.item() == 0 and forecast.risk()["full"].item() < 0.03
    monday = issue.explanation[issue.explanation["date"] == forecast.dates[0]].set_index("part")["value"]
    assert monday.sum() == pytest.approx(46, abs=4) and monday["weekday"] > 40


@pytest.mark.parametrize("weeks", [3, 99])
def test_a_few_patients_may_stay_over_the_weekend(weeks):
    table = ward(weeks, level=200)
    table.loc[table["occupied"] == 0, "occupied"] = np.resize([9, 19, 8, 12, 25, 24], (table["occupied"] == 0).sum())
    saturday, _, monday = bayesbed.forecast(table).summary()[:3].itertuples()
    assert saturday.low_95 < 12 < saturday.median < 20 < saturday.high_95 < 30 and 190 < monday.median < 210


def shut_on_holidays(end):
    table = ward(99, end)
    table.loc[table["date"].dt.date.isin(holidays.UK(subdiv="ENG", years=(2025, 2026))), "occupied"] = 0
    return table.assign(capacity=np.where(table["occupied"] > 0, 70, 0))


def test_a_ward_that_shuts_on_holidays_is_forecast_shut_on_the_next():
    forecast = bayesbed.forecast(shut_on_holidays("2026-05-18"), holidays="GB-ENG")
    shut = (forecast.dates.day_of_week >= 5) | (forecast.dates == "2026-05-25")
    assert forecast.summary()["median"].to_numpy() == pytest.approx(45 * ~shut, abs=5)
    assert forecast.risk()["beds_needed"].item() < 62 and forecast.risk()["capacity"].item() == 70
    np.testing.assert_array_equal(forecast.capacity[0], 70 * ~shut)


def test_after_a_long_weekend_that_nobody_announced_it_is_likelier_to_open_than_not():
    forecast = bayesbed.forecast(shut_on_holidays("2026-04-06"))
    assert 0.2 < (forecast.samples[0, :, 0] == 0).mean() < 0.5 and "may be shut" in forecast.notes["Ward"]
    assert forecast.summary()["median"][2] == pytest.approx(45, abs=6)


def test_patients_who_are_booked_for_a_shut_day_are_in():
    bookings = pd.DataFrame({"date": ["2026-10-31"], "admissions": 15, "stay": 1})
    medians = bayesbed.forecast(ward(9), bookings=bookings).summary().set_index("date")["median"]
    assert medians[["2026-10-24", "2026-10-31", "2026-11-01"]].tolist() == pytest.approx([0, 14, 0], abs=1)


@pytest.mark.parametrize("end", ["2026-10-21", "2026-10-24"])
def test_a_first_day_without_patients_or_beds_is_neither_the_end_nor_full(end):
    table = ward(0, end).assign(capacity=70)
    table.loc[249, ["occupied", "capacity"]] = 0
    forecast = bayesbed.forecast(table)
    assert 0.05 < (forecast.samples[0, :, 2] < 5).mean() < 0.6 and forecast.notes
    assert forecast.risk()["full"].item() < 0.03 and not forecast.alerts(100, 0.1)


def test_the_weekend_after_a_mistyped_count_is_not_taken_to_be_shut():
    table = ward(0, SUNDAY)
    table.loc[247, "occupied"] = 4500
    assert not ShutDays.of(Panel.from_frame(table), 264).shut.any()


def test_one_slip_on_a_holiday_does_not_shut_a_hospital_on_the_next():
    table = ward(0, "2026-12-21", level=400)
    table.loc[table["date"] == "2026-08-31", "occupied"] = 0
    assert bayesbed.forecast(table, holidays="GB-ENG").summary()["median"].min() > 350


def test_beds_that_were_cut_on_a_shut_day_stay_cut():
    for end in (SUNDAY, "2026-10-28"):
        table = ward(9, end)
        table["capacity"] = table["date"].map({table["date"][0]: 70, pd.Timestamp("2026-10-24"): 48})
        assert (bayesbed.forecast(table).capacity == 48).all()


def test_a_scenarios_patients_are_in_on_a_shut_day():
    scenario = bayesbed.forecast(ward(9), scenario="admissions=+10 on Sat", mean_stay=2).scenario
    assert scenario.summary()["median"][:2].tolist() == pytest.approx([8, 5], abs=1.5)


def test_a_day_that_has_been_seen_open_is_not_shut():
    days = ward(9).set_index("date")["occupied"]
    hours = days.reindex(pd.date_range(days.index[0], "2026-10-24 14:00", freq="h"), method="ffill")
    assert bayesbed.forecast(hours, daily="peak").summary()["low_95"][0] >= days.iloc[-1] > 0


def test_percentages_are_not_read_as_patients():
    assert ShutDays.of(Panel.from_frame(ward(9), unit="percent"), 264) is None


def test_christmas_and_new_year_are_no_habit():
    table = ward(2, end="2026-01-05", weekdays=(3,))
    assert ShutDays.of(Panel.from_frame(table), 264).ahead(249, 14).chance.max() < 0.25


def test_a_small_ward_that_empties_by_chance_is_seldom_taken_to_be_shut():
    counts = np.random.default_rng(0).poisson(3, (20, 1000)).astype(float)
    panel = Panel(tuple(map(str, range(20))), Panel.from_frame(ward(0)).calendar, 0, counts)
    assert np.isnan(ShutDays.of(panel, 1000).taken_out_of(panel).values).mean() < 0.003


def test_the_filter_against_every_sequence_of_habits():
    odds = np.random.default_rng(0).lognormal(1, 2, (1, 31))
    begins = shut_days.BEGINS[2]
    step = np.array([[1 - begins, begins], [shut_days.ENDS, 1 - shut_days.ENDS]])
    total = np.zeros(2)
    for habits in np.ndindex(*[2] * 5):
        total[habits[-1]] += step[(0, *habits[:-1]), habits].prod() * (odds[0, 2::7] ** habits).prod()
    assert shut_days.filtered(odds, np.arange(31) % 7)[0][0, -1] == pytest.approx(total[1] / total.sum())
