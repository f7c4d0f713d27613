"""The weekly study's combiner: Σ P(member) · forecast on transformed levels, with normal intervals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.gprior.exact import solve
from bayesbed.bma.gprior.posterior import Posterior
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.spaces import Space
from bayesbed.bma.protocol import Combiner, Learnt, Prediction, origin_seed
from bayesbed.bma.record import Record
from bayesbed.core.distribution import Distribution, NormalErrors
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.core.transforms import Power
from bayesbed.past.gaps import carry
from bayesbed.scoring.tables import FORECAST, mean

_FEWEST_ROWS = 4
_MOST_ROWS = 200_000
_MOST_TESTED = 5000  # residuals; beyond that the Shapiro-Wilk test is not valid
_SHIFT = 0.01  # of the mean occupancy, so that a zero, now or later, has a logarithm
_POWERS = (0.05, 3)  # Box-Cox's power stays within these, where its inverse is tame


@dataclass(frozen=True, eq=False)
class Probabilities(Combiner):
    """g touches only the members' probabilities, which a regression on one member at a time gives."""

    spec: Spec
    priors: Mapping[str, Callable[[str], Any]] = field(default_factory=dict)

    @property
    def prior(self) -> Prior:
        average = self.spec.average
        return Prior(average.g, average.space, average.model_prior)

    def fit(self, record: Record, known: int, sample: bool) -> Learnt:
        transform, tables = self._transform(record, known)
        problem = _regression(record, transform, known)
        draws = None
        posterior: Posterior | None = solve(problem, self.prior) if problem else None
        if problem and sample:
            from bayesbed.bma.gprior import sampled

            posterior = sampled.sample(
                problem, self.prior, seed=self.spec.seed, noise=self.spec.noise, priors=self.priors
            )
            draws = posterior.to_datatree(self.spec.seed)
        settings: dict[str, Any] = {"power": transform.power, "shift": transform.shift, "own_priors": list(self.priors)}
        settings["fitted_until"] = record.history.panel.start + known
        return Learnt(State("probabilities", 1, settings, _summary(posterior, len(record.names))), tables, draws)

    def problem(self, state: State, record: Record, known: int) -> Problem | None:
        return _regression(record, transform_of(state), known)

    def posterior(self, state: State, record: Record, known: int) -> Any:
        problem = self.problem(state, record, known)
        return solve(problem, self.prior).to_datatree(self.spec.seed) if problem else None

    def model(self, state: State, record: Record, known: int) -> Any:
        from bayesbed.bma.gprior.model import build_model

        problem = self.problem(state, record, known)
        noise = self.spec.noise
        return problem and build_model(problem, self.prior, Space.of(problem, self.prior), noise, self.priors)

    def predict(self, state: State, record: Record, origin: int, known: int) -> Prediction:
        """The interval for an observation adds the forecast's own mean squared error to the variance of the mean."""
        transform = transform_of(state)
        summary = state.arrays
        if known + record.history.panel.start != state.settings["fitted_until"]:
            problem = self.problem(state, record, known)
            summary = _summary(solve(problem, self.prior) if problem else None, len(record.names))
        X, y = _levels(record, transform, known)
        place = origin - record.first
        combined = X @ summary["weights"]
        noise = carry(mean((y - combined) ** 2, (0, 1))[None])
        centred = X[:, place] - summary["centre"]
        of_mean = summary["intercept_variance"] + ((centred @ summary["covariance"]) * centred).sum(-1).clip(0)
        walk = _walk_sd(record, transform, place)
        served = record.served[:, place, None] & np.isfinite(noise)
        staleness = record.history.staleness(np.array([origin]), record.horizon)[:, 0]

        def normal(variance: ndarray) -> Distribution:
            sd = np.where(served, np.sqrt(variance) * staleness, walk)
            errors = NormalErrors(sd, origin_seed(self.spec.seed, record, origin))
            return Distribution(combined[:, place], errors, transform, np.zeros(len(sd), bool))

        variants = {f"{FORECAST}, interval for the mean": normal(of_mean)}
        issued = normal(of_mean + noise)
        return Prediction(issued, issued, summary["weights"], summary["weights"], variants)

    def _transform(self, record: Record, known: int) -> tuple[Power, dict[str, pd.DataFrame]]:
        """The specification's transform; for "auto", the one whose residuals have the best Shapiro-Wilk W."""
        from scipy import stats

        history = record.history
        values = history.observed[:, :known][np.isfinite(history.observed[:, :known])]
        shift = max(_SHIFT * float(values.mean()), history.root.shift)
        power = float(np.clip(stats.boxcox_normmax(values + shift, method="mle"), *_POWERS)) if np.ptp(values) else 1.0
        candidates = {
            "identity": Power(1),
            "log": Power(0, shift),
            "sqrt": history.root,
            "box-cox": Power(power, shift),
        }
        if self.spec.average.transform != "auto":
            return candidates[self.spec.average.transform], {}
        rows = []
        for name, transform in candidates.items():
            problem = _regression(record, transform, known)
            if problem is None:
                return candidates["identity"], {}
            residuals = problem.y - problem.X @ solve(problem, self.prior).inclusion
            residuals = residuals[:: len(residuals) // _MOST_TESTED + 1]
            rows.append((name, transform.power, *stats.shapiro(residuals), stats.jarque_bera(residuals).pvalue))
        table = pd.DataFrame(rows, columns=["transform", "power", "shapiro_w", "shapiro_p", "jarque_bera_p"])
        best = table["shapiro_w"].idxmax()
        return candidates[table["transform"][best]], {"transforms": table.assign(chosen=table.index == best)}


def transform_of(state: State) -> Power:
    return Power(state.settings["power"], state.settings["shift"])


def _levels(
    record: Record, transform: Power, known: int
) -> tuple[Float[ndarray, "site origin horizon member"], Float[ndarray, "site origin horizon"]]:
    """The members' forecasts and the outcomes known so far, as transformed occupancy."""
    frame = record.frame
    members = frame._replace(anchor=frame.anchor[..., None], unit=frame.unit[..., None]).occupancy(record.X)
    return transform.forward(members), transform.forward(frame.occupancy(record.known_by(known)))


def _regression(record: Record, transform: Power, known: int) -> Problem | None:
    """None while there is nothing to learn from."""
    X, y = _levels(record, transform, known)
    seen = np.isfinite(y)
    every = int(seen.sum()) // _MOST_ROWS + 1
    X, y = X[seen][::every], y[seen][::every]
    if len(y) < _FEWEST_ROWS:
        return None
    problem = Problem(X, y, record.names, np.ones(len(y)), np.zeros(X.shape[1]), True, np.ones(len(y)))
    return problem if problem.informative and np.diag(problem.gram)[:-1].any() else None


def _summary(posterior: Posterior | None, members: int) -> dict[str, ndarray]:
    """All that a forecast needs from a posterior. Without one, the members count equally."""
    if posterior is None:
        none = {"covariance": np.zeros((members, members)), "centre": np.zeros(members)}
        return none | {"weights": np.full(members, 1 / members), "intercept_variance": np.zeros(())}
    return {
        "weights": posterior.inclusion,
        "covariance": posterior.coef_cov,
        "centre": posterior.problem.x_mean,
        "intercept_variance": np.array(posterior.intercept_sd**2),
    }


def _walk_sd(record: Record, transform: Power, place: int) -> Float[ndarray, "site horizon"]:
    """The spread of the random walk that stands in, under a transform. A secant stays finite at zero."""
    frame = record.frame._replace(anchor=record.frame.anchor[:, place], unit=record.frame.unit[:, place])
    low, high = (transform.forward(frame.occupancy(side * record.pooled_width[:, place])) for side in (-1, 1))
    return (high - low) / 2
