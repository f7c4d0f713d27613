"""NUTS, through numpyro, for a model's continuous variables, with Metropolis jumps between its subsets if it has any.

It reads only the `pm.Model`'s own log density.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from jax import Array
from jaxtyping import Float, Int
from numpy import ndarray
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import ParamInfo
from pymc.sampling.jax import get_jaxified_graph
from pytensor.graph.replace import graph_replace
from pytensor.tensor import TensorVariable
from scipy.optimize import minimize
from scipy.special import softmax

CHAINS = 4

# Higher levels only take longer to compile, and the chains have the cores already.
_COMPILER_OPTIONS = {"xla_backend_optimization_level": 1, "xla_cpu_multi_thread_eigen": False}
_FIRST_STEP = 0.3  # in units where the posterior is about standard normal
_DEEPEST_TREE = 8
_ADAPTS_MASS = 200  # warm-up steps; with fewer, the curvature at the mode serves better than the draws' variances
_STEP = 1e-4  # of the finite differences for the curvature
_FLATTEST = 0.1  # curvature; no direction starts with a variance above its inverse
_JUMPS = 4  # proposed before each NUTS step
_SURVEYED = 2048  # pairs of a point and a subset, whose densities shape the proposals
_MOST_SURVEYED_POINTS = 16
_ANYWHERE = 0.05  # the share of proposals that ignore them

type Point = Float[Any, " value"]  # the model's continuous value variables, unconstrained and end to end
type Data = list[Any]  # the values of the model's `pm.Data`


class Length(NamedTuple):
    """What a compiled sampler is fixed to."""

    draws: int
    warm_up: int
    chains: int = CHAINS


class Effort(NamedTuple):
    """What may change without compiling again."""

    accept: float  # the acceptance rate that the step size aims at
    thin: int  # steps for each draw that is kept


class Draws(NamedTuple):
    points: Float[Any, "*chain_and_draw value"]
    subsets: Int[Any, "*chain_and_draw"]
    statistics: dict[str, Any]


class _Start(NamedTuple):
    """NUTS runs on z, where point = centre + root · z."""

    centre: Point
    root: Float[Any, "value value"]
    proposal: Float[Any, " subset"]  # the log probability of proposing each


@dataclass(frozen=True, eq=False)
class Sampler:
    """The model may have one discrete variable, a categorical one: the subset."""

    model: pm.Model

    @cached_property
    def _initial(self) -> dict[str, ndarray]:
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            return self.model.initial_point(random_seed=0)

    @cached_property
    def _first_values(self) -> list[ndarray]:
        return [np.asarray(self._initial[variable.name]) for variable in self.model.continuous_value_vars]

    @cached_property
    def _subsets(self) -> tuple[int, int]:
        """The first subset, and how many there are."""
        if not self.model.discrete_value_vars:
            return 0, 1
        (subset,) = self.model.discrete_value_vars
        return int(self._initial[subset.name]), self.model[subset.name].owner.inputs[-1].type.shape[-1]

    def data(self, **replaced: ndarray) -> Data:
        """They are arguments, so one compiled sampler serves other outcomes too."""
        return [replaced.get(variable.name, variable.get_value()) for variable in self.model.data_vars]

    def function(self, outputs: list[TensorVariable]) -> Callable[[Point, Any, Data], Any]:
        """Graphs of the model's value variables as a JAX function of a point, a subset and the data."""
        slots = {data: pt.tensor(dtype=data.dtype, shape=data.get_value().shape) for data in self.model.data_vars}
        (subset,) = self.model.discrete_value_vars or [pt.lscalar()]
        inputs = [*self.model.continuous_value_vars, subset, *slots.values()]
        compiled = get_jaxified_graph(inputs, graph_replace(outputs, slots, strict=False))
        ends = np.cumsum([values.size for values in self._first_values])

        def at(point: Point, subset: Any, data: Data) -> Any:
            parts = zip(jnp.split(point, ends[:-1]), self._first_values, strict=True)
            return compiled(*(part.reshape(like.shape) for part, like in parts), subset, *data)

        return at

    @cached_property
    def _potential(self) -> Callable[[Point, Any, Data], Array]:
        log_density = self.function([self.model.logp()])
        return jax.jit(lambda *arguments: -log_density(*arguments)[0])

    @cached_property
    def _potential_and_gradient(self) -> Callable[[Point, Any, Data], tuple[Array, Point]]:
        return jax.jit(jax.value_and_grad(self._potential))

    def _start(self, data: Data, rng: np.random.Generator) -> _Start:
        """Round the mode under the likeliest subset, as far as one survey from the first subset can tell."""
        first = self._subsets[0]
        start = self._survey(first, data, rng)
        likeliest = int(start.proposal.argmax())
        return start if likeliest == first else self._survey(likeliest, data, rng)

    def _survey(self, first: int, data: Data, rng: np.random.Generator) -> _Start:
        """The mode under one subset, and a root of the covariance there. All subsets are compared round about it."""
        subsets = self._subsets[1]

        def evaluate(point: ndarray, subset: int = first) -> tuple[float, ndarray]:
            value, gradient = self._potential_and_gradient(point, subset, data)
            return (float(value), np.asarray(gradient)) if np.isfinite(value) else (1e300, np.zeros(len(point)))

        start = np.concatenate([values.ravel() for values in self._first_values])
        mode = minimize(evaluate, start, jac=True, method="BFGS", tol=1e-2).x
        steps = _STEP * np.eye(len(mode))
        curvature = np.array([evaluate(mode + step)[1] - evaluate(mode - step)[1] for step in steps])
        values, vectors = np.linalg.eigh((curvature + curvature.T) / (4 * _STEP))
        root = vectors / np.sqrt(np.maximum(values, _FLATTEST))

        count = int(np.clip(_SURVEYED // subsets, 1, _MOST_SURVEYED_POINTS))
        points = [mode, *(mode + root @ rng.standard_normal(len(mode)) for _ in range(count - 1))]
        potentials = np.array([[evaluate(point, subset)[0] for subset in range(subsets)] for point in points])
        return _Start(mode, root, np.log((1 - _ANYWHERE) * softmax(-potentials, axis=1).mean(0) + _ANYWHERE / subsets))

    def _jump(self, key: Array, point: Point, subset: Array, proposal: Array, data: Data) -> Array:
        """Metropolis-Hastings steps between subsets, whose proposals do not depend on the current one."""
        propose_key, accept_key = jax.random.split(key)
        candidates = jnp.append(subset, jax.random.categorical(propose_key, proposal, shape=(_JUMPS,)))
        log_weight = -jax.lax.map(lambda other: self._potential(point, other, data), candidates) - proposal[candidates]
        hurdles = jnp.log(jax.random.uniform(accept_key, candidates.shape))
        current: Any = 0
        for other in range(1, _JUMPS + 1):
            current = jnp.where(hurdles[other] < log_weight[other] - log_weight[current], other, current)
        return candidates[current]

    def _chain(self, length: Length, key: Array, effort: Effort, start: _Start, data: Data) -> Draws:
        centre, root, proposal = start
        begin, advance = hmc(potential_fn_gen=lambda subset: lambda z: self._potential(centre + root @ z, subset, data))
        start_key, subset_key, nuts_key, jump_key = jax.random.split(key, 4)

        def draw(state: HMCState, subset: Array) -> Draws:
            statistics = {
                "diverging": state.diverging,
                "energy": state.energy,
                "lp": -state.potential_energy,
                "n_steps": state.num_steps,
                "step_size": state.adapt_state.step_size,
                "acceptance_rate": state.accept_prob,
            }
            return Draws(centre + root @ state.z, subset, statistics)

        def step(number: Array, carry: tuple[HMCState, Array, Draws]) -> tuple[HMCState, Array, Draws]:
            state, subset, kept = carry
            point = centre + root @ state.z
            if len(proposal) > 1:
                subset = self._jump(jax.random.fold_in(jump_key, number), point, subset, proposal, data)
            energy, gradient = self._potential_and_gradient(point, subset, data)
            state = advance(state._replace(potential_energy=energy, z_grad=gradient @ root), model_args=(subset,))
            place = jnp.maximum(number - length.warm_up, 0) // effort.thin
            diverged = (number > length.warm_up) & kept.statistics["diverging"][place]  # thinning hides none
            latest = draw(state._replace(diverging=state.diverging | diverged), subset)
            return state, subset, jax.tree.map(lambda every, one: every.at[place].set(one), kept, latest)

        z = jax.random.uniform(start_key, centre.shape, minval=-1, maxval=1)
        subset = jax.random.categorical(subset_key, proposal)
        state = begin(
            ParamInfo(z, jnp.zeros(()), z),  # the first step supplies the potential and its gradient
            length.warm_up,
            model_args=(subset,),
            rng_key=nuts_key,
            step_size=_FIRST_STEP,
            target_accept_prob=effort.accept,
            max_tree_depth=_DEEPEST_TREE,
            adapt_mass_matrix=length.warm_up >= _ADAPTS_MASS,
        )
        empty = jax.tree.map(lambda one: jnp.zeros_like(one, shape=(length.draws, *one.shape)), draw(state, subset))
        return jax.lax.fori_loop(0, length.warm_up + effort.thin * length.draws, step, (state, subset, empty))[-1]

    @cached_property
    def _compiled_chain(self) -> Any:
        return jax.jit(self._chain, static_argnums=0)

    def sample(self, length: Length, effort: Effort, seed: int, data: Data) -> Draws:
        """The chains run side by side."""
        keys = jax.random.split(jax.random.key(seed), length.chains)
        data = jax.device_put(data)
        start = self._start(data, np.random.default_rng(seed))
        chain = self._compiled_chain.lower(length, keys[0], effort, start, data).compile(_COMPILER_OPTIONS)

        def run(key: Array) -> Draws:
            with jax.enable_x64(True):  # each thread has its own setting
                return jax.device_get(chain(key, effort, start, data))

        with ThreadPoolExecutor(length.chains) as pool:
            return jax.tree.map(lambda *parts: np.stack(parts), *pool.map(run, keys))
