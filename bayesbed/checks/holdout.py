"""Predictive distributions of rival methods on a run's test span, in occupancy."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import nnls

from bayesbed.averaging.calibration import Distribution
from bayesbed.averaging.posterior import Posterior
from bayesbed.core import progress
from bayesbed.core.errors import InputError
from bayesbed.features.windows import Frame
from bayesbed.pipeline.forecaster import DropoutBand
from bayesbed.pipeline.run import Run
from bayesbed.pipeline.weights import Weights

DRAWS = 1000
_MOST_WINDOWS = 300


class Prediction(NamedTuple):
    draws: np.ndarray  # (draw, row)
    log_density: np.ndarray  # (row,), of what was observed
    band: DropoutBand | None = None


class Holdout:
    """A row is one site, origin and horizon. Origins start where validation ends."""

    def __init__(self, run: Run) -> None:
        self._run, self._rng = run, np.random.default_rng(run.spec.seed)
        self._evidence = evidence = run.forecaster.evidence
        self._split = run.position(run.spans.validation)
        unseen = evidence.seen(run.position(run.spans.test)) & (evidence.origins >= self._split - 1)[:, None]
        windows = np.argwhere(unseen.any(-1))
        if not len(windows):
            raise InputError(
                "The run's test span has no values that the members forecast. Raise split.test and fit again."
            )
        most = _MOST_WINDOWS // (evidence.horizon if run.spec.windows.strategy == "recursive" else 1)
        unseen[*self._rng.permutation(windows)[max(most, 20) :].T] = False
        self._cells = site, place, _ = np.nonzero(unseen)
        self._frame = Frame(
            evidence.transform,
            evidence.frame.anchor[site, place, 0],
            np.broadcast_to(evidence.frame.unit, unseen.shape)[self._cells],
        )
        self.observed = evidence.history.observed[site, evidence.targets[self._cells[1:]]]
        self._problem = run.regression(self._split)

    def _working(self, draws: np.ndarray, log_density: np.ndarray) -> Prediction:
        jacobian = self._frame.transform.slope(self.observed) / self._frame.unit
        return Prediction(self._frame.occupancy(draws), log_density + np.log(jacobian))

    def _from(self, distribution: Distribution, rows: np.ndarray | slice = slice(None)) -> Prediction:
        """From a distribution with one entry for each row."""
        draws = distribution.paths(DRAWS, np.eye(1), 0, int(self._rng.integers(2**32)))[..., 0].T
        return Prediction(draws, distribution.logpdf(self.observed[rows, None])[:, 0])

    def engine(self, posterior: Posterior) -> Prediction:
        """The regression's own predictive, before any calibration."""
        evidence = self._evidence
        new = posterior.predict(evidence.X[self._cells], 1 / evidence.width[self._cells] ** 2)
        return self._working(new.draws(DRAWS, int(self._rng.integers(2**32))), new.logpdf(evidence.y[self._cells]))

    def _with_normal_noise(self, weights: np.ndarray) -> Prediction:
        """The noise is estimated from the engines' own rows."""
        evidence, problem = self._evidence, self._problem
        spread = np.sqrt(problem.mass @ (problem.y - problem.X @ weights) ** 2 / problem.n)
        frame, scale, forecast = self._frame, spread * evidence.width[self._cells], evidence.X @ weights
        location = frame.anchor + frame.unit * forecast[self._cells]
        return self._from(
            Distribution(
                location[:, None], (frame.unit * scale)[:, None], None, frame.transform, np.zeros((1, 1), bool)
            )
        )

    @property
    def _errors(self) -> np.ndarray:
        """Each member's weighted errors on the validation span."""
        return (self._problem.X - self._problem.y[:, None]) * np.sqrt(self._problem.mass)[:, None]

    @cached_property
    def best_network(self) -> str:
        """The one that validated best; in a run that issues MC dropout, its own."""
        spec, squares = self._run.spec, dict(zip(self._evidence.names, (self._errors**2).sum(0), strict=True))
        networks = [name for name in squares if name in spec.networks.kinds]
        if not networks:
            raise InputError("This run has no trained network to compare with.")
        return networks[0] if spec.intervals.method == "dropout" else min(networks, key=lambda name: squares[name])

    @cached_property
    def stacking(self) -> pd.Series:
        """The least-squares weights that are not negative and sum to one (Breiman 1996)."""
        evidence, errors = self._evidence, self._errors
        # Scaled to sum to one, the solution of this unconstrained problem solves the constrained one.
        design = np.vstack([errors / np.linalg.norm(errors), np.ones(len(evidence.names))])
        weights = nnls(design, np.append(np.zeros(len(errors)), 1))[0]
        return pd.Series(weights / weights.sum(), pd.Index(evidence.names, name="member"), name="weight")

    def simpler(self) -> dict[str, Prediction]:
        alone = np.array(self._evidence.names) == self.best_network
        weights = {
            "best single network": alone,
            "plain mean": np.full(len(alone), 1 / len(alone)),
            "stacking": self.stacking,
        }
        return {name: self._with_normal_noise(np.asarray(own, float)) for name, own in weights.items()}

    def dropout(self) -> dict[str, Prediction]:
        run, evidence, (site, place, step) = self._run, self._evidence, self._cells
        windows, which = np.unique([site, place], axis=1, return_inverse=True)
        with progress.step(f"MC dropout, {run.spec.intervals.passes:,} passes"):
            pool, origins = run.pool.before_refit(), evidence.origins[windows[1]]
            passes = pool.dropout_passes(self.best_network, evidence.history, windows[0], origins)
        noise = evidence.noise(self.best_network, self._split)[self._cells]
        band = DropoutBand(passes[which, :, step][..., None], noise[:, None])
        return {
            name: self._from(band.distribution(with_noise))._replace(band=band)
            for name, with_noise in (("MC dropout", True), ("MC dropout, no noise", False))
        }

    def issued(self) -> Prediction:
        """The average through the calibration stage, with weights and widths updated as the run would."""
        evidence, (site, place, step) = self._evidence, self._cells
        early = Weights.exact(evidence, self._split)
        forecaster = replace(
            self._run.forecaster, pool=self._run.pool.before_refit(), learnt=self._split, fitted=early, exact=early
        )
        draws, log_density = np.empty((DRAWS, len(site))), np.empty(len(site))
        for i in np.unique(place):
            origin, own = evidence.origins[i], place == i
            found, at = forecaster.averaged(origin, forecaster.weights(origin)), (site[own], step[own], None)
            rows = replace(found, location=found.location[at], scale=found.scale[at], whole=found.whole[site[own]])
            draws[:, own], log_density[own], _ = self._from(rows, own)
        return Prediction(draws, log_density)

    def datatree(self, prediction: Prediction, engine: xr.DataTree | None) -> xr.DataTree:
        """Predictive draws and observations by row, with the engine's posterior or the dropout passes."""
        evidence, (site, place, step) = self._evidence, self._cells
        panel, dims = evidence.history.panel, ("chain", "draw", "row")
        keys = {
            "site": np.array(panel.sites, object)[site],
            "origin": panel.dates(evidence.origins[place]),
            "horizon": step + 1,
        }
        constant = keys | {"log_density": prediction.log_density}
        if prediction.band:
            constant |= {"dropout_sd": prediction.band.passes[..., 0].std(1), "noise_sd": prediction.band.noise[:, 0]}
        groups = {
            "posterior_predictive": xr.Dataset({"y": (dims, prediction.draws[None])}),
            "observed_data": xr.Dataset({"y": ("row", self.observed)}),
            "constant_data": xr.Dataset({name: ("row", values) for name, values in constant.items()}),
        }
        if engine:
            groups["posterior"] = engine["posterior"].to_dataset()
        elif prediction.band:
            groups["posterior"] = xr.Dataset({"mean": (dims, prediction.band.passes.T)})
        for name, group in groups.items():
            groups[name] = group.assign_coords({dim: np.arange(group.sizes[dim]) for dim in dims if dim in group.dims})
        return xr.DataTree.from_dict(groups)
