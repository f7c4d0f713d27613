"""The meta-model's noise, against brute force."""

import numpy as np
import pytest
from scipy import integrate, linalg, special, stats

from bayesbed.bma.metamodel.mode import noise_mode
from bayesbed.bma.metamodel.noise import FORCES, KIND_CHANCES, Design
from bayesbed.bma.metamodel.observations import Cells, Observations
from bayesbed.bma.metamodel.parameters import NORMAL_NU, PRIORS, STATED, USUAL
from bayesbed.bma.metamodel.persistence import moving_average
from bayesbed.bma.metamodel.predictive import PredictiveErrors
from bayesbed.bma.metamodel.replicas import simulate

TRUTH = USUAL | {"sigma": 1.5, "nu": 4.0, "slope": 0.1, "skew": -0.3, "shared": 0.5, "shared_drift": 1.0}
NORMAL = TRUTH | {"nu": 1e3 * NORMAL_NU, "skew": 0.0}
STEPS = np.arange(1, 4)


def design(rng, seen):
    """Widths that grow by a power of the horizon, which differs between the sites."""
    width = STEPS[: seen.shape[2]] ** rng.uniform(0.1, 0.9, (*seen.shape[:2], 1))
    rows = moving_average(width)
    both = seen[..., None] & seen[..., None, :]
    root = np.linalg.cholesky(np.where(both, rows @ rows.swapaxes(2, 3), np.eye(seen.shape[2])))
    trend = (root * both).sum(-1) / np.sqrt(seen.shape[2])
    volatility = rng.normal(0, 0.4, (*seen.shape[:2], 1, 3)).repeat(seen.shape[2], 2)
    log_determinant = np.linalg.slogdet(root)[1].sum(1)
    parts = Design(1.0 * seen, width, 0 * width, volatility, np.linalg.inv(root) * both, trend, log_determinant)
    cells = Cells(np.arange(seen.shape[0]), np.arange(seen.shape[1]), STEPS[: seen.shape[2]], seen)
    return Observations(cells, 0 * width, seen * rng.normal(size=(2, *seen.shape)), parts, root * both)


def test_normal_noise_with_gaps_has_the_density_of_its_stated_covariance(rng):
    seen = np.array([[[1, 1, 1], [1, 0, 1], [0, 0, 0], [1, 1, 0]]], bool)
    observations = design(rng, seen)
    noise, kept = observations.noise(NORMAL), seen.ravel()
    colourer = linalg.block_diag(*observations.colourer[0])
    common = np.kron(np.ones((4, 4)), NORMAL["shared"] * np.eye(3) + NORMAL["shared_drift"] / 3)
    sd = np.sqrt(np.diag(colourer @ (np.eye(12) + common) @ colourer.T))
    to_errors = (noise.scale.ravel()[kept] / sd[kept])[:, None] * colourer[kept]
    errors = seen * rng.normal(0, 3, seen.shape)
    covariances = [
        spread**2 * to_errors @ (np.eye(12) + force * common) @ to_errors.T
        for force, spread in zip(FORCES, (1, 1, 1, 3), strict=True)
    ]
    each = [stats.multivariate_normal(cov=covariance).logpdf(errors[seen]) for covariance in covariances]
    assert noise.log_density(errors).item() == pytest.approx(special.logsumexp(each, b=KIND_CHANCES), abs=1e-4)
    assert pytest.approx(1) == FORCES @ KIND_CHANCES


def test_the_skewed_density_with_heavy_tails_is_that_of_the_draws(rng):
    observations = design(rng, np.ones((1, 1, 1), bool))
    noise = observations.noise(TRUTH)
    draws = np.array([simulate(observations, TRUTH, np.zeros(2), rng).item() for _ in range(3000)])
    for end in (-4, -1, 0, 1, 4, np.inf):
        chance = integrate.quad(lambda y: np.exp(noise.log_density(np.full((1, 1, 1), y)).item()), -np.inf, end)[0]
        assert (draws < end).mean() == pytest.approx(chance, abs=0.02)


