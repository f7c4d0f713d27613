"""The structural member, on simulated wards."""

import numpy as np
import pytest
from scipy.special import stdtrit

from bayesbed.core.calendar import FREQUENCIES, Calendar
from bayesbed.core.distribution import MEMBER_DF
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.structural import Structural, kalman
from bayesbed.past.context import Context


def context_of(values, frequency="daily"):
    calendar = Calendar(frequency)
    start = round(50 * calendar.per_year)
    return Context(Panel(tuple(f"ward {row}" for row in range(len(values))), calendar, start, values))


def predict(context, origins, horizon):
    member = Structural("structural", Spec.load().changed({"horizon": horizon}))
    return member.predict(State("structural"), context, np.array(origins))


def median(values, horizon, frequency="daily"):
    """In beds, from the end of the data."""
    context = context_of(values, frequency)
    return context.history.root.inverse(predict(context, [values.shape[1] - 1], horizon).location[:, 0])


def conditioned(setting, values, horizon):
    """The mean and variance of the next values, in units, from the joint normal distribution of them all."""
    length = len(values) + horizon
    time = np.arange(length)
    apart = np.abs(time[:, None] - time)
    slopes = setting.slope / (1 - kalman.DAMPING**2) * kalman.DAMPING**apart
    summing = np.tri(length, k=-1)
    covariance = summing @ (slopes + setting.level * np.eye(length)) @ summing.T
    covariance += setting.memory**apart / (1 - setting.memory**2) + setting.noise * np.eye(length)
    covariance += 1e7  # the unknown first level
    seen = np.flatnonzero(np.isfinite(values))
    ahead = time[len(values) :]
    weights = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[np.ix_(seen, ahead)])
    return values[seen] @ weights, covariance[ahead, ahead] - (weights * covariance[np.ix_(seen, ahead)]).sum(0)


@pytest.mark.parametrize("setting", [*kalman.SETTINGS[::5], kalman.SETTINGS[-1]])
def test_a_filter_agrees_with_gaussian_conditioning(setting):
    values = 20 + np.random.default_rng(0).normal(size=(1, 40)).cumsum(1)
    values[0, [0, 7, 20, 21, 22, 39]] = np.nan
    no_outliers = np.full(values.shape, 10.0)
    found = kalman.forecast(values, no_outliers, np.array([39]), 6, (setting,))
    mean, variance = conditioned(setting, values[0], 6)
    assert found.mean[0, 0] == pytest.approx(mean, abs=1e-4)
    assert found.variance[0, 0] / found.variance[0, 0, 0] == pytest.approx(variance / variance[0], rel=1e-4)


def test_the_bank_is_the_mixture_of_its_filters():
    """After one value every setting is as likely as the others."""
    values = np.array([[30.0]])
    arguments = (values, np.ones((1, 1)), np.array([0]), 5)
    each = [kalman.forecast(*arguments, (setting,)).variance for setting in kalman.SETTINGS]
    assert kalman.forecast(*arguments).variance == pytest.approx(np.mean(each, axis=0))


