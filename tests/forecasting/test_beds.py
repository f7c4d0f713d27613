"""Beds that move with the patients, and wards that turn them away. All data is simulated."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.signal import lfilter

import bayesbed
from bayesbed.bma.sampling.environment import sampler_environment
from bayesbed.core.turned_away import count_of, full_share, load_behind
from bayesbed.forecasting.beds import ceiling
from bayesbed.forecasting.beds.ahead import BedsAhead
from bayesbed.forecasting.beds.closed_form import fit_moves, move_chances

DAYS = pd.date_range("2024-01-01", periods=300)


def patients(level=400, sd=12, seed=0):
    return (level + lfilter([1], [1, -0.8], np.random.default_rng(seed).normal(0, sd, len(DAYS)))).round()


def ward(occupied, capacity, site="Ward"):
    return pd.DataFrame({"date": DAYS, "site": site, "occupied": occupied, "capacity": capacity})


def following(seed=0):
    occupied = patients(seed=seed)
    return ward(occupied, occupied + np.random.default_rng(seed + 9).integers(8, 30, len(DAYS)), f"Follows {seed}")


def loss_ward(load, beds, days, seed=0, stay=5):
    """Each arrival, one by one, takes a bed if there is one."""
    rng = np.random.default_rng(seed)
    free_from = np.zeros(beds)
    counts = []
    for day in range(days + 30):
        for time in day + np.sort(rng.random(rng.poisson(load / stay))):
            if free_from.min() <= time:
                free_from[free_from.argmin()] = time + rng.exponential(stay)
        counts.append((free_from > day + 1).sum())
    return np.array(counts[30:])


def test_each_site_keeps_its_own_habit():
    fixed = ward(patients(seed=1), 430, "Fixed")
    weekends = ward(patients(200, 3), np.where(DAYS.day_of_week < 5, 260, 230), "Weekends")
    forecast = bayesbed.forecast(pd.concat([fixed, following(), weekends]))
    paths = forecast.paths(500).set_index("site")
    risk = forecast.risk().set_index("site")

    assert (paths["capacity"]["Fixed"] == 430).mean() > 0.97 and risk["full"]["Fixed"] > 0.2
    free = (paths["capacity"] - paths["value"])["Follows 0"]
    assert 5 <= free.quantile(0.05) < free.quantile(0.95) <= 36 and risk["full"]["Follows 0"] < 0.05
    assert risk["beds_to_open"]["Follows 0"] == risk["beds_needed"]["Follows 0"] - risk["capacity"]["Follows 0"] > 0
    by_day = paths.loc["Weekends"].groupby("date")["capacity"].median()
    np.testing.assert_allclose(by_day, np.where(by_day.index.day_of_week < 5, 260, 230), atol=4)


def test_stated_beds_are_obeyed(quick):
    run = quick(following(), horizon=6)
    plan = pd.DataFrame({"date": [DAYS[-1] + pd.Timedelta(days=3)], "site": "Follows 0", "capacity": 300})
    beds = run.forecast(plan.assign(occupied=np.nan)).joint.capacity[0]
    assert beds[:2].std(1).min() > 5 and (beds[2:] == 300).all()
    assert (run.forecast(capacity=777).paths(50)["capacity"] == 777).all()


@pytest.mark.parametrize(("load", "beds"), [(3, 5), (18, 20), (60, 20), (790, 800), (9000, 800)])
def test_erlangs_formula_against_the_cut_poisson(load, beds):
    counts = np.arange(beds + 1)
    log_chance = stats.poisson.logpmf(counts, load)
    chance = np.exp(log_chance - log_chance.max())
    chance /= chance.sum()
    mean, variance = count_of(np.array([load], float), np.array([beds], float))
    assert full_share(np.array([load], float), np.array([beds], float)) == pytest.approx(chance[-1], rel=1e-4)
    assert mean == pytest.approx(chance @ counts, rel=1e-4)
    if load < 1000:
        assert variance == pytest.approx(chance @ counts**2 - (chance @ counts) ** 2, rel=1e-5)
        assert load_behind(mean, np.array([beds], float)) == pytest.approx(load, rel=1e-4)


@pytest.mark.parametrize(("beds", "admissions"), [(24, 0), (90, 0), (20, -20)])
def test_a_full_wards_count_is_censored_demand(beds, admissions):
    table = ward(loss_ward(40, 20, len(DAYS)), 20)
    plan = pd.DataFrame({"date": [DAYS[-1] + pd.Timedelta(days=1)], "site": "Ward", "capacity": beds})
    forecast = bayesbed.forecast(pd.concat([table, plan]), scenario=f"admissions={admissions:+}%", mean_stay=5).scenario
    truth = loss_ward(40 * (1 + admissions / 100), beds, 1400, seed=1)
    assert forecast.risk()["full"].item() == pytest.approx((truth == beds).reshape(-1, 14).any(1).mean(), abs=0.04)
    assert forecast.samples[0, :, -1].mean() == pytest.approx(truth.mean(), rel=0.25 if beds == 90 else 0.03)


@pytest.mark.parametrize("days_ago", [3, 10])
def test_a_full_ward_that_has_just_got_more_beds_is_still_full(days_ago):
    counts = np.append(loss_ward(32, 20, len(DAYS) - days_ago), loss_ward(32, 24, days_ago, seed=1))
    beds = np.repeat([20, 24], [len(DAYS) - days_ago, days_ago])
    assert bayesbed.forecast(ward(counts, beds)).risk()["full"].item() > 0.8


def test_a_full_ward_needs_the_beds_that_its_demand_would_fill():
    needed = [
        bayesbed.forecast(ward(loss_ward(45, 30, len(DAYS), seed), 30)).risk()["beds_needed"] for seed in range(4)
    ]
    peaks = loss_ward(45, 99, 1400).reshape(-1, 7).max(1)  # the second week is at the full demand
    assert np.mean(needed) == pytest.approx(np.quantile(peaks, 0.95), rel=0.1)


def test_those_who_were_turned_away_are_not_in_the_ward():
    table = ward(loss_ward(40, 20, len(DAYS)), 20)
    none = bayesbed.forecast(table, scenario="admissions=-100%", mean_stay=5).scenario
    more = bayesbed.forecast(table, scenario="capacity=+40").scenario
    still_in = np.exp(-np.arange(1, 5) / 5)
    assert none.samples[0, :, :4].mean(0) == pytest.approx(20 * still_in, abs=1.5)
    assert none.risk()["full"].item() < 0.05
    assert more.samples[0, :, :4].mean(0) == pytest.approx(40 - 20 * still_in, abs=3)


@pytest.mark.parametrize("count_too", [False, True])
def test_a_startling_capacity_is_doubted(quick, count_too):
    table = ward(patients(250, 4), 360.0)
    table.loc[len(DAYS) - 1, ["occupied", "capacity"]] = (170, 220) if count_too else (250, 252)
    forecast = quick(table).forecast()
    assert "latest capacity" in forecast.notes["Ward"] and (forecast.joint.capacity[0, 0] == 360).mean() == 0.5
    assert forecast.risk()["full"].item() < (0.05 if count_too else 0.5)


def test_no_beds_under_a_ward_of_patients_are_doubted(quick):
    table = ward(patients(250, 4), 360.0)
    table.loc[len(DAYS) - 1, "capacity"] = 0
    forecast = quick(table).forecast()
    assert "latest capacity" in forecast.notes["Ward"] and forecast.risk()["full"].item() == pytest.approx(
        0.5, abs=0.02
    )


@pytest.mark.parametrize(("beds", "alerts"), [(12, ["Ward"]), (23, [])])
def test_a_doubted_capacity_alerts_if_the_count_is_past_it(quick, beds, alerts):
    table = ward(patients(20, 0.3), 45.0)
    table.loc[len(DAYS) - 1, "capacity"] = beds
    assert quick(table).forecast().alerts(95, 0.6) == alerts


def test_a_return_that_lacks_some_wards_raises_no_alert(quick):
    table = ward(patients(640, 6), 876.0)
    table.loc[len(DAYS) - 1, ["occupied", "capacity"]] = 400, 535
    assert quick(table).forecast().alerts(100, 0.1) == []


def test_one_zero_is_no_all_clear_for_a_full_ward(quick):
    table = ward(patients(72, 2), 73)
    table.loc[len(DAYS) - 1, "occupied"] = 0
    forecast = quick(table).forecast()
    assert np.median(forecast.samples[0, :, 0]) > 65
    assert forecast.alerts(100, 1.1 * forecast.risk()["full"].item()) == ["Ward"]


@pytest.mark.parametrize(("share", "days_ago"), [(0.5, 5), (0.7, 10), (0.5, 21), (2, 10)])
def test_a_resized_ward_stays_at_its_new_size(quick, share, days_ago):
    size = np.where(np.arange(len(DAYS)) >= len(DAYS) - days_ago, share, 1)
    forecast = quick(ward((size * patients(200, 4)).round(), size * 260)).forecast()
    low, median, high = np.quantile(forecast.samples[0, :, -1], [0.025, 0.5, 0.975]) / share
    assert median == pytest.approx(200, abs=10) and high - low < 60 and forecast.risk()["full"].item() < 0.1


@pytest.mark.parametrize("days", [297, 300], ids=["weekdays", "into a weekend"])
def test_zeros_in_open_beds_may_be_missing_reports(quick, days):
    table = ward(patients(70, 1), 90)[:days].copy()
    table.loc[days - 3 :, "occupied"] = 0
    assert 0.3 < (quick(table).forecast().samples[0, :, 0] > 50).mean() < 0.7
    table.loc[days - 3 :, "capacity"] = 0
    assert quick(table).forecast().samples.max() == 0


def test_the_ceilings_filter_against_every_sequence_of_states():
    class Record:
        full = np.array([[1, 0, 1, 0, 0, 1]], bool)
        above = np.array([[0, 0, 0, 1, 0, 0]], bool)

    share = np.array([0.7, 0.3])
    step = (1 - ceiling.CHANGE) * np.eye(2) + ceiling.CHANGE * share
    above = np.array([ceiling.ABOVE_WITHOUT, ceiling.ABOVE_WITH_CEILING])
    total = np.zeros(2)
    for states in np.ndindex(*[2] * 7):
        seen = np.where(Record.above[0], above[[*states[:6]]], np.where(Record.full[0], 1 - above[[*states[:6]]], 1))
        total[states[-1]] += share[states[0]] * seen.prod() * step[states[:-1], states[1:]].prod()
    assert ceiling.filtered(Record, 0.3).item() == pytest.approx(total[1] / total.sum())


def test_nuts_agrees_with_the_closed_form(quick):
    run = quick(pd.concat([following(0), following(1)]))
    record = BedsAhead(run.forecaster).record(len(DAYS) - 1)
    with run.beds_model, sampler_environment():
        draws = pm.sample(300, tune=300, chains=1, nuts_sampler="numpyro", random_seed=0, progressbar=False)
        mean = draws["posterior"].to_dataset().as_numpy().mean(["chain", "draw"])
    moves = fit_moves(record)
    np.testing.assert_allclose(mean["weights"], moves.weights, atol=0.06)
    np.testing.assert_allclose(mean["noise"], moves.noise, rtol=0.06)
    np.testing.assert_allclose(mean["move_chance"], move_chances(record), atol=0.03)
