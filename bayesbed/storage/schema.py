"""The run format: a typed manifest and named arrays. docs/run-format.md describes it."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from bayesbed.core.calendar import Calendar
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.series import SeriesModel
from bayesbed.pipeline.forecaster import Forecaster, require_own_members
from bayesbed.pipeline.run import Run
from bayesbed.reading.options import ReadOptions
from bayesbed.storage.format1_states import upgraded_settings, upgraded_states

FORMAT = 2
_LIBRARIES = ("bayesbed", "jax", "jaxlib", "flax", "optax", "numpy", "scipy", "pandas", "statsmodels")
_SAMPLERS = ("pymc", "pytensor", "numpyro", "arviz")

type Arrays = Mapping[str, np.ndarray]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class PanelEntry(_Entry):
    sites: tuple[str, ...]
    frequency: Calendar
    start: int
    unit: Literal["beds", "percent", "fraction"]
    extras: tuple[str, ...]


class StateEntry(_Entry):
    kind: str
    version: int
    settings: dict[str, Any]
    sites: tuple[str, ...]


class Manifest(_Entry):
    format: Literal[2]
    versions: dict[str, str]
    simulated: bool
    spec: dict[str, Any]
    reading: ReadOptions
    panel: PanelEntry
    states: dict[str, StateEntry]
    tables: tuple[str, ...]
    sha256: dict[str, str] = {}


def pack_panel(panel: Panel) -> tuple[PanelEntry, dict[str, np.ndarray]]:
    entry = PanelEntry(
        sites=panel.sites, frequency=panel.calendar, start=panel.start, unit=panel.unit, extras=tuple(panel.extras)
    )
    return entry, {"panel/values": panel.values} | {f"panel/extra/{i}": v for i, v in enumerate(panel.extras.values())}


def unpack_panel(entry: PanelEntry, arrays: Arrays) -> Panel:
    extras = {name: arrays[f"panel/extra/{i}"] for i, name in enumerate(entry.extras)}
    if len(arrays["panel/values"]) != len(entry.sites):
        raise ValueError("the sites do not match the data")
    return Panel(entry.sites, entry.frequency, entry.start, arrays["panel/values"], extras, entry.unit)


def _under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}


def _pack_states(states: Mapping[str, State]) -> tuple[dict[str, StateEntry], dict[str, np.ndarray]]:
    entries = {
        n: StateEntry(kind=s.kind, version=s.version, settings=s.settings, sites=s.sites) for n, s in states.items()
    }
    arrays = {f"state/{i}/{key}": v for i, state in enumerate(states.values()) for key, v in state.arrays.items()}
    return entries, arrays


def pack(run: Run) -> tuple[Manifest, dict[str, np.ndarray]]:
    panel, arrays = pack_panel(run.panel)
    states, own = _pack_states(run.forecaster.states)
    manifest = Manifest(
        format=2,
        versions={name: version(name) for name in _LIBRARIES + _SAMPLERS * (run.draws is not None)},
        simulated=run.panel.simulated,
        spec=run.spec.model_dump(),
        reading=run.reading,
        panel=panel,
        states=states,
        tables=tuple(run.tables),
    )
    return manifest, arrays | own


def upgraded(saved: dict[str, Any], arrays: Arrays) -> tuple[Manifest, Arrays]:
    if saved["format"] == FORMAT:
        return Manifest.model_validate(saved), arrays
    states, own = _pack_states(upgraded_states(saved, arrays))
    kept = {name: saved[name] for name in ("versions", "simulated", "reading", "panel", "tables", "sha256")}
    kept["reading"].pop("open_week")
    return Manifest(format=2, spec=upgraded_settings(saved["spec"]), states=states, **kept), {**arrays, **own}


def unpack(manifest: Manifest, arrays: Arrays, own: Sequence[SeriesModel]) -> Run:
    """Without the tables and the posterior, which have their own files."""
    states = {
        name: State(entry.kind, entry.version, entry.settings, _under(f"state/{i}/", arrays), entry.sites)
        for i, (name, entry) in enumerate(manifest.states.items())
    }
    require_own_members(states, own)
    spec = Spec.load().changed(manifest.spec)
    return Run(Forecaster(spec, states, unpack_panel(manifest.panel, arrays), own), manifest.reading)
