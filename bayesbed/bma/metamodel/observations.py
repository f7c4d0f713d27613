"""The part of the record that the meta-model observes.

Forecasts do not overlap, so that each value counts once. Only three horizons are observed: the first, the last, and
one a third of the way. With every horizon, the likelihood would judge members by their steps from one period to the
next, and not by how close they come. Few long forecasts fit into a record, so beside them the usual short ones are
observed too. They say how rough the site is, which a handful of values could not.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.bma.metamodel.blend import blend
from bayesbed.bma.metamodel.noise import OBSERVED_STEPS, Design, Noise
from bayesbed.bma.metamodel.parameters import Parameters
from bayesbed.bma.metamodel.persistence import moving_average
from bayesbed.bma.metamodel.volatility import REGRESSORS, faded
from bayesbed.bma.record import Record, first_remembered

_MOST_VALUES = 3000  # more would slow NUTS; they are met by observing fewer sites, and not fewer origins
_FEWEST_SITES, _MOST_SITES = 8, 64
_MOST_TIES = 2 / 3  # of a site's steps; with more, a continuous likelihood reads the ties as certainty or as wild tails
_FEWEST_VALUES = 6  # with fewer, the priors make the forecast


@dataclass(frozen=True, eq=False)
class Cells:
    """Which of the record's values are observed."""

    places: Int[ndarray, " origin"]  # in the record
    sites: Int[ndarray, " site"]
    steps: Int[ndarray, " horizon"]  # how far ahead each column is
    seen: Bool[ndarray, "origin site horizon"]

    @classmethod
    def of(cls, record: Record, known: int) -> Self | None:
        """After `known` periods. None if there are too few."""
        panel, remembered = record.history.panel, record.remembered(known)
        origins = record.origins[remembered]
        recent = origins >= first_remembered(panel, record.near, known)
        reported = np.isfinite(record.history.observed[:, origins[recent]]).any(0).sum()
        affordable = _MOST_VALUES // (len(_observed_steps(record.near)) * (reported // record.near + 1))
        sites = _sites(record, remembered, int(np.clip(affordable, _FEWEST_SITES, _MOST_SITES)))
        cells = np.ix_(sites, remembered)
        usable = record.served[cells] & (record.history.age[np.ix_(sites, origins)] == 0)
        forecasts = (np.isfinite(record.change[:, :, 0][cells]).sum(-1) * usable).sum(0)

        steps = np.union1d(_observed_steps(record.near), _observed_steps(record.horizon))
        wanted = np.zeros((len(origins), len(steps)), bool)
        for length, counted in {record.horizon: forecasts, record.near: forecasts * recent}.items():
            chosen = _one_in_each_block(counted, panel.start + origins, length)
            # An origin's forecasts are observed until the next origin takes over.
            ends = np.append(origins[chosen[1:]] + 1, known)[: len(chosen), None]
            wanted[chosen] |= np.isin(steps, _observed_steps(length)) & (origins[chosen, None] + steps < ends)

        chosen = np.flatnonzero(wanted.any(1))
        has_outcome = np.isfinite(record.y[np.ix_(sites, remembered[chosen], steps - 1)])
        seen = (has_outcome & usable[:, chosen, None] & wanted[chosen]).swapaxes(0, 1)
        if seen.sum() < _FEWEST_VALUES:
            return None
        kept = seen.any((1, 2))
        return cls(remembered[chosen[kept]], sites, steps, seen[kept])


def _observed_steps(length: int) -> Int[ndarray, " horizon"]:
    return np.unique([1, length // 3 + 1, length])


def _sites(record: Record, places: Int[ndarray, " origin"], most: int) -> Int[ndarray, " site"]:
    """Those that the members served, and that move. A large panel is represented by every size."""
    origins = record.origins[places]
    steps = np.diff(record.history.observed[:, origins])
    moving = (steps == 0).sum(1) <= _MOST_TIES * np.isfinite(steps).sum(1)
    served = np.flatnonzero(record.served[:, places].any(1) & moving)
    return _spread(served[np.argsort(record.history.last[served, origins[-1]], kind="stable")], most)


def _spread(items: Int[ndarray, " item"], most: int) -> Int[ndarray, " kept"]:
    return items[np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)]


def _one_in_each_block(
    forecasts: Int[ndarray, " origin"], periods: Int[ndarray, " origin"], horizon: int
) -> Int[ndarray, " kept"]:
    """The calendar is cut into blocks a horizon long. Each gives the first of its origins with the most forecasts."""
    block = periods // horizon
    order = np.lexsort((-forecasts, block))
    best = order[np.unique(block[order], return_index=True)[1]]
    return best[forecasts[best] > 0]


@dataclass(frozen=True, eq=False)
class Observations:
    """In anchored units, with zeros where nothing is seen."""

    cells: Cells
    y: Float[ndarray, "origin site horizon"]
    X: Float[ndarray, "member origin site horizon"]
    design: Design
    colourer: Float[ndarray, "origin site horizon horizon"]  # L

    @classmethod
    def of(
        cls,
        record: Record,
        cells: Cells,
        weights: Float[ndarray, " member"],
        since: Int[ndarray, " member"],
        volatility: Float[ndarray, "site origin regressor"] | None = None,
    ) -> Self:
        """`weights` pool the members' widths, and stand in for a missing forecast. `volatility` is at the cells.

        Without it, widths are as the members state them, so that a wild member does not widen its own yardstick.
        """
        columns, seen = cells.steps - 1, cells.seen
        forecast = blend(record, cells.sites, cells.places, weights, since, with_disagreement=volatility is not None)

        def observed(values: ndarray, otherwise: float = 0) -> ndarray:
            return np.where(seen, values.swapaxes(-3, -2)[..., columns], otherwise).astype(float)

        rooted_width = np.maximum(forecast.width, 1e-9) * np.sqrt(np.arange(1, record.horizon + 1))
        rows = moving_average(rooted_width.swapaxes(0, 1))[..., columns, :]
        both = seen[..., :, None] & seen[..., None, :]
        colourer = np.linalg.cholesky(
            np.where(both, rows @ rows.swapaxes(-1, -2), 0) + np.eye(len(columns)) * (~seen[..., None] + 1e-9)
        )
        regressors = np.zeros((*seen.shape[:2], len(REGRESSORS))) if volatility is None else volatility.swapaxes(0, 1)
        design = Design(
            seen=seen.astype(float),
            width=observed(forecast.width, 1),
            stated_skew=observed(forecast.skew),
            volatility=faded(regressors, cells.steps, record),
            whitener=np.linalg.inv(colourer) * both,
            trend=(colourer * both).sum(-1) / np.sqrt(min(len(columns), OBSERVED_STEPS)),
            log_determinant=np.log(np.linalg.diagonal(colourer)).sum((1, 2)),
        )
        y = observed(record.y[np.ix_(cells.sites, cells.places)])
        return cls(cells, y, observed(np.moveaxis(forecast.members, -1, 0)), design, colourer * both)

    def noise(self, parameters: Parameters) -> Noise:
        return Noise(parameters, self.design, self.cells.steps)

    def errors(self, weights: Float[ndarray, " member"]) -> Float[ndarray, "origin site horizon"]:
        return self.y - np.tensordot(weights, self.X, 1)
