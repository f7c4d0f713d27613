"""The record beside what then happened, in the units of the meta-layer, as it stood at any moment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesbed.averaging.priors import Prior
from bayesbed.averaging.problem import Problem
from bayesbed.core.spec import AverageSpec
from bayesbed.core.transforms import Power
from bayesbed.features.history import History, carry, future
from bayesbed.features.windows import Frame, anchored_frame
from bayesbed.pipeline.record import Record
from bayesbed.scoring.tables import mean

_STRAY = 8  # a member this many units from the others' median has broken down
_OUTLIER = 3  # widths
_MOST_ROWS = 200_000


def _median(values: np.ndarray) -> np.ndarray:
    """Over the last axis, passing over NaN. np.nanmedian is slower, and warns where all are NaN."""
    count, ordered = np.isfinite(values).sum(-1, keepdims=True), np.sort(values, axis=-1)
    return np.take_along_axis(ordered, np.concatenate([np.maximum(count - 1, 0), count], -1) // 2, -1).mean(-1)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays are (site, origin, horizon[, member]). `known` counts the periods observed so far."""

    average: AverageSpec
    transform: Power
    history: History
    record: Record
    recorded: tuple[str, ...]
    names: tuple[str, ...]  # the members to combine

    @property
    def prior(self) -> Prior:
        return Prior(self.average.g, self.average.space, self.average.model_prior)

    @property
    def horizon(self) -> int:
        return self.record.opinions.width.shape[2]

    @cached_property
    def origins(self) -> np.ndarray:
        return self.record.first - self.history.panel.start + np.arange(len(self.record))

    @cached_property
    def targets(self) -> np.ndarray:
        """(origin, horizon): the position of the period forecast."""
        return self.origins[:, None] + np.arange(1, self.horizon + 1)

    @cached_property
    def _sites(self) -> np.ndarray:
        return np.arange(len(self.history.panel.sites))[:, None]

    @cached_property
    def anchored(self) -> Frame:
        return anchored_frame(self.history, self._sites, self.origins, self.horizon)

    def _walk(self, transform: Power) -> Frame:
        """The last value and a random walk's spread, under another transform. A secant stays finite at zero."""
        low, high = (transform.forward(self.anchored.occupancy(np.array(side))) for side in (-1, 1))
        return Frame(transform, transform.forward(self.history.last[:, self.origins, None]), (high - low) / 2)

    @cached_property
    def walk(self) -> Frame:
        return self.anchored if self.transform == self.history.root else self._walk(self.transform)

    @cached_property
    def frame(self) -> Frame:
        if self.average.form == "anchored":
            return self.walk
        return Frame(self.transform, np.zeros_like(self.walk.anchor), np.ones_like(self.walk.unit))

    def _working(self, change: np.ndarray) -> np.ndarray:
        return (
            change.astype(float) if self.frame is self.anchored else self.frame.scaled(self.anchored.occupancy(change))
        )

    def as_change(self, working: np.ndarray, origins: slice) -> np.ndarray:
        """Back from the meta-layer's units to anchored ones, at some of the origins."""
        if self.frame is self.anchored:
            return working
        frame, anchored = (
            Frame(f.transform, f.anchor[:, origins], f.unit[:, origins]) for f in (self.frame, self.anchored)
        )
        return anchored.scaled(frame.occupancy(working))

    def member(self, name: str) -> np.ndarray:
        """One member's forecasts, NaN where it has none."""
        return self._working(self.record.opinions.change[..., self.recorded.index(name)])

    @cached_property
    def _columns(self) -> list[int]:
        return [self.recorded.index(name) for name in self.names]

    @cached_property
    def X(self) -> np.ndarray:
        """A member without a forecast takes the others' median, and none may stray far from it."""
        change = self.record.opinions.change
        middle = np.nan_to_num([_median(site[..., self._columns]) for site in change])
        reach = _STRAY if self.average.form == "anchored" else np.inf
        X = np.empty((*middle.shape, len(self.names)))  # the largest array of a run, so it is filled in place
        for k, column in enumerate(self._columns):
            filled = np.where(np.isnan(change[..., column]), middle, change[..., column])
            X[..., k] = self._working(filled.clip(middle - reach, middle + reach))
        return X

    @cached_property
    def y(self) -> np.ndarray:
        return self.frame.scaled(future(self.history.observed, self._sites, self.origins, self.horizon))

    @cached_property
    def served(self) -> np.ndarray:
        """(site, origin): where the members make the forecast. Elsewhere the last value stands in."""
        first = self.record.opinions.change[:, :, 0][..., self._columns]
        return self.history.lively[:, self.origins] & np.isfinite(first).any(-1)

    @cached_property
    def learnt_width(self) -> bool:
        return self.average.form == "anchored" and bool(np.isfinite(self.record.opinions.width[:, 0]).any())

    @cached_property
    def width(self) -> np.ndarray:
        """The expected size of each error, up to a common factor."""
        return (
            np.nan_to_num(self.record.opinions.width.astype(float), nan=1)
            if self.learnt_width
            else np.ones(self.y.shape)
        )

    @cached_property
    def _scorable(self) -> np.ndarray:
        return self.served[..., None] & np.isfinite(self.y)

    def seen(self, known: int) -> np.ndarray:
        return self._scorable & (self.targets < known)

    def recency(self, known: int) -> np.ndarray:
        return 0.5 ** (np.maximum(known - 1 - self.targets, 0) / self.history.panel.calendar.frequency.error_half_life)

    @cached_property
    def walk_sd(self) -> np.ndarray:
        """A random walk's standard deviation, in occupancy."""
        return np.sqrt(np.pi / 2) * self._walk(Power(1)).unit

    def noise(self, name: str, known: int) -> np.ndarray:
        """The sd of an observation about a member's forecast: its errors so far, scaled to each site's steps."""
        error = (self.frame.occupancy(self.y) - self.frame.occupancy(self.member(name))) / self.walk_sd
        usual = np.sqrt(mean(np.where(self.seen(known), error, np.nan) ** 2, (0, 1)))
        return self.walk_sd * np.nan_to_num(carry(usual[None])[0], nan=1)

    def problem(self, known: int, noise: str = "normal") -> Problem | None:
        """The regression for the weights, or None while there is nothing to learn from.

        Normal noise cannot bear outliers, so they are pulled in.
        """
        cells, members = np.nonzero(self.seen(known)), len(self.names)
        kept = slice(None, None, len(cells[0]) // _MOST_ROWS + 1)
        sites, cells = len(np.unique(cells[0])), tuple(axis[kept] for axis in cells)
        X, y, width = self.X[cells], self.y[cells], self.width[cells]
        if len(y) < 4:
            return None
        if self.average.form == "weights":
            problem = Problem(X, y, self.names, np.ones(len(y)), np.zeros(members), True, np.ones(len(y)))
        else:
            recency = self.recency(known)[cells[1:]] if self.average.update else np.ones(len(y))
            reach = _OUTLIER * width * (1 if self.learnt_width else 1.5 * np.median(np.abs(y - X.mean(1))))
            if noise == "normal":
                y = y.clip(X.mean(1) - reach, X.mean(1) + reach)
            # Overlapping horizons and neighbouring sites repeat each other.
            n = np.clip(recency.sum() * kept.step / (self.horizon * np.sqrt(sites)), min(members + 6, len(y)), len(y))
            power = recency * n / recency.sum()
            problem = Problem(X, y, self.names, 1 / width**2, np.full(members, 1 / members), False, power)
        return problem if problem.informative and np.diag(problem.gram)[:-1].any() else None
