"""NUTS, through numpyro, for the meta-model's continuous variables, with Metropolis jumps between its subsets.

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
from jax import Array
from jaxtyping import Float, Int
from numpy import ndarray
from numpyro.infer.hmc import hmc
from pymc.sampling.jax import get_jaxified_graph
from scipy.optimize import minimize

from bayesbed.averaging.sampled import CHAINS, sampler_environment

_JUMPS = 4  # proposed after each NUTS step
_FAR_JUMP = 0.15  # the chance that one goes to any subset, and not to a neighbour
_STEP = 1e-4  # of the finite differences for the curvature
_FLATTEST = 0.1  # curvature; no direction starts with a variance above its inverse


class Settings(NamedTuple):
    draws: int
    warm_up: int
    accept: float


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
        return slices | {"": slice(end)}

    def function(self, outputs: list[Any]) -> Callable[[Any, Any], Any]:
        """Graphs of the model's value variables as a JAX function of a point and a subset."""
        compiled = get_jaxified_graph([*self._continuous, self.model.rvs_to_values[self.model["model"]]], outputs)
        return lambda point, subset: compiled(*(point[self._slices[v.name]] for v in self._continuous), subset)

    @cached_property
    def _potential(self) -> Callable[[Any, Any], Any]:
        log_density = self.function([self.model.logp()])
        return jax.jit(lambda point, subset: -log_density(point, subset)[0])

    @cached_property
    def _neighbours(self) -> Int[ndarray, "subset member"]:
        """The subset that each becomes with one member added or dropped; itself, where that is not allowed."""
        held = self.model["subsets"].get_value().astype(bool)
        place = {row.tobytes(): i for i, row in enumerate(held)}
        flips = np.eye(held.shape[1], dtype=bool)
        return np.array([[place.get((row ^ flip).tobytes(), i) for flip in flips] for i, row in enumerate(held)])

    def _laplace(self, subset: int) -> tuple[Float[ndarray, " value"], Float[ndarray, "value value"]]:
        """The mode under one subset, and a root of the covariance there. NUTS runs in the units that they give."""
        value_and_gradient = jax.jit(jax.value_and_grad(self._potential))

        def evaluate(point: ndarray) -> tuple[float, ndarray]:
            value, gradient = value_and_gradient(point, subset)
            return (float(value), np.asarray(gradient)) if np.isfinite(value) else (1e300, np.zeros(len(point)))

        start = np.zeros(self._slices[""].stop)  # type: ignore[union-attr]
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

    def _jump(self, key: Array, point: Array, subset: Array) -> tuple[Array, Array]:
        """Metropolis moves between subsets. `direction` keeps its distance from its conditional mode.

        Its posterior variance is one, so that mode is one gradient step from zero.
        """
        direction = self._slices["direction"]

        def attempt(carry: Any, own: tuple[Array, Array]) -> tuple[Any, None]:
            offset, subset, _, energy = carry
            key, first = own
            propose_key, accept_key = jax.random.split(key)
            other = jnp.where(first, subset, self._propose(propose_key, subset))
            mode = -jax.grad(lambda d: self._potential(point.at[direction].set(d), other))(jnp.zeros_like(offset))
            offset = jnp.where(first, point[direction] - mode, offset)
            proposed = (offset, other, mode, self._potential(point.at[direction].set(mode + offset), other))
            accepted = first | (jnp.log(jax.random.uniform(accept_key)) < energy - proposed[3])
            return jax.tree.map(lambda new, old: jnp.where(accepted, new, old), proposed, carry), None

        start = (point[direction], subset, point[direction], jnp.zeros(()))
        attempts = (jax.random.split(key, _JUMPS + 1), jnp.arange(_JUMPS + 1) == 0)  # the first only measures
        (offset, subset, mode, _), _ = jax.lax.scan(attempt, start, attempts)
        return point.at[direction].set(mode + offset), subset

    def sample(self, settings: Settings, seed: int) -> tuple[ndarray, ndarray, dict[str, ndarray]]:
        """Points, subsets and the sampler's statistics, each with leading axes (chain, draw)."""
        largest = int(self.model["subsets"].get_value().sum(1).argmax())
        centre, root = self._laplace(largest)
        inverse = np.linalg.inv(root)

        def potential(subset: Array) -> Callable[[Array], Array]:
            return lambda standard: self._potential(centre + root @ standard, subset)

        begin, advance = hmc(potential_fn_gen=potential)

        def step(carry: tuple[Any, Array], key: Array) -> tuple[tuple[Any, Array], Any]:
            state, subset = carry
            point, subset = self._jump(key, centre + root @ state.z, subset)
            standard = inverse @ (point - centre)
            energy, gradient = jax.value_and_grad(potential(subset))(standard)
            state = advance(state._replace(z=standard, potential_energy=energy, z_grad=gradient), model_args=(subset,))
            statistics = {
                "diverging": state.diverging,
                "energy": state.energy,
                "lp": -state.potential_energy,
                "n_steps": state.num_steps,
                "step_size": state.adapt_state.step_size,
                "acceptance_rate": state.accept_prob,
            }
            return (state, subset), (centre + root @ state.z, subset, statistics)

        def chain(key: Array) -> Any:
            start_key, nuts_key, jump_key = jax.random.split(key, 3)
            start = jax.random.normal(start_key, centre.shape).clip(-1, 1)
            options = {"step_size": 0.3, "target_accept_prob": settings.accept, "max_tree_depth": 8}
            state = begin(start, settings.warm_up, model_args=(largest,), rng_key=nuts_key, **options)
            keys = jax.random.split(jump_key, settings.warm_up + settings.draws)
            return jax.lax.scan(step, (state, jnp.asarray(largest)), keys)[1]

        keys = jax.random.split(jax.random.key(seed), CHAINS)
        compiled = jax.jit(chain).lower(keys[0]).compile()

        def run(key: Array) -> Any:
            with sampler_environment():
                return jax.device_get(compiled(key))

        with ThreadPoolExecutor(CHAINS) as pool:
            chains = list(pool.map(run, keys))
        return jax.tree.map(lambda *parts: np.stack(parts)[:, settings.warm_up :], *chains)
