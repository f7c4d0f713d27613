"""Predictive distributions of rival methods on a run's test span, in occupancy."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import nnls

from bayesbed import progress
from bayesbed.averaging.calibration import Distribution
from bayesbed.averaging.posterior import Posterior
from bayesbed.data.windows import Frame
from bayesbed.errors import InputError
from bayesbed.workflow.forecaster import DropoutBand
from bayesbed.workflow.run import Run
from bayesbed.workflow.weights import Weights

DRAWS = 1000
_MOST_WINDOWS = 300


class Prediction(NamedTuple):
    draws: np.ndarray  # (draw, row)
    log_density: np.ndarray  # (row,), of what was observed
    extra: dict[str, np.ndarray] = {}  # noqa: RUF012  # further variables, (draw, row) or (row,)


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
        self._past = evidence.seen(self._split)

    def _working(self, draws: np.ndarray, log_density: np.ndarray) -> Prediction:
        jacobian = self._frame.transform.slope(self.observed) / self._frame.unit
        return Prediction(self._frame.occupancy(draws), log_density + np.log(jacobian))

    def _from(self, distribution: Distribution) -> Prediction:
        """From a distribution with one entry for each row."""
        draws = distribution.paths(DRAWS, np.eye(1), 0, int(self._rng.integers(2**32)))[..., 0].T
        return Prediction(draws, distribution.logpdf(self.observed[:, None])[:, 0])

    def engine(self, posterior: Posterior) -> Prediction:
        """The regression's own predictive, before any calibration."""
        evidence = self._evidence
        new = posterior.predict(evidence.X[self._cells], 1 / evidence.width[self._cells] ** 2)
        return self._working(new.draws(DRAWS, int(self._rng.integers(2**32))), new.logpdf(evidence.y[self._cells]))

    def _with_normal_noise(self, forecast: np.ndarray) -> Prediction:
        evidence = self._evidence
        spread = np.sqrt(np.mean(((evidence.y - forecast) / evidence.width)[self._past] ** 2))
        frame, scale = self._frame, spread * evidence.width[self._cells]
        location = frame.anchor + frame.unit * forecast[self._cells]
        return self._from(
            Distribution(
                location[:, None], (frame.unit * scale)[:, None], None, frame.transform, np.zeros((1, 1), bool)
            )
        )

    @cached_property
    def best_network(self) -> str:
        evidence = self._evidence
        errors = (((evidence.y[..., None] - evidence.X) / evidence.width[..., None])[self._past] ** 2).mean(0)
        return min(
            (n for n in evidence.names if n in self._run.spec.networks.kinds),
            key=lambda n: errors[evidence.names.index(n)],
        )

    @cached_property
    def stacking(self) -> pd.Series:
        """The least-squares weights that are not negative and sum to one (Breiman 1996)."""
        evidence = self._evidence
        errors = ((evidence.X - evidence.y[..., None]) / evidence.width[..., None])[self._past]
        # Scaled to sum to one, the solution of this unconstrained problem solves the constrained one.
        design = np.vstack([errors / np.linalg.norm(errors), np.ones(len(evidence.names))])
        weights = nnls(design, np.append(np.zeros(len(errors)), 1))[0]
        return pd.Series(weights / weights.sum(), pd.Index(evidence.names, name="member"), name="weight")

    def simpler(self) -> dict[str, Prediction]:
        X = self._evidence.X
        forecasts = {"best single network": X[..., self._evidence.names.index(self.best_network)]}
        forecasts |= {"plain mean": X.mean(-1), "stacking": X @ self.stacking.to_numpy()}
        return {name: self._with_normal_noise(forecast) for name, forecast in forecasts.items()}

    def dropout(self) -> dict[str, Prediction]:
        run, evidence, (site, place, step) = self._run, self._evidence, self._cells
        windows, which = np.unique([site, place], axis=1, return_inverse=True)
        with progress.step(f"MC dropout, {run.spec.intervals.passes:,} passes"):
            pool, origins = run.pool.before_refit(), evidence.origins[windows[1]]
            passes = pool.dropout_passes(self.best_network, evidence.history, windows[0], origins)
        noise = evidence.noise(self.best_network, self._split)[self._cells]
        band = DropoutBand(passes[which, :, step][..., None], noise[:, None])
        extra = {"mean": band.passes[..., 0].T, "noise_sd": noise, "dropout_sd": band.passes[..., 0].std(1)}
        return {
            name: self._from(band.distribution(with_noise))._replace(extra=extra)
            for name, with_noise in (("MC dropout", True), ("MC dropout, no noise", False))
        }

    def issued(self) -> Prediction:
        """The average through the calibration stage, with weights and widths updated as the run would."""
        evidence, (site, place, step) = self._evidence, self._cells
        early = Weights.exact(evidence, self._split)
        forecaster = replace(
            self._run.forecaster, pool=self._run.pool.before_refit(), learnt=self._split, fitted=early, exact=early
        )
        location, scale, whole = np.empty((3, len(site), 1))
        for i in np.unique(place):
            origin, own = evidence.origins[i], place == i
            found = forecaster.averaged(origin, forecaster.weights(origin))
            location[own, 0], scale[own, 0] = (part[site[own], step[own]] for part in (found.location, found.scale))
            whole[own] = found.whole[site[own]]
        return self._from(replace(found, location=location, scale=scale, whole=whole.astype(bool)))

    def datatree(self, prediction: Prediction, engine: xr.DataTree | None) -> xr.DataTree:
        """Predictive draws and observations by row, with the engine's posterior or the dropout passes."""
        evidence, (site, place, step) = self._evidence, self._cells
        panel, dims = evidence.history.panel, ("chain", "draw", "row")
        keys = {
            "site": np.array(panel.sites, object)[site],
            "origin": panel.dates(evidence.origins[place]),
            "horizon": step + 1,
        }
        constant = (
            keys | {"log_density": prediction.log_density} | {k: v for k, v in prediction.extra.items() if v.ndim == 1}
        )
        groups = {
            "posterior": engine["posterior"].to_dataset()
            if engine
            else xr.Dataset({"mean": (dims, prediction.extra["mean"][None])})
            if prediction.extra
            else None,
            "posterior_predictive": xr.Dataset({"y": (dims, prediction.draws[None])}),
            "observed_data": xr.Dataset({"y": ("row", self.observed)}),
            "constant_data": xr.Dataset({name: ("row", values) for name, values in constant.items()}),
        }
        indexed = {
            name: group.assign_coords({dim: np.arange(group.sizes[dim]) for dim in dims if dim in group.dims})
            for name, group in groups.items()
            if group is not None
        }
        return xr.DataTree.from_dict(indexed)