def test_forecast_paths_are_draws_of_the_same_noise(rng):
    observations = design(rng, np.ones((1, 3, 3), bool))
    truth = TRUTH | {"slope": 0.0}
    parameters = {name: np.array([value]) for name, value in truth.items()}
    parts = observations.design
    stated = (parts.width[0], parts.stated_skew[0], parts.volatility[0], np.arange(3))
    paths = PredictiveErrors(parameters, np.zeros((1, 2)), np.zeros((3, 3, 2)), *stated, 0, 3).draw(6000)[..., :3000]
    drawn = np.stack([simulate(observations, truth, np.zeros(2), rng)[0] for _ in range(3000)], axis=-1)
    for summary in (lambda e: e[0, 0], lambda e: e[1, 2], lambda e: e[:, 2].sum(0), lambda e: e[2, 2] - e[2, 1]):
        assert stats.ks_2samp(summary(paths), summary(drawn)).pvalue > 0.005


def test_a_total_of_many_sites_keeps_heavy_tails():
    parameters = {name: np.array([value]) for name, value in NORMAL.items()}
    stated = (np.ones((200, 1)), np.zeros((200, 1)), np.zeros((200, 1, 3)), np.arange(200))
    total = PredictiveErrors(parameters, np.zeros((1, 1)), np.zeros((200, 1, 1)), *stated, 0, 1).draw(8000).sum(0)
    assert stats.kurtosis(total.ravel()) > 3


def test_sites_move_as_closely_together_at_the_start_of_a_long_forecast_as_in_a_short_one():
    parameters = {name: np.array([value]) for name, value in (NORMAL | {"slope": 0.0, "crisis": 1.0}).items()}

    def drawn(horizon):
        width = np.sqrt(np.arange(1, horizon + 1)) * np.ones((6, 1))
        stated = (width, 0 * width, np.zeros((6, horizon, 3)), np.arange(6))
        return PredictiveErrors(parameters, np.zeros((1, 1)), 0 * width[..., None], *stated, 0, 10).draw(20_000)

    short, long = drawn(10), drawn(95)
    assert long[:, 9].sum(0).std() == pytest.approx(short[:, 9].sum(0).std(), rel=0.05)
    assert long[:, -1].std() == pytest.approx(TRUTH["sigma"] * 95**0.5, rel=0.05)


@pytest.mark.parametrize("memory", [0.0, 0.7, 1.0])
def test_the_widths_of_an_autoregression_give_its_steps_back(memory):
    response = memory ** np.arange(100)
    width = np.sqrt(np.cumsum(response**2))
    steps = np.diff(width[:, None] * moving_average(width), axis=0)
    true_steps = np.diff(np.tril(linalg.toeplitz(response)), axis=0)
    np.testing.assert_allclose(np.linalg.norm(steps, axis=1), np.linalg.norm(true_steps, axis=1), rtol=0.05)


def test_one_crisis_is_not_taken_for_heavy_tails_at_other_times(rng):
    observations = design(rng, np.ones((20, 30, 3), bool))
    weights = np.zeros(2)
    observations.y[:] = simulate(observations, TRUTH | {"nu": 30.0, "crisis": 1.0}, weights, rng)
    observations.y[7] *= 4
    found, blind = (noise_mode(observations, STATED | {"crisis": k}, weights, USUAL).parameters for k in (3.0, 1.0))
    assert found["nu"] > 15 and blind["nu"] < 10 and found["sigma"] == pytest.approx(TRUTH["sigma"], rel=0.15)


def test_the_mode_recovers_the_parameters_of_simulated_errors(rng):
    observations = design(rng, rng.random((600, 8, 3)) < 0.9)
    weights = np.array([0.8, 0])
    observations.y[:] = simulate(observations, TRUTH, weights, rng)
    found = noise_mode(observations, STATED, weights, USUAL).parameters
    for name in PRIORS:
        assert found[name] == pytest.approx(TRUTH[name], rel=0.25), name
