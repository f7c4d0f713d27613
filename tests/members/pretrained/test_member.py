"""The pretrained member with its shipped weights, on wards simulated here and not by the simulator that taught it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayesbed.core.calendar import FREQUENCIES, Calendar
from bayesbed.core.distribution import LEVELS, MEMBER_DF
from bayesbed.core.errors import InputError
from bayesbed.core.panel import Panel
from bayesbed.core.spec import MAX_HORIZON, Spec
from bayesbed.members.pretrained import forecast, training
from bayesbed.members.pretrained.__main__ import main
from bayesbed.members.pretrained.forecast import WEIGHTS, read_weights
from bayesbed.members.pretrained.member import Pretrained
from bayesbed.members.simulation.wards import simulate
from bayesbed.past.context import Context


def context_of(values, frequency="daily", unit="beds", **extras):
    calendar = Calendar(frequency)
    sites = tuple(f"ward {row}" for row in range(len(values)))
    return Context(Panel(sites, calendar, round(50 * calendar.per_year), np.asarray(values, float), extras, unit))


def predict(context, origins, horizon, state=None):
    pretrained = Pretrained("pretrained", Spec.load().changed({"horizon": horizon}))
    return pretrained.predict(state or read_weights(WEIGHTS), context, np.array(origins))


def errors(context, origins, horizon=14):
    """Of the median, in beds."""
    truth = context.panel.values[:, np.array(origins)[:, None] + np.arange(1, horizon + 1)]
    return truth - context.history.root.inverse(predict(context, origins, horizon).location)


def queue(rate, stay=6, seed=0):
    """The census and admissions of wards whose patients each leave with the chance 1 / stay."""
    rng = np.random.default_rng(seed)
    admitted = rng.poisson(rate)
    occupied = np.empty(rate.shape)
    present = rng.poisson(rate[:, 0] * stay)
    for day in range(rate.shape[1]):
        occupied[:, day] = present = rng.binomial(present, 1 - 1 / stay) + admitted[:, day]
    return occupied, admitted.astype(float)


@pytest.mark.parametrize("name", FREQUENCIES)
def test_nothing_after_the_origin_is_read(name):
    length = min(FREQUENCIES[name].usual_record, 500)
    panel = simulate(np.random.default_rng(2), Calendar(name), np.ones(12, bool), 1, length)
    assert all(np.isfinite(extra).any() for extra in panel.extras.values())
    origins = [2, 9, length // 2, length - 3]
    whole = predict(Context(panel), origins, 14)
    for column, origin in enumerate(origins):
        extras = {key: grid[:, : origin + 1] for key, grid in panel.extras.items()}
        alone = predict(Context(replace(panel, extras=extras)).as_of(origin), [origin], 14)
        np.testing.assert_allclose(np.array(alone)[:, :, 0], np.array(whole)[:, :, column], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", FREQUENCIES)
def test_every_horizon_has_a_forecast_whatever_the_history(name):
    values = np.random.default_rng(0).poisson(40, (5, 30)).astype(float)
    values[1] = 0
    values[2, :-1] = np.nan
    values[3, 3:] = np.nan
    values[4] = np.nan
    context = context_of(values, name)
    location, scale = predict(context, [29], MAX_HORIZON)
    assert np.isnan(location[4]).all()
    assert np.isfinite(location[:4]).all() and (scale[:4] > 0).all()
    beds = context.history.root.inverse(location[:, 0])
    assert np.abs(beds[0] - 40).max() < 15
    assert beds[1, :14].max() < 0.5


def test_blocks_and_the_order_of_sites_make_no_difference(monkeypatch):
    values = queue(np.full((7, 200), 5.0))[0]
    together = predict(context_of(values), [150, 199], 14)
    monkeypatch.setattr(forecast, "_MOST_TARGETS", 3 * 14)
    monkeypatch.setattr(forecast, "_FEWEST_ORIGINS", 1)
    in_blocks = predict(context_of(values[::-1]), [150, 199], 14)
    np.testing.assert_allclose(np.array(in_blocks)[:, ::-1], together, rtol=1e-4)


def test_a_fraction_is_forecast_as_its_percentage_is():
    percent = queue(np.full((2, 120), 12.0))[0].clip(max=99) + 0.5
    contexts = [context_of(percent, unit="percent"), context_of(percent / 100, unit="fraction")]
    high = [context.history.root.inverse(sum(predict(context, [119], 14))) for context in contexts]
    np.testing.assert_allclose(high[0], 100 * high[1], rtol=1e-3)


def test_a_steady_ward_is_forecast_nearly_as_well_as_theory_allows():
    values = queue(np.full((8, 700), 8.0))[0]
    origins = np.arange(300, 680, 9)
    truth = values[:, origins[:, None] + np.arange(1, 15)]
    best = 48 + (values[:, origins, None] - 48) * (5 / 6) ** np.arange(1, 15)
    context = context_of(values)
    assert np.abs(errors(context, origins)).mean() < 1.05 * np.abs(truth - best).mean()
    location, scale = predict(context, origins, 14)
    inside = np.abs(context.history.root.forward(truth) - location) < scale * stats.t.ppf(0.9, MEMBER_DF)
    assert inside.mean() == pytest.approx(0.8, abs=0.04)


def test_three_weeks_are_enough_to_follow_the_week():
    week = np.array([0, 12, 16, 15, 6, -22, -27])
    values = np.round(200 + np.tile(week, 5) + np.random.default_rng(0).normal(0, 3, (1, 35)))
    assert np.abs(errors(context_of(values), [20])).mean() < 0.55 * np.abs(week).mean()


def test_a_year_ahead_beats_last_years_values():
    season = 1 + 0.15 * np.cos(2 * np.pi * np.arange(7 * 312) / 365.25)
    values = queue(np.tile(20 * season, (6, 1)))[0].reshape(6, -1, 7).mean(-1)
    origins = np.arange(170, 260, 11)
    targets = origins[:, None] + np.arange(1, 53)
    last_year = np.abs(values[:, targets] - values[:, targets - 52]).mean()
    assert np.abs(errors(context_of(values, "weekly"), origins, 52)).mean() < 0.9 * last_year


def test_christmas_is_remembered_across_summers_without_reports():
    context = context_of(np.zeros((6, 1480)))
    dates = context.panel.dates()
    christmas = (dates.month == 12) & (dates.day >= 23) & (dates.day <= 26)
    values = queue(np.full((6, 1480), 80.0))[0] - 110 * christmas
    values[:, (dates.month > 3) & (dates.month < 12)] = np.nan
    origin = np.flatnonzero(christmas)[-4] - 3
    assert np.abs(errors(context_of(values), [origin])[:, 0, 2:6].mean()) < 45


def test_other_sites_tell_a_small_ward_of_a_wave():
    wave = np.exp(1.3 * np.sin(np.arange(600) / 28))
    values = queue(np.array([0.7, 30, 40, 25, 50])[:, None] * wave, stay=9)[0]
    origins = np.arange(100, 580, 5)
    alone, with_others = (np.abs(errors(context_of(rows), origins)[0]).mean() for rows in (values[:1], values))
    assert with_others < 0.92 * alone


def test_admissions_help_when_true_and_do_no_harm_when_false():
    rng = np.random.default_rng(0)
    growth = np.repeat(rng.normal(0, 0.4, (8, 50)), 12, axis=1)
    values, admitted = queue(40 * np.exp(growth), stay=12)
    blurred = np.round(values * rng.normal(1, 0.03, values.shape))
    origins = np.arange(150, 580, 5)

    def error(**extras):
        return np.abs(errors(context_of(blurred, **extras), origins)[..., :4]).mean()

    assert error(admissions=admitted) < 0.97 * error()
    assert error(admissions=rng.poisson(40, values.shape).astype(float)) < 1.04 * error()


def test_a_rise_is_not_carried_through_the_ceiling():
    rng = np.random.default_rng(0)
    values = np.minimum(np.round(np.r_[np.full(60, 120), np.linspace(120, 204, 30)] + rng.normal(0, 2, (1, 90))), 200)
    context = context_of(values, capacity=np.full(values.shape, 200.0))
    limited, free = (c.history.root.inverse(predict(c, [89], 14).location) for c in (context, context_of(values)))
    assert limited.max() < free.max()


def ahead(context, horizon=14, spreads=0):
    """In beds, from the end of the data: the median, or so many scales above it."""
    location, scale = predict(context, [len(context.panel) - 1], horizon)
    return context.history.root.inverse(location + spreads * scale)[:, 0]


@pytest.mark.parametrize("with_capacity", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_ward_that_has_closed_half_its_beds_stays_half_as_full(seed, with_capacity):
    open_share = np.where(np.arange(300) < 290, 1, 0.5)[None]
    values = np.round(queue(np.full((1, 300), 17.0), seed=seed)[0] * open_share)
    extras = {"capacity": 130 * open_share} if with_capacity else {}
    assert ahead(context_of(values, **extras))[0] == pytest.approx(np.full(14, 51), abs=9)


def test_a_ward_that_has_begun_to_close_at_weekends_is_followed():
    values = queue(np.full((1, 203), 2.0), stay=15)[0]
    weekend = context_of(np.ones((1, 217))).panel.dates().day_of_week >= 5
    values[0, -35:] *= ~weekend[168:203]
    level = values[0, -7:].sum() / 5
    assert ahead(context_of(values))[0] == pytest.approx(level * ~weekend[203:], abs=5)


def test_a_past_shock_is_no_season_and_leaves_the_widths_much_as_they_were():
    season = 1 + 0.05 * np.cos(2 * np.pi * np.arange(114) / 12)
    calm = 400 * season[:108] * np.random.default_rng(0).normal(1, 0.015, (8, 108))
    shocked = calm.copy()
    shocked[:, 86:] *= 1 - 0.35 * 0.7 ** np.arange(22)  # from the March before last
    assert ahead(context_of(shocked, "monthly"), 6).mean(0) == pytest.approx(400 * season[108:], rel=0.02)
    after, without = (predict(context_of(values, "monthly"), [107], 6).scale.mean() for values in (shocked, calm))
    assert after < 1.5 * without


def test_weights_for_other_inputs_are_refused():
    with pytest.raises(InputError, match="version 0"):
        predict(context_of(np.ones((1, 9))), [8], 14, replace(read_weights(WEIGHTS), version=0))


def test_the_shipped_weights_are_small_and_from_the_default_recipe():
    assert WEIGHTS.stat().st_size < 4e6
    assert read_weights(WEIGHTS).settings["recipe"] == vars(training.Recipe())


def test_the_loss_is_the_weighted_interval_score():
    """Bracher and others' form: the median's error and each interval's score, weighted by α / 2."""
    location, scale, truth = 1.0, 2.0, 5.5
    total = abs(truth - location) / 2
    for alpha in 2 * np.array(LEVELS[:11]):
        low, high = stats.t.interval(1 - alpha, MEMBER_DF, location, scale)
        total += alpha / 2 * (high - low) + max(low - truth, 0) + max(truth - high, 0)
    ours = training.interval_score(*(training.jnp.full((1, 1), value) for value in (location, scale, truth)))
    assert float(ours[0, 0]) == pytest.approx(total / 11.5, rel=1e-5)


def test_an_interrupted_rebuild_ends_with_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "ROUND", ("quarterly",))
    monkeypatch.setattr(training, "_CHECKPOINT_EVERY", 3)
    sizes = {"width": 8, "depth": 0, "decoder_width": 8, "decoder_depth": 0}
    settings = {"simulations": 1, "networks": 2, "steps": 6, "batch": 32, **sizes}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    main([str(tmp_path / "whole"), "--out", str(tmp_path / "whole.npz"), *options])

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training.pretrain(training.Recipe(**settings), tmp_path / "broken", interrupt)
    said = []
    resumed = training.pretrain(training.Recipe(**settings), tmp_path / "broken", said.append)
    assert len(said) == 3
    whole = read_weights(tmp_path / "whole.npz")
    np.testing.assert_equal(resumed, whole.arrays)
    assert np.abs(resumed["1/params/output/kernel"]).max() > 0
    assert np.isfinite(predict(context_of(np.ones((1, 9))), [8], 14, whole).location).all()
