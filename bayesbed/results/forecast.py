"""A forecast from one origin: the type that every layer shares."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped
from numpy import ndarray

from bayesbed.core.calendar import Calendar
from bayesbed.core.distribution import LEVELS, PATHS, Distribution, Joint, level, order_statistics
from bayesbed.core.errors import InputError
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.keywords import Name
from bayesbed.core.notices import Notice, warn_of
from bayesbed.core.options import option
from bayesbed.core.panel import Panel
from bayesbed.results.alerting import alerting_sites
from bayesbed.results.assumptions import UNNAMED, Assumption
from bayesbed.results.fan_plot import fan_plot
from bayesbed.results.hubs import hub_file
from bayesbed.results.outlook import Outlook
from bayesbed.results.risk import FULL, LIKELY, THRESHOLDS, Paths, percentages
from bayesbed.results.risk_tables import risk_table, spare_beds
from bayesbed.results.selection import selected

if TYPE_CHECKING:
    import xarray as xr

MOST_PATHS = 10_000
_MOST_PATH_VALUES = 200_000_000


class Sites(NamedTuple):
    """What is known, at the origin, of the sites that get figures."""

    past: Panel  # it ends at the origin
    rows: Int[ndarray, " site"]  # their places in the distribution
    latest: Float[ndarray, " site"]
    scheduled: Bool[ndarray, "site horizon"]  # false for a weekday or hour on which a site never reports


@dataclass(frozen=True, eq=False)
class Forecast:
    """What will be observed in the periods after `origin`. Every figure is read from one set of paths.

    Groups of sites follow the sites, as further rows of every array and table.
    """

    known: Sites
    outlook: Outlook
    hierarchy: Hierarchy
    coverages: tuple[int, ...]  # of the bands, in percent
    weights: pd.Series  # of the members
    notices: tuple[Notice, ...]
    not_reporting: tuple[str, ...]  # sites with a note and no figures
    tested: int  # the longest horizon at which a forecast of this data has met its outcome
    window: Bool[ndarray, " horizon"] | bool = True  # the periods that risks and peaks are about
    scenarios: dict[str, "Forecast"] = field(default_factory=dict)  # by name
    assumed: tuple[Assumption, ...] = ()  # if this is a scenario
    is_summed: bool = False  # it is of sums over each period, such as a week's admissions
    data_ends: pd.Timestamp | None = None  # after the origin, if the latest period is not yet whole
    drawn: dict[tuple[Distribution, int], Joint] = field(default_factory=dict, repr=False)  # shared by its views

    # What it is about

    @cached_property
    def sites(self) -> tuple[str, ...]:
        """The names of the sites, and then of the groups."""
        return (*self.known.past.sites, *self.hierarchy.groups)

    @cached_property
    def notes(self) -> dict[str, str]:
        """The notices about each site or group, in one text."""
        clauses: dict[str, list[str]] = {}
        for notice in self.notices:
            if notice.site is not None:
                clauses.setdefault(notice.site, []).append(notice.text)
        return {site: "; ".join(texts) for site, texts in clauses.items()}

    @property
    def scenario(self) -> "Forecast | None":
        """The first of the scenarios."""
        return next(iter(self.scenarios.values()), None)

    @property
    def assumptions(self) -> tuple[str, ...]:
        """Those of the scenarios, in words."""
        named = (
            words if name == UNNAMED else f"{name}: {words}"
            for name, scenario in self.scenarios.items()
            for words in scenario.assumptions
        )
        return (*(assumption.words for assumption in self.assumed), *named)

    @property
    def counts_beds(self) -> bool:
        """Shares of the beds do not, and nor do sums."""
        return self.unit == "beds" and not self.is_summed

    @property
    def calendar(self) -> Calendar:
        return self.known.past.calendar

    @property
    def unit(self) -> str:
        return self.known.past.unit

    @property
    def simulated(self) -> bool:
        return self.known.past.simulated

    @cached_property
    def origin(self) -> pd.Timestamp:
        """The last date observed."""
        return self.known.past.dates()[-1]

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        """The dates that are forecast."""
        return self.known.past.dates(len(self.known.past) + np.arange(self.known.scheduled.shape[1]))

    @cached_property
    def past(self) -> Panel:
        return self.hierarchy.with_groups(self.known.past)

    @cached_property
    def latest(self) -> Float[ndarray, " site"]:
        return self._summed(self.known.latest)

    @cached_property
    def capacity(self) -> Float[ndarray, "site horizon"]:
        """Today's beds, or those stated for each date. NaN where unknown."""
        return self._summed(self.outlook.planned_beds[self.known.rows])

    @cached_property
    def scheduled(self) -> Bool[ndarray, "site horizon"]:
        """A group is forecast whenever any of its sites is."""
        return self._summed(self.known.scheduled)

    @cached_property
    def capped(self) -> Bool[ndarray, " site"]:
        """Where capacity binds, so that demand may be higher than any count has shown."""
        return self._summed(self.outlook.beds.habits.ceiling_chance[self.known.rows] >= LIKELY)

    def _summed(self, values: Shaped[ndarray, "site ..."]) -> Shaped[ndarray, "row ..."]:
        return self.hierarchy.summed(self.known.past.sites, values)

    @property
    def when(self) -> str:
        """The periods that risks are about, in words."""
        period = self.calendar.period
        if np.all(self.window):
            return f"in the next {len(self.dates)} {period}s" if len(self.dates) > 1 else f"in the next {period}"
        first, last = map(self.calendar.label, self.dates[self.window][[0, -1]])
        return f"from {first} to {last}"

    # Other views of it

    def with_notices(self, *notices: Notice) -> Self:
        return replace(self, notices=(*self.notices, *notices)) if notices else self

    def only(self, sites: Collection[str]) -> Self:
        """Of some sites, and of the groups that hold no others. It says nothing about the rest."""
        return selected(self, sites)

    def with_total(self) -> Self:
        """With the sum of all the sites."""
        sites = self.known.past.sites
        scenarios = {name: scenario.with_total() for name, scenario in self.scenarios.items()}
        return replace(self, hierarchy=self.hierarchy.with_total(sites).among(sites), scenarios=scenarios)

    def between(self, first: Any, last: Any) -> Self:
        """With risks and peaks about the periods from one moment to another, which the horizon must reach."""
        window = (self.dates >= first) & (self.dates <= last)
        following = self.known.past.dates(np.array([len(self.known.past) + len(self.dates)]))[0]
        if not window.any() or following <= pd.Timestamp(last):
            begins, ends = map(self.calendar.label, self.dates[[0, -1]])
            raise InputError(
                f"The forecast runs from {begins} to {ends}. Choose a window in that, or a longer {option('horizon')}."
            )
        if not self.scheduled[:, window].any():
            raise InputError("No site ever reports in the periods of that window, so they have no forecast.")
        scenarios = {name: scenario.between(first, last) for name, scenario in self.scenarios.items()}
        return replace(self, window=window, scenarios=scenarios)

    # Its arrays

    @property
    def distribution(self) -> Distribution:
        return self.outlook.occupancy

    @cached_property
    def demand(self) -> Paths:
        """The patients who want a bed, as if no site turned any away, beside today's beds or the stated ones."""
        if self.outlook.beds.habits.ceiling_chance.any():
            return self.paths_of(self.outlook.demand, self.distribution.path_count)
        return replace(self.joint, capacity=self.capacity[..., None].astype(self.joint.values.dtype))

    def at(self, levels: Float[ndarray, " level"]) -> Float[ndarray, "site horizon level"]:
        """Quantiles at any levels."""
        if self.hierarchy.groups or self.hierarchy.parts or self.distribution.needs_paths:
            return np.array([order_statistics(np.sort(paths), levels) for paths in self.joint.values])
        return self.distribution.quantiles(levels)[self.known.rows]

    @cached_property
    def quantiles(self) -> Float[ndarray, "site horizon level"]:
        """At LEVELS."""
        return self.at(LEVELS)

    @cached_property
    def bands(self) -> dict[int, Float[ndarray, "site horizon 2"]]:
        """The central intervals, by their coverage in percent."""
        return {coverage: self.at(0.5 + np.array([-coverage, coverage]) / 200) for coverage in self.coverages}

    @cached_property
    def joint(self) -> Paths:
        """The joint sample paths that quantiles, risks and totals are read from."""
        return self.paths_of(self.distribution, self.distribution.path_count)

    @property
    def samples(self) -> Float[ndarray, "site path horizon"]:
        return self.joint.values.swapaxes(1, 2)

    def settle(self) -> None:
        """Keep the quantiles, and free the paths' memory. They are drawn again, the same, if they are needed."""
        _ = self.quantiles
        vars(self).pop("joint", None)
        self.drawn.clear()

    def paths_of(self, distribution: Distribution, count: int) -> Paths:
        """One of the outlook's distributions, drawn for these sites and groups."""
        rows = self.known.rows
        if (distribution, count) not in self.drawn:
            self.drawn[distribution, count] = distribution.joint(count)
        as_drawn = len(rows) == len(distribution.location) and not self.hierarchy.parts  # parts are cut in place
        patients, beds = (paths if as_drawn else paths[rows] for paths in self.drawn[distribution, count])
        beds = self._summed(beds) if distribution.beds else self.capacity[..., None].astype(patients.dtype)
        return Paths(self.hierarchy.joint(self.known.past.sites, patients), beds, self.scheduled & self.window)

    # Its tables

    def table(self, values: Float[ndarray, "site horizon label"], name: str, labels: ndarray) -> pd.DataFrame:
        """A long table, without the periods in which a site never reports."""
        site, step, label = np.nonzero(np.broadcast_to(self.scheduled[..., None], values.shape))
        keys = {"site": np.array(self.sites, object)[site], "origin": self.origin, "date": self.dates[step]}
        return pd.DataFrame({**keys, "horizon": step + 1, name: labels[label], "value": values[self.scheduled].ravel()})

    def _beside(self, table: pd.DataFrame, column: Callable[["Forecast"], pd.Series]) -> pd.DataFrame:
        """With a column for each scenario."""
        titles = {name: name if name == UNNAMED else f"{UNNAMED}: {name}" for name in self.scenarios}
        return table.assign(**{titles[name]: column(scenario) for name, scenario in self.scenarios.items()})

    def to_frame(self) -> pd.DataFrame:
        """A table of site, origin, date, horizon, quantile and value, with a column for each scenario."""
        table = self.table(self.quantiles, "quantile", LEVELS)
        return self._beside(table, lambda scenario: scenario.to_frame()["value"])

    def paths(self, count: int = PATHS) -> pd.DataFrame:
        """A table of site, origin, date, horizon, path, value and any capacity. A path is one future for all sites."""
        most = min(MOST_PATHS, _MOST_PATH_VALUES // self.capacity.size)
        if not 0 < count <= most:
            raise InputError(f"A forecast of this size gives from 1 to {most:,} paths; {count:,} were asked for.")
        enough = count <= self.distribution.path_count
        joint = self.joint if enough else self.paths_of(self.distribution, count)
        patients = joint.values[..., :count].astype(float)
        table = self.table(patients, "path", np.arange(1, count + 1))
        if np.isfinite(self.capacity).any():
            beds = np.broadcast_to(joint.capacity[..., :count], patients.shape)
            table["capacity"] = beds[self.scheduled].ravel().astype(float)
        return self._beside(table, lambda scenario: scenario.paths(count)["value"])

    def summary(self) -> pd.DataFrame:
        """One row for each site and period: the median, and the specification's bands."""
        median = level(self.quantiles, 0.5)[..., None]
        table = self.table(median, "quantile", LEVELS).drop(columns="quantile").rename(columns={"value": "median"})
        for coverage, bounds in self.bands.items():
            table[[f"low_{coverage}", f"high_{coverage}"]] = bounds[self.scheduled]
        table = self._beside(table, lambda scenario: scenario.summary()["median"])
        return table.assign(note=[self.notes.get(site, "") for site in table["site"]])

    def risk_by_period(self, thresholds: Sequence[float] = THRESHOLDS) -> pd.DataFrame:
        """The probability of being above each percentage of capacity, in each period."""
        thresholds = percentages(thresholds)
        chances = np.stack([self.joint.chance_by_period(threshold) for threshold in thresholds], axis=-1)
        return self.table(chances, "threshold", np.array(thresholds)).rename(columns={"value": "probability"})

    def peak_dates(self) -> pd.DataFrame:
        """The probability that each period has a site's peak."""
        table = self.table(self.demand.peak_periods()[..., None], "path", np.zeros(1))
        return table.drop(columns="path").rename(columns={"value": "probability"})

    def risk(self, thresholds: Sequence[float] = THRESHOLDS) -> pd.DataFrame:
        """For each site, over the horizon or the window: its peak, the beds that it needs, and its chances.

        docs/planning.md defines the columns.
        """
        return risk_table(self, thresholds)

    def spare_beds(self) -> pd.DataFrame:
        """For the sites most likely to be full: which others in their smallest group are likely to have room then."""
        return spare_beds(self)

    def alerts(self, threshold: float, probability: float) -> list[str]:
        """The sites that pass a percentage of their open beds, at some time, with at least this probability.

        At 100, and at a site that cannot pass its capacity, being full is enough. Doubt about a latest count never
        silences an alert that either reading of it would raise, nor doubt about a capacity that the count is past.
        """
        return alerting_sites(self, threshold, probability)

    def hubverse(
        self,
        target: str | None = None,
        *,
        reference_date: Any = None,
        samples: int | None = None,
        tasks: Name | None = None,
    ) -> pd.DataFrame:
        """A hubverse model-output table, with that many joint paths, and fitted to a hub's tasks.json."""
        table, notices = hub_file(self, target, reference_date, samples or 0, tasks)
        warn_of(notices)
        return table

    # In a notebook

    def to_xarray(self) -> "xr.DataArray":
        """The joint paths, labelled by site, date and draw."""
        import xarray as xr

        coords = {"site": list(self.sites), "date": self.dates, "horizon": ("date", np.arange(len(self.dates)) + 1)}
        values = np.where(self.scheduled[..., None], self.joint.values, np.nan)
        attributes = {"unit": self.unit, "origin": self.calendar.label(self.origin), "simulated": int(self.simulated)}
        return xr.DataArray(values, coords, ("site", "date", "draw"), "occupied", attributes)

    def plot(self, sites: Sequence[str] | str | None = None) -> Any:
        """A matplotlib figure with a fan chart for each site; by default, for the first twelve."""
        return fan_plot(self, sites)

    def __repr__(self) -> str:
        label = ", simulated" if self.simulated else ""
        return f"<Forecast: {len(self.sites)} site(s) {self.when}, from {self.calendar.label(self.origin)}{label}>"

    def _repr_html_(self) -> str:
        from html import escape

        risk = self.risk().filter(["site", "latest", "capacity", "peak", "beds_needed", FULL])
        table = risk.dropna(axis=1, how="all").to_html(index=False, max_rows=10, float_format="{:.4g}".format)
        return f"<p>{escape(repr(self)[1:-1])}</p>{table}"
