"""From saved states and the latest data to a forecast. `fit`, `forecast` and `backtest` all come here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.bma.dropout import Dropout
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.metamodel.combiner import MetaModel
from bayesbed.bma.metamodel.kept import are_current
from bayesbed.bma.probabilities import Probabilities
from bayesbed.bma.protocol import Combiner, Prediction, Priors
from bayesbed.bma.record import Record, first_remembered
from bayesbed.core.errors import InputError, listing
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.notices import Notice
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.forecasting.recording import families, outside_record, recorded
from bayesbed.forecasting.seen import Seen
from bayesbed.members.neural.member import NetworkMember
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.outside.forecasts import Forecasts
from bayesbed.members.pool import Pool, refuse_taken
from bayesbed.members.series import UserModel
from bayesbed.past.context import Context

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

# The names of a run's states. Each member's is MEMBER followed by its own name.
FIT = "fit"
RECORD = "record"
COMBINER = "combiner"
TESTED_COMBINER = "tested combiner"  # fitted without the test span
HOLIDAYS = "holidays"
FORECASTS = "forecasts"  # other people's
MEMBER = "member/"


def fit_state(panel: Panel, spans: Spans, excluded: dict[str, str], user_members: Sequence[UserModel]) -> State:
    """What a run must remember of its fit: the sites, the periods where the spans end, and the user's own members."""
    ends = spans.shifted(panel.start)
    settings = {"ends": [ends.training, ends.validation, ends.test], "excluded": excluded}
    return State("fit", 1, settings | {"own_members": [model.name for model in user_members]}, sites=panel.sites)


def require_own_members(states: Mapping[str, State], user_members: Sequence[UserModel]) -> list[UserModel]:
    """Those of the user's models that the run was fitted with, in its order."""
    given = {model.name: model for model in user_members}
    wanted = [name for name in states[FIT].settings["own_members"] if MEMBER + name in states]
    if missing := [name for name in wanted if name not in given]:
        raise InputError(
            f"This run uses your own {listing(missing)}, and a run holds no code. "
            "Open it in Python with bayesbed.load(path, members=[...])."
        )
    return [given[name] for name in wanted]


