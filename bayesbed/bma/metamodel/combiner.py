"""The default combiner: the forecast is the posterior predictive of one generative model of the members' record."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.shares import Shares
from bayesbed.bma.metamodel.blend import blend
from bayesbed.bma.metamodel.breaks import break_notices
from bayesbed.bma.metamodel.evidence import Evidence
from bayesbed.bma.metamodel.kept import KEPT_DRAWS, VERSION, are_current, medians, offsets, with_draws
from bayesbed.bma.metamodel.mode import gains_when_free, noise_mode, whitened
from bayesbed.bma.metamodel.parameters import NORMAL, PRIORS, SHARED, STATED, USUAL, Parameters
from bayesbed.bma.metamodel.predictive import PredictiveErrors
from bayesbed.bma.metamodel.volatility import faded
from bayesbed.bma.protocol import Combiner, Learnt, Prediction, Priors, origin_seed
from bayesbed.bma.record import Record
from bayesbed.core.notices import Notice
from bayesbed.core.spec import Spec
from bayesbed.core.state import State

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_INDEPENDENT_DRAWS = 4000
_SHARED_IF_ALONE = 0.1  # it matters only once further sites are reported


class _Weights(NamedTuple):
    mean: Float[ndarray, " member"]
    inclusion: Float[ndarray, " member"]
    draws: Float[ndarray, "draw member"]


@dataclass(frozen=True, eq=False)
class MetaModel(Combiner):
    """Its state holds draws of the noise parameters: NUTS's, or the mode alone. NUTS's weights are there too."""

    spec: Spec
    priors: Priors = field(default_factory=dict)

    @property
    def prior(self) -> Prior:
        average = self.spec.average
        return Prior(average.g, average.space, average.model_prior)

    def fixed(self, evidence: Evidence, record: Record) -> Parameters:
        """The parameters that are not learnt.

        One site says nothing about what sites share. Where members state widths, they know best how those grow.
        """
        alone = evidence.observations is not None and len(evidence.observations.cells.sites) == 1
        fixed = STATED | dict.fromkeys(SHARED if alone else (), _SHARED_IF_ALONE)
        if np.isfinite(record.width).any():
            fixed["slope"] = 0.0
        return fixed | (NORMAL if self.spec.noise == "normal" else {})

    def reads(self, state: State) -> bool:
        return state.version == VERSION

    def fit(self, record: Record, known: int, sample: bool) -> Learnt:
        evidence = Evidence.of(record, known, self.prior)
        state = self._mode(evidence, record, known)
        if not sample:
            return Learnt(state)
        model = self._model(state, evidence, record)
        if model is None or evidence.observations is None:
            text = "The record has nothing to learn from, so there is nothing to sample: the priors hold."
            return Learnt(state, notices=(Notice("nothing to sample", text),))
        from bayesbed.bma.metamodel.replicas import with_replicas
        from bayesbed.bma.metamodel.sampling import sample_posterior

        tree = sample_posterior(model, self.spec.seed)
        tree = with_replicas(tree, evidence.observations, self.fixed(evidence, record), record, self.spec.seed)
        return Learnt(with_draws(state, tree["posterior"].to_dataset(), record, list(self.priors)), draws=tree)

    def fit_state(self, record: Record, known: int, sample: bool) -> State:
        evidence = Evidence.of(record, known, self.prior)
        state = self._mode(evidence, record, known)
        if not sample or (model := self._model(state, evidence, record)) is None:
            return state
        from bayesbed.bma.metamodel.sampling import sample_briefly

        return with_draws(state, sample_briefly(model, self.spec.seed), record, list(self.priors))

    def _mode(self, evidence: Evidence, record: Record, known: int, start: Parameters = USUAL) -> State:
        fixed = self.fixed(evidence, record)
        mode = start | fixed
        if evidence.observations:
            mode = noise_mode(evidence.observations, fixed, evidence.pilot, mode).parameters
        arrays = {name: np.array([value]) for name, value in mode.items()}
        settings = {"fitted_until": record.history.panel.start + known, "mode": mode}
        return State("meta-model", VERSION, settings, arrays)

    def posterior(self, state: State, record: Record, known: int) -> "xr.DataTree | None":
        """Draws of the weights, given the noise parameters' medians."""
        from bayesbed.bma.gprior.datatree import independent_tree

        problem = self.problem(state, record, known)
        if problem is None:
            return None
        shares = Shares.solve(problem, self._prior_of(state), record.families)
        return independent_tree(shares.sample(_INDEPENDENT_DRAWS, np.random.default_rng(self.spec.seed)), record.names)

    def prior_conflicts(self, state: State, record: Record, known: int) -> dict[str, float]:
        evidence = Evidence.of(record, known, self.prior)
        problem = _problem(state, evidence, record)
        if evidence.observations is None or problem is None:
            return {}
        chosen = [*self.fixed(evidence, record), *state.settings.get("own_priors", ())]
        gains = gains_when_free(evidence.observations, medians(state), evidence.pilot, chosen)
        used = self._prior_of(state)
        free, held = (Shares.solve(problem, prior, record.families) for prior in (replace(used, g="hyper-g"), used))
        return gains | {"g": free.log_evidence - held.log_evidence}

    def model(self, state: State, record: Record, known: int) -> "pm.Model | None":
        """None while there is nothing to observe. It depends on the record alone, and on no draws."""
        evidence = Evidence.of(record, known, self.prior)
        return self._model(self._mode(evidence, record, known), evidence, record)

    def _model(self, state: State, evidence: Evidence, record: Record) -> "pm.Model | None":
        from bayesbed.bma.metamodel.pymc_model import build_model

        problem = _problem(state, evidence, record)
        if evidence.observations is None or problem is None:
            return None
        return build_model(
            record, evidence.observations, problem, self.prior, self.fixed(evidence, record), self.priors
        )

    def problem(self, state: State, record: Record, known: int) -> Problem | None:
        evidence = Evidence.of(record, known, self.prior)
        return _problem(self._brought_up_to_date(state, evidence, record, known), evidence, record)

    def from_draws(self, state: State, record: Record, known: int, posterior: "xr.Dataset") -> State:
        evidence = Evidence.of(record, known, self.prior)
        return with_draws(self._mode(evidence, record, known), posterior, record, list(self.priors))

    def predict(self, state: State, record: Record, origin: int, known: int) -> Prediction:
        place = origin - record.first
        seed = origin_seed(self.spec.seed, record, origin)
        evidence = Evidence.of(record, known, self.prior)
        state = self._brought_up_to_date(state, evidence, record, known)
        weights = self._weights(state, evidence, record, seed)
        forecast = blend(record, np.arange(len(record.change)), np.array([place]), evidence.pilot, evidence.since)
        members = forecast.members[:, 0]
        unit = record.frame.unit[:, place]
        change = members @ weights.mean
        weight_errors = weights.draws - weights.draws.mean(0)
        if (offset := offsets(state, record.history.panel)) is not None:
            # Each draw's offset enters as a further member, which has weight one in that draw alone.
            change = change + offset.mean(-1)
            members = np.concatenate([members, offset - offset.mean(-1, keepdims=True)], axis=-1)
            weight_errors = np.hstack([weight_errors, np.eye(len(weight_errors))])
        reporting = np.flatnonzero(record.history.count[:, origin])
        errors = PredictiveErrors(
            parameters={name: state.arrays[name] for name in USUAL},
            weight_errors=weight_errors,
            members=members * unit[..., None],
            width=forecast.width[:, 0] * unit,
            skew=forecast.skew[:, 0],
            volatility=faded(evidence.volatility, np.arange(1, record.horizon + 1), record),
            order=reporting[np.argsort(record.history.scale[reporting, origin], kind="stable")],
            seed=seed,
            trend_lasts=record.near,
        )
        issued = record.distribution(origin, change, errors)
        notices = break_notices(evidence.breaks, record, weights.mean)
        return Prediction(issued, issued, weights.mean, weights.inclusion, notices=notices, weight_draws=weights.draws)

    def _brought_up_to_date(self, state: State, evidence: Evidence, record: Record, known: int) -> State:
        """Once the record has moved on, sampled weights are dropped, and the noise moves as its mode has.

        A parameter that was sampled under a user's own prior stays.
        """
        if are_current(state, record, known):
            return state
        then = state.settings["mode"]
        now = self._mode(evidence, record, known, start=then).settings["mode"]
        arrays = {name: values for name, values in state.arrays.items() if name != "coef"}
        for name, prior in PRIORS.items():
            if now[name] != then[name] and name not in state.settings.get("own_priors", ()):
                shift = prior.standard(now[name]) - prior.standard(then[name])
                arrays[name] = np.array([prior.value(prior.standard(value) + shift) for value in arrays[name]])
        return replace(state, arrays=arrays)

    def _prior_of(self, state: State) -> Prior:
        """The closed form cannot hold a user's prior on g, so it takes the median that NUTS found under it."""
        if "g" in state.settings.get("own_priors", ()):
            return replace(self.prior, g=float(np.median(state.arrays["g"])))
        return self.prior

    def _weights(self, state: State, evidence: Evidence, record: Record, seed: int) -> _Weights:
        """The sampled ones if the state has any, and otherwise the closed form's."""
        if "coef" in state.arrays:
            return _Weights(state.arrays["weights"], state.arrays["inclusion"], state.arrays["coef"])
        problem = _problem(state, evidence, record)
        if problem is None:
            return _Weights(record.shares, np.full(len(record.names), np.nan), record.shares[None])
        shares = Shares.solve(problem, self._prior_of(state), record.families)
        return _Weights(shares.mean, shares.inclusion, shares.sample(KEPT_DRAWS, np.random.default_rng(seed))["coef"])


def _problem(state: State, evidence: Evidence, record: Record) -> Problem | None:
    """The regression for the weights, given the noise parameters' medians."""
    if evidence.observations is None:
        return None
    return whitened(evidence.observations, medians(state), record.names, evidence.pilot[None])
