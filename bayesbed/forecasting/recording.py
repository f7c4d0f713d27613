"""From the data to the record: holidays are taken out, and each member forecasts from each origin."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.bma.gprior.shares import Family
from bayesbed.bma.record import Record
from bayesbed.core.distribution import StudentT
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.pool import Pool
from bayesbed.members.protocol import PRIOR_SHARE
from bayesbed.past.context import Context
from bayesbed.past.holidays import holiday_effect


def holiday_factor(holidays: State | None, panel: Panel, spec: Spec) -> Float[ndarray, "site time"]:
    """What public holidays multiply occupancy by, up to the end of the last horizon."""
    length = len(panel) + spec.steps_ahead
    if holidays is None:
        return np.broadcast_to(1.0, (len(panel.sites), length))
    return np.exp(holiday_effect(holidays, panel, length))


def without_holidays(holidays: State | None, panel: Panel, spec: Spec) -> Context:
    """The data as the members see it."""
    context = Context(panel, spec.data.screen)
    if holidays is None:
        return context
    values = panel.values / holiday_factor(holidays, panel, spec)[:, : len(panel)]
    values = np.where(context.history.whole, values.round(), values)
    return Context(replace(panel, values=values), context.screen)


def families(states: Mapping[str, State]) -> dict[str, Family]:
    """Members whose states are of one kind err alike."""
    return {name: Family(state.kind, state.settings.get(PRIOR_SHARE, 1.0)) for name, state in states.items()}


def recorded(pool: Pool, states: Mapping[str, State], context: Context, origins: Int[ndarray, " origin"]) -> Record:
    """What the members that `states` names say from consecutive origins."""
    family_of = families(states)
    horizon = next(iter(pool.members.values())).spec.steps_ahead

    def forecasts() -> Iterator[StudentT]:
        for _, family in groupby(states, family_of.get):
            yield from (pool.members[name].predict(states[name], context, origins) for name in family)
            context.forget()

    return Record.of(context.history, family_of, origins, horizon, forecasts())
