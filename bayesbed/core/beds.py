"""The beds that will be open in each path of patients. `forecasting/beds` fits this model.

In each period a site's beds either stay as they are, or move. The chance of a move depends on the situation. After a
move the headroom, on a root scale, is a weighted mean of what five habits would give, with Student-t noise:

    moved    ~ Bernoulli(p[site, situation])
    headroom = h(kept beds) + Σ w[site, habit] · (h(habit) − h(kept beds)) + σ[site] · t
    beds     = patients + h⁻¹(headroom),        h(x) = sign(x) · (√(|x| + 1) − 1) for x free beds

Where beds move often, the mean and spread of that headroom also lean on a forecast of the share of them in use.
A move that would leave no bed free does so only with the chance r[site]; otherwise the headroom is mirrored, which
puts a mass just under 100%. A site with a ceiling turns away the patients that it then has no bed for.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray

HABITS = ("usual beds", "beds a cycle ago", "same free beds", "usual free beds", "no shortfall")
SITUATIONS = ("still", "just moved", "moved a cycle ago", "moved at both", "pressed")
NOISE_DF = 4
NO_ROOM = 1.5**0.5 - 1  # the headroom of half a bed
ONE_BED = 2**0.5 - 1
_FEWEST_BEDS = 0.6  # for each patient, after a move
_WILDEST_NOISE = 8  # in units of σ; squared, a wilder draw would open a second hospital
_SITES_AT_ONCE = 32


def headroom(free: Float[ndarray, "*cell"]) -> Float[ndarray, "*cell"]:
    return np.copysign(np.sqrt(np.abs(free) + 1) - 1, free)


def free_beds(room: Float[ndarray, "*cell"]) -> Float[ndarray, "*cell"]:
    return np.copysign((np.abs(room) + 1) ** 2 - 1, room)


class Before(NamedTuple):
    """What was known of the beds before a period. The same function of it serves the past and the paths."""

    beds: ndarray
    beds_a_cycle_ago: ndarray
    room: ndarray
    usual_beds: ndarray
    usual_room: ndarray
    just_moved: ndarray
    moved_a_cycle_ago: ndarray

    def situation(self, patients: ndarray) -> ndarray:
        """An index into SITUATIONS. A site is pressed when its patients would fill the beds that it had."""
        return np.where(patients >= self.beds, len(SITUATIONS) - 1, self.just_moved + 2 * self.moved_a_cycle_ago)

    def habits(self, patients: ndarray) -> tuple[ndarray, list[ndarray]]:
        """The headroom if the beds are kept, and how far each of HABITS would take it from there."""
        kept = headroom(self.beds - patients)
        targets = (
            headroom(self.usual_beds - patients),
            headroom(self.beds_a_cycle_ago - patients),
            self.room,
            self.usual_room,
            np.maximum(kept, 0),
        )
        return kept, [target - kept for target in targets]


class Habits(NamedTuple):
    """The posterior of the model's parameters."""

    move_chance: Float[ndarray, "site situation"]
    weights: Float[ndarray, "site habit"]
    noise: Float[ndarray, " site"]
    run_out_chance: Float[ndarray, " site"]  # that a move which would leave no bed free does so
    ceiling_chance: Float[ndarray, " site"]


class Start(NamedTuple):
    """The state at the origin. NaN beds are unknown."""

    beds: Float[ndarray, "site cycle"]  # over the latest cycle, up to the origin
    moved: Bool[ndarray, "site cycle"]
    room: Float[ndarray, " site"]
    usual_beds: Float[ndarray, " site"]
    usual_room: Float[ndarray, " site"]
    is_empty: Bool[ndarray, " site"]
    doubted_beds: Float[ndarray, " site"]  # a startling latest figure, or NaN
    doubt_is_real: Float[ndarray, " site"]  # the chance of that


