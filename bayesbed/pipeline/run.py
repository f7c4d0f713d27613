"""A fitted run: everything needed to forecast, now and as new data arrives."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayesbed.averaging.problem import Problem
from bayesbed.core.errors import InputError
from bayesbed.core.forecast import Forecast
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.core.transforms import Power
from bayesbed.features.examples import Spans
from bayesbed.features.history import History, future
from bayesbed.pipeline.evidence import Evidence
from bayesbed.pipeline.forecaster import Forecaster
from bayesbed.pipeline.notes import drift_notes
from bayesbed.pipeline.pool import Pool
from bayesbed.pipeline.record import Record
from bayesbed.pipeline.updates import conform
from bayesbed.pipeline.weights import Weights
from bayesbed.reading import dates
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.read import Source, read_like
from bayesbed.reading.result import Known

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Run:
    """`panel` is the latest data known. `spans` counts periods from `start`, where the fitted data began."""

    panel: Panel
    reading: ReadOptions
    start: int
    spans: Spans
    pool: Pool
    record: Record
    transform: Power
    fitted: Weights
    exact: Weights
    excluded: dict[str, str] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    draws: "xr.DataTree | Path | None" = None

    def __repr__(self) -> str:
        panel = self.panel
        return f"<Run: {len(panel.sites)} site(s), {panel.calendar.name}, up to {panel.dates()[-1].date()}>"

    @property
    def spec(self) -> Spec:
        return self.pool.spec

    @cached_property
    def posterior(self) -> "xr.DataTree | None":
        """The NUTS draws of a run fitted with meta="pymc", for ArviZ."""
        if not isinstance(self.draws, Path):
            return self.draws
        import xarray as xr

        with xr.open_datatree(self.draws, engine="h5netcdf") as tree:
            return tree.load()

    def position(self, span_end: int) -> int:
        """A span's end as a position in `panel`, which newer data may have extended backward."""
        return span_end + self.start - self.panel.start

    @cached_property
    def forecaster(self) -> Forecaster:
        history, pool = History(self.panel, self.spec.data.screen), self.pool
        record = self.record.extended(pool, history)
        evidence = Evidence(self.spec.average, self.transform, history, record, pool.names, pool.averaged)
        return Forecaster(pool, evidence, self.position(self.spans.learnt(self.spec)), self.fitted, self.exact)

    def regression(self, known: int) -> Problem:
        """The meta-layer's regression on the first `known` periods."""
        problem = self.forecaster.evidence.problem(known)
        if problem is None:
            raise InputError("This run's data never varied enough to learn weights from, so there is nothing to check.")
        return problem

    @property
    def problem(self) -> Problem:
        """The regression that the run's weights were fitted to."""
        return self.regression(self.forecaster.learnt)

    def updated(self, data: Source | None, **options: Any) -> Self:
        """With newer observations: the whole file again, or only its new rows. Nothing is retrained.

        Without data, a `capacity` given as a number applies to every site.
        """
        options = {name: value for name, value in options.items() if value is not None}
        if data is None and not options:
            return self
        if data is None:
            data = self.panel.to_frame().drop(columns="capacity", errors="ignore")
        if options.get("weekly", self.reading.weekly) != self.reading.weekly is not None:
            raise InputError(f"The run was fitted with --weekly {self.reading.weekly}. Keep to that, or refit.")
        reading = read_like(data, self.reading, options, Known(self.panel.to_frame(), self.panel.unit))
        table = conform(reading.periods(), reading.unit, self.panel)
        panel = self.panel.updated(table[~table["site"].isin(list(self.excluded))])
        # How the export is laid out is remembered. A filter or a number of beds applies to this data only.
        settled = reading.options.model_dump()
        lasting = {name: settled.get(name) for name in options if name != "where"}
        return replace(self, panel=panel, reading=self.reading.given(**lasting))

    def until(self, date: Any) -> Self:
        """Without the occupancy reported after a date, which may not precede the fit."""
        length = int(self.panel.dates().searchsorted(dates.option(date, "--until"), side="right"))
        if length < (fitted := self.position(self.spans.test)):
            raise InputError(
                f"--until cannot go back before {self.panel.dates()[fitted - 1].date()}, the end of the fit."
            )
        return replace(self, panel=self.panel.as_of(length))

    def forecast(self, data: Source | None = None, **options: Any) -> Forecast:
        """The forecast from the last observed date, after taking in `data` if it is given."""
        if (newer := self.updated(data, **options)) is not self:
            return newer.forecast()
        require_known_covariates(self.panel, self.spec)
        forecast = self.forecaster.forecast(len(self.panel) - 1)
        notes = dict(forecast.notes)
        for site, drift in drift_notes(self.forecaster.evidence, self.position(self.spans.test)).items():
            notes[site] = f"{notes[site]}; {drift}" if site in notes else drift
        return replace(forecast, notes=notes)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the run as a folder. `overwrite` may replace an earlier run, and never any other folder."""
        from bayesbed.storage.store import save

        save(self, Path(path), overwrite)


def require_known_covariates(panel: Panel, spec: Spec) -> None:
    """A covariate that is known ahead must reach the end of the horizon, at every site that still reports."""
    sites, origin = np.flatnonzero(np.isfinite(panel.values[:, -1])), np.array(len(panel) - 1)
    for name in spec.data.known:
        coming = future(panel.extra(name, len(panel) + spec.steps_ahead), sites, origin, spec.steps_ahead)
        if np.isnan(coming).any():
            row, step = np.argwhere(np.isnan(coming))[0]
            first, last = panel.dates(len(panel) + np.array([step, spec.steps_ahead - 1])).date
            raise InputError(
                f"{name!r} is known ahead, but site {panel.sites[sites[row]]!r} has no value for {first}. "
                f"Add rows up to {last} with {name!r} filled in and the occupancy blank."
            )
