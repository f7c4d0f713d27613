"""Wards that are shut on some days of the week. All data is simulated."""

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


def test_a_few_patients_may_stay_over_the_weekend():
    summary = bayesbed.forecast(ward(4, level=200, left=0.05)).summary()
    assert summary["median"][:3].tolist() == pytest.approx([10, 10, 200], rel=0.11)


def test_christmas_and_new_year_are_no_habit():
    table = ward(2, end="2026-01-05", weekdays=(3,))
    assert ShutDays.of(Panel.from_frame(table)).ahead(249, 14).chance.max() < 0.25


def test_a_small_ward_that_empties_by_chance_keeps_its_zeros():
    counts = np.random.default_rng(0).poisson(1.5, (20, 1000)).astype(float)
    panel = Panel(tuple(map(str, range(20))), Panel.from_frame(ward(0)).calendar, 0, counts)
    assert np.isnan(ShutDays.of(panel).taken_out_of(panel).values).sum() < 0.01 * (counts == 0).sum()


def test_the_filter_against_every_sequence_of_habits():
    odds = np.random.default_rng(0).lognormal(1, 2, (1, 31))
    step = np.array([[0.99, 0.01], [shut_days.ENDS, 1 - shut_days.ENDS]])
    total = np.zeros(2)
    for habits in np.ndindex(*[2] * 5):
        total[habits[-1]] += step[(0, *habits[:-1]), habits].prod() * (odds[0, 2::7] ** habits).prod()
    assert shut_days.filtered(odds, np.full(31, 0.01))[0, -1] == pytest.approx(total[1] / total.sum())
