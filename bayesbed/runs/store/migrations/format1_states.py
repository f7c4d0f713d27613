"""Format 1's members and record as format 2's states: a pure step, which knows no live class.

Format 1's weights are dropped. Its record has all that today's combiners learn from.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy import ndarray

from bayesbed.core.state import State

type Json = dict[str, Any]


def upgraded_settings(settings: Json) -> Json:
    """The specification, with the members that it had, and without choices that no longer do anything."""
    average = dict(settings["average"])
    baselines = dict(settings["baselines"])
    method = settings["intervals"]["method"]
    if not (average["form"] == "weights" and method == "posterior"):
        average |= {"transform": "sqrt", "noise": "student-t"}  # such forecasts always had Student's tails
    if method == "dropout":
        average["meta"] = "analytic"
        baselines = {"members": [], "compare": list(dict.fromkeys(baselines["members"] + baselines["compare"]))}
    return settings | {"average": average, "baselines": baselines, "pool": {"members": []}}


def upgraded_states(manifest: Json, arrays: Mapping[str, ndarray]) -> dict[str, State]:
    sites = tuple(manifest["sites"])
    ends = [manifest["start"] + manifest["spans"][span] for span in ("training", "validation", "test")]
    fit = {"ends": ends, "excluded": manifest["excluded"], "own_members": manifest["own_members"]}
    members = {name: _member(name, manifest, arrays) for name in manifest["members"]}
    change = arrays["record/change"]
    is_network = np.array([state.kind == "network" for state in members.values()])
    width = np.where(is_network, arrays["record/width"][..., None], np.nan).astype(np.float16)
    record = {"first_period": manifest["first_origin"], "members": manifest["members"]}
    return {
        "fit": State("fit", 1, fit, sites=sites),
        "record": State("record", 1, record, {"change": change, "width": width}, sites),
        **{f"member/{name}": state for name, state in members.items()},
    }


def _member(name: str, manifest: Json, arrays: Mapping[str, ndarray]) -> State:
    if (key := f"member/{manifest['members'].index(name)}") in arrays:
        return State("series", arrays={"parameters": arrays[key]}, sites=tuple(manifest["sites"]))
    groups = manifest["groups"]
    numbers = range(len(groups))
    sites = tuple(site for group in groups for site in group["sites"])
    learnt = {part: np.concatenate([arrays[f"group/{g}/{part}"] for g in numbers]) for part in ("offset", "unit")}
    learnt["group"] = np.repeat(numbers, [len(group["sites"]) for group in groups])
    learnt["covariate_unit"] = arrays["group/0/covariate_unit"]
    if name == "ridge":
        return State(
            "ridge", 1, {}, learnt | {"coefficients": np.stack([arrays[f"group/{g}/ridge"] for g in numbers])}, sites
        )
    for g, group in enumerate(groups):
        if name in group["networks"]:
            prefix = f"group/{g}/network/{list(group['networks']).index(name)}/"
            learnt |= {
                f"{g}/{key.removeprefix(prefix)}": values for key, values in arrays.items() if key.startswith(prefix)
            }
    return State("network", 1, {"groups": [group["networks"].get(name) for group in groups]}, learnt, sites)
