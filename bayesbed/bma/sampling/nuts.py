"""NUTS, through numpyro, for a model's continuous variables, with Metropolis jumps between its subsets if it has any.

It reads only the `pm.Model`'s own log density, so it shares no result with the closed form.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytensor
import pytensor.tensor as pt
from jax import Array
from jaxtyping import Float, Int
from numpy import ndarray
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo
from pymc.sampling.jax import get_jaxified_graph
from pytensor.graph.replace import graph_replace
from scipy.optimize import minimize

from bayesbed.bma.sampling.jumps import Jumps, Point, Table

CHAINS = 4
AT_FIT = "at_fit_"
_ADAPTS_MASS = 200  # warm-up steps; with fewer, the curvature at the mode serves better than the draws' variances

# Higher levels only take longer to compile, and the chains have the cores already.
_COMPILER_OPTIONS = {"xla_backend_optimization_level": 1, "xla_cpu_multi_thread_eigen": False}
_FIRST_STEP = 0.3  # in units where the posterior is about standard normal
_DEEPEST_TREE = 8
_STEP = 1e-4  # of the finite differences for the curvature
_FLATTEST = 0.1  # curvature; no direction starts with a variance above its inverse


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
    subset: Any
    centre: Point
    root: Float[Any, "value value"]
    table: Table


@dataclass(frozen=True, eq=False)
class Sampler:
    """A point is the model's continuous value variables, unconstrained and end to end."""

    model: Any

    @cached_property
    def _continuous(self) -> list[Any]:
        return self.model.continuous_value_vars

    @cached_property
    def _slices(self) -> dict[str, slice | int]:
        """A variable is a scalar, or has one entry for each member."""
        members = len(self.model.coords["member"])
        slices: dict[str, slice | int] = {}
        end = 0
        for variable in self._continuous:
            slices[variable.name] = slice(end, end + members) if variable.ndim else end
            end += members if variable.ndim else 1
        return slices

    @cached_property
    def _initial(self) -> dict[str, ndarray]:
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            return self.model.initial_point(random_seed=0)

    @property
    def _size(self) -> int:
        return sum(len(self.model.coords["member"]) if variable.ndim else 1 for variable in self._continuous)

    @cached_property
    def _data(self) -> list[Any]:
        return [variable for variable in self.model.data_vars if not variable.name.startswith(AT_FIT)]

    def data(self, **replaced: ndarray) -> list[ndarray]:
        """The values of the model's data. They are arguments, so one compiled sampler serves other outcomes too."""
        return [replaced.get(variable.name, variable.get_value()) for variable in self._data]

    def function(self, outputs: list[Any]) -> Callable[[Any, Any, Any], Any]:
        """Graphs of the model's value variables as a JAX function of a point, a subset and the data."""
        slots = {variable: pt.tensor(dtype=variable.dtype, shape=variable.get_value().shape) for variable in self._data}
        (subset,) = self.model.discrete_value_vars or [pt.lscalar()]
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
    def _jumps(self) -> Jumps:
        log_g = self.model.rvs_to_values.get(self.model["g"]) if "g" in self.model else None
        places: dict[str, Any] = self._slices
        return Jumps(self._potential_and_gradient, places["direction"], None if log_g is None else places[log_g.name])

    def _laplace(
        self, subset: int, data: list[ndarray]
    ) -> tuple[Float[ndarray, " value"], Float[ndarray, "value value"]]:
        """The mode under one subset, and a root of the covariance there. NUTS runs in the units that they give."""

        def evaluate(point: ndarray) -> tuple[float, ndarray]:
            value, gradient = self._potential_and_gradient(point, subset, data)
            return (float(value), np.asarray(gradient)) if np.isfinite(value) else (1e300, np.zeros(len(point)))

        start = np.concatenate([np.ravel(self._initial[variable.name]) for variable in self._continuous])
        mode = minimize(evaluate, start, jac=True, method="BFGS", tol=1e-2).x
        curvature = np.array(
            [evaluate(mode + step)[1] - evaluate(mode - step)[1] for step in _STEP * np.eye(len(mode))]
        )
        values, vectors = np.linalg.eigh((curvature + curvature.T) / (4 * _STEP))
        return mode, vectors / np.sqrt(np.maximum(values, _FLATTEST))

    def _chain(self, length: Length, key: Array, effort: Effort, start: _Start, data: Any) -> Any:
        """NUTS runs on z, where point = centre + root · z."""
        subset, centre, root, table = start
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
            point = centre + root @ state.z
            if self.model.discrete_value_vars:
                point, subset, energy, gradient = self._jumps.jump(own_key, point, subset, table, data)
            else:
                energy, gradient = self._potential_and_gradient(point, subset, data)
            moved = state._replace(z=inverse @ (point - centre), potential_energy=energy, z_grad=gradient @ root)
            state = advance(moved, model_args=(subset,))
            place = jnp.maximum(number - length.warm_up, 0) // effort.thin
            diverged = (number > length.warm_up) & kept.statistics["diverging"][place]  # thinning hides none
            latest = draw(state._replace(diverging=state.diverging | diverged), subset)
            return state, subset, jax.tree.map(lambda all_, one: all_.at[place].set(one), kept, latest)

        z = jax.random.uniform(start_key, centre.shape, minval=-1, maxval=1)
        unmeasured = ParamInfo(z, jnp.zeros(()), z)  # the first jump supplies the potential and its gradient
        options = {"step_size": _FIRST_STEP, "target_accept_prob": effort.accept, "max_tree_depth": _DEEPEST_TREE}
        state = begin(
            unmeasured,
            length.warm_up,
            model_args=(subset,),
            rng_key=nuts_key,
            adapt_mass_matrix=length.warm_up >= _ADAPTS_MASS,
            **options,
        )
        empty = jax.tree.map(lambda one: jnp.zeros_like(one, shape=(length.draws, *one.shape)), draw(state, subset))
        return jax.lax.fori_loop(0, length.warm_up + effort.thin * length.draws, step, (state, subset, empty))[-1]

    @cached_property
    def _compiled_chain(self) -> Any:
        return jax.jit(self._chain, static_argnums=0)

    def sample(self, length: Length, effort: Effort, seed: int, data: list[ndarray]) -> Draws:
        """The chain compiles while its start is being found."""
        table = (
            (len(self.model["subsets"].get_value()), self._jumps.cells) if self.model.discrete_value_vars else (1, 1)
        )
        keys = jax.random.split(jax.random.key(seed), length.chains)
        data = jax.device_put(data)
        blank = _Start(np.asarray(0), np.zeros(self._size), np.eye(self._size), np.zeros(table))
        self._potential.lower(blank.centre, blank.subset, data)  # builds the graph, whose constants must not be traced
        lowered = self._compiled_chain.lower(length, keys[0], effort, blank, data)
        with ThreadPoolExecutor(length.chains) as pool:
            compiling = pool.submit(lowered.compile, _COMPILER_OPTIONS)
            start = self._start(data)

            def run(key: Array) -> Any:
                with jax.enable_x64(True):  # each thread has its own setting
                    return jax.device_get(compiling.result()(key, effort, start, data))

            chains = list(pool.map(run, keys))
        return jax.tree.map(lambda *parts: np.stack(parts), *chains)

    def _start(self, data: list[ndarray]) -> _Start:
        if not self.model.discrete_value_vars:
            return _Start(np.asarray(0), *self._laplace(0, data), np.zeros((1, 1)))
        held = self.model["subsets"].get_value()
        mode, _ = self._laplace(int(held.sum(1).argmax()), data)
        table = self._jumps.table(mode, len(held), data)
        likeliest = int(np.exp(table).sum(1).argmax())
        return _Start(np.asarray(likeliest), *self._laplace(likeliest, data), table)
