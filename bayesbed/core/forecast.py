"""A forecast from one origin: the type that every layer shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.calendar import Calendar
from bayesbed.core.distribution import PATHS, Distribution
from bayesbed.core.errors import InputError

LEVELS = np.round([0.01, 0.025, *np.arange(0.05, 0.951, 0.05), 0.975, 0.99], 3)  # the forecast hubs'
THRESHOLDS = (85.0, 92.0, 100.0)
_LOWEST_THRESHOLD = 2  # a smaller one was meant as a fraction
_SAFE = 0.95  # the probability with which the beds needed cover the peak
_ROUNDING = 1e-6  # a value this share above a limit is at the limit, in single precision


def level(quantiles: Float[ndarray, "*cell level"], probability: float) -> Float[ndarray, "*cell"]:
    """One of LEVELS from the last axis."""
    return quantiles[..., np.flatnonzero(np.isclose(LEVELS, probability))[0]]


def percentages(thresholds: Sequence[float] | None) -> tuple[float, ...]:
    """Thresholds, checked and in rising order."""
    for threshold in thresholds or ():
        if not _LOWEST_THRESHOLD < threshold < np.inf:
            raise InputError(f"A threshold is a percentage of capacity, such as 92; got {threshold:g}.")
    return tuple(sorted(set(thresholds or THRESHOLDS)))


@dataclass(frozen=True, eq=False)
class Forecast:
    """What will be observed at each site in the periods after `origin`. Every figure is read from `distribution`."""

    sites: tuple[str, ...]
    origin: pd.Timestamp
    dates: pd.DatetimeIndex
    calendar: Calendar
    unit: str
    simulated: bool
    distribution: Distribution
    rows: Int[ndarray, " site"]  # the sites' places in the distribution
    as_reported: Distribution | None  # if every doubted latest value is real; None where there is none
    scheduled: Bool[ndarray, "site horizon"]  # false for a weekday or hour on which a site never reports
    latest: Float[ndarray, " site"]
    capacity: Float[ndarray, "site horizon"]  # NaN where unknown
    coverages: tuple[int, ...]  # of the bands, in percent
    weights: pd.Series  # of the members
    notes: dict[str, str]  # by site: odd data, and where a simpler model stood in
    not_reporting: tuple[str, ...] = ()  # sites with a note and no figures

    def __repr__(self) -> str:
        return f"<Forecast: {len(self.sites)} site(s), the {self.span} after {self.calendar.label(self.origin)}>"

    @property
    def period(self) -> str:
        return self.calendar.period

    @property
    def span(self) -> str:
        """The horizon in words, to follow "the next"."""
        return f"{len(self.dates)} {self.period}s" if len(self.dates) > 1 else self.period

    @cached_property
    def quantiles(self) -> Float[ndarray, "site horizon level"]:
        """At LEVELS."""
        return self.distribution.quantiles(LEVELS)[self.rows]

    @cached_property
    def bands(self) -> dict[int, Float[ndarray, "site horizon 2"]]:
        """The central intervals, by their coverage in percent."""
        return {c: self.distribution.quantiles(0.5 + np.array([-c, c]) / 200)[self.rows] for c in self.coverages}

    @cached_property
    def samples(self) -> Float[ndarray, "site path horizon"]:
        """The joint sample paths that the quantiles and risks are read from."""
        return self._paths(self.distribution, self.distribution.path_count)

    def _paths(self, distribution: Distribution, count: int) -> Float[ndarray, "site path horizon"]:
        paths = distribution.paths(count)
        return (paths if len(self.rows) == len(paths) else paths[self.rows]).swapaxes(1, 2)

    def _table(self, values: Float[ndarray, "site horizon label"], name: str, labels: ndarray) -> pd.DataFrame:
        """A long table, without the periods in which a site never reports."""
        site, step, label = np.nonzero(np.broadcast_to(self.scheduled[..., None], values.shape))
        keys = {"site": np.array(self.sites, object)[site], "origin": self.origin, "date": self.dates[step]}
        return pd.DataFrame({**keys, "horizon": step + 1, name: labels[label], "value": values[self.scheduled].ravel()})

    def to_frame(self) -> pd.DataFrame:
        """site, origin, date, horizon, quantile, value."""
        return self._table(self.quantiles, "quantile", LEVELS)

    def paths(self, count: int = PATHS) -> pd.DataFrame:
        """site, origin, date, horizon, path, value. One path is one possible future for all sites."""
        few = count <= self.distribution.path_count
        values = self.samples[:, :count] if few else self._paths(self.distribution, count)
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
        median = level(self.quantiles, 0.5)[..., None]
        table = self._table(median, "quantile", LEVELS).drop(columns="quantile").rename(columns={"value": "median"})
        for coverage, bounds in self.bands.items():
            table[[f"low_{coverage}", f"high_{coverage}"]] = bounds[self.scheduled]
        return table.assign(note=[self.notes.get(site, "") for site in table["site"]])

    def _above(
        self, paths: Float[ndarray, "site path horizon"], threshold: float
    ) -> Bool[ndarray, "site path horizon"]:
        """Whether each path is above a percentage of capacity, in each period that has a capacity and a report."""
        limit = np.where(self.scheduled, self.capacity * threshold / 100, np.nan)
        return paths > limit[:, None] * (1 + _ROUNDING)

    def chance_by_period(self, threshold: float) -> Float[ndarray, "site horizon"]:
        """Of being above a percentage of capacity. NaN without a capacity, or where the site never reports."""
        return np.where(
            self.scheduled & np.isfinite(self.capacity), self._above(self.samples, threshold).mean(1), np.nan
        )

    def _chance_at_any_time(self, paths: Float[ndarray, "site path horizon"], threshold: float) -> ndarray:
        return np.where(np.isfinite(self.capacity).any(1), self._above(paths, threshold).any(2).mean(1), np.nan)

    def risk_by_period(self, thresholds: Sequence[float] = THRESHOLDS) -> pd.DataFrame:
        """The probability of being above each percentage of capacity, in each period."""
        thresholds = percentages(thresholds)
        chances = np.stack([self.chance_by_period(threshold) for threshold in thresholds], axis=-1)
        return self._table(chances, "threshold", np.array(thresholds)).rename(columns={"value": "probability"})

    def risk(self, thresholds: Sequence[float] = THRESHOLDS) -> pd.DataFrame:
        """For each site, over the whole horizon: the likely peak, the beds that cover the peak with 95%
        probability, and the probability of passing each percentage of capacity at any time."""
        peak = self.samples.max(2, where=self.scheduled[:, None], initial=0)
        low, middle, high, safe = np.quantile(peak, [0.1, 0.5, 0.9, _SAFE], axis=1, method="inverted_cdf").astype(float)
        busiest = np.where(self.scheduled, self.samples.mean(1), -np.inf).argmax(1)
        columns = {
            "site": self.sites,
            "latest": self.latest,
            "capacity": self.capacity[:, 0],
            "peak": middle,
            "peak_low_80": low,
            "peak_high_80": high,
            "peak_date": self.dates[busiest],
        }
        if self.unit == "beds":
            columns["beds_needed"] = np.ceil(safe)
        for threshold in percentages(thresholds):
            columns[f"above_{threshold:g}"] = self._chance_at_any_time(self.samples, threshold)
        return pd.DataFrame(columns).assign(note=[self.notes.get(site, "") for site in self.sites])

    def alerts(self, threshold: float, probability: float) -> list[str]:
        """The sites that pass a percentage of capacity, at some time, with at least this probability.

        Doubt about a latest value never silences an alert that the value would raise if it were real.
        """
        if not 0 < probability <= 1:
            raise InputError(f"--alert is a probability above 0 and up to 1, such as 0.2; got {probability:g}.")
        (threshold,) = percentages([threshold])
        chance = self._chance_at_any_time(self.samples, threshold)
        if np.isnan(chance).all():
            raise InputError("An alert needs a capacity. Give --capacity a column or a number of beds.")
        if self.as_reported is not None:
            chance = np.maximum(chance, self._chance_at_any_time(self._paths(self.as_reported, PATHS), threshold))
        return [site for site, own in zip(self.sites, chance, strict=True) if own >= probability]
