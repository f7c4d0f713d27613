"""The weekly routine: take in new data, forecast, write the results, and keep data and forecast in the run."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbed.core import progress
from bayesbed.core.errors import InputError
from bayesbed.members.series import SeriesModel
from bayesbed.planning.questions import Questions
from bayesbed.reading.numbers import is_number
from bayesbed.reading.read import Source
from bayesbed.results.forecast import Forecast
from bayesbed.runs.fit import instant
from bayesbed.runs.ledger.ledger import Issued, Ledger
from bayesbed.runs.publish import Issue, Outputs
from bayesbed.runs.run import Run
from bayesbed.runs.store import opening
from bayesbed.runs.store import saving as store
from bayesbed.scoring import risks

_OF_A_FIT = ("horizon", "holidays", "seed")


def issue(
    path: Source, data: Source | None = None, *, keep: bool = True, members: Sequence[SeriesModel] = (), **options: Any
) -> Issue:
    """Forecast from a saved run, or straight from data with nothing trained.

    Unless `keep` is false, a run remembers the data and the forecast, once every output has been written.
    The options are those of the commands `forecast` and `report`, whose page is named by `report`.
    """
    outputs, options = Outputs.among(options)
    questions, options = Questions.among(options)
    outputs.check()
    if not (isinstance(path, str | os.PathLike) and opening.holds_run(Path(path))):
        run = _instant(path, data, outputs, options)
        return _published(run, questions, outputs)
    if fixed := [name for name in _OF_A_FIT if name in options]:
        raise InputError(f"--{fixed[0]} was settled when {path} was fitted. Change it with `bayesbed refit`.")

    folder = Path(path)
    if keep and os.access(folder, os.R_OK) and not os.access(folder, os.W_OK):
        progress.say(f"{folder} is read-only, so it will not remember this data or this forecast.")
        keep = False
    with store.changing(folder) if keep else nullcontext(store.read(folder)) as contents:
        arranging = {name: options.pop(name, None) for name in ("total", "part")}
        run = Run.opened(contents, members).updated(data, **options).arranged(**arranging)
        issued = _published(run, questions, outputs)
        ledger = run.ledger
        if data is None and is_number(options.get("capacity")) and _sets_many_capacities(ledger, contents.ledger):
            progress.say("One capacity for several sites is not remembered. To keep a site's, add --where site=NAME.")
            ledger = ledger.undone()
            if all(own.origin != issued.forecast.origin for own in ledger.forecasts):
                ledger = _with_forecast(ledger, issued.forecast, {})
        else:
            whole_horizon = issued.forecast.joint.over(issued.forecast.scheduled)
            ledger = _with_forecast(ledger, issued.forecast, risks.stated(whole_horizon))
            issued = issued._replace(run=run.with_ledger(ledger))
        if keep:
            store.remember(folder, replace(contents, ledger=ledger))
    return issued


def forecast(source: Source, data: Source | None = None, **options: Any) -> Forecast:
    """The forecast of `issue`: from a file or a DataFrame in seconds, or from a saved run and its newer data."""
    return issue(source, data, **options).forecast


def _instant(source: Source, data: Source | None, outputs: Outputs, options: dict[str, Any]) -> Run:
    is_path = isinstance(source, str | os.PathLike)
    if data is not None:
        name = source if is_path else "The first argument"
        raise InputError(f"{name} is not a bayesbed run, so it takes no newer data. Make one with `bayesbed fit`.")
    options.pop("accept", None)  # there is no run for the data to differ from
    try:
        return instant(source, scored=outputs.report is not None, **options)
    except InputError as error:
        if not is_path or Path(str(source)).suffix or Path(str(source)).is_file():
            raise
        raise InputError(f"{source} is not a bayesbed run, which `bayesbed fit` makes. As data: {error}") from None


def _published(run: Run, questions: Questions, outputs: Outputs) -> Issue:
    plain = replace(run).forecast()  # from a copy, whose working arrays are freed before the paths are drawn
    if plain.dates[-1] < pd.Timestamp.today() and not plain.simulated:
        progress.say(
            f"The data is stale: it ends on {plain.calendar.label(plain.origin)}, and the forecast lies in the past."
        )
    return outputs.written(Issue.of(run, questions.put_to(plain, run.forecaster.context.history)))


def _sets_many_capacities(ledger: Ledger, before: Ledger) -> bool:
    """One number of beds for several sites asks "what if?", and is not a report."""
    rows = ledger.entries[-1].rows
    return len(ledger.entries) > len(before.entries) and rows is not None and rows["site"].nunique() > 1


def _with_forecast(ledger: Ledger, forecast: Forecast, chances: risks.Chances) -> Ledger:
    issued = Issued(
        len(ledger.entries) - 1,
        forecast.origin,
        forecast.sites,
        forecast.quantiles,
        dict(chances),
        dict(forecast.hierarchy.groups),
    )
    return ledger.with_forecasts([issued])
