"""The learnt choices of g, against quadrature over the Gaussian marginal likelihood."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import bayesbed

ROWS = 15
rng = np.random.default_rng(3)
X = rng.normal(size=(ROWS, 2))
Y = 0.7 * X[:, 0] + rng.normal(size=ROWS)
SUBSETS = [[], [0], [1], [0, 1]]
PRIORS = {
    "hyper-g": stats.lomax(0.5),
    "hyper-g/n": stats.lomax(0.5, scale=ROWS),
    "zellner-siow": stats.invgamma(0.5, scale=ROWS / 2),
}


def bayes_factor(held, g):
    """y ~ N(intercept, σ² (I + g P)), with the intercept and σ integrated out."""
    centred = X[:, held] - X[:, held].mean(0)
    covariance = np.eye(ROWS) + g * centred @ np.linalg.pinv(centred)
    y = Y - Y.mean()
    return np.linalg.det(covariance) ** -0.5 * (y @ np.linalg.solve(covariance, y) / (y @ y)) ** (-(ROWS - 1) / 2)


@pytest.mark.parametrize("name", PRIORS)
def test_a_prior_on_g_is_integrated_out(name):
    def integral(held, weight=lambda g: 1):
        def integrand(log_g):
            g = np.exp(log_g)
            return weight(g) * bayes_factor(held, g) * PRIORS[name].pdf(g) * g

        return integrate.quad(integrand, -15, 22)[0]

    post = bayesbed.average(X, Y, g=name)
    np.testing.assert_allclose(np.exp(post.log_bf[1:]), [integral(held) for held in SUBSETS[1:]], rtol=1e-4)
    assert post.shrinkage[1] == pytest.approx(integral([0], lambda g: g / (1 + g)) / integral([0]), rel=1e-4)


def test_empirical_bayes_takes_each_models_best_g():
    def best(held):
        return -optimize.minimize_scalar(lambda g: -bayes_factor(held, g), bounds=(0, 200)).fun

    np.testing.assert_allclose(np.exp(bayesbed.average(X, Y, g="eb").log_bf), list(map(best, SUBSETS)), rtol=1e-4)
