"""The steps of a fit: the members, their record, scores on the test span, and the combiner."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesbed.core import progress
from bayesbed.core.errors import InputError
from bayesbed.core.state import State
from bayesbed.forecasting.forecaster import (
    COMBINER,
    FIT,
    HOLIDAYS,
    MEMBER,
    RECORD,
    TESTED_COMBINER,
    Forecaster,
    fit_state,
)
from bayesbed.forecasting.importance import covariate_importance
from bayesbed.forecasting.scorecard import score
from bayesbed.forecasting.task import Task
from bayesbed.members.lookahead import refuse_look_ahead
from bayesbed.members.pool import Pool
from bayesbed.members.protocol import Fit, Resources
from bayesbed.past.history import History
from bayesbed.past.holidays import learn_holidays
from bayesbed.scoring.tables import Scorecard

if TYPE_CHECKING:
    import xarray as xr

_SCORED_WINDOWS = 1500  # in the test span, where each origin costs an update or MC dropout
_FEWEST_ORIGINS = 8
_MOST_ORIGINS = 40
_CORRELATED_SITES = 500  # evenly spread, they give the members' correlations as well as a whole country does


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a fit yields. `forecaster.states` is all that later forecasts need."""

    forecaster: Forecaster
    tables: dict[str, pd.DataFrame]
    draws: "xr.DataTree | None"


def learn(task: Task, resources: Resources, scored: bool = True) -> Fitted:
    """Unless `scored`, the scores on the test span are skipped."""
    spec = task.spec
    panel, spans, excluded = task.spans()
    for site, reason in excluded.items():
        progress.say(f"Excluded {site}: {reason}.")
    for site in task.hierarchy.groups.keys() & set(task.panel.sites):
        progress.say(f"{site} is the sum of other sites, so it is forecast as their sum.")
    states = {FIT: fit_state(panel, spans, excluded, task.members)}
    blank = Forecaster(spec, states, panel, task.members, task.priors, task.hierarchy)
    blank = blank.with_states(_holidays(blank, spans.training))

    fits = _fit_members(blank, resources)
    tested = blank.with_states({MEMBER + name: fit.tested for name, fit in fits.items()})
    record = tested.forecasts(list(fits), np.arange(spans.training - 1, spans.test - 1))
    tested = tested.with_states({RECORD: record.state()})
    final = tested.with_states({MEMBER + name: fit.final for name, fit in fits.items()})
    final = final.with_states(_holidays(final, spans.test)) if spec.split.refit else final
    sample = spec.average.meta == "pymc"
    learnt = final.combiner.fit(final.record, final.learnt, sample)
    final = final.with_states({COMBINER: learnt.state})

    tables = {name: table for fit in fits.values() for name, table in fit.tables.items()}
    tables |= {"weights": _weights_table(final), **learnt.tables}
    if scored:
        tested = tested.before_test_span()
        state = tested.combiner.fit_state(tested.record, tested.learnt, sample) if spec.split.refit else learnt.state
        tables |= _test_tables(tested.with_states({COMBINER: state}), tables)
        final = final.with_states({TESTED_COMBINER: state})
    return Fitted(final, tables, learnt.draws)


def _holidays(forecaster: Forecaster, end: int) -> dict[str, State]:
    """Their effects, as the periods before `end` show them."""
    data = forecaster.spec.data
    history = History(forecaster.panel.head(end), data.screen)
    return {HOLIDAYS: learn_holidays(history, data.holidays)} if data.holidays else {}


def _fit_members(blank: Forecaster, resources: Resources) -> dict[str, Fit]:
    """In the pool's order. The user's own are fitted first, so that a fault in one costs no training."""
    pool = Pool.of(blank.spec, blank.own)
    own = [model.name for model in blank.own]
    fits = {}
    for name in sorted(pool.members, key=lambda name: name not in own):
        member = pool.members[name]
        if fit := member.fit(blank.context, blank.spans, resources):
            refuse_look_ahead(member, fit.final, blank.context)
            fits[name] = fit
    if lost := [name for name in pool.members if name not in (*fits, *blank.spec.pool.members)]:
        progress.say(f"Left out, because they could not be fitted: {', '.join(lost)}.")
    needed = blank.spec.networks.kinds if blank.spec.intervals.method == "dropout" else pool.averaged
    if not any(name in fits for name in needed):
        raise InputError(
            "The members have nothing to learn from: the training or validation span is empty or never varies. "
            "Use the default specification, or change [split]."
        )
    return {name: fits[name] for name in pool.members if name in fits}


def _weights_table(forecaster: Forecaster) -> pd.DataFrame:
    prediction = forecaster.predict(len(forecaster.panel) - 1)
    columns = {"weight": prediction.weights, "inclusion": prediction.inclusion}
    return pd.DataFrame({"member": forecaster.record.names, **columns})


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
        most = int(np.clip(affordable, _FEWEST_ORIGINS, _MOST_ORIGINS))
    else:
        most = max(2 * affordable, 1)
    every = -(-len(origins) // most)
    every += every % panel.calendar.season == 0  # or every origin would fall on the same weekday
    return score([(forecaster, origins[::every])], panel, spans.training, every)


def _error_correlations(forecaster: Forecaster) -> pd.DataFrame:
    """Between the members, over the record. Members are worth averaging where these are well below one."""
    record = forecaster.record
    sites = slice(None, None, -(-len(record.y) // _CORRELATED_SITES))
    errors = (record.y[sites, ..., None] - record.X[sites]) / record.pooled_width[sites, ..., None]
    table = pd.DataFrame(errors[np.isfinite(record.y[sites])], columns=record.names).corr()
    return table.rename_axis("member").reset_index()
