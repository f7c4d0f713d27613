"""Weights that are expected to sum to one, against brute force."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from bayesbed.bma.gprior import shares
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.shares import LEEWAY, Family, Shares, prior_shares


@pytest.mark.parametrize("g", [2.0, "hyper-g"])
def test_the_weights_match_gaussian_conditioning_over_every_subset(g):
    rng = np.random.default_rng(0)
    X = 3 * rng.normal(size=(12, 1)) + 1.5 * rng.normal(size=(12, 3))
    y = 0.7 * X[:, 0] + 0.2 * X[:, 2] + rng.normal(size=12)
    families = (Family("network"), Family("network"), Family("other", 3))
    quantiles = (np.arange(200) + 0.5) / 200
    values = (1 - quantiles) ** -2 - 1 if g == "hyper-g" else [g]
    evidence, means, squares, inclusion = [], [], [], []
    for held, value in product(np.array(list(product([False, True], repeat=3)))[1:], values):
        centre, prior = prior_shares(held[None], families)[0], np.zeros((3, 3))
        precision = (
            X[:, held].T @ X[:, held] / value
            + np.diag(np.array([held[:2].sum()] * 2 + [1])[held] / centre[held]) / LEEWAY**2
        )
        prior[np.ix_(held, held)] = np.linalg.inv(precision)
        total = np.eye(12) + X @ prior @ X.T
        gain = prior @ X.T @ np.linalg.inv(total)
        odds = (20 / 3 if held[:2].any() else 1) * (20 if held[2] else 1)
        evidence.append(np.log(odds) + stats.multivariate_normal(X @ centre, total).logpdf(y))
        means.append(centre + gain @ (y - X @ centre))
        squares.append(means[-1] ** 2 + np.diag(prior - gain @ X @ prior))
        inclusion.append(held)
    probability = special.softmax(evidence)
    found = Shares.solve(Problem.build(X, y, intercept=False), Prior(g), families)
    np.testing.assert_allclose(found.inclusion, probability @ inclusion, atol=3e-3)
    np.testing.assert_allclose(found.mean, probability @ means, atol=3e-3)
    np.testing.assert_allclose(found.sd**2, probability @ squares - found.mean**2, atol=3e-3)
    draws = found.sample(20_000, rng)
    np.testing.assert_allclose([draws["coef"].mean(0), draws["coef"].std(0)], [found.mean, found.sd], atol=0.015)
    assert np.abs(draws["coef"][draws["included"] == 0]).max() < 1e-12


def test_a_family_splits_its_share():
    held = np.array([[True, True, True], [True, True, False], [True, False, True]])
    found = prior_shares(held, (Family("a"), Family("a"), Family("b", 4)))
    np.testing.assert_allclose(found, [[0.1, 0.1, 0.8], [0.5, 0.5, 0], [0.2, 0, 0.8]])


def test_members_that_forecast_alike_get_no_opposite_weights():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1)) + 0.05 * rng.normal(size=(300, 7))
    X[:, 6] += rng.normal(0, 0.3, 300)
    problem = Problem.build(X, 0.6 * X[:, 0] + 0.5 * X[:, 6] + rng.normal(size=300), intercept=False)
    assert np.linalg.lstsq(X, problem.y)[0].min() < -0.5
    weights = Shares.solve(problem, Prior(), (*[Family("network")] * 6, Family("other"))).mean
    assert weights.min() > 0.03 and weights.sum() == pytest.approx(1, abs=0.2)


def test_the_search_finds_what_enumeration_does(monkeypatch):
    rng = np.random.default_rng(1)
    truth = rng.normal(0, 3, (80, 1))
    X = truth + rng.normal(size=(80, 10)) * np.linspace(0.5, 6, 10)
    problem = Problem.build(X, truth[:, 0] + rng.normal(size=80), intercept=False)
    families = [Family(str(member)) for member in range(10)]
    exact = Shares.solve(problem, Prior(), families)
    monkeypatch.setattr(shares, "MOST_ENUMERATED", 3)
    found = Shares.solve(problem, Prior(), families)
    assert len(found.log_prior) < 241 and np.ptp(exact.inclusion) > 0.5
    np.testing.assert_allclose(found.inclusion, exact.inclusion, atol=0.12)
    np.testing.assert_allclose(found.mean, exact.mean, atol=0.02)
