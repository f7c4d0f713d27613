"""The flow model and its scenarios, against simulated patients and Little's law."""

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed.core.distribution import level
from bayesbed.members.flow.model import flow_at
from bayesbed.members.simulation.flow import in_cohorts

DAYS = pd.date_range("2023-01-02", periods=400)


def patients(stays, rate=12, seed=0):
    """A list of everyone who was in during DAYS, with no discharge for those who still are."""
    rng = np.random.default_rng(seed)
    admitted = DAYS[0] + pd.to_timedelta(np.sort(rng.uniform(-100, 399, rate * 499)), "D").round("min")
    discharged = admitted + pd.to_timedelta(stays(rng, len(admitted)), "D").round("min")
    table = pd.DataFrame({"admitted": admitted, "discharged": discharged.where(discharged < DAYS[-1])})
    return table[~(table["discharged"] < DAYS[0])], discharged[~(discharged < DAYS[0])]


def wards(rate, stay, count, seed=0):
    """Rates and mean stays by day."""
    shape = (len(rate), 1, count)
    rates, hazards = (np.broadcast_to(np.asarray(own, float)[:, None, None], shape) for own in (rate, 1 / stay))
    free = np.full((len(rate), count), 1e9)
    return in_cohorts(np.random.default_rng(seed), rates, hazards, free, np.zeros(count), free)


@pytest.fixture(scope="module")
def counted(quick):
    flow = wards(np.full(400, 40), np.full(400, 6), 2)
    columns = {"occupied": flow.occupied.ravel(), "in": flow.admitted.ravel()}
    table = pd.DataFrame({"date": np.tile(DAYS, 2), "site": np.repeat(["North", "South"], 400), **columns})
    return quick(table, admissions="in", horizon=40)


def rise(forecast):
    return forecast.scenario.samples.mean(1) / forecast.samples.mean(1)


def test_todays_patients_leave_by_their_time_so_far(quick):
    listed, discharged = patients(lambda rng, n: rng.normal(8, 1, n).clip(1))
    run = quick(listed, extract_date=str(DAYS[-1].date()), horizon=10)
    flow = flow_at(run.forecaster.context.history, np.array([len(run.panel) - 1]), 10)
    staying, coming = flow.expected()[:, 0, 0]
    truth = [(discharged > DAYS[-1] + pd.Timedelta(days=h)).sum() for h in range(1, 11)]
    np.testing.assert_allclose(staying, truth, atol=7)  # one hazard for all would keep 27 of them to the end
    assert flow.mean_stay().item() == pytest.approx(8, rel=0.04) and coming[-1] == pytest.approx(96, rel=0.08)
    assert "flow" in run.forecast().weights


def test_long_stays_that_have_not_ended_are_not_taken_for_short_ones(quick):
    listed, _ = patients(lambda rng, n: np.where(rng.random(n) < 0.2, rng.exponential(30, n), rng.exponential(2.5, n)))
    run = quick(listed, extract_date=str(DAYS[-1].date()))
    flow = flow_at(run.forecaster.context.history, np.array([len(run.panel) - 1]), 1)
    assert flow.mean_stay().item() == pytest.approx(8, rel=0.08)
    assert flow.hazard[0, 0, 0] > 0.2 and flow.hazard[0, 0, -1] == pytest.approx(1 / 30, rel=0.3)


def test_the_member_joins_only_where_there_are_flows(quick, steady, counted):
    assert list(quick(steady).forecast().weights.index) == ["structural"]
    assert counted.tables["scores"].set_index("model")["relative_wis"]["flow"] < 0.85


@pytest.mark.parametrize(("change", "rate", "stay"), [("admissions=+10%", 44, 6), ("stay=-0.5d", 40, 5.5)])
def test_a_scenario_follows_the_simulator_to_littles_law(counted, change, rate, stay):
    truth = wards(np.r_[np.full(30, 40), np.full(40, rate)], np.r_[np.full(30, 6), np.full(40, stay)], 2000)
    forecast = counted.forecast(scenario=change)
    np.testing.assert_allclose(rise(forecast)[0], truth.occupied.mean(0)[30:] / 240, atol=0.012)
    assert rise(forecast)[:, -7:].mean() == pytest.approx(rate * stay / 240, abs=0.004)
    np.testing.assert_array_equal(forecast.quantiles, counted.forecast().quantiles)


def test_changes_act_together_at_one_site_and_from_a_date(counted):
    forecast = counted.forecast(
        scenario=["admissions=+20% at north from 2024-02-10", "stay=-10% at North from 2024-02-10"]
    )
    north, south = rise(forecast)
    assert (south == 1).all() and (north[:4] == 1).all() and north[-7:].mean() == pytest.approx(1.08, abs=0.006)
    assert forecast.assumptions[0] == "Admissions are 20% higher at North, from 2024-02-10."


def test_without_flows_a_scenario_asks_for_the_mean_stay(quick, steady, cli):
    quick(steady, out="run")
    code, _, errors = cli("forecast", "run", "--scenario", "admissions=-100%")
    assert code == 2 and "--mean-stay" in errors
    code, output, _ = cli("forecast", "run", "--scenario", "admissions=-100%", "--mean-stay", 2, "--out", "both.csv")
    medians = pd.read_csv("both.csv").query("quantile == 0.5")
    np.testing.assert_allclose(medians["scenario"] / medians["value"], np.exp(-medians["horizon"] / 2), rtol=2e-3)
    assert code == 0 and "The mean stay is now 2 days, as given" in output


@pytest.mark.parametrize(
    "text", ["admissions=10", "beds=+5%", "stay=-9d", "stay=+1d at Nowhere", "stay=+1d from 2030-01-01"]
)
def test_a_scenario_that_makes_no_sense_is_refused(counted, text):
    with pytest.raises(bayesbed.InputError):
        counted.forecast(scenario=text)


def test_the_winter_is_foreseen_a_year_ahead_from_two_years():
    weeks = pd.date_range(end="2025-06-29", periods=104, freq="W-SUN")
    rng = np.random.default_rng(0)
    season = 200 * (1 + 0.15 * np.cos(2 * np.pi * (weeks.day_of_year.to_numpy() - 15) / 365.25))
    table = pd.DataFrame({f"Ward {i}": (season + rng.normal(0, 5, 104)).round(1) for i in range(4)}, weeks)
    forecast = bayesbed.forecast(table, horizon=52, capacity=222)
    peaks = forecast.peak_dates()
    assert peaks.groupby("site")["probability"].sum().to_numpy() == pytest.approx(1)
    assert peaks[peaks["date"].dt.month.isin([11, 12, 1, 2, 3])]["probability"].sum() / 4 > 0.75
    assert level(forecast.quantiles, 0.5)[:, 28].mean() == pytest.approx(230, abs=18)
    winter, summer = (
        bayesbed.forecast(table, horizon=52, capacity=222, window=months) for months in ("dec..feb", "jul..aug")
    )
    assert winter.when == "from 2025-12-07 to 2026-02-22"
    assert (winter.risk()["full"] > 0.4).all() and (summer.risk()["full"] < 0.05).all()
    short = bayesbed.forecast(table[-40:], horizon=52)
    assert forecast.tested == 52 and short.tested < 40 and "ahead have never been tested" in str(short.notices)
    with pytest.raises(bayesbed.InputError, match="longer horizon"):
        bayesbed.forecast(table, horizon=26, window="dec..feb")
