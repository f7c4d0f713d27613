"""Metropolis jumps between the meta-model's subsets, which NUTS cannot make.

A subset and g suit each other, so they are proposed together, from a table of the potential that is made once.
`direction` keeps its distance from its conditional mode. Its posterior variance is about one, so that mode is one
gradient step from zero. The table and that step only shape the proposals: the acceptance rule keeps the draws exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float
from numpy import ndarray
from scipy.interpolate import PchipInterpolator
from scipy.special import softmax

_NODES = np.arange(-8, 15, 2.0)  # of log g, where the potential is tabulated
_CELL = 0.5  # the width, in log g, over which a proposal is uniform
_MIDDLES = np.arange(_NODES[0], _NODES[-1], _CELL) + _CELL / 2
_HEAT = 1.3  # flattens the table, since the noise moves away from where it was made
_ANYWHERE = 0.05  # the share of proposals that ignore it
_IMPOSSIBLE = 1e4  # a potential this far above the least stands for infinity
_ATTEMPTS = 2  # after each NUTS step

type Point = Float[Any, " value"]
type Table = Float[Any, "subset cell"]  # the log probability of proposing each


class Visit(NamedTuple):
    """A state of the chain, with the potential and its gradient there."""

    point: Point
    subset: Array
    energy: Array
    gradient: Point


@dataclass(frozen=True, eq=False)
class Jumps:
    """`direction` and `log_g` are places in a point. A fixed g has none."""

    evaluate: Callable[[Point, Any, Any], tuple[Any, Point]]  # the potential and its gradient, for a subset and data
    direction: slice
    log_g: int | None

    @property
    def cells(self) -> int:
        return 1 if self.log_g is None else len(_MIDDLES)

    def table(self, mode: Float[ndarray, " value"], subsets: int, data: Any) -> Table:
        """With the noise parameters at their `mode`."""

        def least_potential(subset: int, log_g: float) -> float:
            point = mode.copy()
            point[self.direction] = 0
            if self.log_g is not None:
                point[self.log_g] = log_g
            point[self.direction] = -np.asarray(self.evaluate(point, subset, data)[1])[self.direction]
            return float(self.evaluate(point, subset, data)[0])

        nodes = _NODES[:1] if self.log_g is None else _NODES
        potential = np.array([[least_potential(subset, node) for node in nodes] for subset in range(subsets)])
        potential = np.fmin(potential - np.nanmin(potential), _IMPOSSIBLE)
        if self.log_g is not None:
            potential = PchipInterpolator(_NODES, potential, axis=1)(_MIDDLES)
        return np.log((1 - _ANYWHERE) * softmax(-potential / _HEAT) + _ANYWHERE / potential.size)

    def jump(self, key: Array, point: Point, subset: Array, table: Table, data: Any) -> Visit:
        """The first attempt stays where it is, and only measures the distance from the mode."""

        def attempt(carry: tuple[Visit, Array], own: tuple[Array, Array]) -> tuple[tuple[Visit, Array], None]:
            current, distance = carry
            key, first = own
            propose_key, accept_key = jax.random.split(key)
            stay: Any = partial(jnp.where, first)
            there, other = jax.tree.map(stay, current[:2], self._proposed(propose_key, current.point, table))

            def evaluate(direction: Array, _: None) -> tuple[Array, Visit]:
                at = there.at[self.direction].set(direction)
                visit = Visit(at, other, *self.evaluate(at, other, data))
                return stay(point[self.direction], distance - visit.gradient[self.direction]), visit

            # At zero and then at the proposal. As a loop, the gradient is compiled once.
            both = jax.lax.scan(evaluate, jnp.zeros_like(distance), length=2)[1]
            at_zero, proposed = (Visit(*(part[i] for part in both)) for i in (0, 1))
            odds = (
                current.energy - proposed.energy + self._log_chance(current, table) - self._log_chance(proposed, table)
            )
            accepted = first | (jnp.log(jax.random.uniform(accept_key)) < odds)
            distance = stay((point + at_zero.gradient)[self.direction], distance)
            return (jax.tree.map(partial(jnp.where, accepted), proposed, current), distance), None

        start = (Visit(point, subset, jnp.zeros(()), point), point[self.direction])
        attempts = (jax.random.split(key, _ATTEMPTS + 1), jnp.arange(_ATTEMPTS + 1) == 0)
        return jax.lax.scan(attempt, start, attempts)[0][0]

    def _proposed(self, key: Array, point: Point, table: Table) -> tuple[Point, Array]:
        which, where = jax.random.uniform(key, (2,))
        picked = jnp.searchsorted(jnp.exp(table).cumsum(), which).clip(max=table.size - 1).astype(int)
        subset, cell = jnp.divmod(picked, table.shape[1])
        return point if self.log_g is None else point.at[self.log_g].set(_NODES[0] + _CELL * (cell + where)), subset

    def _log_chance(self, visit: Visit, table: Table) -> Array:
        """Of proposing it. Beyond the table it is zero, so only NUTS moves from there."""
        cell = jnp.zeros(()) if self.log_g is None else (visit.point[self.log_g] - _NODES[0]) // _CELL
        return jnp.where((cell >= 0) & (cell < table.shape[1]), table[visit.subset, cell.astype(int)], -jnp.inf)
