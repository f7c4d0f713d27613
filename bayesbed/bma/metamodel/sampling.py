"""The sampled engine: the meta-model's posterior as a labelled DataTree, with convergence checked first."""

from typing import TYPE_CHECKING

import xarray as xr

from bayesbed.bma.sampling.convergence import watched
from bayesbed.bma.sampling.environment import sampler_environment
from bayesbed.core import progress

if TYPE_CHECKING:
    import pymc as pm

_DRAWS, _WARM_UP = 1000, 100  # for each chain; with fewer, R-hat passes 1.01 by chance
_BRIEF_DRAWS, _BRIEF_CHAINS = 100, 2  # as many as a forecast uses
_PRIOR_DRAWS = 400
_OF_THE_WEIGHTS = ("model", "g", "z")


def sample_posterior(model: "pm.Model", seed: int) -> xr.DataTree:
    """Groups: posterior, sample_stats, log_likelihood, log_prior, prior, observed_data and constant_data.

    The log prior is that of the noise. A power of the weights' prior would not be a prior of the same kind: it is a
    mixture over models, given g, whose own tail is too heavy to be flattened.
    """
    with sampler_environment():
        from bayesbed.bma.sampling import driver
        from bayesbed.bma.sampling.nuts import Length, Sampler

        sampler = Sampler(model)
        chains = driver.sample_until_converged(sampler, Length(_DRAWS, _WARM_UP), seed, watched)
        groups = {"posterior": chains.posterior, "sample_stats": chains.sample_stats}
        of_noise = [variable for variable in model.free_RVs if variable.name not in _OF_THE_WEIGHTS]
        for group, variables in {"log_likelihood": model.observed_RVs, "log_prior": of_noise}.items():
            if variables:
                names = [variable.name for variable in variables]
                graphs = dict(zip(names, model.logp(variables, jacobian=False, sum=False), strict=True))
                groups[group] = driver.evaluated(sampler, graphs, chains.draws)
        return xr.DataTree.from_dict(groups | _data_groups(model) | {"prior": _prior(model, seed)})


def sample_briefly(model: "pm.Model", seed: int) -> xr.Dataset:
    """A short run, for scores and not for inference."""
    with sampler_environment(), progress.step("Sampling with NUTS, without the test span"):
        from bayesbed.bma.sampling import driver
        from bayesbed.bma.sampling.nuts import Length, Sampler

        sampler = Sampler(model)
        draws = sampler.sample(Length(_BRIEF_DRAWS, _WARM_UP, _BRIEF_CHAINS), driver.ATTEMPTS[0], seed, sampler.data())
        return driver.evaluated(sampler, driver.variables(model), draws)


def _data_groups(model: "pm.Model") -> dict[str, xr.Dataset]:
    """PyMC takes any data that is missing here to have changed since the sampling."""
    from bayesbed.bma.sampling.driver import labelled

    data = {v.name: (model.named_vars_to_dims.get(v.name, ()), v.get_value()) for v in model.data_vars}
    return {"observed_data": labelled(model, {"y": data.pop("outcome")}), "constant_data": labelled(model, data)}


def _prior(model: "pm.Model", seed: int) -> xr.Dataset:
    import pymc as pm

    from bayesbed.bma.sampling.driver import dataset

    variables = [*model.free_RVs, *model.deterministics]
    draws = pm.draw(variables, _PRIOR_DRAWS, random_seed=seed, mode="FAST_COMPILE")
    return dataset(model, {v.name: values for v, values in zip(variables, draws, strict=True)}, (1, _PRIOR_DRAWS))
