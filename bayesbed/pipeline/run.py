"""A fitted run: everything needed to forecast, now and as new data arrives."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from bayesbed.averaging.problem import Problem
from bayesbed.core.errors import InputError
from bayesbed.core.forecast import Forecast
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.features.examples import Spans
from bayesbed.pipeline.covariates import require_known_covariates
from bayesbed.pipeline.forecaster import FIT, Forecaster
from bayesbed.pipeline.updates import conform
from bayesbed.reading import dates
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.read import Source, read_like
from bayesbed.reading.result import Known

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Run:
    """`forecaster` holds the specification, the fitted states and the latest data."""

    forecaster: Forecaster
    reading: ReadOptions
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    draws: "xr.DataTree | Path | None" = None

    def __repr__(self) -> str:
        panel = self.panel
        return f"<Run: {len(panel.sites)} site(s), {panel.calendar.name}, up to {panel.dates()[-1].date()}>"

    @property
    def spec(self) -> Spec:
        return self.forecaster.spec

    @property
    def panel(self) -> Panel:
        return self.forecaster.panel

    @property
    def spans(self) -> Spans:
        """As positions in `panel`."""
        return self.forecaster.spans

    @property
    def excluded(self) -> dict[str, str]:
        """The sites that the fit left out, each with the reason."""
        return self.forecaster.states[FIT].settings["excluded"]

    @cached_property
    def posterior(self) -> "xr.DataTree | None":
        """The NUTS draws of a run fitted with meta="pymc", for ArviZ."""
        if not isinstance(self.draws, Path):
            return self.draws
        import xarray as xr

        with xr.open_datatree(self.draws, engine="h5netcdf") as tree:
            return tree.load()

    @property
    def problem(self) -> Problem:
        """The regression that the run's weights were fitted to."""
        return self.forecaster.problem()

    @cached_property
    def model(self) -> Any:
        """The `pm.Model` of the members' record. `posterior` holds its free variables."""
        return self.forecaster.model()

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
        return replace(self, forecaster=replace(self.forecaster, panel=panel), reading=self.reading.given(**lasting))

    def until(self, date: Any) -> Self:
        """Without the occupancy reported after a date, which may not precede the fit."""
        length = int(self.panel.dates().searchsorted(dates.option(date, "--until"), side="right"))
        if length < (fitted := self.spans.test):
            raise InputError(
                f"--until cannot go back before {self.panel.dates()[fitted - 1].date()}, the end of the fit."
            )
        return replace(self, forecaster=replace(self.forecaster, panel=self.panel.as_of(length)))

    def forecast(self, data: Source | None = None, **options: Any) -> Forecast:
        """The forecast from the last observed date, after taking in `data` if it is given."""
        if (newer := self.updated(data, **options)) is not self:
            return newer.forecast()
        require_known_covariates(self.panel, self.spec)
        return self.forecaster.forecast(len(self.panel) - 1)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the run as a folder. `overwrite` may replace an earlier run, and never any other folder."""
        from bayesbed.storage.store import save

        save(self, Path(path), overwrite)
