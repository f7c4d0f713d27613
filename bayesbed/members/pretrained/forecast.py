"""Forecasts from the pretrained weights, and the file that holds them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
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
from bayesbed.core.state import State
from bayesbed.members.neural.networks.device import compiler_options, platform, single_precision
from bayesbed.members.pretrained.inputs import GROWTH, VERSION, Predictors, SiteBlock, calendar_facts, farthest
from bayesbed.members.pretrained.network import GatedNetwork
from bayesbed.members.pretrained.series import Series, View
from bayesbed.past.history import History

WEIGHTS = Path(__file__).with_name("weights.npz")

_MOST_PERIODS = 400_000  # site-periods in a block of sites; each takes about 300 bytes
_MOST_TARGETS = 100_000  # site-origin-horizons in a block; each takes about 4 kB
_KEPT_TARGETS = 1_000_000  # in all the blocks, if they are kept; each then takes about 300 bytes
_FEWEST_ORIGINS = 256  # in a block, since every block prepares its whole series again
_TARGETS_A_CALL = 2048  # every call of the network has one shape, so it compiles once


def pretrained_forecast(state: State, history: History, origins: Int[ndarray, " origin"], horizon: int) -> StudentT:
    """By the weights in `state`, on the history's root scale. NaN for a site that has not yet reported."""
    if not 1 <= state.version <= VERSION:
        raise InputError(
            f"The run's pretrained weights read inputs of version {state.version}, and this release makes version "
            f"{VERSION}. Use the release that fitted the run, or run {command('refit', 'RUN')}."
        )
    panel = history.panel
    location = np.empty((len(panel.sites), len(origins), horizon))
    scale = np.empty_like(location)
    if not location.size:
        return StudentT(location, scale)
    steps = np.arange(1, horizon + 1)
    beyond = np.maximum(steps / farthest(panel), 1) ** GROWTH
    at_once = max(_MOST_TARGETS // (len(panel.sites) * horizon), _FEWEST_ORIGINS)
    for first in range(0, len(origins), at_once):
        columns = slice(first, first + at_once)
        horizons = np.broadcast_to(steps, (len(origins[columns]), horizon))
        dates = calendar_facts(panel, origins[columns], horizons)
        for rows, block, others in _blocks(history, origins[columns], horizons, state.version):
            following = 1 - history.spared[rows][:, origins[columns], None]
            moved, spread = _apply(state, block.inputs(others, dates, following))
            baseline = block.baseline
            location[rows, columns] = baseline.on_history_scale(moved)
            scale[rows, columns] = baseline.scale * spread * beyond / baseline.stretch
    floor = history.root.forward(np.zeros(1))
    return StudentT(np.maximum(location, floor), np.where(np.isnan(location), np.nan, scale))


def _blocks(
    history: History, origins: ndarray, horizons: ndarray, version: int
) -> Iterator[tuple[slice, SiteBlock, list[ndarray]]]:
    """Each block of sites, with the sum of every other site's shares. Those of a large panel are read twice."""
    panel = history.panel
    size = max(min(_MOST_PERIODS // len(panel), _MOST_TARGETS // horizons.size), 1)
    blocks = [slice(first, first + size) for first in range(0, len(panel.sites), size)]

    def read(rows: slice) -> SiteBlock:
        extras = {name: grid[rows] for name, grid in panel.extras.items()}
        part = replace(panel, sites=panel.sites[rows], values=history.observed[rows], extras=extras)
        series = Series(history if len(blocks) == 1 else History(part, screen=False))
        return SiteBlock.of(View(series, origins, horizons), version)

    is_small = len(panel.sites) * horizons.size <= _KEPT_TARGETS
    kept = {}
    totals = [np.zeros(1)] * len(Predictors._fields)
    for rows in blocks:
        block = read(rows)
        totals = [
            total + share.sum(1, float, keepdims=True) for total, share in zip(totals, block.shares(), strict=True)
        ]
        if is_small or rows is blocks[-1]:
            kept[rows] = block
    for rows in reversed(blocks):
        block = kept.pop(rows) if rows in kept else read(rows)
        yield rows, block, [total - share for total, share in zip(totals, block.shares(), strict=True)]


def _apply(state: State, inputs: Predictors) -> tuple[ndarray, ndarray]:
    """The mean of the networks' locations and of their scales, each (site, origin, horizon)."""
    sites, origins, horizon, _ = inputs.moves_ahead.shape
    flat = Predictors(*(part.reshape(sites * origins, *part.shape[2:]) for part in inputs))
    size = max(_TARGETS_A_CALL // horizon, 1)
    outputs = []
    with single_precision():
        network = _compiled(GatedNetwork(**state.settings["network"]))
        weights = unflatten_dict({name: jax.device_put(np.float32(a)) for name, a in state.arrays.items()}, sep="/")
        ensemble = list(weights.values()) if state.version >= 2 else [weights]
        for first in range(0, sites * origins, size):
            batch = Predictors(*(part.take(range(first, first + size), 0, mode="clip") for part in flat))
            outputs.append(np.mean([network(parameters, batch) for parameters in ensemble], axis=0))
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
