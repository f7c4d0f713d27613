"""The simulator: its patient flow against queueing theory, and the variety of what it makes."""

import numpy as np
import pytest

import bayesbed
from bayesbed.core.calendar import FREQUENCIES, Calendar, days_from_easter
from bayesbed.members.simulation.flow import in_cohorts, one_by_one
from bayesbed.members.simulation.randomness import Randomness
from bayesbed.members.simulation.wards import simulate


def cohorts(rate, hazard, pressure=0.0, beds=1e9, steps=400, wards=100):
    everywhere = np.ones((steps, wards))
    rates, hazards = (value * everywhere[:, None] for value in (rate, hazard))
    usual = rate / hazard * everywhere
    return in_cohorts(
        np.random.default_rng(0), rates, hazards, usual, np.full(wards, pressure, float), beds * everywhere
    )


@pytest.fixture(scope="module")
def daily():
    return simulate(np.random.default_rng(0), Calendar("daily"), np.ones(150, bool), 2, 800)


@pytest.mark.parametrize("hazard", [0.2, 3.0])
def test_an_open_ward_is_the_infinite_server_queue(hazard):
    """Its census is Poisson with mean rate · stay, and its autocorrelation is the chance of still being there."""
    flow = cohorts(30 * hazard, hazard)
    assert flow.occupied.mean() == pytest.approx(30, rel=0.02)
    assert flow.occupied.var() == pytest.approx(30, rel=0.06)
    assert flow.admitted.mean() == pytest.approx(30 * hazard, rel=0.02)
    following = np.corrcoef(flow.occupied[:, 1:].ravel(), flow.occupied[:, :-1].ravel())[0, 1]
    assert following == pytest.approx(np.exp(-hazard), abs=0.02)


def test_patients_followed_one_by_one_obey_littles_law():
    flow = one_by_one(np.random.default_rng(0), np.full(20_000, 3.0), mean_stay=7, shape=1.5)
    assert flow.occupied[100:].mean() == pytest.approx(21, rel=0.02)


def test_no_patient_is_lost_or_lacks_a_bed():
    flow = cohorts(6, 0.2, beds=28)
    assert flow.occupied[:, 20:].max() == 28
    assert flow.discharged.min() >= 0
    np.testing.assert_array_equal(np.diff(flow.occupied), (flow.admitted - flow.discharged)[:, 1:])


def test_pressure_steadies_a_ward():
    assert cohorts(6, 0.2, pressure=2).occupied.var() < 0.5 * cohorts(6, 0.2).occupied.var()


def test_a_drift_has_the_stated_variance_memory_and_common_share():
    draw = Randomness(np.random.default_rng(0), 300, 2, np.arange(0, 600, 2.0))
    trait = np.ones((300, 1, 1))
    drift = draw.drift(10 * trait, 0.4 * trait)
    assert drift.var() == pytest.approx(1, abs=0.04)
    assert (drift[..., 5:] * drift[..., :-5]).mean() == pytest.approx(np.exp(-1), abs=0.04)
    assert (drift[:, 0] * drift[:, 1]).mean() == pytest.approx(0.4, abs=0.04)


@pytest.mark.parametrize("name", FREQUENCIES)
@pytest.mark.parametrize("whole", [True, False])
def test_every_frequency_is_seeded_labelled_and_possible(name, whole):
    panel, again = (simulate(np.random.default_rng(1), Calendar(name), np.full(4, whole), 2, 60) for _ in range(2))
    np.testing.assert_array_equal(panel.values, again.values)
    reported = panel.values[np.isfinite(panel.values)]
    assert panel.simulated and len(panel.sites) == 8
    assert reported.min() >= 0
    assert (reported % 1 == 0).all() == whole


def test_wards_are_tiny_large_full_epidemic_and_badly_reported(daily):
    values = daily.values
    level = np.nanmedian(values, axis=1)
    assert level.min() < 4 and level.max() > 1000
    assert ((values == daily.extras["capacity"]).mean(1) > 0.2).any()
    assert (np.nanmax(values, axis=1) > 10 * (level + 5)).any()
    assert np.isnan(values[:, :100]).all(1).any()
    assert 0.2 < np.isfinite(values).all(1).mean() < 0.8


def test_wards_empty_at_christmas_and_easter(daily):
    dates = daily.dates()
    fortnights = (daily.values[:, 28:] + daily.values[:, :-28] + 2) / 2
    relative = np.nanmedian((daily.values[:, 14:-14] + 1) / fortnights, axis=0)
    dates = dates[14:-14]
    assert relative[(dates.month == 12) & (dates.day == 25)].max() < 0.96
    assert relative[days_from_easter(dates) == -1].mean() < 0.995


def test_the_examples_keep_their_values():
    assert bayesbed.example("icu")["occupied"].sum() == 127580
    assert bayesbed.example("psychiatric")["occupied"].sum() == pytest.approx(429866.05, abs=0.005)
