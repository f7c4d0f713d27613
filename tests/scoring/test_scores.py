import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayesbed.averaging.predictive import log_density
from bayesbed.core.distribution import LEVELS
from bayesbed.scoring.dm import diebold_mariano
from bayesbed.scoring.metrics import crps_samples, interval_score, wis
from bayesbed.scoring.tables import SCORED_LEVELS, cell_scores, point_scores


def arrays(case, *names):
    return [np.array(case[name], float) for name in names]


def test_scores_match_r(reference):
    scores = reference("scores")

    def check(got, wanted):
        np.testing.assert_allclose(got, wanted, **scores["tolerances"]["all"])

    parts = ("dispersion", "overprediction", "underprediction")
    for case in scores["samples"]["cases"]:
        check(crps_samples(*arrays(case, "y", "samples")), case["crps"])
    for case in scores["interval"]["cases"]:
        check(interval_score(*arrays(case, "y", "lower", "upper"), case["coverage"]), arrays(case, *parts))
    found = wis(*arrays(scores["wis"], "y", "quantiles", "quantile_levels"))
    check([found.total, *found], arrays(scores["wis"]["default"], "wis", *parts))
    y, location, scale, df = arrays(scores["student_t"], "y", "location", "scale", "df")
    check(np.log(scale) - log_density((y - location) / scale, df), scores["student_t"]["log_score"])
    y, mean, sd = arrays(scores["normal"], "y", "mean", "sd")
    check(np.log(sd) - log_density((y - mean) / sd, None), scores["normal"]["log_score"])
    from_quantiles = cell_scores(y, stats.norm.ppf(SCORED_LEVELS, mean[:, None], sd[:, None]))["crps"]
    np.testing.assert_allclose(from_quantiles, scores["normal"]["crps"], rtol=0.003)


def test_diebold_mariano_matches_r(reference):
    data = reference("dm_test")
    for series in data["series"]:
        first, second = np.abs(arrays(series, "e1", "e2"))
        for case in series["cases"]:
            gap = first ** case["power"] - second ** case["power"]
            test = diebold_mariano(gap, case["h"], case["varestimator"], case["alternative"])
            assert (test.horizon != case["h"]) == case["fell_back_to_h1"]
            for name, tolerance in data["tolerances"].items():
                np.testing.assert_allclose(getattr(test, name), case[name], **tolerance)


@given(st.integers(0, 10**6))
def test_wis_is_twice_the_mean_pinball_loss(seed):
    rng = np.random.default_rng(seed)
    y, quantiles = rng.normal(size=5), np.sort(rng.normal(size=(5, len(LEVELS))))
    error = y[:, None] - quantiles
    np.testing.assert_allclose(
        wis(y, quantiles, LEVELS).total, 2 * np.maximum(LEVELS * error, (LEVELS - 1) * error).mean(1)
    )


@given(st.integers(0, 10**6))
def test_crps_equals_its_definition(seed):
    x = np.random.default_rng(seed).poisson(3, 17).astype(float)
    assert crps_samples(np.array(2.5), x) == pytest.approx(np.abs(x - 2.5).mean() - np.abs(x - x[:, None]).mean() / 2)


def test_dm_at_one_step_is_a_t_test():
    gap = np.random.default_rng(0).normal(-0.3, 1, 40)
    assert diebold_mariano(gap)[:2] == pytest.approx(tuple(stats.ttest_1samp(gap, 0)))
    assert np.isnan(diebold_mariano(np.zeros(20), 3).statistic)


def test_mape_leaves_zeros_out_and_counts_them():
    scores = point_scores(np.array([0, 10, 20, np.nan]), np.array([5, 1, -4, np.nan]))
    assert (scores["mape"], scores["mape_zeros"], scores["n"]) == (pytest.approx(15), 1, 3)
