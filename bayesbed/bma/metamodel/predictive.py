"""The meta-model's posterior predictive at one origin, as joint paths."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.bma.gprior.predictive import log_density
from bayesbed.bma.metamodel.noise import FORCES, IS_CRISIS, KIND_CHANCES, Together, norm, scale, skewed, unskewed
from bayesbed.bma.metamodel.parameters import Parameters
from bayesbed.bma.metamodel.persistence import moving_average
from bayesbed.core.distribution import Errors

_VALUES_AT_ONCE = 2_000_000
_LEAST_WIDTH = 1e-9  # stands for none, where a logarithm is taken


@dataclass(frozen=True, eq=False)
class PredictiveErrors(Errors):
    """Errors on the root scale. Path p takes draw p of the parameters and of the weights, starting over as needed."""

    parameters: Parameters  # each shaped (draw,)
    weight_errors: Float[ndarray, "draw member"]  # about the weights' mean
    members: Float[ndarray, "site horizon member"]  # their forecast changes
    width: Float[ndarray, "site horizon"]
    skew: Float[ndarray, "site horizon"]  # the members' own
    volatility: Float[ndarray, "site horizon regressor"]
    order: Int[ndarray, " reporting"]  # the sites that get paths, in an order that does not depend on their names
    seed: int
    trend_lasts: int  # periods; a trend that all the sites miss lasts for so long, and then another begins

    def draw(self, count: int) -> Float[ndarray, "site horizon path"]:
        """The second half of the paths has the first half's shocks with their signs changed, so the median is exact."""
        sites, horizon = self.width.shape
        steps = np.arange(1, horizon + 1)
        half = -(-count // 2)
        draws = len(self.parameters["nu"])
        taken = np.arange(half) % draws if draws > 1 else np.zeros(1, int)
        parameters = {name: values[taken, None].astype(np.float32) for name, values in self.parameters.items()}
        weight_errors = self.weight_errors[np.arange(count) % half % len(self.weight_errors)].astype(np.float32)
        medians = {name: np.median(values) for name, values in self.parameters.items()}
        shocks = self._shocks(parameters, half)

        paths = np.full((sites, horizon, count), np.nan, np.float32)
        at_once = max(_VALUES_AT_ONCE // (horizon * max(half, horizon)), 1)
        for first in range(0, len(self.order), at_once):
            block = slice(first, first + at_once)
            rows = self.order[block]
            typical = scale(medians, self.width[rows], self.volatility[rows], steps)
            colourer = moving_average(np.maximum(typical, _LEAST_WIDTH)).astype(np.float32)
            by_trend = np.add.reduceat(colourer, np.arange(0, horizon, self.trend_lasts), axis=-1)
            trend = np.linalg.norm(by_trend, axis=-1)[:, None] / np.float32(np.sqrt(self.trend_lasts))
            e = shocks[block] @ colourer.swapaxes(1, 2) / norm(parameters, trend)
            size = scale(parameters, self.width[rows, None], self.volatility[rows, None], steps).astype(np.float32)
            skew = (self.skew[rows, None] + parameters["skew"]).astype(np.float32)
            errors = np.concatenate([size * skewed(e, skew), size * skewed(-e, skew)], axis=1)[:, :count]
            paths[rows] = errors.swapaxes(1, 2) + self.members[rows].astype(np.float32) @ weight_errors.T
        return paths

    def log_density(self, errors: Float[ndarray, "site horizon path"]) -> Float[ndarray, "site horizon path"]:
        """Of each value's noise by itself, taken as a skewed t, under the parameters of each path."""
        count = errors.shape[-1]
        taken = np.arange(count) % -(-count // 2) % len(self.parameters["nu"])
        parameters = {name: values[taken, None] for name, values in self.parameters.items()}
        size = scale(parameters, self.width[:, None], self.volatility[:, None], np.arange(1, errors.shape[1] + 1))
        size = np.maximum(size, _LEAST_WIDTH)
        e, slope = unskewed(errors.swapaxes(1, 2) / size, self.skew[:, None] + parameters["skew"])
        return (log_density(e, parameters["nu"]) + np.log(slope / size)).swapaxes(1, 2)

    def _shocks(self, parameters: Parameters, count: int) -> Float[ndarray, "reporting path horizon"]:
        """Multivariate t over the horizon, and tied together between the sites."""
        rng = np.random.default_rng(self.seed)
        sites, horizon = len(self.order), self.width.shape[1]
        shocks = rng.standard_normal((sites, count, horizon), np.float32)
        nu = parameters["nu"]
        shocks *= np.sqrt(nu / rng.chisquare(nu, (sites, count, 1))).astype(np.float32)
        kind = rng.choice(len(FORCES), (count, 1), p=KIND_CHANCES)
        shocks *= (parameters["crisis"] ** IS_CRISIS[kind]).astype(np.float32)
        for first in range(0, horizon, self.trend_lasts):
            part = shocks[..., first : first + self.trend_lasts]
            mean = part.mean(0)
            together = Together.of(parameters, np.full(part.shape[-1], sites), FORCES[kind], self.trend_lasts)
            part += together.apply(mean) - mean
        return shocks
