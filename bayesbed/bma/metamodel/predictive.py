"""The meta-model's posterior predictive at one origin, as joint paths."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.bma.metamodel.noise import Parameters, correlations, scale
from bayesbed.core.distribution import Errors

_SITES_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class PredictiveErrors(Errors):
    """Errors on the root scale. Path p takes draw p of the parameters and of the weights, starting over as needed."""

    parameters: Parameters  # each shaped (draw,)
    weight_errors: Float[ndarray, "draw member"]  # about the weights' mean
    members: Float[ndarray, "site horizon member"]  # their forecast changes
    width: Float[ndarray, "site horizon"]
    volatility: Float[ndarray, "site regressor"]
    order: Int[ndarray, " reporting"]  # the sites that get paths, in an order that does not depend on their names
    seed: int

    def draw(self, count: int) -> Float[ndarray, "site horizon path"]:
        """The second half of the paths mirrors the first half's noise, which makes the median exact."""
        sites, horizon = self.width.shape
        steps = np.arange(1, horizon + 1)
        draws = len(self.parameters["nu"])
        each = -(-count // (2 * draws))
        shocks = self._shocks((len(self.order), draws, horizon, each))
        parameters = {name: values[:, None, None] for name, values in self.parameters.items()}
        own, shared = correlations(parameters, steps)
        root_own = np.linalg.cholesky(own).astype(np.float32)
        root_all = np.linalg.cholesky(own + len(self.order) * shared).astype(np.float32)
        common = (root_all - root_own) @ shocks.mean(0)
        weight_errors = self.weight_errors[np.arange(count) % len(self.weight_errors)].T.astype(np.float32)

        paths = np.full((sites, horizon, count), np.nan, np.float32)
        for first in range(0, len(self.order), _SITES_AT_ONCE):
            block = slice(first, first + _SITES_AT_ONCE)
            rows = self.order[block]
            errors = root_own @ shocks[block] + common
            errors *= self._scale(rows, steps)[..., None]
            half = errors.transpose(0, 2, 3, 1).reshape(len(rows), horizon, -1)
            doubt = self.members[rows].astype(np.float32) @ weight_errors
            doubt[..., : count // 2] += half[..., : count // 2]
            doubt[..., count // 2 :] -= half[..., : count - count // 2]
            paths[rows] = doubt
        return paths

    def _shocks(self, shape: tuple[int, int, int, int]) -> Float[ndarray, "site draw horizon path"]:
        """Multivariate t over the horizon, and independent otherwise."""
        rng = np.random.default_rng(self.seed)
        nu = self.parameters["nu"][:, None, None]
        shocks = rng.standard_normal(shape, np.float32)
        shocks *= np.sqrt(nu / rng.chisquare(nu, (*shape[:2], 1, shape[3]))).astype(np.float32)
        return shocks

    def _scale(
        self, rows: Int[ndarray, " site"], steps: Int[ndarray, " horizon"]
    ) -> Float[ndarray, "site draw horizon"]:
        parameters = {name: values[:, None, None] for name, values in self.parameters.items()}
        return scale(parameters, self.width[rows], self.volatility[rows], steps).swapaxes(0, 1).astype(np.float32)
