"""The steps of a fit: the members, their record, scores on the test span, and the combiner."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesbed.bma.protocol import Learnt
from bayesbed.bma.record import first_remembered
from bayesbed.core.errors import InputError
from bayesbed.core.notices import Notice
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.forecasting.forecaster import (
    COMBINER,
    FIT,
    FORECASTS,
    HOLIDAYS,
    MEMBER,
    RECORD,
    TESTED_COMBINER,
    Forecaster,
    fit_state,
)
from bayesbed.forecasting.importance import covariate_importance
from bayesbed.forecasting.recording import recorded
from bayesbed.forecasting.scorecard import score
from bayesbed.forecasting.seen import Seen
from bayesbed.forecasting.task import Task
from bayesbed.members.lookahead import refuse_look_ahead
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.pool import Pool
from bayesbed.members.protocol import Fit, Resources
from bayesbed.past.history import MIN_HISTORY, History
from bayesbed.past.holidays import learn_holidays
from bayesbed.scoring.tables import Scorecard

if TYPE_CHECKING:
    import xarray as xr

_SCORED_WINDOWS = 1500  # in the test span, where each origin costs an update or MC dropout
_FEWEST_ORIGINS = 8  # unless fewer give so many windows:
_ENOUGH_WINDOWS = 2000
_MOST_ORIGINS = 40
_CORRELATED_SITES = 500  # evenly spread, they give the members' correlations as well as a whole country does


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a fit yields. `forecaster.states` is all that later forecasts need."""

    forecaster: Forecaster
    tables: dict[str, pd.DataFrame]
    draws: "xr.DataTree | None"
    notices: tuple[Notice, ...] = ()


def learn(task: Task, resources: Resources, scored: bool = True) -> Fitted:
    """Unless `scored`, the scores on the test span are skipped."""
    spec = task.spec
    panel, spans, excluded = task.spans()
    pool = Pool.of(spec, task.members)

    # The members, and their record. The `tested` states have not seen the test span.
    holidays = _holidays(panel, spec, spans.training)
    seen = Seen.of(holidays.get(HOLIDAYS), panel, spec)
    fits, record = _members_and_record(pool, seen, spans, task, resources, scored)
    common = {FIT: fit_state(panel, spans, excluded, task.members), RECORD: record}
    if task.forecasts:
        common[FORECASTS] = task.forecasts.state()
    tested = common | holidays | {MEMBER + name: fit.tested for name, fit in fits.items()}
    final = common | _holidays(panel, spec, spans.test if spec.split.refit else spans.training)
    final |= {MEMBER + name: fit.final for name, fit in fits.items()}

    def forecaster(states: dict[str, State], seen: Seen) -> Forecaster:
        return Forecaster(spec, states, panel, task.members, task.priors, task.hierarchy, seen_before=seen)

    # The combiner.
    finally_seen = Seen.of(final.get(HOLIDAYS), panel, spec, seen)
    learnt = _combined(forecaster(final, finally_seen))
    final[COMBINER] = learnt.state
    tables = {name: table for fit in fits.values() for name, table in fit.tables.items()} | dict(learnt.tables)

    # Scores on the test span.
    if scored:
        final[TESTED_COMBINER] = (
            _combined_before_test_span(forecaster(tested, seen)) if spec.split.refit else learnt.state
        )
        tested[COMBINER] = tested[TESTED_COMBINER] = final[TESTED_COMBINER]
        tables |= _test_tables(forecaster(tested, seen).before_test_span(), tables)

    notices = (
        *_left_out(task, excluded, pool, fits),
        *learnt.notices,
        *(task.forecasts.notices if task.forecasts else ()),
    )
    return Fitted(forecaster(final, finally_seen), tables, learnt.draws, notices)


def _holidays(panel: Panel, spec: Spec, end: int) -> dict[str, State]:
    """Their effects, as the periods before `end` show them."""
    if not spec.data.holidays:
        return {}
    when_open = Seen.of(None, panel.head(end), spec).when_open
    return {HOLIDAYS: learn_holidays(History(when_open, spec.data.screen), spec.data.holidays)}


def _members_and_record(
    pool: Pool, seen: Seen, spans: Spans, task: Task, resources: Resources, scored: bool
) -> tuple[dict[str, Fit], State]:
    """In the pool's order. The user's members are fitted first, so that a fault in one costs no training."""
    context = seen.context
    users = [model.name for model in task.members]
    fits = {}
    for name in sorted(pool.members, key=lambda name: name not in users):
        member = pool.members[name]
        if fit := member.fit(context, spans, resources):
            refuse_look_ahead(member, fit.final, context)
            fits[name] = fit
    needed = task.spec.networks.kinds if task.spec.intervals.method == "dropout" else pool.averaged
    if not any(name in fits for name in needed):
        raise InputError(
            "The members have nothing to learn from: the training or validation span is empty or never varies. "
            "Use the default specification, or change [split]."
        )
    fits = {name: fits[name] for name in pool.members if name in fits}
    tested = {name: fit.tested for name, fit in fits.items()}
    first = unseen_from = spans.training - 1
    if task.spec.combiner == "meta-model":
        first = _first_recorded(context.panel, task.spec, spans, scored)
    return fits, recorded(pool, tested, seen, np.arange(first, spans.test - 1), unseen_from).state()


