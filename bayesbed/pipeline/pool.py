"""The fitted members, and their forecasts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesbed.core.spec import Spec
from bayesbed.features.history import History
from bayesbed.features.windows import Frame, Scaler, Windows, anchored_frame
from bayesbed.members.catalogue import built_in
from bayesbed.members.member import Member, predict_site
from bayesbed.members.ridge import predict_ridge
from bayesbed.networks.predict import Trained

_WINDOWS_AT_ONCE = 8192


def series_members(spec: Spec, own: Sequence[Member]) -> dict[str, Member]:
    """The members that are fitted site by site."""
    names = dict.fromkeys(spec.baselines.members + spec.baselines.compare)
    return {member.name: member for member in (*(built_in(name) for name in names if name != "ridge"), *own)}


class Opinions(NamedTuple):
    """Members' forecasts as changes from the last value, in anchored units; NaN where a member has none."""

    change: np.ndarray  # (site, origin, horizon, member)
    width: np.ndarray  # (site, origin, horizon): the networks' learnt Student-t scale, if they learn one


@dataclass(frozen=True, eq=False)
class Group:
    """The models that some sites share."""

    scaler: Scaler
    networks: dict[str, Trained]
    ridge: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Pool:
    """`averaged` members make the forecast, and the other `names` are only scored beside it."""

    spec: Spec
    names: tuple[str, ...]
    averaged: tuple[str, ...]
    groups: tuple[Group, ...]
    sites: tuple[str, ...]
    members: Mapping[str, Member]
    parameters: dict[str, np.ndarray]  # of `members`: (site, parameter)

    def before_refit(self) -> Self:
        """With only the networks' first weights, which never saw the test span."""
        groups = [replace(g, networks={name: n.first_fit() for name, n in g.networks.items()}) for g in self.groups]
        return replace(self, groups=tuple(groups))

    def _served(self, history: History) -> Iterator[tuple[Group, Windows, np.ndarray]]:
        """Each group with its rows. One anchored model of all sites also serves a site it has never seen."""
        for group in self.groups:
            windows, rows = Windows(history, group.scaler, self.spec), history.panel.rows(group.scaler.sites)
            everyone = windows.anchored and self.spec.groups.by == "all"
            yield group, windows, np.arange(len(history.panel.sites)) if everyone else rows[rows >= 0]

    def predict(self, history: History, origins: np.ndarray) -> Opinions:
        horizon, shape = self.spec.steps_ahead, (len(history.panel.sites), len(origins))
        change = np.full((*shape, horizon, len(self.names)), np.nan, np.float32)
        width = np.full((*shape, horizon), np.nan, np.float32)
        for group, windows, rows in self._served(history):
            row, column = np.nonzero(history.count[rows][:, origins] > 0)
            for first in range(0, len(row), _WINDOWS_AT_ONCE):
                at = rows[row[first : first + _WINDOWS_AT_ONCE]], column[first : first + _WINDOWS_AT_ONCE]
                change[at], width[at] = self._shared_models(group, windows, at[0], origins[at[1]])
        for i, row in enumerate(history.panel.rows(self.sites)):
            frame = anchored_frame(history, np.array(row), origins, horizon)
            for name, member in self.members.items():
                forecasts = predict_site(member, self.parameters[name][i], history.observed[row], origins, horizon)
                change[row, ..., self.names.index(name)] = frame.scaled(forecasts)
        return Opinions(np.where(np.isfinite(change), change, np.nan), width)

    def _shared_models(self, group: Group, windows: Windows, sites: np.ndarray, origins: np.ndarray) -> Opinions:
        horizon, inputs = self.spec.steps_ahead, windows.inputs(sites, origins)
        own, common = windows.frame(sites, origins), anchored_frame(windows.history, sites, origins, horizon)
        change, log_widths = np.full((len(sites), horizon, len(self.names)), np.nan), []
        for name, network in group.networks.items():
            location, log_width = network.predict(inputs, horizon)
            change[..., self.names.index(name)] = (
                location if windows.anchored else common.scaled(own.occupancy(location))
            )
            log_widths += [log_width] * (name in self.averaged)
        if group.ridge is not None:
            change[..., self.names.index("ridge")] = predict_ridge(group.ridge, inputs)
        if not (log_widths and windows.anchored and self.spec.networks.loss == "student-t"):
            return Opinions(change, np.full(change.shape[:2], np.nan))
        stacked = np.nan_to_num(log_widths).clip(-4, 4)
        middle = np.median(stacked, axis=0)
        return Opinions(change, np.exp(stacked.clip(middle - 1, middle + 1).mean(0)))

    def dropout_passes(self, name: str, history: History, sites: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """MC dropout forecasts of occupancy by one network, for pairs of site and origin: (pair, pass, horizon)."""
        spec, panel = self.spec, history.panel
        passes = np.full((len(sites), spec.intervals.passes, spec.steps_ahead), np.nan)
        for group, windows, rows in self._served(history):
            own = np.isin(sites, rows)
            if name in group.networks and own.any():
                keys = zip(sites[own], origins[own] + panel.start + 2**20, strict=True)
                seeds = [
                    np.random.SeedSequence([spec.seed, t, *panel.sites[s].encode()]).generate_state(1)[0]
                    for s, t in keys
                ]
                inputs, frame = (windows.inputs(sites[own], origins[own]), windows.frame(sites[own], origins[own]))
                outputs = group.networks[name].sample(inputs, spec.steps_ahead, spec.intervals.passes, np.array(seeds))
                passes[own] = Frame(frame.transform, frame.anchor[:, None], frame.unit[:, None]).occupancy(outputs)
        return passes
