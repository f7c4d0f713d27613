"""The record: members' forecasts from origins whose future they had not seen, beside what then happened.

All is in anchored units: the change from the last value on the root scale, over a random walk's spread.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray
from scipy import special

from bayesbed.bma.gprior.shares import Family, prior_shares
from bayesbed.core.distribution import MEMBER_DF, Distribution, Errors
from bayesbed.core.panel import Panel
from bayesbed.core.state import State
from bayesbed.past.frames import Frame, anchored_frame
from bayesbed.past.gaps import future
from bayesbed.past.history import History

_BROKEN = 100  # a member that forecasts a move of this many random walks has broken down, and counts as silent
_REMEMBERED_HORIZONS, _REMEMBERED_PERIODS = 32, 256  # the meta-model looks back over the longer of these
_MOST_REMEMBERED = 20_000  # site-periods; more cost time, and the few weights and widths are settled by then
_FEWEST_HORIZONS = 4  # however many sites there are
_LIKELIEST_MOVE = 0.25  # the chance, each way, that a count which has stood still has moved by some horizon


def first_remembered(panel: Panel, horizon: int, known: int) -> int:
    """The earliest origin that the meta-model learns from after `known` periods. Gaps do not count."""
    wanted = max(_REMEMBERED_HORIZONS * horizon, _REMEMBERED_PERIODS)
    affordable = max(_MOST_REMEMBERED // len(panel.sites), _FEWEST_HORIZONS * horizon)
    reported = np.flatnonzero(np.isfinite(panel.values[:, :known]).any(0))
    return int(reported[-min(wanted, affordable) :].min(initial=known - 1))


@dataclass(frozen=True, eq=False)
class Record:
    """The origins follow `first` without a gap. Members of one family, such as the networks, err alike.

    NaN means that a member has no forecast, or no width of its own.
    """

    history: History
    names: tuple[str, ...]
    families: tuple[Family, ...]
    first: int
    change: Float[ndarray, "site origin horizon member"]
    width: Float[ndarray, "site origin horizon member"]
    skew: Float[ndarray, "site origin horizon member"] | None = None  # None if every member is symmetric

    @classmethod
    def of(
        cls,
        history: History,
        families: dict[str, Family],
        origins: Int[ndarray, " origin"],
        horizon: int,
        forecasts: Iterable[tuple[Float[ndarray, "site _ horizon"], ...]],
    ) -> Self:
        """From a location, a scale and perhaps a skew for each member that `families` names, on the root scale.

        A forecast with fewer origins is for the last ones.
        """
        sites = np.arange(len(history.panel.sites))
        frame = anchored_frame(history, sites[:, None], origins, horizon)
        change = np.full((*frame.unit.shape, len(families)), np.nan, np.float32)
        width = np.full(change.shape, np.nan, np.float16)
        skew = None
        for member, (location, scale, *lean) in enumerate(forecasts):
            cells = np.s_[:, len(origins) - location.shape[1] :]
            move = (location - frame.anchor[cells]) / frame.unit[cells]
            change[cells][..., member] = np.where(np.abs(move) < _BROKEN, move, np.nan)
            spread = scale / frame.unit[cells]
            width[cells][..., member] = np.where((spread > 1 / _BROKEN) & (spread < _BROKEN), spread, np.nan)
            if lean:
                skew = np.zeros_like(width) if skew is None else skew
                skew[cells][..., member] = lean[0]
        return cls(history, tuple(families), tuple(families.values()), int(origins[0]), change, width, skew)

    @classmethod
    def restore(cls, state: State, history: History, families: dict[str, Family]) -> Self:
        """Beside a later history, which may have other sites."""
        panel = history.panel
        first = state.settings["first_period"] - panel.start
        rows = panel.rows(state.sites)
        members = [state.settings["members"].index(name) for name in families]

        def placed(saved: ndarray) -> ndarray:
            kept = saved[:, : len(panel) - first]
            values = np.full((len(panel.sites), *kept.shape[1:3], len(members)), np.nan, saved.dtype)
            values[rows[rows >= 0]] = kept[rows >= 0][..., members]
            return values

        arrays = {name: placed(saved) for name, saved in state.arrays.items()}
        return cls(history, tuple(families), tuple(families.values()), first, **arrays)

    @property
    def _arrays(self) -> dict[str, ndarray]:
        return {"change": self.change, "width": self.width} | ({} if self.skew is None else {"skew": self.skew})

    def state(self) -> State:
        panel = self.history.panel
        settings = {"first_period": panel.start + self.first, "members": list(self.names)}
        return State("record", 1, settings, self._arrays, panel.sites)

    def __len__(self) -> int:
        return self.change.shape[1]

    def _joined(self, other: "Record", axis: int) -> dict[str, Any]:
        parts = (self, other)
        return {
            name: np.concatenate([part._arrays.get(name, np.zeros_like(part.width)) for part in parts], axis)
            for name in self._arrays | other._arrays
        }

    def followed_by(self, later: "Record") -> Self:
        return replace(self, **self._joined(later, axis=1))

    def beside(self, other: "Record") -> Self:
        """With further members, from the same origins."""
        names, families = self.names + other.names, self.families + other.families
        return replace(self, names=names, families=families, **self._joined(other, axis=-1))

    def starting_at(self, origin: int) -> Self:
        """Without the earlier origins."""
        if origin <= self.first:
            return self
        arrays: dict[str, Any] = {name: values[:, origin - self.first :] for name, values in self._arrays.items()}
        return replace(self, first=origin, **arrays)

    def only(self, names: Sequence[str]) -> Self:
        """Of some of the members."""
        if tuple(names) == self.names:
            return self
        kept = [self.names.index(name) for name in names]
        arrays: dict[str, Any] = {name: values[..., kept] for name, values in self._arrays.items()}
        return replace(self, names=tuple(names), families=tuple(self.families[member] for member in kept), **arrays)

    @property
    def horizon(self) -> int:
        return self.change.shape[2]

    @property
    def near(self) -> int:
        """How far a short forecast reaches: the usual horizon, or the whole one if that is at most twice as long."""
        usual = self.history.panel.calendar.frequency.horizon
        return usual if self.horizon > 2 * usual else self.horizon

    @cached_property
    def origins(self) -> Int[ndarray, " origin"]:
        """Positions in the history."""
        return self.first + np.arange(len(self))

    def remembered(self, known: int) -> Int[ndarray, " origin"]:
        """The places of the origins that the meta-model learns from, after `known` periods."""
        first = max(first_remembered(self.history.panel, self.horizon, known), self.first)
        return np.arange(first - self.first, min(known - self.first, len(self)))

    @cached_property
    def targets(self) -> Int[ndarray, "origin horizon"]:
        """The position of each period forecast."""
        return self.origins[:, None] + np.arange(1, self.horizon + 1)

    @cached_property
    def frame(self) -> Frame:
        return anchored_frame(self.history, np.arange(len(self.change))[:, None], self.origins, self.horizon)

    @cached_property
    def outcome(self) -> Float[ndarray, "site origin horizon"]:
        """The occupancy that was then reported."""
        return future(self.history.panel.values, np.arange(len(self.change))[:, None], self.origins, self.horizon)

    @cached_property
    def y(self) -> Float[ndarray, "site origin horizon"]:
        """The outcome, where the members made the forecast."""
        return np.where(self.served[..., None], self.frame.scaled(self.outcome), np.nan)

    def known_by(self, known: int) -> Float[ndarray, "site origin horizon"]:
        """`y`, as far as it was known after that many periods."""
        return np.where(self.targets < known, self.y, np.nan)

    @cached_property
    def served(self) -> Bool[ndarray, "site origin"]:
        """Where the members make the forecast. Elsewhere the last value stands in."""
        return self.history.active[:, self.origins] & np.isfinite(self.change).any(-1).all(-1)

    @cached_property
    def shares(self) -> Float[ndarray, " member"]:
        """The weights before any evidence."""
        return prior_shares(np.ones((1, len(self.names)), bool), self.families)[0]

    def _pooled(self, values: Float[ndarray, "origin horizon member"]) -> Float[ndarray, "origin horizon"]:
        """The mean by `shares` over the members that have a value."""
        total = np.isfinite(values) @ self.shares
        return np.nan_to_num(values) @ self.shares / np.where(total > 0, total, np.nan)

    @cached_property
    def X(self) -> Float[ndarray, "site origin horizon member"]:
        """The members' forecasts. The others stand in for one that has none."""
        X = np.empty_like(self.change)
        for site, stated in enumerate(self.change):  # site by site, as this is a run's largest array
            X[site] = np.where(np.isnan(stated), self._pooled(stated)[..., None], stated)
        X[~self.served] = 0
        return X

    @cached_property
    def pooled_width(self) -> Float[ndarray, "site origin horizon"]:
        """The size of error that the members expect, or else a random walk's."""
        stated = np.exp([self._pooled(np.log(site.astype(np.float32))) for site in self.width])
        return np.where(self.served[..., None] & np.isfinite(stated), stated, self.stand_in_width)

    @cached_property
    def stand_in_width(self) -> Float[ndarray, "site origin horizon"]:
        """That of the random walk which stands in where the members state none."""
        walk = self.history.staleness(self.origins, self.horizon)
        return np.maximum(walk, self._width_of_still_counts()).astype(np.float32)

    def _width_of_still_counts(self) -> Float[ndarray, "site origin horizon"]:
        """A count that has stood still for n periods moves within h more with probability h / (n + h + 1).

        That is Laplace's rule of succession. Without it an empty ward would be sure to stay empty.
        """
        history = self.history
        still = history.whole[:, self.origins] & ~history.closed[:, self.origins] & ~self.served
        site, place = np.nonzero(still & (history.count[:, self.origins] > 0))
        steps = np.arange(1, self.horizon + 1)
        chance = steps / (history.steady_for[site, self.origins[place], None] + steps + 1)
        half_a_bed = history.root.forward(history.last[site, self.origins[place], None] + 0.5)
        distance = (half_a_bed - self.frame.anchor[site, place]) / self.frame.unit[site, place]
        width = np.zeros(self.frame.unit.shape)
        width[site, place] = distance / special.stdtrit(MEMBER_DF, 1 - np.minimum(chance, _LIKELIEST_MOVE))
        return width

    def distribution(self, origin: int, change: Float[ndarray, "site horizon"], errors: Errors) -> Distribution:
        """From a location in anchored units, and errors on the root scale."""
        place = origin - self.first
        location = self.frame.anchor[:, place] + self.frame.unit[:, place] * change
        return Distribution(location, errors, self.history.root, self.history.whole[:, origin])