def _first_recorded(panel: Panel, spec: Spec, spans: Spans, scored: bool) -> int:
    """The first origin that the meta-model needs. To be scored, it must also learn from those before the test span."""
    first = first_remembered(panel, spec.steps_ahead, spans.learnt(spec))
    if scored:
        first = min(first, max(first_remembered(panel, spec.steps_ahead, spans.validation), spans.training - 1))
    return max(first, min(MIN_HISTORY - 1, spans.training - 1))


def _combined(forecaster: Forecaster) -> Learnt:
    """The combiner, with the table of its weights at the latest origin."""
    record = forecaster.record
    learnt = forecaster.combiner.fit(record, forecaster.learnt, sample=forecaster.spec.average.meta == "pymc")
    origin = len(forecaster.panel) - 1
    prediction = forecaster.combiner.predict(learnt.state, record, origin, forecaster.known(origin))
    return learnt._replace(tables={"weights": prediction.weights_table(record.names), **learnt.tables})


def _combined_before_test_span(forecaster: Forecaster) -> State:
    """The closed form scores the meta-model as NUTS would, in far less time, unless the user has priors of her own."""
    spec = forecaster.spec
    sample = spec.average.meta == "pymc" and (bool(forecaster.priors) or spec.combiner != "meta-model")
    return forecaster.combiner.fit_state(forecaster.record, forecaster.spans.validation, sample)


def _left_out(task: Task, excluded: dict[str, str], pool: Pool, fitted: Collection[str]) -> list[Notice]:
    """The sites and members that the fit did without. A member of `pool.members` joins only where the data allows."""
    notices = [Notice("excluded site", f"it is excluded, as {reason}", site=site) for site, reason in excluded.items()]
    for site in sorted(task.hierarchy.groups.keys() & set(task.panel.sites)):
        notices.append(
            Notice("sum of sites", "it is the sum of other sites, so it is forecast as their sum", "info", site)
        )
    if lost := [name for name in pool.members if name not in (*fitted, *task.spec.pool.members)]:
        notices.append(Notice("member left out", f"Left out, because they could not be fitted: {', '.join(lost)}."))
    return notices


def _test_tables(tested: Forecaster, tables: dict[str, pd.DataFrame]) -> dict:
    """Of members and a combiner, by the run's own engine, that have not seen the test span."""
    spec = tested.spec
    card = _score_test_span(tested)
    found = {"scores": card.summary(), "site_scores": card.by_site_and_horizon()}
    if len(tested.record.names) > 1:
        found["correlations"] = _error_correlations(tested)
    if spec.data.observed or spec.data.known:
        found["importance"] = covariate_importance(tested)
    if spec.study:
        from bayesbed.forecasting.study import study_tables

        found |= study_tables(tested, card, tables["trials"])
    return found


def _score_test_span(forecaster: Forecaster) -> Scorecard:
    """A study scores every origin that it can afford, and a routine fit a spread of them."""
    panel = forecaster.panel
    spans = forecaster.spans
    origins = np.arange(spans.validation - 1, spans.test - 1)
    affordable = _SCORED_WINDOWS // (len(panel.sites) * forecaster.combiner.origin_cost)
    if forecaster.spec.average.update:
        fewest = np.clip(_ENOUGH_WINDOWS // len(panel.sites), 2, _FEWEST_ORIGINS)
        most = int(np.clip(affordable, fewest, _MOST_ORIGINS))
    else:
        most = max(2 * affordable, 1)
    every = -(-len(origins) // most)
    every += every % panel.calendar.season == 0  # or every origin would fall on the same weekday
    return score([(forecaster, origins[::every])], panel, spans.training, every)


def _error_correlations(forecaster: Forecaster) -> pd.DataFrame:
    """Between the members, over the record. Members are worth averaging where these are well below one."""
    record = forecaster.held_out_record
    sites = slice(None, None, -(-len(record.y) // _CORRELATED_SITES))
    errors = (record.y[sites, ..., None] - record.X[sites]) / record.pooled_width[sites, ..., None]
    table = pd.DataFrame(errors[np.isfinite(record.y[sites])], columns=record.names).corr()
    return table.rename_axis("member").reset_index()
