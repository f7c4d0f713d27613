"""A fitted run: everything needed to forecast, now and as new data arrives."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pandas as pd

from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.protocol import Priors
from bayesbed.core.errors import InputError
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.keywords import Name, public
from bayesbed.core.notices import Notice, warn_of
from bayesbed.core.options import command, option
from bayesbed.core.overwriting import STUDY
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.forecasting.beds.ahead import BedsAhead
from bayesbed.forecasting.covariates import require_known_covariates
from bayesbed.forecasting.finishing import Finishing
from bayesbed.forecasting.forecaster import FIT, Forecaster, require_own_members
from bayesbed.forecasting.late_reports import Revisions, corrected, with_doubt
from bayesbed.forecasting.seen import Seen
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.series import UserModel
from bayesbed.past.history import History
from bayesbed.planning.questions import Questions
from bayesbed.reading.cells import dates
from bayesbed.reading.description import Description
from bayesbed.reading.read import Source
from bayesbed.results.forecast import Forecast
from bayesbed.runs.arrangement import arrangement
from bayesbed.runs.choices import Choices
from bayesbed.runs.keywords import Date, ForecastKeywords, UpdateKeywords
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.open_period import with_open_periods
from bayesbed.runs.revisions import revisions_of
from bayesbed.runs.store import saving
from bayesbed.runs.store.opening import Contents
from bayesbed.runs.updates.enter import back_to, with_capacity, with_data
from bayesbed.runs.updates.lists import bookings_of, forecasts_of, with_bookings_file, with_forecasts_file
from bayesbed.runs.updates.update import Update

if TYPE_CHECKING:
    import xarray as xr

_HEADLINES = ["model", "relative_wis", "mae", "coverage_80", "coverage_95"]


@dataclass(frozen=True, eq=False)
class Run:
    """A fitted model with its data and its past forecasts, as `fit` and `load` return it.

    Your own `members` and `priors` are code, so they are not saved with it.
    """

    contents: Contents
    members: Sequence[UserModel] = ()
    priors: Priors = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()  # of the fit or update that made this run
    seen_by_fit: Seen | None = None  # the first forecast of a run that has just been fitted starts from it

    @classmethod
    def opened(cls, contents: Contents, members: Sequence[UserModel], priors: Priors | None = None) -> Self:
        return cls(contents, require_own_members(contents.states, members), priors or {})

    def __repr__(self) -> str:
        panel = self.panel
        last = panel.calendar.label(panel.dates()[-1])
        label = ", simulated" if panel.simulated else ""
        return f"<Run: {len(panel.sites)} site(s), {panel.calendar.name}, up to {last}{label}>"

    @property
    def spec(self) -> Spec:
        """The settings that it was fitted with."""
        return self.contents.spec

    @property
    def ledger(self) -> Ledger:
        return self.contents.ledger

    @property
    def reading(self) -> Description:
        return self.ledger.reading

    def _repr_html_(self) -> str:
        tables = [self.tables["weights"], self.tables.get("scores", pd.DataFrame()).head(1).filter(_HEADLINES)]
        shown = (table.to_html(index=False, float_format="{:.2f}".format) for table in tables if len(table))
        return f"<p>{escape(repr(self)[1:-1])}</p>{''.join(shown)}"

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return arrangement(self.ledger, self.spec.data)

    @cached_property
    def panel(self) -> Panel:
        """The latest data of the sites that are forecast. It never ends before the fit did."""
        panel = self.ledger.without({*self.excluded, *self.ledger.retired, *self.hierarchy.groups})
        length = self._fitted_until - panel.start
        return panel if len(panel) >= length else replace(panel, values=panel.extra("occupied", length))

    @cached_property
    def revisions(self) -> Revisions | None:
        """How the latest values tend to be revised, if they are."""
        return revisions_of(self.ledger, self.panel)

    @cached_property
    def forecaster(self) -> Forecaster:
        states = {name: state.renamed(self._names(state.sites)) for name, state in self.contents.states.items()}
        panel = corrected(self.panel, self.revisions) if self.revisions else self.panel
        given = (self.members, self.priors, self.hierarchy, forecasts_of(self.ledger))
        return Forecaster(self.spec, states, panel, *given, latest_only=True, seen_before=self.seen_by_fit)

    @property
    def spans(self) -> Spans:
        """As positions in `panel`."""
        return self.forecaster.spans

    @property
    def excluded(self) -> dict[str, str]:
        """The sites that the fit left out, each with the reason."""
        reasons = self.contents.states[FIT].settings["excluded"]
        return {new: reasons[old] for old, new in self._names(list(reasons)).items()}

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """What the fit found, such as scores and trials, and the weights of the latest forecast."""
        return self.fit_tables | {"weights": self.forecaster.weights()}

    @cached_property
    def fit_tables(self) -> dict[str, pd.DataFrame]:
        names = {old: new for old, new in self._names(self.contents.states[FIT].sites).items() if old != new}
        return {
            name: table.replace({"site": names}) if names and "site" in table else table
            for name, table in self.contents.tables.items()
        }

    @property
    def draws(self) -> "xr.DataTree | bytes | None":
        return self.contents.draws

    @cached_property
    def posterior(self) -> "xr.DataTree | None":
        """The NUTS draws of a run fitted with meta="pymc", for ArviZ."""
        if self.draws is not None:
            warn_of(self.forecaster.posterior_notices())
        if not isinstance(self.draws, bytes):
            return self.draws
        import xarray as xr

        with xr.open_datatree(io.BytesIO(self.draws), engine="h5netcdf") as tree:
            return tree.load()

    @property
    def problem(self) -> Problem:
        """The regression that the run's weights were fitted to."""
        return self.forecaster.problem()

    @cached_property
    def model(self) -> Any:
        """The `pm.Model` of the members' record. `posterior` holds its free variables."""
        return self.forecaster.model()

    @cached_property
    def beds_model(self) -> Any:
        """The `pm.Model` of how the sites' beds move, for the latest data."""
        from bayesbed.forecasting.beds.pymc_model import build_beds_model

        return build_beds_model(BedsAhead(self.forecaster).record(len(self.panel) - 1), self.panel.sites)

    @property
    def history(self) -> History:
        """What the members saw of the sites."""
        return self.forecaster.context.history

    @public
    def updated(self, data: Source | None, *, config: Name | None = None, **keywords: Unpack[UpdateKeywords]) -> Self:
        """With newer observations: the whole file again, or only its new rows. Nothing is retrained.

        Args:
            data: A file or a DataFrame. Without it, a `capacity` given as a number applies to every site.
            config: A TOML file of further keywords.
            **keywords: Those of `bayesbed.read`. `until` leaves out what came after a date, which may not precede the
                end of the fit. `accept` takes the data even if it does not seem to belong to the run.
        """
        return self.taking(Update.among(data, keywords))

    def taking(self, update: Update) -> Self:
        """With an update in its ledger. Its notices are then those of that update."""
        update.refuse_idle_options(self.ledger)
        known_ahead = self.spec.data.known
        ledger, notices = self.ledger, list[Notice]()
        limit = None if update.until is None else self._limit(update.until)
        if limit is not None:
            ledger, notices = back_to(ledger, limit, known_ahead)
        if update.data is None:
            entered = with_capacity(ledger, update)
        else:
            entered = with_data(ledger, update, limit, known_ahead)
        notices += entered.notices
        newer = entered.ledger
        if update.bookings is not None:
            newer = with_bookings_file(newer, update, joins_entry=newer is not ledger)
        if update.forecasts is not None:
            newer, unused = with_forecasts_file(newer, update.forecasts, self.forecaster.forecasts, newer is not ledger)
            notices += unused
        if newer is self.ledger and tuple(notices) == self.notices:
            return self
        return replace(self.with_ledger(newer), notices=tuple(notices))

    def with_posterior(self, draws: "xr.DataTree") -> Self:
        """With your own draws of `model`, extended or not, as those that its forecast comes from."""
        states = self.contents.states | self.forecaster.states_from(draws)
        return replace(self, contents=replace(self.contents, states=states, draws=draws))

    def arranged(self, total: bool, parts: Sequence[str]) -> Self:
        """With the sum of all its sites, or with further counts that lie within others."""
        if not (total or parts):
            return self
        data = self.spec.data
        changes = {"data.total": total or data.total, "data.parts": list(dict.fromkeys([*data.parts, *parts]))}
        return replace(self, contents=replace(self.contents, spec=self.spec.changed(changes)))

    def until(self, date: Date) -> Self:
        """Without the data, capacity and sites that came after a date."""
        return self.taking(Update(until=date))

    def with_ledger(self, ledger: Ledger) -> Self:
        return self if ledger is self.ledger else replace(self, contents=replace(self.contents, ledger=ledger))

    @public
    def forecast(
        self, data: Source | None = None, *, config: Name | None = None, **keywords: Unpack[ForecastKeywords]
    ) -> Forecast:
        """The forecast from the last observed date, after taking in `data` as `updated` does.

        It also takes `total`, `part`, `scenario`, `bookings`, `window` and the like, as the command does.
        """
        update = Update.among(data, keywords)
        choices = Choices.of(keywords)
        run = self.taking(update).arranged(choices.total, choices.part)
        questions = Questions.of(keywords)
        forecast = questions.answered(run.latest_forecast(questions), run.history, run.ledger.reading)
        selected = update.selection(run.ledger)
        return forecast.only(selected) if selected else forecast

    def latest_forecast(self, questions: Questions | None = None) -> Forecast:
        """From the last observed date, with the bookings, and with this run's notices before its own."""
        require_known_covariates(self.panel, self.spec)
        forecast = Finishing(self.forecaster).forecast(len(self.panel) - 1)
        forecast = replace(forecast, is_summed=self.reading.is_summed, data_ends=self.ledger.end)
        if self.revisions:
            forecast = with_doubt(forecast, self.revisions, self.panel)
        forecast = with_open_periods(forecast, self.ledger, self.panel.sites)
        forecast = (questions or Questions()).booked(
            forecast, self.history, self.ledger.reading, bookings_of(self.ledger)
        )
        excluded = [Notice("excluded", f"it is not forecast: {why}", site=site) for site, why in self.excluded.items()]
        earlier = [notice for notice in self.notices if notice.kind != "excluded"]
        return replace(forecast, notices=(*earlier, *forecast.notices, *excluded))

    def plot(self, sites: Sequence[str] | str | None = None) -> Any:
        """The latest forecast, as a matplotlib figure."""
        return self.forecast().plot(sites)

    def to_xarray(self) -> "xr.DataArray":
        """The latest forecast's joint paths. The parameters' draws are in `posterior`."""
        return self.forecast().to_xarray()

    def save(self, path: Name, overwrite: bool = False, discard: bool = False) -> Self:
        """Write the run as a folder, and return it as it was saved.

        Args:
            path: The folder.
            overwrite: Replace an earlier run, whose track record is carried over. Any other folder is left alone.
            discard: Do so even if that run has newer data or forecasts that would be lost, and start afresh.
        """
        ledger, notices = saving.save(self.contents, Path(path), overwrite or discard, discard, self._write_study)
        return replace(self.with_ledger(ledger), notices=(*self.notices, *notices))

    def _write_study(self, folder: Path) -> None:
        if self.spec.study:
            from bayesbed.outputs.study import write_study

            write_study(self.panel, self.fit_tables, folder / STUDY)

    def _names(self, sites: Sequence[str]) -> dict[str, str]:
        return self.ledger.renaming(sites, self.ledger.last_fit)

    @property
    def _fitted_until(self) -> int:
        """The number of the first period that the fit had not seen."""
        return self.contents.states[FIT].settings["ends"][-1]

    def _limit(self, until: Any) -> pd.Timestamp:
        limit = dates.last_moment(until, option("until"))
        calendar = self.ledger.base.calendar
        fitted = calendar.dates(np.array([self._fitted_until - 1]))[0]
        if limit < fitted:
            raise InputError(
                f"{option('until')} cannot go back before {calendar.label(fitted)}, the end of the fit. "
                f"{command('refit', until=until)} can."
            )
        return limit


def load(path: Name, members: Sequence[UserModel] = (), priors: Priors | None = None) -> Run:
    """Open a saved run, with any newer data that `bayesbed forecast` has kept in it.

    `members` and `priors` are your own, if the run was fitted with any.

    Example:
        `bayesbed.load("run").forecast("this-week.csv")`
    """
    return Run.opened(saving.read(Path(path)), members, priors)
