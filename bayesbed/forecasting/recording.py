"""From the data to the record: each member forecasts from each origin."""

from collections.abc import Iterator, Mapping
from itertools import groupby

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.bma.gprior.shares import Family
from bayesbed.bma.record import Record
from bayesbed.core.distribution import StudentT
from bayesbed.core.state import State
from bayesbed.forecasting.seen import Seen
from bayesbed.members.catalogue import UNTRAINED
from bayesbed.members.outside.forecasts import Forecasts, skewed_t
from bayesbed.members.pool import Pool
from bayesbed.members.protocol import FAMILY, OUTSIDE, PRIOR_SHARE, Member, SkewedT

_PRETRAINED_ODDS = 3e6  # that its family is in the average; it has been tried on far more than any one record
_OUTSIDE_SHARE = 2.0  # beside 4 for the pretrained member; forecasts that others made add most, as they differ most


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
    pool: Pool, states: Mapping[str, State], seen: Seen, origins: Int[ndarray, " origin"], unseen_from: int = 0
) -> Record:
    """What the members that `states` names say from consecutive origins.

    Those that were trained say nothing before the origin `unseen_from`, since they have learnt those outcomes.
    """
    context = seen.context
    family_of = families(states)
    horizon = next(iter(pool.members.values())).spec.steps_ahead

    def forecasts() -> Iterator[StudentT | SkewedT]:
        for _, family in groupby(states, lambda name: states[name].kind):
            for name in family:
                if name in UNTRAINED:
                    yield _untrained_forecast(pool.members[name], states[name], seen, origins)
                else:
                    yield pool.members[name].predict(states[name], context, origins[origins >= unseen_from])
            context.forget()

    return Record.of(context.history, family_of, origins, horizon, forecasts())


def _untrained_forecast(member: Member, state: State, seen: Seen, origins: Int[ndarray, " origin"]) -> StudentT:
    """Reading the history is most of the work, so the latest origin is forecast with any others, and only once."""
    latest = len(seen.panel) - 1
    if origins.tolist() == [latest] and member.name in seen.latest:
        return seen.latest[member.name]
    location, scale, *_ = member.predict(state, seen.context, np.union1d(origins, [latest]))
    seen.latest[member.name] = StudentT(location[:, -1:].copy(), scale[:, -1:].copy())
    return StudentT(location[:, : len(origins)], scale[:, : len(origins)])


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
