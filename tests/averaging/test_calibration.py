import numpy as np
import pytest

from bayesbed.averaging.calibration import DF, Distribution, Errors
from bayesbed.core.transforms import Power


@pytest.mark.parametrize("factor", [0.4, 1, 5])
def test_the_width_factor_finds_the_true_scale(factor):
    standard = factor * np.random.default_rng(0).standard_t(DF, (25, 400, 4))
    assert Errors(standard, np.ones((400, 4))).width_factor().mean() == pytest.approx(factor, rel=0.05)


def test_paths_recover_the_peaks_totals_and_margins_of_a_known_process():
    rng, reach = np.random.default_rng(1), np.arange(8)
    root = np.linalg.cholesky(0.7 ** np.abs(reach[:, None] - reach))
    shocks = np.sqrt(0.3) * rng.normal(size=(1, 3000, 8)) + np.sqrt(0.7) * rng.normal(size=(5, 3000, 8))
    errors = shocks @ root.T / np.sqrt(rng.chisquare(DF, (5, 3000, 1)) / DF)
    distribution = Distribution(np.full((5, 8), 500.0), np.ones((5, 8)), DF, Power(1, 1), np.zeros((5, 1), bool))
    paths = distribution.paths(20_000, *Errors(errors, np.ones((3000, 8))).dependence(), seed=0) - 500
    for statistic in (lambda x: x.max(2), lambda x: x.sum(2), lambda x: x[..., 3], lambda x: x.sum((0, 2))):
        assert np.mean(statistic(errors) < np.quantile(statistic(paths), 0.9)) == pytest.approx(0.9, abs=0.02)


def test_small_counts_are_whole_and_can_be_zero():
    root = Power(0.5, 0.375)
    distribution = Distribution(root.forward(np.ones((1, 1))), np.ones((1, 1)), DF, root, np.ones((1, 1), bool))
    low, middle, high = distribution.quantiles(np.array([0.1, 0.5, 0.9]))[0, 0]
    assert (low, middle, high % 1) == (0, 1, 0)
    assert high - middle > middle - low
