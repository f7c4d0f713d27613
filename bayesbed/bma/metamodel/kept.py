"""What the meta-model's state keeps of a posterior, so that a forecast never opens the draws."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.metamodel.parameters import USUAL, Parameters
from bayesbed.bma.record import Record
from bayesbed.core.errors import InputError, listing
from bayesbed.core.panel import Panel
from bayesbed.core.state import State

if TYPE_CHECKING:
    import xarray as xr

VERSION = 3  # an earlier state describes other noise, and is fitted anew from the record
KEPT_DRAWS = 200  # each is shared by several paths


def with_draws(state: State, posterior: "xr.Dataset", record: Record, user_priors: list[str]) -> State:
    """The analytic state, with draws in place of its modes. A parameter that has none keeps its mode."""
    if "coef" not in posterior or set(posterior["coef"].dims) != {"chain", "draw", "member"}:
        raise InputError("The draws need the weights `coef`, by chain, draw and member, as `run.model` has them.")
    if sorted(members := posterior["member"].to_numpy().tolist()) != sorted(record.names):
        raise InputError(f"The draws are for the members {listing(members)}, but the run has {listing(record.names)}.")
    every = posterior.sel(member=list(record.names)).stack(sample=["chain", "draw"]).transpose("sample", ...)
    kept = every.isel(sample=np.linspace(0, every.sizes["sample"] - 1, KEPT_DRAWS).astype(int))
    if shaped := [name for name in USUAL if name in kept and kept[name].ndim > 1]:
        raise InputError(
            f"A forecast takes one value of {listing(shaped)} for each draw, and these draws have several."
        )
    arrays = {name: np.full(KEPT_DRAWS, state.arrays[name][0]) for name in USUAL}
    arrays |= {name: kept[name].to_numpy() for name in (*USUAL, "coef", "g") if name in kept}
    coef = every["coef"].to_numpy()
    arrays |= {"weights": coef.mean(0), "inclusion": (coef != 0).mean(0)}
    sites: tuple[str, ...] = ()
    if "offset" in kept:
        if set(kept["offset"].dims) != {"sample", "site", "horizon"}:
            raise InputError("`offset` needs the dimensions site and horizon, as `run.model` has them.")
        steps, observed = np.arange(1, record.horizon + 1), kept["horizon"].to_numpy()
        between = np.array([np.interp(steps, observed, one) for one in np.eye(len(observed))])
        arrays["offset"] = np.einsum("dsk,kh->shd", kept["offset"].transpose(..., "site", "horizon"), between)
        sites = tuple(kept["site"].to_numpy().tolist())
    settings = state.settings | {"own_priors": user_priors, "members": list(record.names)}
    return replace(state, settings=settings, arrays=arrays, sites=sites)


def are_current(state: State, record: Record, known: int) -> bool:
    """Whether the state's values were fitted to this record, with no later data and no further member."""
    same_members = state.settings.get("members", list(record.names)) == list(record.names)
    return same_members and state.settings["fitted_until"] == record.history.panel.start + known


def medians(state: State) -> Parameters:
    """Of the noise parameters."""
    return {name: float(np.median(state.arrays[name])) for name in USUAL}


def offsets(state: State, panel: Panel) -> Float[ndarray, "site horizon draw"] | None:
    """What a user's extension of the model adds to the forecast, in anchored units. It is zero at other sites."""
    if "offset" not in state.arrays:
        return None
    rows = panel.rows(state.sites)
    placed = np.zeros((len(panel.sites), *state.arrays["offset"].shape[1:]), np.float32)
    placed[rows[rows >= 0]] = state.arrays["offset"][rows >= 0]
    return placed
