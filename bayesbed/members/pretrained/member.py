"""The member that forecasts with the shipped weights, and fits nothing."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from jaxtyping import Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.errors import InputError
from bayesbed.core.options import command
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.neural.networks.device import compiler_options, platform, single_precision
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.pretrained.inputs import GROWTH, VERSION, Predictors, SiteBlock, calendar_facts, farthest
from bayesbed.members.pretrained.network import GatedNetwork
from bayesbed.members.pretrained.series import Series, View
from bayesbed.members.protocol import PRIOR_SHARE, Fit, Resources
from bayesbed.past.context import Context
from bayesbed.past.history import History

WEIGHTS = Path(__file__).with_name("weights.npz")

_SHARE = 4.0  # beside 1 for a member that has learnt from one short history; chosen on the development tasks
_MOST_PERIODS = 400_000  # site-periods in a block of sites; each takes about 300 bytes
_MOST_TARGETS = 100_000  # site-origin-horizons in a block; each takes about 3 kB
_TARGETS_A_CALL = 2048  # every call of the network has one shape, so it compiles once


@dataclass(frozen=True)
class Pretrained:
    name: str
    spec: Spec

    def fit(self, context: Context, spans: Spans, resources: Resources) -> Fit:
        """The weights become the run's own, so that a later release does not change its forecasts."""
        shipped = read_weights(WEIGHTS)
        state = replace(shipped, settings=shipped.settings | {PRIOR_SHARE: _SHARE})
        return Fit(state, state)

    def predict(self, state: State, context: Context, origins: Int[ndarray, " origin"]) -> StudentT:
        """NaN for a site that has not yet reported."""
        if state.version != VERSION:
            raise InputError(
                f"The run's pretrained weights read inputs of version {state.version}, and this release makes version "
                f"{VERSION}. Use the release that fitted the run, or run {command('refit', 'RUN')}."
            )
        panel, horizon = context.panel, self.spec.steps_ahead
        location = np.empty((len(panel.sites), len(origins), horizon))
        scale = np.empty_like(location)
        if not location.size:
            return StudentT(location, scale)
        steps = np.arange(1, horizon + 1)
        horizons = np.broadcast_to(steps, (len(origins), horizon))
        beyond = np.maximum(steps / farthest(panel), 1) ** GROWTH
        dates = calendar_facts(panel, origins, horizons)
        for rows, block, others in _blocks(context, origins, horizons):
            moved, spread = _apply(state, block.inputs(others, dates))
            baseline = block.baseline
            location[rows] = baseline.on_history_scale(moved)
            scale[rows] = baseline.scale * spread * beyond / baseline.stretch
        floor = context.history.root.forward(np.zeros(1))
        return StudentT(np.maximum(location, floor), np.where(np.isnan(location), np.nan, scale))


def _blocks(context: Context, origins: ndarray, horizons: ndarray) -> Iterator[tuple[slice, SiteBlock, list[ndarray]]]:
    """Each block of sites, with the sum of every other site's shares. Several blocks are read twice, not kept."""
    panel = context.panel
    size = max(min(_MOST_PERIODS // len(panel), _MOST_TARGETS // horizons.size), 1)
    blocks = [slice(first, first + size) for first in range(0, len(panel.sites), size)]

    def read(rows: slice) -> SiteBlock:
        extras = {name: grid[rows] for name, grid in panel.extras.items()}
        part = replace(panel, sites=panel.sites[rows], values=context.history.observed[rows], extras=extras)
        history = context.history if len(blocks) == 1 else History(part, screen=False)
        return SiteBlock.of(View(Series(history), origins, horizons))

    totals = [np.zeros(1)] * len(Predictors._fields)
    for rows in blocks:
        block = read(rows)
        totals = [
            total + share.sum(1, float, keepdims=True) for total, share in zip(totals, block.shares(), strict=True)
        ]
    for rows in reversed(blocks):
        if rows is not blocks[-1]:
            block = read(rows)
        yield rows, block, [total - share for total, share in zip(totals, block.shares(), strict=True)]


def _apply(state: State, inputs: Predictors) -> tuple[ndarray, ndarray]:
    """The network's location and scale, each (site, origin, horizon)."""
    sites, origins, horizon, _ = inputs.moves_ahead.shape
    flat = Predictors(*(part.reshape(sites * origins, *part.shape[2:]) for part in inputs))
    network = GatedNetwork(**state.settings["network"])
    size = max(_TARGETS_A_CALL // horizon, 1)
    outputs = []
    with single_precision():
        parameters = unflatten_dict({name: jax.device_put(np.float32(a)) for name, a in state.arrays.items()}, sep="/")
        for first in range(0, sites * origins, size):
            rows = np.arange(first, first + size)
            outputs.append(
                _compiled(network)(parameters, Predictors(*(part.take(rows, 0, mode="clip") for part in flat)))
            )
    both = np.concatenate(outputs, axis=1)[:, : sites * origins].reshape(2, sites, origins, horizon)
    return both[0], both[1]


@cache
def _compiled(network: GatedNetwork) -> Callable[[dict, Predictors], tuple[jax.Array, jax.Array]]:
    exact = jax.default_matmul_precision("float32")(network.apply)
    return jax.jit(exact, compiler_options=compiler_options(platform()))


@cache
def read_weights(path: Path) -> State:
    with np.load(path) as kept:
        arrays = dict(kept)
    settings = json.loads(arrays.pop("settings").item())
    return State("pretrained", settings.pop("version"), settings, arrays)


def write_weights(path: Path, arrays: dict[str, ndarray], settings: dict[str, Any]) -> None:
    named: dict[str, Any] = {"settings": json.dumps({"version": VERSION, **settings}), **arrays}
    np.savez_compressed(path, **named)
