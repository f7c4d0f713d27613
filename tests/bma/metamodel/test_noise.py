"""The meta-model's noise and weights, against brute force."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.shares import Family, Shares, prior_shares
from bayesbed.bma.metamodel.mode import fit_mode, noise_of
from bayesbed.bma.metamodel.noise import NORMAL_NU, PRIORS, correlations
from bayesbed.bma.metamodel.observations import Observations
from bayesbed.bma.metamodel.predictive import PredictiveErrors

TRUTH = {name: prior.median for name, prior in PRIORS.items()}
TRUTH |= {"sigma": 1.5, "nu": 4.0, "slope": 0.1, "gain_recent": 0.6, "memory": 0.75, "shared": 0.5}
STEPS = np.arange(1, 6)


def design(rng, origin, members=2):
    shape = (len(origin), len(STEPS))
    X = rng.normal(size=(members, *shape))
    volatility = rng.normal(0, 0.4, (len(origin), 3))
    return Observations(
        np.zeros_like(origin), origin, STEPS, np.zeros(shape), X, rng.uniform(0.5, 2, shape), volatility
    )


def test_normal_noise_has_the_density_of_its_stated_covariance(rng):
    origin = np.array([0, 0, 0, 5, 9, 9])
    noise = noise_of(design(rng, origin), TRUTH | {"nu": 1e3 * NORMAL_NU})
    own, shared = correlations(TRUTH, STEPS)
    correlation = np.kron(np.eye(6), own) + np.kron(origin[:, None] == origin, shared)
    covariance = correlation * np.outer(noise.scale, noise.scale)
    errors = rng.multivariate_normal(np.zeros(30), covariance)
    expected = stats.multivariate_normal(cov=covariance).logpdf(errors)
    assert noise.log_density(errors.reshape(6, 5)).sum() == pytest.approx(expected, abs=1e-4)
    np.testing.assert_allclose(np.diag(correlation), 1)


def test_one_site_is_multivariate_t_and_each_term_is_a_conditional_density(rng):
    noise = noise_of(design(rng, np.array([0])), TRUTH)
    shape = sum(correlations(TRUTH, STEPS)) * np.outer(noise.scale, noise.scale)
    errors = rng.normal(0, 3, (1, 5))
    leading = [stats.multivariate_t(shape=shape[:h, :h], df=4).logpdf(errors[0, :h]) for h in STEPS]
    np.testing.assert_allclose(noise.log_density(errors)[0].cumsum(), leading)


def test_forecast_paths_are_draws_of_the_same_noise(rng):
    observations = design(rng, np.zeros(3, int))
    parameters = {name: np.array([value]) for name, value in TRUTH.items()}
    parts = (np.zeros((1, 2)), np.zeros((3, 5, 2)), observations.width, observations.volatility, np.arange(3))
    paths = PredictiveErrors(parameters, *parts, seed=0).draw(8000)
    shocks = noise_of(observations, TRUTH).whiten(np.moveaxis(paths, -1, 0)[:4000])
    assert stats.kstest((shocks**2).mean(-1).ravel(), stats.f(5, 4).cdf).pvalue > 0.01
    assert np.abs(np.corrcoef(np.tanh(shocks).reshape(4000, -1).T) - np.eye(15)).max() < 0.07


def test_the_mode_recovers_the_parameters_of_simulated_errors(rng):
    observations = design(rng, np.arange(1200) // 6)
    shocks = rng.normal(size=(1200, 5)) / np.sqrt(rng.chisquare(4, (1200, 1)) / 4)
    observations.y[:] = 0.8 * observations.X[0] + noise_of(observations, TRUTH).colour(shocks)
    found, weights = fit_mode(observations, {}, Prior(), ("a", "b"), (Family("a"), Family("b")), np.full(2, 0.5))
    for name in ("sigma", "nu", "gain_recent", "memory", "shared"):
        assert found[name] == pytest.approx(TRUTH[name], rel=0.2), name
    np.testing.assert_allclose(weights, [0.8, 0], atol=0.03)


@pytest.mark.parametrize("g", [2.0, "hyper-g"])
def test_the_weights_match_gaussian_conditioning_over_every_subset(rng, g):
    X = rng.normal(size=(12, 1)) + 0.6 * rng.normal(size=(12, 3))
    y = 0.7 * X[:, 0] + rng.normal(size=12)
    families = (Family("network"), Family("network"), Family("other", 3))
    quantiles = (np.arange(300) + 0.5) / 300
    hyper_g = (1 - quantiles) ** -2 - 1
    values = 1 / (1 / hyper_g + 16 / np.sum((X @ [1 / 8, 1 / 8, 3 / 4]) ** 2)) if g == "hyper-g" else [g]
    evidence, means, squares, inclusion = [], [], [], []
    for held, value in product(np.array(list(product([False, True], repeat=3)))[1:], values):
        centre, prior = prior_shares(held[None], families)[0], np.zeros((3, 3))
        prior[np.ix_(held, held)] = value * np.linalg.inv(X[:, held].T @ X[:, held])
        total = np.eye(12) + X @ prior @ X.T
        gain = prior @ X.T @ np.linalg.inv(total)
        evidence.append(stats.multivariate_normal(X @ centre, total).logpdf(y))
        means.append(centre + gain @ (y - X @ centre))
        squares.append(means[-1] ** 2 + np.diag(prior - gain @ X @ prior))
        inclusion.append(held)
    probability = special.softmax(evidence)
    found = Shares.solve(Problem.build(X, y, intercept=False), Prior(g), families)
    np.testing.assert_allclose(found.inclusion, probability @ inclusion, atol=2e-3)
    np.testing.assert_allclose(found.mean, probability @ means, atol=2e-3)
    np.testing.assert_allclose(found.sd**2, probability @ squares - found.mean**2, atol=3e-3)
    draws = found.sample(20_000, rng)
    np.testing.assert_allclose([draws["coef"].mean(0), draws["coef"].std(0)], [found.mean, found.sd], atol=0.015)
    assert (draws["coef"][draws["included"] == 0] == 0).all()


def test_a_family_splits_its_share():
    held = np.array([[True, True, True], [True, True, False], [True, False, True]])
    shares = prior_shares(held, (Family("a"), Family("a"), Family("b", 4)))
    np.testing.assert_allclose(shares, [[0.1, 0.1, 0.8], [0.5, 0.5, 0], [0.2, 0, 0.8]])