@pytest.mark.parametrize(
    ("frequency", "length", "horizon"),
    [("hourly", 700, 200), ("daily", 900, 366), ("weekly", 170, 60), ("monthly", 50, 14), ("quarterly", 30, 9)],
)
def test_a_forecast_uses_nothing_after_its_origin(frequency, length, horizon):
    rng = np.random.default_rng(1)
    season = FREQUENCIES[frequency].per_year
    values = rng.poisson(60 + 15 * np.sin(2 * np.pi * np.arange(length) / season), (3, length)).astype(float)
    values[rng.random(values.shape) < 0.1] = np.nan
    values[2, : length // 2] = np.nan
    context = context_of(values, frequency)
    origins = [5, length // 3, length // 2 + 4, length - 9]
    together = predict(context, origins, horizon)
    for place, origin in enumerate(origins):
        alone = predict(context.as_of(origin), [origin], horizon)
        np.testing.assert_allclose(np.array(alone)[:, :, 0], np.array(together)[:, :, place], rtol=1e-7)
    begun = context.history.count[:, origins] > 0
    assert (np.isfinite(together.location).all(-1) == begun).all()
    assert (together.scale[begun] > 0).all()


def test_a_site_that_has_not_begun_changes_nothing():
    values = np.random.default_rng(2).poisson(40, (3, 200)).astype(float)
    values[2, :150] = np.nan
    with_it = predict(context_of(values), [100], 7)
    without = predict(context_of(values[:2]), [100], 7)
    np.testing.assert_allclose(np.array(with_it)[:, :2], without)


@pytest.mark.parametrize(
    ("frequency", "cycle", "cycles"), [("hourly", 24, 14), ("hourly", 168, 12), ("daily", 7, 8), ("monthly", 12, 8)]
)
def test_a_planted_season_is_found(frequency, cycle, cycles):
    length = cycle * cycles
    expected = 200 * (1 + 0.2 * np.sin(2 * np.pi * np.arange(length + cycle) / cycle))
    values = expected[:length] + np.random.default_rng(3).normal(0, 4, (4, length))
    assert np.abs(median(values, cycle, frequency) - expected[length:]).mean() < 6  # a flat forecast misses by 25


def test_a_new_site_borrows_the_weekday_pattern_of_the_others():
    expected = 100 * np.resize([1, 1.05, 1.05, 1, 0.95, 0.8, 0.8], 217)
    values = expected[:210] + np.random.default_rng(4).normal(0, 2, (6, 210))
    values[0, :207] = np.nan
    assert np.corrcoef(median(values, 7)[0], expected[210:])[0, 1] > 0.9


def test_a_small_site_follows_the_wave_of_the_others():
    wave = np.exp(3 * np.sin(np.arange(314) / 22))
    expected = np.array([2, *[60] * 5])[:, None] * wave
    values = np.random.default_rng(5).poisson(expected).astype(float)
    origins = np.arange(150, 300, 5)

    def miss(context):
        truth = context.history.root.forward(expected[0, origins + 14])
        return np.abs(predict(context, origins, 14).location[0, :, -1] - truth).mean()

    assert miss(context_of(values)) < 0.8 * miss(context_of(values[:1]))


def test_a_jump_is_doubted_once_and_then_believed():
    values = np.random.default_rng(6).normal(100, 2, (1, 300)).cumsum(1) - 100 * np.arange(300)
    level = values[0, -4]
    values[0, -3:] += 60
    assert median(values[:, :-2], 1)[0, 0] < level + 12
    assert median(values, 1)[0, 0] > level + 45


def test_intervals_cover_a_steady_ward():
    rng = np.random.default_rng(7)
    values = np.full((30, 414), 40.0)
    for day in range(1, 414):
        values[:, day] = rng.binomial(values[:, day - 1].astype(int), 0.8) + rng.poisson(8, 30)
    context = context_of(values)
    origins = np.arange(200, 400, 10)
    forecast = predict(context, origins, 14)
    errors = context.history.rooted[:, origins[:, None] + np.arange(1, 15)] - forecast.location
    assert np.mean(np.abs(errors) < stdtrit(MEMBER_DF, 0.9) * forecast.scale) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("beds", [0.0, 12.0])
def test_a_constant_site_stays_so_and_leaves_the_others_alone(beds):
    values = np.random.default_rng(8).poisson(50, (3, 500)).astype(float)
    values[0] = beds
    forecast = median(values, 14)
    assert forecast[0] == pytest.approx(beds, abs=0.2)
    assert forecast[1:] == pytest.approx(median(values[1:], 14), abs=1)


def test_a_ward_that_has_begun_to_empty_at_weekends_is_followed():
    values = np.random.default_rng(9).normal(30, 1.5, (1, 203)).round()
    left = np.where(np.isin(np.arange(35) % 7, (2, 3)), 0.4, 1)
    values[0, -35:] = np.round(values[0, -35:] * left)
    assert median(values, 7)[0] == pytest.approx(30 * left[:7], abs=3)


def test_a_past_shock_is_not_taken_for_a_season():
    season = 1 + 0.05 * np.cos(2 * np.pi * np.arange(114) / 12)
    values = 400 * season[:108] * np.random.default_rng(10).normal(1, 0.015, (8, 108))
    values[:, 86:108] *= 1 - 0.35 * 0.7 ** np.arange(22)  # from the March before last
    assert median(values, 6, "monthly").mean(0) == pytest.approx(400 * season[108:], rel=0.025)
