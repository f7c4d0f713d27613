"""The routine forecast: take in new data, forecast, write the results, and keep data and forecast in the run."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Unpack

from bayesbed.core.errors import InputError
from bayesbed.core.keywords import Name, public
from bayesbed.core.notices import Notice
from bayesbed.core.options import command, option
from bayesbed.members.protocol import Resources
from bayesbed.members.series import SeriesModel
from bayesbed.planning.questions import Questions
from bayesbed.reading.read import Source
from bayesbed.results.forecast import Forecast
from bayesbed.runs.choices import Choices
from bayesbed.runs.fit import trained
from bayesbed.runs.issue import Issue
from bayesbed.runs.keywords import IssueKeywords
from bayesbed.runs.ledger.entries import Figures, Issued
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.overdue import overdue_notices
from bayesbed.runs.prepare import prepare
from bayesbed.runs.publish import Outputs, write_outputs
from bayesbed.runs.run import Run
from bayesbed.runs.store import opening, saving
from bayesbed.runs.updates.update import Update
from bayesbed.scoring import risks


class _Asked(NamedTuple):
    update: Update
    choices: Choices
    questions: Questions
    outputs: Outputs


@public
def issue(
    path: Source,
    data: Source | None = None,
    *,
    keep: bool = True,
    members: Sequence[SeriesModel] = (),
    config: Name | None = None,
    **keywords: Unpack[IssueKeywords],
) -> Issue:
    """Forecast from a saved run, or straight from data with nothing trained, and write the outputs that are named.

    Args:
        path: A run's folder, or else data.
        data: For a run, newer observations: the whole file again, or only its new rows.
        keep: Let the run remember the data and the forecast, once every output has been written.
        members: Your own models, if the run has any.
        config: A TOML file of further keywords.
        **keywords: The options of the command `forecast`.
    """
    update = Update.among(data, keywords)
    asked = _Asked(update, Choices.of(keywords), Questions.of(keywords), Outputs.of(keywords))
    asked.outputs.check()
    if isinstance(path, str | os.PathLike) and opening.holds_run(Path(path)):
        return _from_run(Path(path), asked, members, keep)
    run = _untrained(path, asked, members)
    issued = _answered(run, run.latest_forecast(), asked)
    return write_outputs(issued, asked.outputs)


@public
def forecast(
    source: Source,
    data: Source | None = None,
    *,
    keep: bool = True,
    members: Sequence[SeriesModel] = (),
    config: Name | None = None,
    **keywords: Unpack[IssueKeywords],
) -> Forecast:
    """The forecast of `issue`: from a file or a DataFrame in seconds, or from a saved run and its newer data."""
    return issue.__wrapped__(source, data, keep=keep, members=members, **keywords).forecast  # type: ignore[attr-defined]


def _untrained(source: Source, asked: _Asked, members: Sequence[SeriesModel]) -> Run:
    update = asked.update
    is_path = isinstance(source, str | os.PathLike)
    if update.data is not None or update.accept:
        name = source if is_path else "The first argument"
        raise InputError(
            f"{name} is not a bayesbed run, so it has no newer data to take or accept. Make one with {command('fit')}."
        )
    choices = asked.choices.model_copy(update={"spec": "instant"})
    try:
        prepared = prepare(source, update.description, choices, members, update.until)
    except InputError as error:
        if not is_path or Path(str(source)).suffix or Path(str(source)).is_file() or "://" in str(source):
            raise
        raise InputError(f"{source} is not a bayesbed run, which {command('fit')} makes. As data: {error}") from None
    return trained(prepared, Resources(), scored=asked.outputs.page is not None)


def _from_run(folder: Path, asked: _Asked, members: Sequence[SeriesModel], keep: bool) -> Issue:
    notices = []
    if keep and os.access(folder, os.R_OK) and not os.access(folder, os.W_OK):
        notices.append(Notice("not kept", f"{folder} is read-only, so it will not remember this data or forecast."))
        keep = False
    with saving.changing(folder) if keep else nullcontext(saving.read(folder)) as contents:
        if settled := asked.choices.differing_from(contents.spec):
            raise InputError(
                f"{option(settled[0])} was settled when {folder} was fitted. Change it with {command('refit')}."
            )
        run = Run.opened(contents, members).taking(asked.update)
        run = run.arranged(asked.choices.total, asked.choices.part)
        if asked.update.supposes_beds(contents.ledger):
            advice = f"To keep a site's, add {option('where', 'site=NAME')}."
            notices.append(Notice("not kept", f"One capacity for several sites is not remembered. {advice}", "info"))
            keep = False

        plain = replace(run).latest_forecast()  # from a copy, whose working arrays are freed before paths are drawn
        ledger = _with_forecast(run.ledger, plain)
        brought_news = run.ledger.end > contents.ledger.end
        issued = _answered(run.with_ledger(ledger), plain.with_notices(*notices), asked, brought_news)
        if selected := asked.update.selection(ledger):
            issued = issued.only(selected)
        issued = write_outputs(issued, asked.outputs)
        if keep:
            upgraded = saving.remember(folder, replace(contents, ledger=ledger), contents.ledger)
            issued = replace(issued, forecast=issued.forecast.with_notices(*upgraded))
    return issued


def _answered(run: Run, plain: Forecast, asked: _Asked, brought_news: bool = False) -> Issue:
    """With the answers to the planner's questions, and the alerts. Nothing is written yet."""
    overdue = overdue_notices(plain, brought_news)
    answered = asked.questions.answered(plain.with_notices(*overdue), run.history)
    stale = any(notice.kind == "overdue" for notice in overdue)
    return Issue(run, answered, asked.outputs.thresholds_for(answered), asked.outputs.alerts_of(answered), stale)


def _with_forecast(ledger: Ledger, plain: Forecast) -> Ledger:
    figures = Figures(plain.sites, plain.quantiles, dict(risks.stated(plain.joint)), dict(plain.hierarchy.groups))
    return ledger.with_forecasts([Issued.of(len(ledger.entries) - 1, plain.origin, figures)])
