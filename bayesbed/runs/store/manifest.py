"""A fit's specification and states as a manifest and named arrays. No kind of state is known here."""

import hashlib
import json
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from numpy import ndarray

from bayesbed.core.options import command, option
from bayesbed.core.overwriting import MANIFEST
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.core.version import __version__
from bayesbed.runs.store.schema import Manifest, Settings, StateRecord

_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy", "scipy", "pandas", "statsmodels")
_SAMPLERS = ("pymc", "pytensor", "numpyro", "arviz")


def versions(sampled: bool) -> dict[str, str]:
    names = (*_LIBRARIES, *_SAMPLERS) if sampled else _LIBRARIES
    return {"bayesbed": __version__} | {name: version(name) for name in names}


def pack_states(states: Mapping[str, State]) -> tuple[dict[str, StateRecord], dict[str, ndarray]]:
    """An array that several states hold is stored once."""
    records = {}
    arrays: dict[str, ndarray] = {}
    stored_as: dict[int, str] = {}
    for i, (name, state) in enumerate(states.items()):
        shared = {}
        for key, values in state.arrays.items():
            if id(values) in stored_as:
                shared[key] = stored_as[id(values)]
            else:
                stored_as[id(values)] = f"state/{i}/{key}"
                arrays[f"state/{i}/{key}"] = values
        records[name] = StateRecord(
            kind=state.kind, version=state.version, settings=state.settings, sites=state.sites, shared=shared
        )
    return records, arrays


def unpack_states(records: Mapping[str, StateRecord], arrays: Mapping[str, ndarray]) -> dict[str, State]:
    loaded = {key: arrays[key] for key in arrays if key.startswith("state/")}
    states = {}
    for i, (name, record) in enumerate(records.items()):
        prefix = f"state/{i}/"
        places = {key.removeprefix(prefix): key for key in loaded if key.startswith(prefix)} | record.shared
        held = {key: loaded[place] for key, place in places.items()}
        states[name] = State(record.kind, record.version, record.settings, held, record.sites)
    return states


def read_spec(saved: Settings) -> Spec:
    """Saved settings over today's defaults, without those that no longer exist."""
    defaults = Spec.load()
    return defaults.changed(_known(saved, defaults.model_dump()), f"The settings in {MANIFEST}")


def sealed(manifest: Manifest) -> str:
    """The manifest's text, with the sum that shows whether it has been edited."""
    fields = json.loads(manifest.model_dump_json())
    fields["sha256"][MANIFEST] = _own_sum(fields)
    return json.dumps(fields, indent=1, ensure_ascii=False)


def unsealed(fields: dict[str, Any]) -> Manifest:
    if fields["sha256"][MANIFEST] != _own_sum(fields):
        raise ValueError(f"it has been edited; settings are changed with {command('refit')} and {option('settings')}")
    return Manifest.model_validate(fields)


def _own_sum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields | {"sha256": None}).encode()).hexdigest()


def _known(saved: Settings, today: Settings) -> Settings:
    return {
        key: _known(value, today[key]) if isinstance(value, dict) and isinstance(today[key], dict) else value
        for key, value in saved.items()
        if key in today
    }
