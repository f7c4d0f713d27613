"""From the data to the record: what is modelled apart is taken out, and each member forecasts from each origin."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.bma.gprior.shares import Family
from bayesbed.bma.record import Record
from bayesbed.core.distribution import StudentT
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.catalogue import UNTRAINED
from bayesbed.members.outside.forecasts import Forecasts, skewed_t
from bayesbed.members.pool import Pool
from bayesbed.members.protocol import FAMILY, OUTSIDE, PRIOR_SHARE, SkewedT
from bayesbed.past.context import Context
from bayesbed.past.holidays import holiday_effect
from bayesbed.past.resizing import Size
from bayesbed.past.shut_days import ShutDays

_PRETRAINED_ODDS = 3e6  # that its family is in the average; it has been tried on far more than any one record
_OUTSIDE_SHARE = 2.0  # beside 4 for the pretrained member; forecasts that others made add most, as they differ most


def holiday_factor(holidays: State | None, panel: Panel, spec: Spec) -> Float[ndarray, "site time"]:
    """What public holidays multiply occupancy by, up to the end of the last horizon."""
    length = len(panel) + spec.steps_ahead
    if holidays is None:
        return np.broadcast_to(1.0, (len(panel.sites), length))
    return np.exp(holiday_effect(holidays, panel, length))


class Seen(NamedTuple):
    """What members and combiner see, and what was taken out of it besides the holidays."""

    context: Context
    when_open: Panel  # the data as it was reported, but for the days on which a site was shut
    size: Size
    shut_days: ShutDays | None


def as_members_see(holidays: State | None, panel: Panel, spec: Spec) -> Seen:
    """The data on the days that each site was open, at today's size, and without the holidays."""
    shut_days = ShutDays.of(panel) if spec.data.screen else None
    when_open = shut_days.taken_out_of(panel) if shut_days else panel
    context = Context(when_open, spec.data.screen)
    size = Size.of(context.history)
    resized = size.taken_out_of(when_open)
    if holidays is None and resized is when_open:
        return Seen(context, when_open, size, shut_days)
    values = resized.values / holiday_factor(holidays, panel, spec)[:, : len(panel)]
    values = np.where(context.history.whole, values.round(), values)
    return Seen(Context(replace(resized, values=values), context.screen), when_open, size, shut_days)


def families(states: Mapping[str, State]) -> dict[str, Family]:
    """Members whose states are of one kind err alike, unless a state names its family."""
    named = {name: state.settings.get(FAMILY, state.kind) for name, state in states.items()}
    shares = {
        named[name]: state.settings[PRIOR_SHARE] for name, state in states.items() if PRIOR_SHARE in state.settings
    }

    def family_of(name: str) -> Family:
        if named[name] == OUTSIDE:
            return _alone(name)
        family = Family(named[name], shares.get(named[name], 1.0))
        return family._replace(odds=_PRETRAINED_ODDS) if family.name == "pretrained" else family

    return {name: family_of(name) for name in named}


def _alone(name: str) -> Family:
    return Family(f"{OUTSIDE} {name}", _OUTSIDE_SHARE)


def recorded(
    pool: Pool, states: Mapping[str, State], context: Context, origins: Int[ndarray, " origin"], unseen_from: int = 0
) -> Record:
    """What the members that `states` names say from consecutive origins.

    Those that were trained say nothing before the origin `unseen_from`, since they have learnt those outcomes.
    """
    family_of = families(states)
    horizon = next(iter(pool.members.values())).spec.steps_ahead

    def forecasts() -> Iterator[StudentT | SkewedT]:
        for _, family in groupby(states, lambda name: states[name].kind):
            for name in family:
                fair = origins if name in UNTRAINED else origins[origins >= unseen_from]
                yield pool.members[name].predict(states[name], context, fair)
            context.forget()

    return Record.of(context.history, family_of, origins, horizon, forecasts())


def outside_record(forecasts: Forecasts, beside: Record, factor: Float[ndarray, "site origin horizon"]) -> Record:
    """Other people's forecasts, from another record's origins and on its terms.

    The `factor` of holidays and size is taken out of them, as is the jump of a doubted latest value.
    Both are put back into the forecast.
    """
    history, origins = beside.history, beside.origins
    reported = history.root.forward(history.panel.values[:, origins])
    jump = np.where(history.doubted[:, origins], reported - history.anchor[:, origins], 0)[..., None]

    def as_member(name: str) -> SkewedT:
        quantiles = forecasts.grid(name, history.panel, origins, beside.horizon) / factor[..., None]
        forecast = skewed_t(quantiles, history.root)
        return forecast._replace(location=forecast.location - jump)

    family_of = {name: _alone(name) for name in forecasts.names}
    return Record.of(history, family_of, origins, beside.horizon, map(as_member, forecasts.names))
