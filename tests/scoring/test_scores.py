import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayesbed.bma.gprior.predictive import log_density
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


def test_dm_at_several_steps_has_the_variance_of_a_hac_regression_and_holds_its_size():
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    gaps = np.array([np.convolve(rng.normal(size=83), np.ones(4), "valid") for _ in range(1500)])
    hac = sm.OLS(gaps[0], np.ones(80)).fit(cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": False})
    harvey = np.sqrt((80 - 4) * (80 - 3)) / 80
    assert diebold_mariano(gaps[0], 4, "bartlett").statistic == pytest.approx(harvey * hac.tvalues[0])
    rejected = {steps: np.mean([diebold_mariano(gap, steps).p_value < 0.05 for gap in gaps]) for steps in (1, 4)}
    assert rejected[4] == pytest.approx(0.05, abs=0.025) and rejected[1] > 0.25


@pytest.mark.parametrize(("y", "over", "under"), [(10, 0, 0), (5, 3 + 2.5, 0), (13, 0, 1.5), (20, 0, 6 + 5)])
def test_the_parts_of_wis_by_hand(y, over, under):
    """One 50% interval from 8 to 14, with weight ¼, and a median of 10, with weight ½; all over 1.5."""
    parts = wis(np.array(y, float), np.array([8.0, 10, 14]), np.array([0.25, 0.5, 0.75]))
    assert tuple(parts) == pytest.approx((6 / 4 / 1.5, over / 1.5, under / 1.5))
