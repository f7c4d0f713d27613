"""The groups of a meta-model's DataTree that follow from its draws: replicas of the record, and their labels."""

import numpy as np
import xarray as xr

from bayesbed.bma.metamodel.mode import noise_of
from bayesbed.bma.metamodel.noise import PRIORS, Parameters
from bayesbed.bma.metamodel.observations import Observations
from bayesbed.core.panel import Panel

_PRECISION = 128  # replicas are kept to this fraction of a random walk's spread, so that they compress


def with_replicas(
    tree: xr.DataTree, observations: Observations, fixed: Parameters, panel: Panel, seed: int
) -> xr.DataTree:
    """With a posterior_predictive group, and with each window's site and origin, and each value's date."""
    posterior = tree["posterior"].to_dataset()
    draws = {name: posterior[name].to_numpy() for name in (*PRIORS, "coef") if name in posterior}
    replicas = np.empty((*draws["coef"].shape[:2], *observations.y.shape), np.float32)
    rng = np.random.default_rng(seed)
    for draw in np.ndindex(replicas.shape[:2]):
        noise = noise_of(observations, fixed | {name: values[draw] for name, values in draws.items()})
        precision = rng.chisquare(noise.nu, (len(observations.y), 1)) / noise.nu
        shocks = rng.standard_normal(observations.y.shape) / np.sqrt(precision)
        replicas[draw] = np.tensordot(draws["coef"][draw], observations.X, 1) + noise.colour(shocks)
    groups = {name: group.to_dataset() for name, group in tree.children.items()}
    groups["posterior_predictive"] = groups["log_likelihood"].copy(
        data={"y": (replicas * _PRECISION).round() / _PRECISION}
    )

    targets = observations.origin[:, None] + observations.steps
    labels = {
        "site": ("window", np.array(panel.sites, object)[observations.site]),
        "origin": ("window", panel.dates(observations.origin)),
        "date": (("window", "horizon"), panel.dates(targets.ravel()).to_numpy().reshape(targets.shape)),
    }
    labelled = {name: own.assign_coords(labels) if "window" in own.dims else own for name, own in groups.items()}
    for name in ("log_likelihood", "posterior_predictive"):
        labelled[name]["y"].encoding = {"zlib": True, "complevel": 1, "shuffle": True}
    return xr.DataTree.from_dict(labelled)
