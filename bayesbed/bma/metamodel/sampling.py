"""The sampled engine: the meta-model's posterior as a labelled DataTree, with convergence checked first."""

from typing import Any

import numpy as np
import xarray as xr

from bayesbed.bma.sampling.convergence import watched
from bayesbed.bma.sampling.environment import sampler_environment
from bayesbed.core import progress

_PRIOR_DRAWS = 400


def sample_posterior(model: Any, seed: int) -> xr.DataTree:
    """Groups: posterior, sample_stats, log_likelihood, log_prior, prior, observed_data and constant_data."""
    with sampler_environment():
        import pymc as pm

        from bayesbed.bma.sampling import driver
        from bayesbed.bma.sampling.nuts import AT_FIT, Length, Sampler

        sampler = Sampler(model)
        chains = driver.sample_until_converged(sampler, Length(draws=400, warm_up=60), seed, watched)
        groups = {"posterior": chains.posterior, "sample_stats": chains.sample_stats}
        for name, kept in {"log_likelihood": model.observed_RVs, "log_prior": model.free_RVs}.items():
            graphs = dict(zip([v.name for v in kept], model.logp(kept, jacobian=False, sum=False), strict=True))
            groups[name] = driver.evaluated(sampler, graphs, chains.draws)
        groups["log_likelihood"] = ((groups["log_likelihood"] * 2**14).round() / 2**14).astype(np.float32)
        dims = model.named_vars_to_dims
        data = {v.name: (dims.get(v.name.removeprefix(AT_FIT), ()), v.get_value()) for v in model.data_vars}
        groups["observed_data"] = driver.labelled(model, {"y": data.pop("outcome")})
        groups["constant_data"] = driver.labelled(model, data)
        variables = [*model.free_RVs, *model.deterministics]
        prior = pm.draw(variables, _PRIOR_DRAWS, random_seed=seed, mode="FAST_COMPILE")
        groups["prior"] = driver.dataset(
            model, dict(zip(map(str, chains.posterior), prior, strict=True)), (1, _PRIOR_DRAWS)
        )
        return xr.DataTree.from_dict(groups)


def sample_briefly(model: Any, seed: int) -> xr.Dataset:
    """A short run, for scores and not for inference."""
    with sampler_environment(), progress.step("Sampling with NUTS, without the test span"):
        from bayesbed.bma.sampling import driver
        from bayesbed.bma.sampling.nuts import Length, Sampler

        sampler = Sampler(model)
        draws = sampler.sample(Length(100, 50, 2), driver.ATTEMPTS[0], seed, sampler.data())
        return driver.evaluated(sampler, driver.variables(model), draws)
