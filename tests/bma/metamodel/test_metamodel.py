"""The posterior makes the forecast."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.shares import Family, Shares
from bayesbed.bma.metamodel.observations import Cells
from bayesbed.core.distribution import level
from bayesbed.forecasting.finishing import Finishing


def with_draws(run, **arrays):
    state = run.forecaster.combiner_state
    changed = replace(
        run.forecaster, states=run.forecaster.states | {"combiner": replace(state, arrays=state.arrays | arrays)}
    )
    return Finishing(changed).forecast(len(run.panel) - 1)


def width(forecast, tail):
    return (level(forecast.quantiles, 1 - tail) - level(forecast.quantiles, tail)).mean()


def test_sigma_scales_the_forecast_and_nu_shapes_its_tails(fitted):
    forecast, arrays = fitted.forecast(), fitted.forecaster.combiner_state.arrays
    doubled = with_draws(fitted, sigma=2 * arrays["sigma"])
    assert width(doubled, 0.1) / width(forecast, 0.1) == pytest.approx(2, rel=0.03)
    for nu, ratio in ((3.0, 4.541 / 0.765), (200.0, 2.345 / 0.676)):  # Student's 99% point over his 75% point
        own = with_draws(fitted, nu=np.array([nu]), shared=np.zeros(1), shared_drift=np.zeros(1))
        assert width(own, 0.01) / width(own, 0.25) == pytest.approx(ratio, rel=0.07)


def test_what_sites_share_widens_their_total_and_not_their_own_intervals(fitted):
    apart, together = (with_draws(fitted, shared=np.array([value])) for value in (0.0, 2.0))
    assert together.samples.sum(0).std(0).mean() > 1.4 * apart.samples.sum(0).std(0).mean()
    assert width(together, 0.1) == pytest.approx(width(apart, 0.1), rel=0.1)


def test_each_observation_counts_once_as_data_arrives(fitted, steady):
    record, end = fitted.forecaster.record, len(fitted.panel)
    for known in (end - 40, end - 39, end):
        cells = Cells.of(record, known)
        origin, site, column = np.nonzero(cells.seen)
        dates = record.origins[cells.places[origin]] + cells.steps[column]
        assert len(set(zip(site, dates, strict=True))) == len(dates)
        assert dates.max() < known and dates.min() < known - 200


def test_the_record_reaches_back_for_untrained_members_only(fitted):
    record, trained_until = fitted.forecaster.record, fitted.spans.training - 1
    earlier = record.change[:, : trained_until - record.first]
    assert earlier.shape[1] > 100 and np.isfinite(earlier[..., 0]).all() and np.isnan(earlier[..., 1]).all()


def test_a_forecast_needs_only_the_latest_origins(steady, untrained):
    run = bayesbed.fit(steady[steady["date"] < "2022-05-01"], spec=untrained).updated(steady)
    whole, bounded = (replace(run.forecaster, latest_only=only) for only in (False, True))
    assert len(bounded.record) == 256 < len(whole.record)
    first, second = (Finishing(one).forecast(len(run.panel) - 1).quantiles for one in (whole, bounded))
    np.testing.assert_allclose(first, second, rtol=1e-5)


def test_skew_lengthens_one_side_and_keeps_the_median(fitted):
    even, leaning = (with_draws(fitted, skew=np.array([skew])).quantiles for skew in (0.0, -0.5))
    np.testing.assert_allclose(level(leaning, 0.5), level(even, 0.5), atol=0.2)
    falls, rises = (np.abs(level(leaning, tail) - level(leaning, 0.5)).mean() for tail in (0.025, 0.975))
    assert falls > 1.5 * rises


def test_paths_are_as_rough_as_the_ward_near_and_far(steady):
    ward = steady[steady["site"].str.startswith("Ash")]
    paths = bayesbed.fit(ward, spec="instant", horizon=200).forecast().to_xarray().squeeze().transpose("draw", ...)
    for lag in (1, 7):
        real = ward["occupied"].diff(lag).abs().mean()
        steps = np.abs(paths.to_numpy()[:, lag:] - paths.to_numpy()[:, :-lag])
        assert [steps[:, :14].mean(), steps[:, -50:].mean()] == pytest.approx([real, real], rel=0.2)


def test_a_long_forecast_begins_as_a_short_one_does(steady, untrained):
    ward = steady[steady["site"].str.startswith("Ash")]
    short, long = (bayesbed.fit(ward, spec=untrained, horizon=horizon).forecast() for horizon in (14, 200))
    np.testing.assert_allclose(np.diff(long.bands[80][:, :14]), np.diff(short.bands[80]), rtol=0.1)


def test_a_member_of_pure_noise_gets_no_weight(steady, untrained):
    class Noise:
        name = "noise"

        def fit(self, y, season):
            return np.zeros(0)

        def predict(self, parameters, y, origins, horizon):
            noise = np.array([np.random.default_rng(origin).normal(0, 8, horizon) for origin in origins])
            return pd.Series(y).ffill().to_numpy()[origins, None] + noise

    weights = bayesbed.fit(steady, spec=untrained, members=[Noise()]).tables["weights"].set_index("member")
    assert weights["inclusion"]["noise"] < 0.1 and abs(weights["weight"]["noise"]) < 0.02
    assert (weights["low"] <= weights["weight"]).iloc[:2].all() and (weights["weight"] <= weights["high"]).iloc[
        :2
    ].all()


def test_the_forecast_beats_the_last_value_and_holds_its_coverage_on_wards_that_revert(steady, small):
    pool = {"pool.members": list(bayesbed.Spec.load().pool.members), "baselines.members": []}
    result = bayesbed.backtest(steady, spec=small, settings=pool, train_end="2023-02-01", every=3)
    scores = result.summary.set_index("model").loc["forecast"]
    assert scores["relative_wis"] < 0.65
    assert scores["coverage_80"] == pytest.approx(0.8, abs=0.05) and scores["coverage_95"] == pytest.approx(
        0.95, abs=0.025
    )


def test_widths_follow_a_change_in_the_errors(fitted, steady):
    rng, days = np.random.default_rng(1), pd.date_range(steady["date"].max(), periods=41)[1:]
    levels = steady.groupby("site")["occupied"].mean()

    def after(noise):
        rows = [
            pd.DataFrame({"date": days, "site": s, "occupied": rng.normal(m, noise, 40)}) for s, m in levels.items()
        ]
        return width(fitted.forecast(pd.concat(rows)), 0.1)

    assert after(20) > 1.8 * after(6)


@pytest.mark.parametrize("moving", [0.05, 0.4])
def test_counts_that_seldom_move_get_no_wild_tails(quick, moving):
    rng, hours = np.random.default_rng(0), pd.date_range("2024-01-01", periods=3000, freq="h")
    busy = (rng.random(125) < 0.5).repeat(24) if moving > 0.1 else True
    beds = 8 + np.abs(np.cumsum(rng.choice([-1, 1], 3000) * (rng.random(3000) < 2 * moving) * busy) % 16 - 8)
    forecast = quick(pd.DataFrame({"date": hours, "occupied": beds}), horizon=24).forecast()
    assert beds[-1] <= forecast.risk()["beds_needed"].item() < 40


def test_one_odd_window_gives_no_wild_weights():
    rng = np.random.default_rng(0)
    X = rng.normal(0, 0.1, (24, 2))
    problem = Problem.build(X, X @ [0, -8] + rng.normal(size=24), intercept=False)
    weights = Shares.solve(problem, Prior(), (Family("a"), Family("b"))).mean
    assert weights.min() > 0 and weights.sum() == pytest.approx(1, abs=0.2)


def test_one_poor_spell_does_not_drop_the_pretrained_member(shared):
    """At the odds of any other family, its weight here is 0."""
    data = shared / "bench" / "castile-weekly.csv"
    run = bayesbed.fit(data, spec="instant", holidays="ES-CL", until="2023-04-16")
    assert run.forecast().weights["pretrained"] > 0.5
