"""The run format: a typed manifest and named arrays. docs/run-format.md describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib.metadata import version
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError, listing
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Activation, Kind, Spec
from bayesbed.core.transforms import Power
from bayesbed.features.examples import Spans
from bayesbed.features.windows import Scaler
from bayesbed.members.member import Member
from bayesbed.networks.predict import Trained
from bayesbed.pipeline.pool import Group, Opinions, Pool, series_members
from bayesbed.pipeline.record import Record
from bayesbed.pipeline.run import Run
from bayesbed.pipeline.weights import Weights
from bayesbed.reading.options import ReadOptions

FORMAT = 1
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


class NetworkEntry(_Entry):
    kind: Kind
    units: int
    depth: int
    activation: Activation
    dropout: float
    fits: int
    refits: int


class GroupEntry(_Entry):
    sites: tuple[str, ...]
    networks: dict[str, NetworkEntry]


class Manifest(_Entry):
    format: Literal[1]
    versions: dict[str, str]
    simulated: bool
    spec: Spec
    reading: ReadOptions
    panel: PanelEntry
    start: int
    spans: Spans
    excluded: dict[str, str]
    sites: tuple[str, ...]
    members: tuple[str, ...]
    averaged: tuple[str, ...]
    own_members: tuple[str, ...]
    groups: tuple[GroupEntry, ...]
    first_origin: int
    transform: Power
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


def _pack_group(group: Group) -> tuple[GroupEntry, dict[str, np.ndarray]]:
    arrays = {name: getattr(group.scaler, name) for name in ("offset", "unit", "covariate_unit")}
    arrays |= {} if group.ridge is None else {"ridge": group.ridge}
    networks = {}
    for i, (name, network) in enumerate(group.networks.items()):
        settings = {key: getattr(network, key) for key in ("kind", "units", "depth", "activation", "dropout")}
        networks[name] = NetworkEntry(**settings, fits=len(network.weights), refits=len(network.refits))
        for j, weights in enumerate(network.weights + network.refits):
            arrays |= {f"network/{i}/{j}/{key}": values for key, values in weights.items()}
    return GroupEntry(sites=group.scaler.sites, networks=networks), arrays


def _unpack_group(entry: GroupEntry, arrays: Arrays, spec: Spec) -> Group:
    networks = {}
    for i, (name, own) in enumerate(entry.networks.items()):
        sets = tuple(_under(f"network/{i}/{j}/", arrays) for j in range(own.fits + own.refits))
        settings = (own.kind, own.units, own.depth, own.activation, own.dropout)
        form = (spec.networks.smooth_head, spec.networks.dropout_on)
        networks[name] = Trained(*settings, *form, sets[: own.fits], sets[own.fits :])
    scaler = Scaler(entry.sites, arrays["offset"], arrays["unit"], arrays["covariate_unit"])
    return Group(scaler, networks, arrays.get("ridge"))


def pack(run: Run) -> tuple[Manifest, dict[str, np.ndarray]]:
    pool, (panel, arrays), groups = run.pool, pack_panel(run.panel), []
    for i, group in enumerate(pool.groups):
        entry, own = _pack_group(group)
        groups.append(entry)
        arrays |= {f"group/{i}/{name}": values for name, values in own.items()}
    arrays |= {f"member/{pool.names.index(name)}": values for name, values in pool.parameters.items()}
    arrays |= {f"record/{name}": values for name, values in run.record.opinions._asdict().items()}
    for role, weights in (("fitted", run.fitted), ("exact", run.exact)):
        arrays |= {f"weights/{role}/{field.name}": getattr(weights, field.name) for field in fields(weights)}
    manifest = Manifest(
        format=1,
        versions={name: version(name) for name in _LIBRARIES + _SAMPLERS * (run.draws is not None)},
        simulated=run.panel.simulated,
        spec=run.spec,
        reading=run.reading,
        panel=panel,
        start=run.start,
        spans=run.spans,
        excluded=run.excluded,
        sites=pool.sites,
        members=pool.names,
        averaged=pool.averaged,
        own_members=tuple(name for name in pool.members if name not in series_members(run.spec, ())),
        groups=tuple(groups),
        first_origin=run.record.first,
        transform=run.transform,
        tables=tuple(run.tables),
    )
    return manifest, arrays


def unpack(manifest: Manifest, arrays: Arrays, own: Sequence[Member]) -> Run:
    """Without the tables and the posterior, which have their own files."""
    if missing := [name for name in manifest.own_members if name not in [member.name for member in own]]:
        raise InputError(
            f"This run uses your own {listing(missing)}, and a run holds no code. "
            "Open it in Python with bayesbed.load(path, members=[...])."
        )
    spec = manifest.spec
    members = series_members(spec, [member for member in own if member.name in manifest.own_members])
    members = {name: member for name, member in members.items() if name in manifest.members}
    groups = tuple(_unpack_group(entry, _under(f"group/{i}/", arrays), spec) for i, entry in enumerate(manifest.groups))
    parameters = {name: arrays[f"member/{manifest.members.index(name)}"] for name in members}
    return Run(
        unpack_panel(manifest.panel, arrays),
        manifest.reading,
        manifest.start,
        manifest.spans,
        Pool(spec, manifest.members, manifest.averaged, groups, manifest.sites, members, parameters),
        Record(manifest.sites, manifest.first_origin, Opinions(**_under("record/", arrays))),
        manifest.transform,
        Weights(**_under("weights/fitted/", arrays)),
        Weights(**_under("weights/exact/", arrays)),
        manifest.excluded,
    )
