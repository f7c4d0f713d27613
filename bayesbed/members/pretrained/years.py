"""What the network reads of the same time in earlier years; or in earlier weeks, for hourly data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_WEEK, days_from_easter
from bayesbed.members.pretrained.series import Signals, View, at, correlation, known
from bayesbed.past.gaps import Running, lagged, ratio
from bayesbed.past.seasons import phase_sums

type ByYear = Float[ndarray, "site origin target year"]

_YEARS = 6
_YEAR_DISCOUNT = 0.8
_EASTER_FEASTS = ((-9, 9), (38, 41), (49, 51))  # in days from Easter: Holy Week and the next, Ascension, Whitsun


@dataclass(frozen=True, eq=False)
class EarlierYears:
    """The first target is the origin itself, and the others are its horizons."""

    view: View

    def patterns(self) -> Signals:
        """Each year is split into a sharp part, a bump of a few weeks, and the season, which each earn their trust."""
        view, year = self.view, self._year
        series, origins = view.series, view.origins
        wide = round(year / 14)
        months = self._around(self._then, wide)
        year_begins = self._then - round(year) // 2
        season = months - series.running.mean(year_begins, np.minimum(year_begins + round(year) - 1, self._now))
        surprise = self._same_date - months
        by_feast = at(series.adjusted, np.minimum(self._movable(), self._now)) - months
        bump = self._fortnight - months
        move = months - self._around(self._origin_then, wide)
        level = months - view.anchor[..., None]

        effects = [self._mean(part) for part in (surprise, by_feast, bump, season)]
        changes = [self._mean(move), self._mean(self._direct)]
        levels = [self._mean(level), surprise[..., 0], by_feast[..., 0], season[..., 0]]
        ahead = np.stack([*effects, *changes, *levels, move[..., 0]], -1)[:, :, 1:]
        at_origin = np.stack([*effects, *levels[:2], levels[3]], -1)[:, :, 0]
        spreads = [np.arcsinh(self._spread(part) / view.scale) for part in (surprise, by_feast, season, move)]
        facts = np.stack([*spreads, self._count(surprise) / 2, self._count(move) / 2], -1)

        spans = tuple(max(round(share * year), 1) for share in (0.25, 1, 2))
        recent = series.running.recent(origins, spans) - view.anchor
        current, year_ago = (
            series.running.recent(ends, (wide + 1, spans[0])) for ends in (origins, origins - round(year))
        )
        repeated = [self._agreement(change, lagged(change, round(year))) for change in self._changes]
        return Signals([at_origin, recent, current - year_ago], [facts[:, :, 0], *repeated], [ahead], [facts[:, :, 1:]])

    def analogues(self) -> Signals:
        """Where the site would go if it moved from its level as in earlier years, for several spans of that level.

        Beside each mean over the years stands their median, which one odd year cannot move.
        """
        view = self.view
        running = view.series.running
        moves = [_median(self._direct)]
        spreads = []
        for share in (1 / 12, 1 / 4, 1):
            span = max(round(share * self._year), 2)
            level = running.recent(view.origins, (span,)) - view.anchor
            rise = self._fortnight - running.mean(self._origin_then + 1 - span, self._origin_then)
            moves += [level + self._mean(rise), level + _median(rise)]
            spreads.append(np.arcsinh(self._spread(rise) / view.scale))
        last_year_calm = 2 * self._weights[..., 0] - 1
        cycle = round(self._year)
        repeated = []
        for change in self._changes:
            total, count = (phase_sums(terms, cycle, _YEAR_DISCOUNT) for terms in (change, np.isfinite(change)))
            repeated.append(self._agreement(change, lagged(ratio(total, count), cycle)))
        facts = np.stack([*spreads, last_year_calm], -1)
        return Signals([], repeated, [np.stack(moves, -1)[:, :, 1:]], [facts[:, :, 1:]])

    @cached_property
    def _year(self) -> float:
        calendar = self.view.series.history.panel.calendar
        short = calendar.frequency.cycles
        return short[1] if len(short) > 1 else calendar.per_year

    @property
    def _now(self) -> Int[ndarray, "origin 1 1"]:
        return self.view.origins[:, None, None]

    @cached_property
    def _horizons(self) -> Int[ndarray, "origin target 1"]:
        return np.pad(self.view.horizons, ((0, 0), (1, 0)))[..., None]

    @cached_property
    def _origin_then(self) -> Int[ndarray, "origin target year"]:
        """The origin, moved back by enough whole years for the target to have been seen."""
        years_back = np.maximum(np.ceil(self._horizons / self._year - 0.01), 1) + np.arange(_YEARS)
        return self._now - np.round(years_back * self._year).astype(int)

    @cached_property
    def _then(self) -> Int[ndarray, "origin target year"]:
        return np.minimum(self._origin_then + self._horizons, self._now)

    @cached_property
    def _same_date(self) -> ByYear:
        return at(self.view.series.adjusted, self._then)

    @cached_property
    def _fortnight(self) -> ByYear:
        return self._around(self._then, round(self._year / 50))

    @cached_property
    def _direct(self) -> ByYear:
        """The change from the origin's date to the target's."""
        return self._same_date - at(self.view.series.adjusted, self._origin_then)

    @cached_property
    def _changes(self) -> list[Float[ndarray, "site time"]]:
        """Over a period, a fortnight and two months."""
        series = self.view.series
        lags = (1, max(round(self._year / 26), 2), max(round(self._year / 6), 3))
        return [series.standardised(series.adjusted - lagged(series.adjusted, lag), lag) for lag in lags]

    @cached_property
    def _weights(self) -> ByYear:
        """Recent years count for more, and a year in which a shock shook that season for next to nothing.

            weight = 0.8^(years before the last) · min(1, median unrest / unrest)²

        Unrest is the mean square of the changes over two months, in the half year round the date.
        """
        adjusted = self.view.series.adjusted
        squares = Running.of((adjusted - lagged(adjusted, max(round(self._year / 6), 1))) ** 2)
        reach = round(self._year / 4)
        unrest = squares.mean(self._then - reach, np.minimum(self._then + reach, self._now))
        usual = np.maximum(_middle_pair(unrest)[0], 0.01 * self.view.scale**2)[..., None]
        return _YEAR_DISCOUNT ** np.arange(_YEARS, dtype=np.float32) * np.fmin(ratio(usual, unrest), 1) ** 2

    def _around(self, times: ndarray, reach: int) -> ByYear:
        return self.view.series.running.mean(times - reach, np.minimum(times + reach, self._now))

    def _count(self, part: ByYear) -> Float[ndarray, "site origin target"]:
        return np.einsum("...y,...y->...", ~np.isnan(part), self._weights)

    def _mean(self, part: ByYear) -> Float[ndarray, "site origin target"]:
        return ratio(np.einsum("...y,...y->...", known(part), self._weights), self._count(part))

    def _spread(self, part: ByYear) -> Float[ndarray, "site origin target"]:
        return self._mean(np.abs(part - self._mean(part)[..., None]))

    def _agreement(self, change: ndarray, expected: ndarray) -> Float[ndarray, "site origin 2"]:
        return correlation(change, expected, self.view.origins, (round(self._year), round(5 * self._year)))

    def _movable(self) -> Int[ndarray, "origin target year"]:
        """The period that matches each target by Easter if it is near a feast, and otherwise by weekday; or −1."""
        panel = self.view.series.history.panel
        if panel.calendar.frequency.tick != "D":
            return self._then
        stride = panel.calendar.frequency.stride

        def from_easter(times: ndarray) -> ndarray:
            first = times.min()
            return days_from_easter(panel.dates(np.arange(first, times.max() + 1)))[times - first]

        def festive(days: ndarray) -> ndarray:
            return np.any([(first <= days) & (days <= last) for first, last in _EASTER_FEASTS], axis=0)

        week = DAYS_A_WEEK // stride
        targets = self._now + self._horizons
        same_weekday = self._then + (targets - self._then + week // 2) % week - week // 2
        wanted, found = from_easter(targets), from_easter(same_weekday)
        by_easter = same_weekday + (wanted - found) // stride
        return np.where(festive(wanted), by_easter, np.where(festive(found), -1, same_weekday))


def _middle_pair(part: ByYear) -> tuple[ndarray, ndarray]:
    """The lower and the upper median of the years that have a value."""
    ordered = np.sort(part, -1)
    count = np.isfinite(part).sum(-1, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, place, -1)[..., 0] for place in ((count - 1) // 2, count // 2))
    return lower, upper


def _median(part: ByYear) -> Float[ndarray, "site origin target"]:
    lower, upper = _middle_pair(part)
    return (lower + upper) / 2