@dataclass(frozen=True, eq=False)
class Forecaster:
    """`panel` is the latest data. Origins and spans are positions in it."""

    spec: Spec
    states: Mapping[str, State]
    panel: Panel
    user_members: Sequence[UserModel] = ()
    priors: Priors = field(default_factory=dict)
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    later_forecasts: Forecasts | None = None  # other people's, given since the fit
    latest_only: bool = False  # if it predicts from the latest origin alone, the record need not reach back to the fit
    seen_before: Seen | None = None  # by the fit of these states, which spares working it out again

    @cached_property
    def spans(self) -> Spans:
        return Spans(*self.states[FIT].settings["ends"]).shifted(-self.panel.start)

    @cached_property
    def pool(self) -> Pool:
        pool = Pool.of(self.spec, require_own_members(self.states, self.user_members))
        return pool.only([name for name in pool.members if MEMBER + name in self.states])

    @cached_property
    def seen(self) -> Seen:
        return Seen.of(self.states.get(HOLIDAYS), self.panel, self.spec, self.seen_before)

    @property
    def context(self) -> Context:
        """What members and combiner see. Holidays and resizings are taken out here, and put back by `factor`."""
        return self.seen.context

    def factor(self, origins: Int[ndarray, " origin"]) -> Float[ndarray, "site origin horizon"]:
        """From what the members forecast to occupancy: the holidays, and the site's size at the origin."""
        targets = origins[:, None] + np.arange(1, self.spec.steps_ahead + 1)
        return self.seen.holiday_factor[:, targets] * self.seen.size.patients[:, origins, None]

    def record_at(self, names: Sequence[str], origins: Int[ndarray, " origin"]) -> Record:
        """What some members say now, from consecutive origins."""
        return recorded(self.pool, self._member_states(names), self.seen, origins)

    def _member_states(self, names: Sequence[str]) -> dict[str, State]:
        return {name: self.states[MEMBER + name] for name in names}

    def record_of(self, names: Sequence[str]) -> Record:
        """The fit's record of some of the pool's members, carried on to the latest origin."""
        saved = Record.restore(self.states[RECORD], self.context.history, families(self._member_states(names)))
        first = saved.first
        if self.latest_only and self.spec.combiner == "meta-model" and self.spec.average.update:
            first = max(first, first_remembered(self.panel, self.spec.steps_ahead, len(self.panel)))
        later = np.arange(max(saved.first + len(saved), first), len(self.panel))
        if first >= saved.first + len(saved):
            return self.record_at(names, later)
        saved = saved.starting_at(first)
        return saved.followed_by(self.record_at(names, later)) if len(later) else saved

    @cached_property
    def forecasts(self) -> Forecasts | None:
        """Other people's: those given to the fit, and those given since."""
        if FORECASTS not in self.states:
            return self.later_forecasts
        return Forecasts.restore(self.states[FORECASTS]).followed_by(self.later_forecasts)

    @cached_property
    def record(self) -> Record:
        """Of the members that are averaged."""
        record = self.record_of(self.pool.averaged)
        if self.forecasts is None:
            return record
        for name in self.forecasts.names:
            refuse_taken(name, self.pool.members)
        return record.beside(outside_record(self.forecasts, record, self.factor(record.origins)))

    @cached_property
    def held_out_record(self) -> Record:
        """From the validation span on, where the trained members have forecasts too."""
        return self.record.starting_at(self.spans.training - 1)

    @cached_property
    def combiner(self) -> Combiner:
        """The one place that asks which combiner a specification has."""
        if self.spec.combiner == "dropout":
            networks = {name: self.pool.members[name] for name in self.spec.networks.kinds if name in self.pool.members}
            return Dropout(self.spec, {name: self.dropout_passes(network) for name, network in networks.items()})
        if self.spec.combiner == "probabilities":
            return Probabilities(self.spec, self.priors)
        return MetaModel(self.spec, self.priors)

    def dropout_passes(self, network: object, refits: bool = True) -> partial[ndarray]:
        assert isinstance(network, NetworkMember)
        return partial(network.dropout_passes, self.states[MEMBER + network.name], self.context, refits=refits)

    @cached_property
    def learnt(self) -> int:
        """How many periods the combiner was fitted to."""
        return self.spans.learnt(self.spec)

    @cached_property
    def combiner_state(self) -> State:
        """A run without one of today's version gets it from the closed form."""
        if COMBINER in self.states and self.combiner.reads(self.states[COMBINER]):
            return self.states[COMBINER]
        known = self.learnt if self.learnt > self.record.first else self._known_now
        return self.combiner.fit_state(self.record, known, sample=False)

    @property
    def _known_now(self) -> int:
        return self.known(len(self.panel) - 1)

    def weights(self) -> pd.DataFrame:
        """Those of the forecast from the latest origin."""
        return self.predict(len(self.panel) - 1).weights_table(self.record.names)

    def problem(self) -> Problem:
        """The g-prior regression that gives the latest forecast its weights."""
        problem = self.combiner.problem(self.combiner_state, self.record, self._known_now)
        if problem is None:
            raise InputError("This run has learnt no weights: it issues MC dropout, or its data never varied enough.")
        return problem

    def model(self) -> "pm.Model":
        """The combiner's model of the latest data."""
        self.problem()
        if lost := [name for name in self.combiner_state.settings.get("own_priors", ()) if name not in self.priors]:
            raise InputError(
                f"This run was sampled under your own priors for {listing(lost)}, and a run holds no code. "
                "Open it with bayesbed.load(path, priors={...})."
            )
        return self.combiner.model(self.combiner_state, self.record, self._known_now)

    def states_from(self, draws: "xr.DataTree") -> dict[str, State]:
        """The states that change if the forecast is to come from a user's draws of `model`, extended or not."""
        if "posterior" not in getattr(draws, "children", ()):
            raise InputError("Give the draws as `pm.sample` returns them: a DataTree with a posterior group.")
        posterior = draws["posterior"].to_dataset()
        return {COMBINER: self.combiner.from_draws(self.combiner_state, self.record, self._known_now, posterior)}

    def posterior_notices(self) -> tuple[Notice, ...]:
        """Says so if the run's saved draws are not those of its latest forecast."""
        state = self.states.get(COMBINER)
        if state and self.combiner.reads(state) and are_current(state, self.record, self._known_now):
            return ()
        text = (
            "The saved draws are those of the fit, and do not describe the latest forecast, whose weights come from "
            "the closed form. The weights table and `run.model` do. For new draws, sample `run.model`, or refit."
        )
        return (Notice("outdated draws", text),)

    def before_test_span(self) -> Self:
        """With a combiner that has not seen the test span, by the run's own engine if that was kept."""
        if not self.spec.split.refit:
            return replace(self, latest_only=False)
        states = {name: state for name, state in self.states.items() if name != COMBINER}
        states |= {COMBINER: states[TESTED_COMBINER]} if TESTED_COMBINER in states else {}
        return replace(self, spec=self.spec.changed({"split.refit": False}), states=states, latest_only=False)

    def known(self, origin: int) -> int:
        """How many periods the weights and widths may learn from."""
        return origin + 1 if self.spec.average.update else min(self.learnt, origin + 1)

    def predict(self, origin: int) -> Prediction:
        """The combiner's prediction, as if every doubted latest value were a slip and there were no holidays."""
        return self.combiner.predict(self.combiner_state, self.record, origin, self.known(origin))
