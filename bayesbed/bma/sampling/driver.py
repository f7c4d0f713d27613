"""From a `pm.Model` to labelled draws that have converged. Call these inside `sampler_environment`."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import numpy as np
import pymc as pm
import xarray as xr
from numpy import ndarray
from pytensor.tensor import TensorVariable

from bayesbed.bma.sampling.convergence import Convergence
from bayesbed.bma.sampling.nuts import Draws, Effort, Length, Sampler
from bayesbed.core import progress
from bayesbed.core.errors import FitError
from bayesbed.core.options import option

ATTEMPTS = (Effort(accept=0.93, thin=1), Effort(accept=0.97, thin=2), Effort(accept=0.99, thin=6))

type Graphs = Mapping[str, TensorVariable]  # by name, as functions of the model's value variables


class Chains(NamedTuple):
    posterior: xr.Dataset
    sample_stats: xr.Dataset
    convergence: Convergence
    draws: Draws  # as the sampler holds them, for `evaluated`


def sample_until_converged(
    sampler: Sampler, length: Length, seed: int, watched: Callable[[xr.Dataset], xr.Dataset]
) -> Chains:
    """`watched` picks the quantities that must converge. If they do not, try smaller steps and more of them."""
    for attempt, effort in enumerate(ATTEMPTS):
        with progress.step("Sampling with NUTS again, with smaller steps" if attempt else "Sampling with NUTS"):
            draws = sampler.sample(length, effort, seed + attempt, sampler.data())
        posterior = evaluated(sampler, variables(sampler.model), draws)
        statistics = {name: values.ravel() for name, values in draws.statistics.items()}
        sample_stats = dataset(sampler.model, statistics, draws.subsets.shape).assign_attrs(attempts=attempt + 1)
        convergence = Convergence.of(watched(posterior), sample_stats)
        if not convergence.problems:
            return Chains(posterior, sample_stats, convergence, draws)
    raise FitError(
        f"NUTS did not converge, even with more careful settings: {'; '.join(convergence.problems)}. "
        f"Use the closed form ({option('meta', 'analytic')}), a fixed g, or fewer members."
    )


def variables(model: pm.Model) -> Graphs:
    """The free variables and the deterministic ones."""
    shown = [*model.free_RVs, *model.deterministics]
    return {variable.name: graph for variable, graph in zip(shown, model.replace_rvs_by_values(shown), strict=True)}


def evaluated(sampler: Sampler, graphs: Graphs, draws: Draws) -> xr.Dataset:
    """Some graphs at every draw."""
    at_one = sampler.function(list(graphs.values()))
    at_all = jax.jit(lambda flat, data: jax.lax.map(lambda draw: at_one(draw[0], draw[1], data), flat))
    values = at_all((draws.points.reshape(draws.subsets.size, -1), draws.subsets.ravel()), sampler.data())
    return dataset(sampler.model, dict(zip(graphs, values, strict=True)), draws.subsets.shape)


def dataset(model: pm.Model, arrays: Mapping[str, ndarray], shape: tuple[int, ...]) -> xr.Dataset:
    """From arrays whose first axis runs over the draws of one chain after another. `shape` is (chains, draws)."""
    named = {}
    for name, values in arrays.items():
        dims = model.named_vars_to_dims.get(name, ())[: values.ndim - 1]
        named[name] = (("chain", "draw", *dims), np.asarray(values).reshape(*shape, *values.shape[1:]))
    return labelled(model, named).assign_coords(chain=np.arange(shape[0]), draw=np.arange(shape[1]))


def labelled(model: pm.Model, arrays: Mapping[str, tuple[tuple[str, ...], ndarray]]) -> xr.Dataset:
    """With the model's labels on its dimensions."""
    found = xr.Dataset(arrays)
    return found.assign_coords({dim: list(labels) for dim, labels in model.coords.items() if dim in found.dims})