class Pressure(NamedTuple):
    """Occupancy as a share of the beds, forecast as a series of its own: one standard error low, median, and high."""

    share: Float[ndarray, "3 site horizon"]
    trust: Float[ndarray, " site"]  # how far a move's mean and spread go toward this forecast's


def in_share(site: int, share: float | Float[ndarray, "*cell 1"], count: int) -> Bool[ndarray, "*cell path"]:
    """The paths in which something doubted at a site is real. A count and a capacity are doubted together."""
    return np.random.default_rng(site).permutation(count) < share * count


@dataclass(frozen=True, eq=False)
class Beds:
    habits: Habits
    start: Start
    stated: Float[ndarray, "site horizon"]  # the user's figures, and NaN where the model decides
    whole: Bool[ndarray, " site"]  # beds come in whole numbers
    pace: float  # the share of the way that the usual values go toward each new one
    seed: int
    pressure: Pressure | None = None
    added: Float[ndarray, "site horizon"] | float = 0.0  # by a scenario, to whatever is open

    @property
    def planned(self) -> Float[ndarray, "site horizon"]:
        """Today's beds as they were reported, or those stated for each date."""
        start = self.start
        today = np.where(np.isnan(start.doubted_beds), start.beds[:, -1], start.doubted_beds)
        return np.maximum(np.where(np.isnan(self.stated), today[:, None], self.stated) + self.added, 0)

    @property
    def uncertain(self) -> Bool[ndarray, " site"]:
        moves = self.habits.move_chance.any(1) | np.isfinite(self.start.doubted_beds)
        return moves & np.isfinite(self.start.beds[:, -1]) & np.isnan(self.stated).any(1)

    @property
    def is_plain(self) -> bool:
        """Whether every path has the same ceilings, so that a quantile can be cut as a path is."""
        chance = self.habits.ceiling_chance
        return not ((chance > 0) & ((chance < 1) | self.uncertain)).any()

    def held(self) -> Self:
        """As they are today, and a ceiling only where that is likely and they seldom move."""
        habits = self.habits
        ceiling = (habits.ceiling_chance * (1 - habits.move_chance[:, -1])).round()
        return replace(self, stated=self.planned, added=0.0, habits=habits._replace(ceiling_chance=ceiling))

    def open_for(self, patients: Float[ndarray, "site horizon path"]) -> Float[ndarray, "site horizon #path"]:
        """The beds in each path."""
        count = patients.shape[2]
        beds = self.planned[..., None].astype(patients.dtype)
        uncertain = np.flatnonzero(self.uncertain)
        if len(uncertain):
            beds = beds.repeat(count, axis=2)
            added = np.broadcast_to(self.added, self.stated.shape)[..., None]
            draws = self._draws(count)
            for rows in np.array_split(uncertain, -(-len(uncertain) // _SITES_AT_ONCE)):
                beds[rows] = np.maximum(self._simulated(rows, patients[rows], draws) + added[rows], 0)
        return beds

    def cut(self, patients: Float[ndarray, "site horizon path"], beds: Float[ndarray, "site horizon #path"]) -> None:
        """Turn away, in place, the patients without a bed in the paths that have a ceiling."""
        count = patients.shape[2]
        rank = np.random.default_rng(self.seed).permutation(count) + 0.5
        for site in np.flatnonzero(self.habits.ceiling_chance):
            has_ceiling = rank < count * self.habits.ceiling_chance[site]
            np.fmin(patients[site], np.where(has_ceiling & (beds[site] > 0), beds[site], np.nan), out=patients[site])
        # An empty ward without beds has closed. One whose patients are still in goes on showing them.
        for site in np.flatnonzero(self.start.is_empty):
            in_doubt = np.isfinite(self.start.doubted_beds[site])
            patients[site] *= (beds[site] if in_doubt else self.planned[site, :, None]) != 0

    def _draws(self, count: int) -> Float[ndarray, "2 horizon shift path"]:
        """Uniform and Student-t numbers. Each site reads them from a place of its own, which keeps it independent."""
        rng = np.random.default_rng(self.seed)
        shape = (self.stated.shape[1], count + len(self.stated))
        noise = rng.standard_t(NOISE_DF, shape).clip(-_WILDEST_NOISE, _WILDEST_NOISE)
        draws = np.stack([rng.random(shape), noise]).astype(np.float32)
        return np.lib.stride_tricks.sliding_window_view(draws, count, axis=2)

    def _simulated(
        self,
        rows: Int[ndarray, " site"],
        patients: Float[ndarray, "site horizon path"],
        draws: Float[ndarray, "2 horizon shift path"],
    ) -> Float[ndarray, "site horizon path"]:
        def by_site(values: ndarray) -> ndarray:
            return values[rows, ..., None].astype(np.float32)

        start, habits = self.start, self.habits
        count = patients.shape[2]
        real = np.array([in_share(site, start.doubt_is_real[site], count) for site in rows])
        jump = np.nan_to_num(by_site(start.doubted_beds - start.beds[:, -1])) * real
        beds = list((by_site(start.beds) + jump[:, None]).swapaxes(0, 1))
        moved = list(start.moved[rows].T[..., None])
        cycle = len(beds)
        room, usual_room = by_site(start.room), by_site(start.usual_room)
        usual_beds = by_site(start.usual_beds) + jump
        was_open = beds[-1] > 0
        move_chances = habits.move_chance[rows].astype(np.float32)
        weights = by_site(habits.weights).swapaxes(0, 1)
        for step, arrived in enumerate(patients.swapaxes(0, 1)):
            uniform, noise = draws[:, step, rows]
            before = Before(beds[-1], beds[-cycle], room, usual_beds, usual_room, moved[-1], moved[-cycle])
            move_chance = np.take_along_axis(move_chances, before.situation(arrived), axis=1)
            moves = (uniform < move_chance) | ((before.beds == 0) & was_open)  # an emptied ward reopens for a patient
            kept, pulls = before.habits(arrived)
            room = kept + by_site(habits.noise) * noise
            for weight, pull in zip(weights, pulls, strict=True):
                room += weight * pull
            if self.pressure:
                room = _guided(
                    room, before.beds, self.pressure.share[:, rows, step, None], by_site(self.pressure.trust)
                )
            runs_out = uniform < move_chance * by_site(habits.run_out_chance)
            room = np.where(
                (room < NO_ROOM) & ~runs_out, ONE_BED + np.minimum(NO_ROOM - room, usual_room.clip(0)), room
            )
            opened = np.maximum(arrived + free_beds(room), _FEWEST_BEDS * arrived)
            opened = np.where(moves, np.where(self.whole[rows, None], opened.round(), opened), before.beds)
            stated = by_site(self.stated[:, step])
            beds.append(np.where(np.isnan(stated), opened, stated))
            moved.append(moves)
            room = headroom(beds[-1] - arrived)
            room = np.where(habits.ceiling_chance[rows, None] > 0.5, np.maximum(room, 0), room)
            usual_beds = usual_beds + self.pace * (beds[-1] - usual_beds)
            usual_room = usual_room + self.pace * (room - usual_room)
        return np.stack(beds[cycle:], axis=1)


def _guided(room: ndarray, beds: ndarray, share: ndarray, trust: ndarray) -> ndarray:
    """Headroom, (site, path), with its mean and spread moved toward those that the forecast share implies."""
    most, middle, least = headroom(beds.mean(1, keepdims=True) * (1 - share)).astype(np.float32)
    mean, spread = room.mean(1, keepdims=True), room.std(1, keepdims=True)
    stretch = ((most - least) / 2 / spread.clip(1e-6)) ** trust
    guided = mean + trust * (middle - mean) + stretch * (room - mean)
    return np.where(np.isfinite(guided), guided, room)
