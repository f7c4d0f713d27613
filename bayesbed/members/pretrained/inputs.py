"""The network's inputs: each site's signals, beside the same signals of the other sites, and the calendar.

The shipped weights depend on the order and meaning of everything here. A change raises VERSION, and keeps the
inputs of the earlier versions, whose weights saved runs hold.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_WEEK, DAYS_A_YEAR, FREQUENCIES, HOURS_A_DAY, days_from_easter
from bayesbed.core.panel import Panel
from bayesbed.members.pretrained import extras, signals
from bayesbed.members.pretrained.series import Signals, View, known
from bayesbed.members.pretrained.years import EarlierYears
from bayesbed.past.gaps import ratio
from bayesbed.past.history import ROOT_AT_ZERO

VERSION = 2
MOST_OTHER_SITES = 11  # other sites; the network is taught with no more, and takes any larger number for this
GROWTH = 0.3  # the network's unit grows as this power of the horizon

_LONGEST_MOVE = 60  # in usual steps
_LARGEST_FACT = 6
_LONGEST_SHARED_MOVE = 25  # a slip at one site moves the others' inputs by no more than this
_CHRISTMAS = {-9: 4, -4: 2, -1: 1, 1: 1, 3.5: 1.5, 6.5: 1.2, 10: 2, 17: 5}  # days from 25 December: width of a bump
_EASTER = {-2: 2, 1: 1.5, 5: 4}


class Predictors(NamedTuple):
    """Moves are in usual steps, and unknowns are zero."""

    moves: Float[ndarray, "*row move"]
    facts: Float[ndarray, "*row fact"]
    moves_ahead: Float[ndarray, "*row horizon move_ahead"]
    facts_ahead: Float[ndarray, "*row horizon fact_ahead"]


@dataclass(frozen=True, eq=False)
class Baseline:
    """A forecast on the series' root scale is base + scale · output."""

    base: Float[ndarray, "site origin horizon"]
    scale: Float[ndarray, "site origin 1"]
    stretch: int

    def on_history_scale(self, output: Float[ndarray, "site origin horizon"]) -> Float[ndarray, "site origin horizon"]:
        return (self.base + self.scale * output) / self.stretch + ROOT_AT_ZERO


@dataclass(frozen=True, eq=False)
class SiteBlock:
    """A block of sites' own inputs, and what they contribute to the other sites'."""

    predictors: Predictors  # with NaN where unknown
    baseline: Baseline
    height: Float[ndarray, "site origin 1"]
    reporting: Float[ndarray, "site origin 1"]  # 1 for a site that has a say in the others' inputs, otherwise 0
    version: int

    @classmethod
    def of(cls, view: View, version: int = VERSION) -> Self:
        years = EarlierYears(view)
        read = [signals.latest_values(view), signals.habits(view), signals.cycles(view), years.patterns()]
        read += [extras.capacity(view), extras.flows(view)]
        if version >= 2:
            read += [years.analogues(), signals.latest_break(view), Signals([], [signals.long_course(view)], [], [])]
        by_kind = zip(*read, strict=True)
        moves, facts, moves_ahead, facts_ahead = (
            np.concatenate([part for parts in kind for part in parts], -1, dtype=np.float32) for kind in by_kind
        )
        predictors = Predictors(
            (moves / view.scale).clip(-_LONGEST_MOVE, _LONGEST_MOVE),
            facts.clip(-_LARGEST_FACT, _LARGEST_FACT),
            (moves_ahead / view.scale[..., None]).clip(-_LONGEST_MOVE, _LONGEST_MOVE),
            facts_ahead,
        )
        baseline = Baseline(view.anchor + view.cycles(view.targets), view.scale, view.series.stretch)
        reporting = view.series.history.forecastable[:, view.origins, None].astype(np.float32)
        return cls(predictors, baseline, view.height, reporting, version)

    def shares(self) -> list[ndarray]:
        """For each kind of input, (2, site, ...): each site's term in a weighted sum, and its weight.

        Moves are pooled as proportions of the level, in which large sites count for more. Facts count equally.
        """
        shares = []
        for kind, values in self.predictors._asdict().items():
            reporting, scale, height = (
                _like(part, values) for part in (self.reporting, self.baseline.scale, self.height)
            )
            term = known(values).clip(-_LONGEST_SHARED_MOVE, _LONGEST_SHARED_MOVE) * reporting
            weight = ~np.isnan(values) * reporting
            moving = kind.startswith("moves")
            shares.append(np.stack([term * scale, weight * known(height)] if moving else [term, weight]))
        return shares

    def inputs(
        self, others: list[ndarray], dates: tuple[ndarray, ndarray], following: Float[ndarray, "#site #origin 1"]
    ) -> Predictors:
        """`others` is the sum of the other sites' shares, and `dates` comes from `calendar_facts`.

        The other sites are heard as far as a site is `following` them. At zero its inputs are those of a lone site.
        """
        parts = []
        for (kind, values), (term, weight) in zip(self.predictors._asdict().items(), others, strict=True):
            pooled = ratio(term, weight) * _like(following, values)
            if kind.startswith("moves"):
                pooled = (pooled * _like(self.height / self.baseline.scale, values)).clip(-_LONGEST_MOVE, _LONGEST_MOVE)
            parts.append([values, pooled])
        other_sites = others[1][1].max(-1, keepdims=True)
        sites = len(other_sites)
        agreement = _agreement(*(known(facts[..., : signals.WINDOW]) for facts in parts[1]))
        if self.version >= 2:  # the long course is read only for its agreement
            agreement += _agreement(*(known(facts[..., -signals.STRIDES :]) for facts in parts[1]))
            parts[1] = [facts[..., : -signals.STRIDES] for facts in parts[1]]
        parts[1] += agreement
        parts[1] += [
            following * np.log1p(other_sites.clip(max=MOST_OTHER_SITES)),
            following * (other_sites > 0),
            np.broadcast_to(dates[0], (sites, *dates[0].shape)),
        ]
        parts[3] += [np.broadcast_to(dates[1], (sites, *dates[1].shape))]
        return Predictors(*(known(np.concatenate(kind, -1, dtype=np.float32)) for kind in parts))


