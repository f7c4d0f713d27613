"""Holiday effects, on simulated wards with a planted effect."""

import json

import numpy as np
import pandas as pd
import pytest

from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError
from bayesbed.core.panel import Panel
from bayesbed.past import days_off
from bayesbed.past.history import History
from bayesbed.past.holidays import check_code, holiday_effect, learn_holidays

DAYS = pd.date_range("2021-01-04", "2024-12-29")  # Monday to Sunday
LEARNT = 1092  # three years of whole weeks
SIZES = np.array([0, 0.5, 1, 1, 1.5, 2])


def planted():
    """England's holidays on working days empty a ward by a tenth, which halves with each day after."""
    off = DAYS.isin(pd.to_datetime(list(days_off.public_holidays("GB-ENG", range(2021, 2025))))) & (
        DAYS.day_of_week < 5
    )
    return np.convolve(off, -0.1 * 0.5 ** np.arange(6))[: len(DAYS)]


def wards(effect, seed=0):
    rng = np.random.default_rng(seed)
    course = np.zeros((len(SIZES), len(DAYS)))
    for day in range(1, len(DAYS)):
        course[:, day] = 0.9 * course[:, day - 1] + rng.normal(0, 0.02, len(SIZES)) + rng.normal(0, 0.005)
    return 300 * np.exp(course - 0.08 * (DAYS.day_of_week >= 5) + np.outer(SIZES, effect))


def panel_of(values, dates):
    calendar = Calendar.infer(dates)
    sites = tuple(f"ward {row}" for row in range(len(values)))
    return Panel(sites, calendar, int(calendar.number(dates)[0]), values)


def learnt_effect(panel, length, code="GB-ENG"):
    """Learnt from the first `length` periods, over them all."""
    known = panel.head(length)
    return holiday_effect(learn_holidays(History(known), code), known, len(panel))


def unexplained(found, truth):
    return np.sum((found - truth) ** 2) / np.sum(truth**2)


def test_a_planted_effect_is_forecast_with_each_sites_size():
    values = wards(planted())
    values[np.random.default_rng(1).random(values.shape) < 0.1] = np.nan
    found = learnt_effect(panel_of(values, DAYS), LEARNT)[:, LEARNT:]
    truth = np.outer(SIZES, planted())[:, LEARNT:]
    assert unexplained(found, truth) < 0.1
    assert found.min(1) / found[2].min() == pytest.approx(SIZES, abs=0.25)


def test_the_turn_of_the_year_is_found():
    from_new_year = (DAYS.day_of_year.to_numpy() + 182) % 365 - 183
    dip = -0.15 * np.exp(-(((from_new_year + 3) / 5) ** 2))
    found = learnt_effect(panel_of(wards(dip), DAYS), LEARNT)
    assert unexplained(found, np.outer(SIZES, dip)) < 0.15


