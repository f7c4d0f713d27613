"""The default combiner: the forecast is the posterior predictive of one generative model of the members' record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.shares import Shares
from bayesbed.bma.metamodel.mode import fit_mode, gains_when_free, whitened
from bayesbed.bma.metamodel.noise import NORMAL_NU, PRIORS, Parameters
from bayesbed.bma.metamodel.observations import Observations
from bayesbed.bma.metamodel.predictive import PredictiveErrors
from bayesbed.bma.metamodel.volatility import volatility
from bayesbed.bma.protocol import Combiner, Learnt, Prediction, origin_seed
from bayesbed.bma.record import Record
from bayesbed.core.notices import Notice
from bayesbed.core.spec import Spec
from bayesbed.core.state import State

KEPT_DRAWS = 200  # of the posterior, each shared by several paths
_INDEPENDENT_DRAWS = 4000


class _Weights(NamedTuple):
    mean: Float[ndarray, " member"]
    inclusion: Float[ndarray, " member"]
    draws: Float[ndarray, "draw member"]


@dataclass(frozen=True, eq=False)
class MetaModel(Combiner):
    """Its state holds draws of the noise parameters: NUTS's, or the mode alone. NUTS's weights are there too."""

    spec: Spec
    priors: Mapping[str, Callable[[str], Any]] = field(default_factory=dict)

    @property
    def prior(self) -> Prior:
        average = self.spec.average
        return Prior(average.g, average.space, average.model_prior)

    @property
    def fixed(self) -> Parameters:
        return {"nu": NORMAL_NU} if self.spec.noise == "normal" else {}

    def fit(self, record: Record, known: int, sample: bool) -> Learnt:
        state, observations = self._mode(record, known)
        if not sample:
            return Learnt(state)
        if observations is None:
            text = "The record has nothing to learn from, so there is nothing to sample: the priors hold."
            return Learnt(state, notices=(Notice("nothing to sample", text),))
        from bayesbed.bma.metamodel.replicas import with_replicas
        from bayesbed.bma.metamodel.sampling import sample_posterior

        tree = sample_posterior(self.model(state, record, known), self.spec.seed)
        tree = with_replicas(tree, observations, self.fixed, record.history.panel, self.spec.seed)
        return Learnt(self._sampled(state, tree["posterior"].to_dataset()), draws=tree)

    def fit_state(self, record: Record, known: int, sample: bool) -> State:
        state, observations = self._mode(record, known)
        if not sample or observations is None:
            return state
        from bayesbed.bma.metamodel.sampling import sample_briefly

        return self._sampled(state, sample_briefly(self.model(state, record, known), self.spec.seed))

    def _mode(self, record: Record, known: int) -> tuple[State, Observations | None]:
        """The analytic state, and the observations if they say anything about the weights."""
        observations = Observations.of(record, known, known)
        mode, weights = fit_mode(observations, self.fixed, self.prior, record.names, record.families, record.shares)
        arrays = {name: np.array([value]) for name, value in mode.items()} | {"weights": weights}
        state = State("meta-model", 1, {"fitted_until": record.history.panel.start + known}, arrays)
        return state, observations if self.problem(state, record, known) else None

    def posterior(self, state: State, record: Record, known: int) -> Any:
        """Draws of the weights, given the noise parameters at their mode."""
        from bayesbed.bma.gprior.datatree import independent_tree

        problem = self.problem(state, record, known)
        if problem is None:
            return None
        shares = Shares.solve(problem, self.prior, record.families)
        draws = shares.sample(_INDEPENDENT_DRAWS, np.random.default_rng(self.spec.seed))
        return independent_tree(draws, record.names)

    def prior_conflicts(self, state: State, record: Record, known: int) -> dict[str, float]:
        observations = Observations.of(record, known, known)
        problem = self.problem(state, record, known)
        if observations is None or problem is None:
            return {}
        chosen = [*self.fixed, *state.settings.get("own_priors", ())]
        gains = gains_when_free(observations, medians(state), state.arrays["weights"], chosen)
        own = self._prior_of(state)
        evidence = [
            Shares.solve(problem, prior, record.families).log_evidence for prior in (replace(own, g="hyper-g"), own)
        ]
        return gains | {"g": evidence[0] - evidence[1]}

    def model(self, state: State, record: Record, known: int) -> Any:
        """The `pm.Model`, or None while there is nothing to observe."""
        from bayesbed.bma.metamodel.pymc_model import build_model

        observations = Observations.of(record, known, known)
        return observations and build_model(record, observations, self.prior, self.fixed, self.priors)

    def problem(self, state: State, record: Record, known: int) -> Problem | None:
        """The regression for the weights, given the noise parameters' medians."""
        observations = Observations.of(record, _fitted(state, record), known)
        if observations is None:
            return None
        return whitened(observations, medians(state), record.names, state.arrays["weights"])

    def predict(self, state: State, record: Record, origin: int, known: int) -> Prediction:
        place = origin - record.first
        seed = origin_seed(self.spec.seed, record, origin)
        weights = self._weights(state, record, known, seed)
        change = record.X[:, place] @ weights.mean
        unit = record.frame.unit[:, place]
        reporting = np.flatnonzero(record.history.count[:, origin])
        errors = PredictiveErrors(
            parameters={name: state.arrays[name] for name in PRIORS},
            weight_errors=weights.draws - weights.draws.mean(0),
            members=record.X[:, place] * unit[..., None],
            width=record.pooled_width[:, place] * unit,
            volatility=volatility(record)[:, min(known - 1, origin) - record.first],
            order=reporting[np.argsort(record.history.scale[reporting, origin], kind="stable")],
            seed=seed,
        )
        issued = record.distribution(origin, change, errors)
        return Prediction(issued, issued, weights.mean, weights.inclusion)

    def _prior_of(self, state: State) -> Prior:
        """The closed form cannot hold a user's prior on g, so it takes the median that NUTS found under it."""
        if "g" in state.settings.get("own_priors", ()):
            return replace(self.prior, g=float(np.median(state.arrays["g"])))
        return self.prior

    def _weights(self, state: State, record: Record, known: int, seed: int) -> _Weights:
        """NUTS's until new data arrives, and otherwise the closed form's."""
        if "coef" in state.arrays and known == _fitted(state, record):
            return _Weights(state.arrays["weights"], state.arrays["inclusion"], state.arrays["coef"])
        problem = self.problem(state, record, known)
        if problem is None:
            return _Weights(record.shares, np.full(len(record.names), np.nan), record.shares[None])
        shares = Shares.solve(problem, self._prior_of(state), record.families)
        return _Weights(shares.mean, shares.inclusion, shares.sample(KEPT_DRAWS, np.random.default_rng(seed))["coef"])

    def _sampled(self, state: State, posterior: Any) -> State:
        """What a forecast needs of the draws, so that it never opens them."""
        every = {name: values.to_numpy() for name, values in posterior.stack(sample=["chain", "draw"]).items()}
        kept = np.linspace(0, posterior.sizes["chain"] * posterior.sizes["draw"] - 1, KEPT_DRAWS).astype(int)
        arrays = {name: np.full(KEPT_DRAWS, value) for name, value in self.fixed.items()}
        arrays |= {name: every[name][..., kept].T for name in (*PRIORS, "coef", "g") if name in every}
        arrays |= {"weights": every["coef"].mean(-1), "inclusion": every["included"].mean(-1)}
        return replace(state, settings=state.settings | {"own_priors": list(self.priors)}, arrays=arrays)


def medians(state: State) -> Parameters:
    """Of the noise parameters."""
    return {name: float(np.median(state.arrays[name])) for name in PRIORS}


def _fitted(state: State, record: Record) -> int:
    return state.settings["fitted_until"] - record.history.panel.start