def _agreement(site: ndarray, others: ndarray) -> list[ndarray]:
    """How closely the site's latest steps, and the path that they make, have matched the other sites'."""

    def path(steps: ndarray) -> ndarray:
        levels = np.cumsum(steps, -1)
        return levels - levels.mean(-1, keepdims=True)

    facts = []
    for first, second in ((site, others), (path(site), path(others))):
        ours, theirs = (np.sqrt((part**2).mean(-1, keepdims=True)) + 0.05 for part in (first, second))
        facts += [2 * (first * second).mean(-1, keepdims=True) / ours / theirs, 2 * theirs / (ours + theirs)]
    return facts


def _like(by_origin: ndarray, values: ndarray) -> ndarray:
    return by_origin if values.ndim == by_origin.ndim else by_origin[..., None]


def farthest(panel: Panel) -> int:
    """The longest horizon that the network is taught at this frequency. Any longer looks the same to it."""
    return panel.calendar.frequency.usual_record // 2


def calendar_facts(panel: Panel, origins: ndarray, horizons: ndarray) -> tuple[ndarray, ndarray]:
    """Of each origin, (origin, ·), and of each target, (origin, horizon, ·). The last of those is the log horizon."""
    frequency = np.broadcast_to([panel.calendar.name == name for name in FREQUENCIES], (len(origins), len(FREQUENCIES)))
    steps = np.minimum(horizons, farthest(panel))
    distance = np.stack([2 / steps, 2 * np.exp(-steps / 4), 2 * np.exp(-steps / 16), np.log(steps) - 2], -1)
    at_origin = np.concatenate([2.0 * frequency, _date_facts(panel, origins)], -1)
    return at_origin, np.concatenate([_date_facts(panel, origins[:, None] + horizons), distance], -1)


def _date_facts(panel: Panel, times: ndarray) -> ndarray:
    """The time of year, week and day, and nearness to Christmas and Easter."""
    dates = panel.dates(times.ravel())
    year = dates.day_of_year.to_numpy() / DAYS_A_YEAR
    week = dates.day_of_week.to_numpy() / DAYS_A_WEEK
    day = dates.hour.to_numpy() / HOURS_A_DAY
    short_cycles = len(panel.calendar.frequency.cycles)
    turns = [
        (year, True),
        (2 * year, True),
        (week, short_cycles > 0),
        (2 * week, short_cycles > 0),
        (day, short_cycles > 1),
    ]
    facts = [wave(2 * np.pi * turn) * shown for turn, shown in turns for wave in (np.cos, np.sin)]
    christmas = np.where(dates.month > 6, dates.day_of_year - dates.is_leap_year - 359, dates.day_of_year + 6)
    for days, bumps in ((christmas, _CHRISTMAS), (days_from_easter(dates), _EASTER)):
        near = panel.calendar.frequency.tick != "M"
        facts += [3 * near * np.exp(-0.5 * ((days - centre) / width) ** 2) for centre, width in bumps.items()]
    return np.stack(facts, -1).reshape(*times.shape, -1)
