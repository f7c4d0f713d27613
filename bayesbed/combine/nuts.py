"""NUTS, through numpyro, for the meta-model's continuous variables, with Metropolis jumps between its subsets.

It reads only the `pm.Model`'s own log density, so it shares no result with the closed form.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytensor.tensor as pt
from jax import Array
from jaxtyping import Float, Int
from numpy import ndarray
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo
from pymc.sampling.jax import get_jaxified_graph
from pytensor.graph.replace import graph_replace
from scipy.optimize import minimize

from bayesbed.averaging.sampled import CHAINS
from bayesbed.combine.pymc_model import AT_FIT

_JUMPS = 3  # proposed after each NUTS step
_FAR_JUMP = 0.15  # the chance that one goes to any subset, and not to a neighbour
_FIRST_STEP = 0.3  # in units where the posterior is about standard normal
_DEEPEST_TREE = 8
_STEP = 1e-4  # of the finite differences for the curvature
_FLATTEST = 0.1  # curvature; no direction starts with a variance above its inverse


class Length(NamedTuple):
    """What a compiled sampler is fixed to."""

    draws: int
    warm_up: int
    chains: int = CHAINS


class Care(NamedTuple):
    """What may change without compiling again."""

    accept: float  # the acceptance rate that the step size aims at
    thin: int  # steps for each draw that is kept


class Draws(NamedTuple):
    points: Float[Any, "*chain_and_draw value"]
    subsets: Int[Any, "*chain_and_draw"]
    statistics: dict[str, Any]


class _Visit(NamedTuple):
    """A subset, with `direction`, its distance from its conditional mode, and the potential there."""

    subset: Array
    direction: Array
    offset: Array
    energy: Array
    gradient: Array


@dataclass(frozen=True, eq=False)
class Sampler:
    """A point is the model's continuous value variables, unconstrained and end to end."""

    model: Any

    @cached_property
    def _continuous(self) -> list[Any]:
        return self.model.continuous_value_vars

    @cached_property
    def _slices(self) -> dict[str, slice | int]:
        """Every variable is a scalar but `direction`, which has one entry for each member."""
        members = len(self.model.coords["member"])
        slices: dict[str, slice | int] = {}
        end = 0
        for variable in self._continuous:
            slices[variable.name] = slice(end, end + members) if variable.ndim else end
            end += members if variable.ndim else 1
        return slices

    @cached_property
    def _data(self) -> list[Any]:
        return [variable for variable in self.model.data_vars if not variable.name.startswith(AT_FIT)]

    def data(self, **replaced: ndarray) -> list[ndarray]:
        """The values of the model's data. They are arguments, so one compiled sampler serves other outcomes too."""
        return [replaced.get(variable.name, variable.get_value()) for variable in self._data]

    def function(self, outputs: list[Any]) -> Callable[[Any, Any, Any], Any]:
        """Graphs of the model's value variables as a JAX function of a point, a subset and the data."""
        slots = {variable: pt.tensor(dtype=variable.dtype, shape=variable.get_value().shape) for variable in self._data}
        subset = self.model.rvs_to_values[self.model["model"]]
        copies = {self.model[AT_FIT + v.name]: slot for v, slot in slots.items() if AT_FIT + v.name in self.model}
        graphs = graph_replace(outputs, slots | copies, strict=False)
        compiled = get_jaxified_graph([*self._continuous, subset, *slots.values()], graphs)
        return lambda point, subset, data: compiled(
            *(point[self._slices[v.name]] for v in self._continuous), subset, *data
        )

    @cached_property
    def _potential(self) -> Callable[[Any, Any, Any], Any]:
        log_density = self.function([self.model.logp()])
        return jax.jit(lambda *arguments: -log_density(*arguments)[0])

    @cached_property
    def _potential_and_gradient(self) -> Callable[[Any, Any, Any], Any]:
        return jax.jit(jax.value_and_grad(self._potential))

    @cached_property
    def _neighbours(self) -> Int[ndarray, "subset member"]:
        """The subset that each becomes with one member added or dropped; itself, where that is not allowed."""
        held = self.model["subsets"].get_value().astype(bool)
        place = {row.tobytes(): i for i, row in enumerate(held)}
        flips = np.eye(held.shape[1], dtype=bool)
        return np.array([[place.get((row ^ flip).tobytes(), i) for flip in flips] for i, row in enumerate(held)])

    def _laplace(
        self, subset: int, data: list[ndarray]
    ) -> tuple[Float[ndarray, " value"], Float[ndarray, "value value"]]:
        """The mode under one subset, and a root of the covariance there. NUTS runs in the units that they give."""

        def evaluate(point: ndarray) -> tuple[float, ndarray]:
            value, gradient = self._potential_and_gradient(point, subset, data)
            return (float(value), np.asarray(gradient)) if np.isfinite(value) else (1e300, np.zeros(len(point)))

        start = np.zeros(len(self._continuous) - 1 + len(self.model.coords["member"]))
        mode = minimize(evaluate, start, jac=True, method="BFGS", tol=1e-2).x
        curvature = np.array(
            [evaluate(mode + step)[1] - evaluate(mode - step)[1] for step in _STEP * np.eye(len(mode))]
        )
        values, vectors = np.linalg.eigh((curvature + curvature.T) / (4 * _STEP))
        return mode, vectors / np.sqrt(np.maximum(values, _FLATTEST))

    def _propose(self, key: Array, subset: Array) -> Array:
        """Flip one member or two, or go anywhere. Each move is as likely as its reverse."""
        neighbours = jnp.asarray(self._neighbours)
        first, second, twice, far, anywhere = jax.random.uniform(key, (5,))
        members = neighbours.shape[1]
        near = neighbours[subset, (first * members).astype(int)]
        near = jnp.where(twice < 0.5, neighbours[near, (second * members).astype(int)], near)
        return jnp.where(far < _FAR_JUMP, (anywhere * len(neighbours)).astype(int), near)

    def _jump(self, key: Array, point: Array, subset: Array, data: Any) -> tuple[Array, Array, Array, Array]:
        """Metropolis moves between subsets. Returns the point and the subset, with the potential and its gradient.

        `direction` keeps its distance from its conditional mode. Its posterior variance is one, so that mode is one
        gradient step from zero.
        """
        direction = self._slices["direction"]

        def attempt(current: _Visit, own: tuple[Array, Array]) -> tuple[_Visit, None]:
            key, first = own  # the first attempt stays in the subset, and only takes its measure
            propose_key, accept_key = jax.random.split(key)
            other = jnp.where(first, current.subset, self._propose(propose_key, current.subset))

            def evaluate(at: Array, _: None) -> tuple[Array, tuple[Array, Array, Array]]:
                energy, gradient = self._potential_and_gradient(point.at[direction].set(at), other, data)
                return jnp.where(first, point[direction], current.offset - gradient[direction]), (at, energy, gradient)

            # At zero and then at the proposal. As a loop, the gradient is compiled once.
            at, energy, gradient = jax.lax.scan(evaluate, jnp.zeros_like(current.offset), length=2)[1]
            proposed = _Visit(other, at[1], at[1] + gradient[0, direction], energy[1], gradient[1])
            accepted = first | (jnp.log(jax.random.uniform(accept_key)) < current.energy - proposed.energy)
            return jax.tree.map(partial(jnp.where, accepted), proposed, current), None

        start = _Visit(subset, point[direction], point[direction], jnp.zeros(()), point)
        visit = jax.lax.scan(attempt, start, (jax.random.split(key, _JUMPS + 1), jnp.arange(_JUMPS + 1) == 0))[0]
        return point.at[direction].set(visit.direction), visit.subset, visit.energy, visit.gradient

    def _chain(
        self, length: Length, key: Array, care: Care, subset: Array, centre: Array, root: Array, data: Any
    ) -> Any:
        """NUTS runs on z, where point = centre + root · z."""
        begin, advance = hmc(potential_fn_gen=lambda own: lambda z: self._potential(centre + root @ z, own, data))
        inverse = jnp.linalg.inv(root)
        start_key, nuts_key, jump_key = jax.random.split(key, 3)

        def draw(state: Any, subset: Array) -> Draws:
            statistics = {
                "diverging": state.diverging,
                "energy": state.energy,
                "lp": -state.potential_energy,
                "n_steps": state.num_steps,
                "step_size": state.adapt_state.step_size,
                "acceptance_rate": state.accept_prob,
            }
            return Draws(centre + root @ state.z, subset, statistics)

        def step(number: Array, carry: tuple[Any, Array, Draws]) -> tuple[Any, Array, Draws]:
            state, subset, kept = carry
            own_key = jax.random.fold_in(jump_key, number)
            point, subset, energy, gradient = self._jump(own_key, centre + root @ state.z, subset, data)
            moved = state._replace(z=inverse @ (point - centre), potential_energy=energy, z_grad=gradient @ root)
            state = advance(moved, model_args=(subset,))
            place = jnp.maximum(number - length.warm_up, 0) // care.thin
            diverged = (number > length.warm_up) & kept.statistics["diverging"][place]  # thinning hides none
            latest = draw(state._replace(diverging=state.diverging | diverged), subset)
            return state, subset, jax.tree.map(lambda all_, one: all_.at[place].set(one), kept, latest)

        z = jax.random.uniform(start_key, centre.shape, minval=-1, maxval=1)
        unmeasured = ParamInfo(z, jnp.zeros(()), z)  # the first jump supplies the potential and its gradient
        options = {"step_size": _FIRST_STEP, "target_accept_prob": care.accept, "max_tree_depth": _DEEPEST_TREE}
        state = begin(unmeasured, length.warm_up, model_args=(subset,), rng_key=nuts_key, **options)
        empty = jax.tree.map(lambda one: jnp.zeros_like(one, shape=(length.draws, *one.shape)), draw(state, subset))
        return jax.lax.fori_loop(0, length.warm_up + care.thin * length.draws, step, (state, subset, empty))[-1]

    @cached_property
    def _compiled_chain(self) -> Any:
        return jax.jit(self._chain, static_argnums=0)

    def sample(self, length: Length, care: Care, seed: int, data: list[ndarray]) -> Draws:
        largest = self.model["subsets"].get_value().sum(1).argmax()
        arguments = (care, np.asarray(largest), *self._laplace(int(largest), data), data)
        keys = jax.random.split(jax.random.key(seed), length.chains)
        compiled = self._compiled_chain.lower(length, keys[0], *arguments).compile()

        def run(key: Array) -> Any:
            with jax.enable_x64(True):  # each thread has its own setting
                return jax.device_get(compiled(key, *arguments))

        with ThreadPoolExecutor(length.chains) as pool:
            chains = list(pool.map(run, keys))
        return jax.tree.map(lambda *parts: np.stack(parts), *chains)
