"""The sampled engine: the meta-model's posterior as a labelled DataTree, with convergence checked first."""

from typing import Any

import jax
import numpy as np
import xarray as xr
from numpy import ndarray

from bayesbed.averaging.convergence import Convergence, watched
from bayesbed.averaging.sampled import not_converged, sampler_environment
from bayesbed.core import progress

_ATTEMPTS = ((400, 150, 0.85), (1200, 500, 0.97))  # draws and warm-up steps for each chain, and the acceptance rate
_BRIEF = (100, 100, 0.8, 2)  # and the chains: as many draws as a forecast uses
_PRIOR_DRAWS = 400


def sample_posterior(model: Any, seed: int) -> xr.DataTree:
    """Groups: posterior, sample_stats, log_likelihood, log_prior, prior, observed_data and constant_data.

    A run that has not converged is repeated with more care, and then fails.
    """
    with sampler_environment():
        from bayesbed.combine.nuts import Sampler, Settings

        sampler = Sampler(model)
        densities = {"log_likelihood": model.observed_RVs, "log_prior": model.free_RVs}
        graphs = {name: _log_densities(model, own) for name, own in densities.items()} | {"posterior": _shown(model)}
        names = [variable.name for variable in model.free_RVs if variable.name != "model"] + ["coef"]
        for attempt, settings in enumerate(_ATTEMPTS):
            with progress.step("Sampling with NUTS" + " again, with more care" * attempt):
                draws = sampler.sample(Settings(*settings), seed + attempt, sampler.data())
            groups = _evaluated(sampler, draws, graphs)
            statistics = {name: values.ravel() for name, values in draws.statistics.items()}
            groups["sample_stats"] = _dataset(model, statistics, draws.subsets.shape)
            convergence = Convergence.of(watched(groups["posterior"], names), groups["sample_stats"])
            if not convergence.problems:
                groups["log_likelihood"] = groups["log_likelihood"].astype(np.float32)
                return xr.DataTree.from_dict(groups | _data_groups(model) | {"prior": _prior(model, seed)})
    raise not_converged(convergence)


def sample_briefly(model: Any, seed: int) -> xr.Dataset:
    """A short run, for scores and not for inference."""
    with sampler_environment(), progress.step("Sampling with NUTS, without the test span"):
        from bayesbed.combine.nuts import Sampler, Settings

        sampler = Sampler(model)
        draws = sampler.sample(Settings(*_BRIEF), seed, sampler.data())
        return _evaluated(sampler, draws, {"posterior": _shown(model)})["posterior"]


def _evaluated(sampler: Any, draws: Any, graphs: dict[str, dict[Any, Any]]) -> dict[str, xr.Dataset]:
    """Groups of graphs, by variable, at every draw."""
    evaluate = sampler.function([graph for group in graphs.values() for graph in group.values()])
    flat = (draws.points.reshape(draws.subsets.size, -1), draws.subsets.ravel())
    values = iter(jax.jit(lambda flat, data: jax.lax.map(lambda own: evaluate(*own, data), flat))(flat, sampler.data()))
    return {
        name: _dataset(sampler.model, {variable.name: next(values) for variable in group}, draws.subsets.shape)
        for name, group in graphs.items()
    }


def _shown(model: Any) -> dict[Any, Any]:
    shown = [*model.free_RVs, *model.deterministics]
    return dict(zip(shown, model.replace_rvs_by_values(shown), strict=True))


def _log_densities(model: Any, variables: list[Any]) -> dict[Any, Any]:
    return dict(zip(variables, model.logp(variables, jacobian=False, sum=False), strict=True))


def _dataset(model: Any, values: dict[str, Any], shape: tuple[int, ...]) -> xr.Dataset:
    """From arrays whose first axis runs over the draws of one chain after another."""
    variables = {}
    for name, own in values.items():
        dims = model.named_vars_to_dims.get(name, ())[: own.ndim - 1]
        variables[name] = (("chain", "draw", *dims), np.asarray(own).reshape(*shape, *own.shape[1:]))
    return _labelled(model, variables).assign_coords(chain=np.arange(shape[0]), draw=np.arange(shape[1]))


def _labelled(model: Any, variables: dict[str, tuple[tuple[str, ...], ndarray]]) -> xr.Dataset:
    dataset = xr.Dataset(variables)
    return dataset.assign_coords({dim: list(labels) for dim, labels in model.coords.items() if dim in dataset.dims})


def _data_groups(model: Any) -> dict[str, xr.Dataset]:
    data = {v.name: (model.named_vars_to_dims.get(v.name, ()), v.get_value()) for v in model.data_vars}
    return {"observed_data": _labelled(model, {"y": data.pop("outcome")}), "constant_data": _labelled(model, data)}


def _prior(model: Any, seed: int) -> xr.Dataset:
    import pymc as pm

    variables = [*model.free_RVs, *model.deterministics]
    draws = pm.draw(variables, _PRIOR_DRAWS, random_seed=seed, mode="FAST_COMPILE")
    return _dataset(model, {v.name: own for v, own in zip(variables, draws, strict=True)}, (1, _PRIOR_DRAWS))
