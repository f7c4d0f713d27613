"""Replicas of the record under a meta-model's draws, in beds and with their dates."""

import numpy as np
import xarray as xr
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.metamodel.noise import FORCES, IS_CRISIS, KIND_CHANCES
from bayesbed.bma.metamodel.observations import Observations
from bayesbed.bma.metamodel.parameters import USUAL, Parameters
from bayesbed.bma.record import Record
from bayesbed.past.frames import Frame

_MOST_VALUES = 200  # the latest ones; a run's file holds each of them for every draw


def simulate(
    observations: Observations, parameters: Parameters, weights: Float[ndarray, " member"], rng: np.random.Generator
) -> Float[ndarray, "origin site horizon"]:
    """One draw of y."""
    shape, nu = observations.y.shape, parameters["nu"]
    shocks = rng.standard_normal(shape) / np.sqrt(rng.chisquare(nu, (*shape[:2], 1)) / nu)
    kind = rng.choice(len(FORCES), (shape[0], 1, 1), p=KIND_CHANCES)
    shocks *= parameters["crisis"] ** IS_CRISIS[kind]
    errors = observations.noise(parameters).errors(shocks, FORCES[kind], observations.colourer)
    return np.tensordot(weights, observations.X, 1) + errors


def with_replicas(
    tree: xr.DataTree, observations: Observations, fixed: Parameters, record: Record, seed: int
) -> xr.DataTree:
    """With `occupancy` as observed data and as a posterior predictive, by site, date and horizon."""
    cells, panel = observations.cells, record.history.panel
    shown = tuple(axis[-_MOST_VALUES:] for axis in np.nonzero(cells.seen))
    place, site, step = cells.places[shown[0]], cells.sites[shown[1]], cells.steps[shown[2]]
    frame = Frame(record.frame.transform, record.frame.anchor[site, place, 0], record.frame.unit[site, place, step - 1])

    posterior = tree["posterior"].to_dataset()
    draws = {name: posterior[name].to_numpy() for name in (*USUAL, "coef") if name in posterior}
    replicas = np.empty((*draws["coef"].shape[:2], len(site)), np.float32)
    rng = np.random.default_rng(seed)
    for draw in np.ndindex(replicas.shape[:2]):
        parameters = fixed | {name: values[draw] for name, values in draws.items()}
        replicas[draw] = frame.occupancy(simulate(observations, parameters, draws["coef"][draw], rng)[shown])
    origin = record.origins[place]
    replicas = np.where(record.history.whole[site, origin], replicas.round(), replicas)

    labels = {
        "value_site": ("value", np.array(panel.sites, object)[site]),
        "date": ("value", panel.dates(origin + step)),
        "value_horizon": ("value", step),
    }
    groups = {name: group.to_dataset() for name, group in tree.children.items()}
    observed = xr.DataArray(record.outcome[site, place, step - 1], labels, "value")
    groups["observed_data"] = groups["observed_data"].assign(occupancy=observed)
    coords = {"chain": posterior["chain"], "draw": posterior["draw"], **labels}
    groups["posterior_predictive"] = xr.Dataset({"occupancy": (("chain", "draw", "value"), replicas)}, coords)
    groups["posterior_predictive"]["occupancy"].encoding = {"zlib": True, "complevel": 1, "shuffle": True}
    return xr.DataTree.from_dict(groups)