@pytest.mark.parametrize(("label", "covers"), [(6, [-6, 1]), (0, [0, 7])])
def test_weekly_means_are_found_whichever_day_labels_them(label, covers):
    def weekly(values):
        return values.reshape(len(values), -1, 7).mean(-1)

    panel = panel_of(weekly(wards(2 * planted())), DAYS[label::7])
    assert learn_holidays(History(panel), "GB-ENG").settings["covers"] == covers
    assert unexplained(learnt_effect(panel, LEARNT // 7), weekly(np.outer(SIZES, 2 * planted()))) < 0.2


def test_hourly_data_gets_the_days_effect():
    hours = pd.date_range(DAYS[0], periods=24 * 400, freq="h")
    values = wards(planted()).repeat(24, axis=1)[:, : len(hours)] * (1 + 0.2 * np.sin(hours.hour.to_numpy() / 3.82))
    values = np.random.default_rng(2).poisson(values).astype(float)
    found = learnt_effect(panel_of(values, hours), len(hours))
    assert unexplained(found[:, 12::24], np.outer(SIZES, planted()[:400])) < 0.25


@pytest.mark.parametrize("seed", range(3))
def test_wards_that_ignore_holidays_get_next_to_no_effect(seed):
    steady = wards(np.zeros(len(DAYS)), seed)
    wave = np.exp(2 * np.sin(np.arange(len(DAYS)) / 29 + seed))
    epidemic = np.random.default_rng(seed).poisson(steady * wave / 10).astype(float)
    for values in (steady, epidemic):
        daily_change = np.diff(np.log1p(values)).std()
        assert np.abs(learnt_effect(panel_of(values, DAYS), LEARNT)).max() < daily_change / 4


@pytest.mark.parametrize("days", [2, 10, 40])
def test_a_history_without_a_holiday_gives_no_effect(days):
    start = DAYS.get_loc("2021-09-15")
    assert not learnt_effect(panel_of(wards(planted())[:, start:], DAYS[start:]), days).any()


@pytest.mark.parametrize("frequency", ["ME", "QE"])
def test_months_and_quarters_get_no_effect(frequency):
    means = pd.DataFrame(wards(planted()).T, DAYS).resample(frequency).mean()
    assert not learnt_effect(panel_of(means.to_numpy().T, means.index), len(means)).any()


def test_a_new_site_gets_the_pooled_effect_and_a_constant_one_none():
    values = wards(planted())
    values[0] = 12
    panel = panel_of(values, DAYS)
    state = learn_holidays(History(panel.select(panel.sites[:-1])), "GB-ENG")
    assert json.loads(json.dumps(state.settings)) == state.settings
    found = holiday_effect(state, panel, len(panel))
    assert not found[0].any()
    assert unexplained(found[-1], planted()) < 0.1


def test_terms_follow_the_places_own_calendar():
    def days_with(code, term):
        dates = pd.date_range("2024-05-01", "2024-05-31")
        terms = days_off.terms(code, Calendar("daily"), Calendar("daily").number(dates), range(1))
        return dates.day[terms[:, days_off.TERMS.index(term)] > 0].tolist()

    assert days_with("DE", "holiday+0") == [1, 9, 20]
    assert days_with(" de-by ", "holiday+0") == [1, 9, 20, 30]
    assert days_with("DE-BY", "bridge day") == [10, 31]
    assert days_with("GB-England", "holiday+0") == [6, 27]


@pytest.mark.parametrize(
    ("code", "message"),
    [("XX", "no country"), ("", "no country"), ("utils", "no country"), ("GB-XYZ", "'ENG'"), ("SG-A", "SG alone")],
)
def test_an_unknown_code_is_refused(code, message):
    with pytest.raises(InputError, match=message):
        check_code(code)


@pytest.mark.parametrize("deepened", [False, True])
def test_a_weekend_deepens_christmas_only_where_it_has_done(deepened):
    """27 and 28 December 2025 are a weekend."""
    dates = pd.date_range("2022-01-01", "2025-12-28")
    week = np.where(dates.day_of_week >= 5, 0.92, 1)
    christmas = np.where((dates.month == 12) & (dates.day >= 23) & (dates.day <= 28), 0.75, 1)
    expected = week * christmas if deepened else np.minimum(week, christmas)
    values = 200 * expected * np.random.default_rng(0).normal(1, 0.01, (1, len(dates)))
    found = week * np.exp(learnt_effect(panel_of(values, dates), len(dates) - 11)[0])
    assert found[-6:] == pytest.approx(expected[-6:], abs=0.025)


def test_days_off_by_custom_count_and_sundays_do_not():
    sweden = days_off.public_holidays("SE", range(2025, 2026))
    assert "2025-06-20" in sweden and "2025-12-24" in sweden
    assert "2025-02-02" not in sweden


@pytest.mark.parametrize(("spread", "share"), [(0, 1), (0.03, 0.5)])
def test_only_a_christmas_that_repeats_is_wholly_taken_out(spread, share):
    from_new_year = (DAYS.day_of_year.to_numpy() + 182) % 365 - 183
    dip = -0.15 * np.exp(-(((from_new_year + 3) / 5) ** 2))
    differing = np.random.default_rng(3).normal(0, spread, len(DAYS)) * (np.abs(from_new_year + 2) < 12)
    found = learnt_effect(panel_of(wards(dip + differing), DAYS), LEARNT)
    assert found[2].min() == pytest.approx(-0.15 * share, abs=0.03)
