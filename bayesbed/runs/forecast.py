"""The routine forecast: take in new data, forecast, write the results, and keep data and forecast in the run."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from bayesbed.core.errors import InputError
from bayesbed.core.keywords import Name, public
from bayesbed.core.notices import Notice
from bayesbed.core.options import command, option
from bayesbed.members.protocol import Resources
from bayesbed.members.series import UserModel
from bayesbed.planning.plan import Costs
from bayesbed.planning.questions import Questions
from bayesbed.reading.read import Source
from bayesbed.results.forecast import Forecast
from bayesbed.runs.alerts import compare_alerts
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
from bayesbed.runs.updates.lists import with_bookings_file
from bayesbed.runs.updates.update import Update
from bayesbed.scoring import risks


class Asked(NamedTuple):
    """All that one call asks for."""

    update: Update
    choices: Choices
    questions: Questions
    costs: Costs
    outputs: Outputs

    @classmethod
    def among(cls, data: Source | None, keywords: Mapping[str, Any]) -> "Asked":
        update = Update.among(data, keywords)
        return cls(update, Choices.of(keywords), Questions.of(keywords), Costs.of(keywords), Outputs.of(keywords))


@public
def issue(
    path: Source,
    data: Source | None = None,
    *,
    keep: bool = True,
    members: Sequence[UserModel] = (),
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

    Example:
        `bayesbed.issue("run", "this-week.csv", report="report.html", alert=0.2).alerts`
    """
    return issued(path, Asked.among(data, keywords), members, keep)


@public
def forecast(
    source: Source,
    data: Source | None = None,
    *,
    keep: bool = True,
    members: Sequence[UserModel] = (),
    config: Name | None = None,
    **keywords: Unpack[IssueKeywords],
) -> Forecast:
    """Forecast from a file or a DataFrame in seconds, or from a saved run and its newer data.

    It takes the arguments of `issue`, and returns only the forecast.

    Example:
        `bayesbed.forecast(bayesbed.example("icu"), horizon=7).summary()`
    """
    return issued(source, Asked.among(data, keywords), members, keep).forecast


def issued(source: Source, asked: Asked, members: Sequence[UserModel], keep: bool) -> Issue:
    asked.outputs.check()
    if asked.costs.given():
        asked.costs.checked()
    if isinstance(source, str | os.PathLike) and opening.holds_run(Path(source)):
        return _from_run(Path(source), asked, members, keep)
    run = _untrained(source, asked, members)
    return write_outputs(_answered(run, run.latest_forecast(asked.questions), asked), asked.outputs)


def _untrained(source: Source, asked: Asked, members: Sequence[UserModel]) -> Run:
    update = asked.update
    is_path = isinstance(source, str | os.PathLike)
    if update.data is not None or update.accept:
        if is_path and "://" not in str(source) and not Path(str(source)).is_file():
            raise InputError(
                f"There is no run in the folder {Path(str(source)).absolute()}. Make one with {command('fit')}."
            )
        name = source if is_path and "://" not in str(source) else "The first argument"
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
    if update.bookings is not None:
        prepared = prepared._replace(ledger=with_bookings_file(prepared.ledger, update, joins_entry=True))
    return trained(prepared, Resources(), scored=asked.outputs.page is not None)


def _from_run(folder: Path, asked: Asked, members: Sequence[UserModel], keep: bool) -> Issue:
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

        plain = run.latest_forecast(asked.questions)
        ledger = _with_forecast(run.ledger, plain)
        brought_news = run.ledger.end > contents.ledger.end
        result = _answered(run, plain.with_notices(*notices), asked, brought_news)
        if selected := asked.update.selection(ledger):
            result = result.only(selected)
        compared, ledger = compare_alerts(
            replace(result, run=run.with_ledger(ledger)), asked.outputs.alert_rule, contents.ledger
        )
        result = replace(compared, run=run)
        result = write_outputs(result, asked.outputs)
        if keep:
            upgraded = saving.remember(folder, replace(contents, ledger=ledger), contents.ledger)
            result = replace(result, forecast=result.forecast.with_notices(*upgraded))
    return replace(result, run=run.with_ledger(ledger))


def _answered(run: Run, plain: Forecast, asked: Asked, brought_news: bool = False) -> Issue:
    """With the answers to the planner's questions, and the alerts. Nothing is written yet."""
    overdue = overdue_notices(plain, brought_news)
    answered = asked.questions.answered(plain.with_notices(*overdue), run.history, run.ledger.reading)
    thresholds, alerts = asked.outputs.thresholds_for(answered), asked.outputs.alerts_of(answered)
    return Issue(run, answered, thresholds, alerts, stale=bool(overdue), brought_news=brought_news, costs=asked.costs)


def _with_forecast(ledger: Ledger, plain: Forecast) -> Ledger:
    figures = Figures(plain.sites, plain.quantiles, dict(risks.stated(plain.joint)), dict(plain.hierarchy.groups))
    return ledger.with_forecasts([Issued.of(len(ledger.entries) - 1, plain.origin, figures)])
