"""The members' weights, and the transform under which they are learnt."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesbed.averaging.exact import solve
from bayesbed.averaging.posterior import Posterior
from bayesbed.core.transforms import Power
from bayesbed.pipeline.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Weights:
    """All that a forecast needs from a posterior."""

    mean: np.ndarray
    covariance: np.ndarray
    centre: np.ndarray  # of the members' forecasts
    variances: np.ndarray  # of the intercept, and of the noise

    @classmethod
    def of(cls, posterior: Posterior | None, evidence: Evidence) -> Self:
        """Equal weights while there is no posterior."""
        members = len(evidence.names)
        if posterior is None:
            return cls(
                np.full(members, 1 / members), np.zeros((members, members)), np.zeros(members), np.array([0, 1.0])
            )
        mean = posterior.inclusion if evidence.average.form == "weights" else posterior.coef_mean
        middle = posterior.predict(posterior.problem.x_mean)
        variances = np.r_[middle.fit_sd**2, middle.sd**2 - middle.fit_sd**2]
        return cls(mean, posterior.coef_cov, posterior.problem.x_mean, variances)

    @classmethod
    def exact(cls, evidence: Evidence, known: int) -> Self:
        problem = evidence.problem(known)
        return cls.of(solve(problem, evidence.prior) if problem else None, evidence)

    def moved(self, before: Self, after: Self) -> Self:
        """Sampled weights, moved as far as new data has moved the closed form. Nothing is resampled."""
        if np.array_equal(self.mean, before.mean):
            return after
        doubt, noise = (
            np.trace(after.covariance) / np.trace(before.covariance),
            after.variances[1] / before.variances[1],
        )
        mean = self.mean + (after.mean - before.mean)
        return type(self)(mean, self.covariance * doubt, after.centre, self.variances * noise)

    def fit_variance(self, X: np.ndarray) -> np.ndarray:
        """Of the combined forecast itself, from the doubt about the weights."""
        rows = X - self.centre
        return np.maximum(self.variances[0] + ((rows @ self.covariance) * rows).sum(-1), 0)


def choose_transform(evidence: Evidence, known: int) -> tuple[Power, pd.DataFrame | None]:
    """The specification's transform; for "auto", the one whose residuals have the best Shapiro-Wilk W."""
    wanted, history = evidence.average.transform, evidence.history
    if wanted == "sqrt":
        return history.root, None
    from scipy import stats

    values = history.observed[:, :known][np.isfinite(history.observed[:, :known])]
    shift = max(0.01 * float(values.mean()), history.root.shift)  # so that a zero, now or later, has a logarithm
    power = float(np.clip(stats.boxcox_normmax(values + shift, method="mle"), 0.05, 3)) if np.ptp(values) else 1.0
    candidates = {"identity": Power(1), "log": Power(0, shift), "sqrt": history.root, "box-cox": Power(power, shift)}
    if wanted != "auto":
        return candidates[wanted], None
    rows = []
    for name, transform in candidates.items():
        trial = replace(evidence, transform=transform)
        residuals = (trial.y - trial.X @ Weights.exact(trial, known).mean)[trial.seen(known)]
        residuals = residuals[:: len(residuals) // 5000 + 1]
        if len(residuals) < 3 or not np.ptp(residuals):
            return candidates["identity"], None
        rows.append((name, transform.power, *stats.shapiro(residuals), stats.jarque_bera(residuals).pvalue))
    table = pd.DataFrame(rows, columns=["transform", "power", "shapiro_w", "shapiro_p", "jarque_bera_p"])
    table["chosen"] = table.index == table["shapiro_w"].idxmax()
    return candidates[table["transform"][table["chosen"]].item()], table
