"""A forecast from one origin: the type that every layer shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError

LEVELS = np.round([0.01, 0.025, *np.arange(0.05, 0.951, 0.05), 0.975, 0.99], 3)
THRESHOLDS = (85.0, 92.0, 100.0)
PATHS = 2000


def level(quantiles: np.ndarray, probability: float) -> np.ndarray:
    """One of LEVELS from the last axis."""
    return quantiles[..., np.flatnonzero(np.isclose(LEVELS, probability))[0]]


def percentages(thresholds: Sequence[float] | None) -> tuple[float, ...]:
    """Thresholds, checked and in rising order."""
    for threshold in thresholds or ():
        if not 2 < threshold < np.inf:
            raise InputError(f"A threshold is a percentage of capacity, such as 92; got {threshold:g}.")
    return tuple(sorted(set(thresholds or THRESHOLDS)))


@dataclass(frozen=True, eq=False)
class Forecast:
    """The distribution of what will be observed at each site in the periods after `origin`."""

    sites: tuple[str, ...]
    origin: pd.Timestamp
    dates: pd.DatetimeIndex
    quantiles: np.ndarray  # (site, horizon, level), at LEVELS
    bands: dict[int, np.ndarray]  # by coverage in percent: (site, horizon, 2)
    latest: np.ndarray  # (site,): the last value that the forecast relied on
    capacity: np.ndarray  # (site, horizon), NaN where unknown
    notes: dict[str, str]  # by site: odd data, and where a simpler model stood in
    weights: pd.Series  # of the members
    unit: str
    period: str
    simulated: bool
    _draw: Callable[[int], np.ndarray]

    @property
    def span(self) -> str:
        """The horizon in words, to follow "the next"."""
        return f"{len(self.dates)} {self.period}s" if len(self.dates) > 1 else self.period

    @cached_property
    def samples(self) -> np.ndarray:
        """Joint sample paths: (site, path, horizon)."""
        return self._draw(PATHS)

    def _table(self, values: np.ndarray, name: str, labels: np.ndarray) -> pd.DataFrame:
        """A long table of values shaped (site, horizon, label)."""
        site, step, label = np.indices(values.shape).reshape(3, -1)
        keys = {"site": np.array(self.sites, object)[site], "origin": self.origin, "date": self.dates[step]}
        return pd.DataFrame({**keys, "horizon": step + 1, name: labels[label], "value": values.ravel()})

    def to_frame(self) -> pd.DataFrame:
        """site, origin, date, horizon, quantile, value."""
        return self._table(self.quantiles, "quantile", LEVELS)

    def paths(self, count: int = PATHS) -> pd.DataFrame:
        """site, origin, date, horizon, path, value. One path is one possible future for all sites."""
        values = self.samples[:, :count] if count <= PATHS else self._draw(count)
        return self._table(values.swapaxes(1, 2), "path", np.arange(1, count + 1))

    def hubverse(self, target: str = "occupancy") -> pd.DataFrame:
        """The quantiles as a hubverse model-output table."""
        names = {
            "origin": "reference_date",
            "date": "target_end_date",
            "site": "location",
            "quantile": "output_type_id",
        }
        table = self.to_frame().rename(columns=names).assign(target=target, output_type="quantile")
        order = "reference_date target horizon target_end_date location output_type output_type_id value"
        return table[order.split()]

    def summary(self) -> pd.DataFrame:
        """One row for each site and period: the median, and the specification's bands."""
        table = self._table(self.quantiles[..., :1], "quantile", LEVELS).drop(columns=["quantile", "value"])
        table["median"] = level(self.quantiles, 0.5).ravel()
        for coverage, bounds in self.bands.items():
            table[[f"low_{coverage}", f"high_{coverage}"]] = bounds.reshape(-1, 2)
        return table.assign(note=[self.notes.get(site, "") for site in table["site"]])

    def _passes(self, threshold: float) -> np.ndarray:
        """Whether each path is above a percentage of capacity in each period, or NaN without a capacity."""
        limit = self.capacity[:, None] * threshold / 100
        return np.where(limit >= 0, self.samples > limit + 1e-9, np.nan)

    def risk_by_period(self, thresholds: Sequence[float] = THRESHOLDS) -> pd.DataFrame:
        """The probability of being above each percentage of capacity, in each period."""
        thresholds = percentages(thresholds)
        chances = np.stack([self._passes(threshold).mean(1) for threshold in thresholds], axis=-1)
        return self._table(chances, "threshold", np.array(thresholds)).rename(columns={"value": "probability"})

    def risk(self, thresholds: Sequence[float] = THRESHOLDS) -> pd.DataFrame:
        """For each site, over the whole horizon: the likely peak, the beds that cover the peak with 95%
        probability, and the probability of passing each percentage of capacity at any time."""
        thresholds, peak = percentages(thresholds), self.samples.max(2)
        low, middle, high, safe = np.quantile(peak, [0.1, 0.5, 0.9, 0.95], axis=1, method="inverted_cdf")
        columns = {"latest": self.latest, "capacity": self.capacity[:, 0], "peak": middle}
        columns |= {"peak_low_80": low, "peak_high_80": high}
        columns["peak_date"] = self.dates[self.samples.mean(1).argmax(1)].to_numpy()
        if self.unit == "beds":
            columns["beds_needed"] = np.ceil(safe)
        columns |= {f"above_{threshold:g}": self._passes(threshold).max(2).mean(1) for threshold in thresholds}
        return pd.DataFrame({"site": self.sites, **columns, "note": [self.notes.get(site, "") for site in self.sites]})

    def alerts(self, threshold: float, probability: float) -> list[str]:
        """The sites that pass a percentage of capacity, at some time, with at least this probability."""
        if not 0 < probability <= 1:
            raise InputError(f"--alert is a probability above 0 and up to 1, such as 0.2; got {probability:g}.")
        chance = self._passes(*percentages([threshold])).max(2).mean(1)
        if np.isnan(chance).all():
            raise InputError("An alert needs a capacity. Give --capacity a column or a number of beds.")
        return [site for site, own in zip(self.sites, chance, strict=True) if own >= probability]
