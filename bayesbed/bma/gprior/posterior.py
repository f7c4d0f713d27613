"""What both engines return."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.gprior.predictive import Components, Predictive
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.spaces import Space

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Posterior(ABC):
    """Vectors are in the order of `names`. An excluded member's coefficient is its prior mean."""

    problem: Problem
    prior: Prior
    space: Space
    model_probability: Float[ndarray, " model"]
    coef_mean: Float[ndarray, " member"]
    coef_cov: Float[ndarray, "member member"]
    intercept_mean: float
    intercept_sd: float
    sigma2_mean: float

    @property
    def names(self) -> tuple[str, ...]:
        return self.problem.names

    @property
    def inclusion(self) -> Float[ndarray, " member"]:
        return self.space.inclusion(self.model_probability)

    @property
    def coef_sd(self) -> Float[ndarray, " member"]:
        return np.sqrt(np.diag(self.coef_cov).clip(0))

    @property
    def excluded_models(self) -> int:
        """Models left out of the space because their members are collinear, or too many for the rows."""
        return int(np.isinf(self.space.log_prior).sum())

    def summary(self) -> pd.DataFrame:
        columns = {"inclusion": self.inclusion, "coef_mean": self.coef_mean, "coef_sd": self.coef_sd}
        return pd.DataFrame(columns, pd.Index(self.names, name="member"))

    def top_models(self, count: int = 10) -> pd.DataFrame:
        best = np.argsort(-self.model_probability, kind="stable")[:count]
        members = [" + ".join(np.array(self.names)[held]) or "(none)" for held in self.space.includes(best)]
        table = {"members": members, "probability": self.model_probability[best]}
        return pd.DataFrame(table, pd.Index(best, name="model"))

    def predict(self, X: Any, weights: Any = None) -> Predictive:
        """The predictive distribution at new rows, whose noise variance is σ² over their `weights`."""
        rows, row_weights = self.problem.new_rows(X, weights)
        fit_variance, noise_variance = self._variances(rows)
        return Predictive(
            self.intercept_mean + rows @ self.coef_mean,
            np.sqrt(fit_variance + noise_variance / row_weights),
            np.sqrt(fit_variance),
            lambda: self._components(rows, row_weights),
        )

    @abstractmethod
    def to_datatree(self, seed: int = 0) -> "xr.DataTree":
        """Draws, with the prior, predictive, log-likelihood and data groups that ArviZ uses."""

    @abstractmethod
    def _variances(self, rows: Float[ndarray, "row member"]) -> tuple[Float[ndarray, " row"], float]:
        """Of the regression mean at each centred row, and of the noise."""

    @abstractmethod
    def _components(self, rows: Float[ndarray, "row member"], weights: Float[ndarray, " row"]) -> Components: ...
