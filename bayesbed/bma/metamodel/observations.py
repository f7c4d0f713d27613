"""The part of the record that the meta-model observes: windows that do not overlap, so that each value counts once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.bma.metamodel.volatility import volatility
from bayesbed.bma.record import Record

MOST_VALUES = 2000  # the latest ones; more would slow NUTS, and let old regimes outvote the present
_MOST_SITES = 24  # of a larger panel, so that those values span several origins
_MOST_HORIZONS = 24  # of a longer horizon, evenly spread
_MOST_TIES = 2 / 3  # of a site's steps; with more, a continuous likelihood reads the ties as certainty or as wild tails
_FEWEST_VALUES = 6  # with fewer, the priors make the forecast


@dataclass(frozen=True, eq=False)
class Observations:
    """A window is the forecast of one site from one origin. Its values are all observed, in anchored units."""

    site: Int[ndarray, " window"]
    origin: Int[ndarray, " window"]
    steps: Int[ndarray, " horizon"]  # how far ahead each column is
    y: Float[ndarray, "window horizon"]
    X: Float[ndarray, "member window horizon"]
    width: Float[ndarray, "window horizon"]
    volatility: Float[ndarray, "window regressor"]

    @classmethod
    def of(cls, record: Record, fitted: int, known: int) -> Self | None:
        """After `known` periods, for a fit to the first `fitted`. New windows join the fit's, and old ones drop out."""
        if not np.isfinite(record.y[:, : fitted - record.first]).any():
            fitted = known
        sites = _sites(record, fitted)
        seen = np.isfinite(record.y[sites]) & (record.history.age[sites][:, record.origins, None] == 0)
        columns = _usual_horizons(seen & (record.targets < fitted))
        if not len(columns):
            return None
        complete = seen[..., columns].all(-1) & (record.targets[:, columns[-1]] < known)
        places = _separate_origins(complete.sum(0), columns[-1] + 1, fitted - record.first)
        latest = np.cumsum(complete[:, places[::-1]].sum(0)) * len(columns) <= MOST_VALUES
        places = places[len(places) - latest.sum() :]
        place, row = np.nonzero(complete[:, places].T)
        if len(row) * len(columns) < _FEWEST_VALUES:
            return None
        windows = (sites[row], places[place])
        return cls(
            site=sites[row],
            origin=record.origins[places[place]],
            steps=columns + 1,
            y=record.y[windows][:, columns],
            X=np.moveaxis(record.X[windows][:, columns], -1, 0).astype(float),
            width=record.pooled_width[windows][:, columns],
            volatility=volatility(record)[windows],
        )

    @cached_property
    def same_origin(self) -> Float[ndarray, "window origin"]:
        """1 where a window belongs to an origin."""
        return (self.origin[:, None] == np.unique(self.origin)).astype(float)


def _sites(record: Record, fitted: int) -> Int[ndarray, " site"]:
    """Those that the members had served by the fit, and that move. A large panel is represented by every size."""
    steps = np.diff(record.history.observed[:, record.first : fitted])
    moving = (steps == 0).sum(1) <= _MOST_TIES * np.isfinite(steps).sum(1)
    served = np.flatnonzero(record.served[:, : fitted - record.first].any(1) & moving)
    by_size = served[np.argsort(record.history.last[served, fitted - 1], kind="stable")]
    return _spread(by_size, _MOST_SITES)


def _spread(items: Int[ndarray, " item"], most: int) -> Int[ndarray, " kept"]:
    return items[np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)]


def _usual_horizons(seen: Bool[ndarray, "site origin horizon"]) -> Int[ndarray, " column"]:
    """The pattern of reported horizons that yields the most values: all of them, or the weekdays, say."""
    if not seen.any():
        return np.zeros(0, int)
    reporting = seen.any(-1).sum(0)
    patterns, counts = np.unique(2 * seen.sum(0) > reporting[:, None], axis=0, return_counts=True)
    return _spread(np.flatnonzero(patterns[(counts * patterns.sum(1) ** 2).argmax()]), _MOST_HORIZONS)


def _separate_origins(windows: Int[ndarray, " origin"], reach: int, fitted: int) -> Int[ndarray, " kept"]:
    """Origins at least `reach` apart, backward from the end of the fit and then forward.

    One with under half the windows of the best within reach of it is passed over.
    """

    def worthwhile(place: int) -> bool:
        return 2 * windows[place] > windows[max(place - reach, 0) : place + 1].max()

    last = fitted - 1 - reach  # whose window ends with the fit
    places: list[int] = []
    for place in range(min(last, len(windows) - 1), -1, -1):
        if (not places or place + reach <= places[-1]) and worthwhile(place):
            places.append(place)
    places.reverse()
    for place in range(max(last + 1, 0), len(windows)):
        if (not places or place - reach >= places[-1]) and worthwhile(place):
            places.append(place)
    return np.array(places, int)
