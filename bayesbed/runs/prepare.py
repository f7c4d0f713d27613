"""From data and choices to a task. Everything that can be refused is refused here, before any training starts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from bayesbed.core.errors import InputError
from bayesbed.core.keywords import among
from bayesbed.core.notices import Notice
from bayesbed.core.options import option
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.forecasting.task import Task, checked, resolved
from bayesbed.members.outside.forecasts import Forecasts
from bayesbed.members.outside.reading import read_forecasts
from bayesbed.members.series import UserModel
from bayesbed.reading.cells import dates
from bayesbed.reading.description import Description
from bayesbed.reading.keywords import ReadingKeywords
from bayesbed.reading.read import Source, read_first, source_name
from bayesbed.reading.result import Reading
from bayesbed.runs.arrangement import arrangement
from bayesbed.runs.choices import Choices, refuse_idle_holidays
from bayesbed.runs.keywords import Date
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.ledger.rows import cut
from bayesbed.runs.updates.lists import with_booked


class Prepared(NamedTuple):
    task: Task
    ledger: Ledger
    notices: tuple[Notice, ...] = ()


def described(keywords: Mapping[str, Any]) -> Description:
    """What some keywords say about the data."""
    return Description().given(**among(keywords, ReadingKeywords))


def prepare(
    data: Source, given: Description, choices: Choices, members: Sequence[UserModel] = (), until: Date = None
) -> Prepared:
    spec = choices.specification()
    if covariates := spec.data.observed + spec.data.known:
        given = given.given(covariates=covariates)
    reading = read_first(data, given, adds_up=spec.data.total)
    if until is not None:
        reading = _up_to(reading, until, spec)
    panel = Panel.from_frame(reading.periods(), unit=reading.unit)
    ledger = Ledger.start(panel, reading, source_name(data))
    if choices.holidays:
        refuse_idle_holidays(spec, panel)
    if until is None:
        ledger = with_booked(ledger, reading.booked, joins_entry=True)
    prepared = prepared_for(ledger, spec, choices, members)
    return prepared._replace(notices=(*reading.notices, *prepared.notices))


def prepared_for(
    ledger: Ledger, spec: Spec, choices: Choices, members: Sequence[UserModel], forecasts: Forecasts | None = None
) -> Prepared:
    """`forecasts` are other people's that a run has already."""
    panel = ledger.without(ledger.retired)
    notices: tuple[Notice, ...] = ()
    if choices.forecasts is not None:
        given = read_forecasts(choices.forecasts, panel)
        forecasts, notices = forecasts.followed_by(given) if forecasts else given, given.notices
    task = Task(panel, resolved(spec, panel), arrangement(ledger, spec.data), members, choices.priors, forecasts)
    return Prepared(checked(task), ledger, notices)


def _up_to(reading: Reading, date: Date, spec: Spec) -> Reading:
    rows = cut(reading.rows, dates.last_moment(date, option("until")), spec.data.known)
    if rows["occupied"].isna().all():
        first = reading.rows["date"].min().date()
        raise InputError(f"{option('until', date)} is before the data's first date, {first}.")
    return replace(reading, rows=rows.reset_index(drop=True))
