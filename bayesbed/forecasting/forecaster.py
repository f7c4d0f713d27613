"""From saved states and the latest data to a forecast. `fit`, `forecast` and `backtest` all come here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.bma.dropout import Dropout
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.metamodel.combiner import MetaModel
from bayesbed.bma.probabilities import Probabilities
from bayesbed.bma.protocol import Combiner, Prediction
from bayesbed.bma.record import Record
from bayesbed.core.errors import InputError, listing
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.forecasting.recording import families, holiday_factor, recorded, without_holidays
from bayesbed.members.neural.member import NetworkMember
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.pool import Pool
from bayesbed.members.series import SeriesModel
from bayesbed.past.context import Context

# The names of a run's states. Each member's is MEMBER followed by its own name.
FIT = "fit"
RECORD = "record"
COMBINER = "combiner"
TESTED_COMBINER = "tested combiner"  # fitted without the test span
HOLIDAYS = "holidays"
MEMBER = "member/"


def fit_state(panel: Panel, spans: Spans, excluded: dict[str, str], user_members: Sequence[SeriesModel]) -> State:
    """What a run must remember of its fit: the sites, the periods where the spans end, and the user's own members."""
    ends = spans.shifted(panel.start)
    settings = {"ends": [ends.training, ends.validation, ends.test], "excluded": excluded}
    return State("fit", 1, settings | {"own_members": [model.name for model in user_members]}, sites=panel.sites)


def require_own_members(states: Mapping[str, State], user_members: Sequence[SeriesModel]) -> list[SeriesModel]:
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
    user_members: Sequence[SeriesModel] = ()
    priors: Mapping[str, Callable[[str], Any]] = field(default_factory=dict)
    hierarchy: Hierarchy = field(default_factory=Hierarchy)

    @cached_property
    def spans(self) -> Spans:
        return Spans(*self.states[FIT].settings["ends"]).shifted(-self.panel.start)

    @cached_property
    def pool(self) -> Pool:
        pool = Pool.of(self.spec, require_own_members(self.states, self.user_members))
        return pool.only([name for name in pool.members if MEMBER + name in self.states])

    @cached_property
    def holiday_factor(self) -> Float[ndarray, "site time"]:
        """What public holidays multiply occupancy by, up to the end of the last horizon."""
        return holiday_factor(self.states.get(HOLIDAYS), self.panel, self.spec)

    @cached_property
    def context(self) -> Context:
        """What members and combiner see. Holidays are taken out here, and put back into the forecast."""
        return without_holidays(self.states.get(HOLIDAYS), self.panel, self.spec)

    def record_at(self, names: Sequence[str], origins: Int[ndarray, " origin"]) -> Record:
        """What some members say now, from consecutive origins."""
        return recorded(self.pool, self._member_states(names), self.context, origins)

    def _member_states(self, names: Sequence[str]) -> dict[str, State]:
        return {name: self.states[MEMBER + name] for name in names}

    def record_of(self, names: Sequence[str]) -> Record:
        """The fit's record, carried on to the latest origin."""
        saved = Record.restore(self.states[RECORD], self.context.history, families(self._member_states(names)))
        later = np.arange(saved.first + len(saved), len(self.panel))
        return saved.followed_by(self.record_at(names, later)) if len(later) else saved

    @cached_property
    def record(self) -> Record:
        """Of the members that are averaged."""
        return self.record_of(self.pool.averaged)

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
        """A run without one, as after an upgrade of its format, gets it from the closed form."""
        if COMBINER in self.states:
            return self.states[COMBINER]
        return self.combiner.fit_state(self.record, self.learnt, sample=False)

    def problem(self) -> Problem:
        """The g-prior regression that the weights were fitted to."""
        problem = self.combiner.problem(self.combiner_state, self.record, self.learnt)
        if problem is None:
            raise InputError("This run has learnt no weights: it issues MC dropout, or its data never varied enough.")
        return problem

    def model(self) -> Any:
        """The combiner's `pm.Model`."""
        self.problem()
        if lost := [name for name in self.combiner_state.settings.get("own_priors", ()) if name not in self.priors]:
            raise InputError(
                f"This run was sampled under your own priors for {listing(lost)}, and a run holds no code. "
                "Open it with bayesbed.load(path, priors={...})."
            )
        return self.combiner.model(self.combiner_state, self.record, self.learnt)

    def before_test_span(self) -> Self:
        """With a combiner that has not seen the test span, by the run's own engine if that was kept."""
        if not self.spec.split.refit:
            return self
        states = {name: state for name, state in self.states.items() if name != COMBINER}
        states |= {COMBINER: states[TESTED_COMBINER]} if TESTED_COMBINER in states else {}
        return replace(self, spec=self.spec.changed({"split.refit": False}), states=states)

    def known(self, origin: int) -> int:
        """How many periods the weights and widths may learn from."""
        return origin + 1 if self.spec.average.update else min(self.learnt, origin + 1)

    def predict(self, origin: int) -> Prediction:
        """The combiner's prediction, as if every doubted latest value were a slip and there were no holidays."""
        return self.combiner.predict(self.combiner_state, self.record, origin, self.known(origin))
