"""The sampled engine: the meta-model's posterior as a labelled DataTree, with convergence checked first."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import xarray as xr
from numpy import ndarray

from bayesbed.bma.convergence import Convergence, watched
from bayesbed.bma.gprior.sampled import not_converged, sampler_environment
from bayesbed.core import progress

_LENGTH = (400, 60)  # draws and warm-up steps for each chain
_ATTEMPTS = ((0.8, 1), (0.85, 2), (0.97, 6))  # the acceptance rate, and the steps for each draw
_BRIEF = (100, 50, 2)  # and the chains: as many draws as a forecast uses
_PRECISION = 2**14  # a log density is kept to this fraction of one, so that it compresses
_PRIOR_DRAWS = 400


def sample_posterior(model: Any, seed: int) -> xr.DataTree:
    """Groups: posterior, sample_stats, log_likelihood, log_prior, prior, observed_data and constant_data.

    A run that has not converged is repeated with more care, and then fails.
    """
    with sampler_environment():
        from bayesbed.bma.metamodel.nuts import Care, Length, Sampler

        sampler = Sampler(model)
        densities = {"log_likelihood": model.observed_RVs, "log_prior": model.free_RVs}
        graphs = {name: _log_densities(model, own) for name, own in densities.items()} | {"posterior": _shown(model)}
        evaluate = _evaluator(sampler, graphs)
        for attempt, care in enumerate(_ATTEMPTS):
            with progress.step("Sampling with NUTS" + " again, with more care" * attempt):
                draws = sampler.sample(Length(*_LENGTH), Care(*care), seed + attempt, sampler.data())
            groups = evaluate(draws)
            statistics = {name: values.ravel() for name, values in draws.statistics.items()}
            groups["sample_stats"] = _dataset(model, statistics, draws.subsets.shape)
            convergence = Convergence.of(watched(groups["posterior"]), groups["sample_stats"])
            if not convergence.problems:
                rounded = (groups["log_likelihood"] * _PRECISION).round() / _PRECISION
                groups["log_likelihood"] = rounded.astype(np.float32)
                return xr.DataTree.from_dict(groups | _data_groups(model) | {"prior": _prior(model, seed)})
    raise not_converged(convergence)


def sample_briefly(model: Any, seed: int) -> xr.Dataset:
    """A short run, for scores and not for inference."""
    with sampler_environment(), progress.step("Sampling with NUTS, without the test span"):
        from bayesbed.bma.metamodel.nuts import Care, Length, Sampler

        sampler = Sampler(model)
        draws = sampler.sample(Length(*_BRIEF), Care(*_ATTEMPTS[0]), seed, sampler.data())
        return _evaluator(sampler, {"posterior": _shown(model)})(draws)["posterior"]


def _evaluator(sampler: Any, graphs: dict[str, dict[Any, Any]]) -> Callable[[Any], dict[str, xr.Dataset]]:
    """From draws to groups of graphs, by variable, at every one of them."""
    at_one = sampler.function([graph for group in graphs.values() for graph in group.values()])
    at_all = jax.jit(lambda flat, data: jax.lax.map(lambda own: at_one(*own, data), flat))

    def evaluate(draws: Any) -> dict[str, xr.Dataset]:
        flat = (draws.points.reshape(draws.subsets.size, -1), draws.subsets.ravel())
        values = iter(at_all(flat, sampler.data()))
        return {
            name: _dataset(sampler.model, {variable.name: next(values) for variable in group}, draws.subsets.shape)
            for name, group in graphs.items()
        }

    return evaluate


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
    """PyMC takes any data that is missing here to have changed since the sampling."""
    from bayesbed.bma.metamodel.pymc_model import AT_FIT

    dims = model.named_vars_to_dims
    data = {v.name: (dims.get(v.name.removeprefix(AT_FIT), ()), v.get_value()) for v in model.data_vars}
    return {"observed_data": _labelled(model, {"y": data.pop("outcome")}), "constant_data": _labelled(model, data)}


def _prior(model: Any, seed: int) -> xr.Dataset:
    import pymc as pm

    variables = [*model.free_RVs, *model.deterministics]
    draws = pm.draw(variables, _PRIOR_DRAWS, random_seed=seed, mode="FAST_COMPILE")
    return _dataset(model, {v.name: own for v, own in zip(variables, draws, strict=True)}, (1, _PRIOR_DRAWS))
