"""How the clock, the week and the holidays change admissions and discharges. Effects are on the log scale."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_WEEK, DAYS_A_YEAR, HOURS_A_DAY, SATURDAY, days_from_easter
from bayesbed.members.simulation.randomness import Course, Randomness

_LUNAR_YEAR = 354.37
_MOST_HOLIDAYS = 7  # of each kind, in a year

# From Monday. Planned admissions stop at the weekend, and discharges crowd into Friday.
_ADMITTING_WEEK = np.array([0.45, 0.4, 0.35, 0.3, 0.05, -0.9, -0.65])
_DISCHARGING_WEEK = np.array([0.1, 0.25, 0.25, 0.25, 0.6, -0.5, -0.95])
# By days from 25 December. Wards empty for Christmas Eve, half fill, ease again, and are fullest in January.
_ADMITTING_CHRISTMAS = {-12: 0, -5: -0.2, -1: -1, 0: -0.9, 2: -0.2, 5: -0.35, 6: -0.6, 8: 0.1, 14: 0.25, 28: 0}
_DISCHARGING_CHRISTMAS = {-8: 0, -3: 0.35, -1: 0.7, 0: -0.5, 1: -0.6, 3: -0.2, 6: 0.1, 7: -0.5, 10: -0.1, 16: 0}


class Rhythm(NamedTuple):
    admitting: Course
    discharging: Course


def rhythms(draw: Randomness) -> Rhythm:
    """Steps longer than a day average the week away, but still feel the holidays."""
    weekends = draw.sometimes(0.9, 0.12, 1) * draw.varied(draw.uniform(0.1, 0.5))
    parts = [_holidays(draw, weekends)]
    if draw.step <= 1:
        parts.append(_week(draw, weekends))
    if draw.step < 1:
        parts.append(_clock(draw))
    return Rhythm(*(np.sum(np.broadcast_arrays(*effects), axis=0) for effects in zip(*parts, strict=True)))


def weekday(days: Float[ndarray, " step"]) -> Int[ndarray, " step"]:
    """Monday is 0. The first day of 1970 was a Thursday."""
    return (np.floor(days + 1e-6).astype(int) + 3) % DAYS_A_WEEK


def open_share(draw: Randomness) -> Course:
    """The share of a daily ward that is open. Some begin, or cease, to close for a day or two of each week."""
    if draw.step != 1:
        return np.ones((draw.systems, 1, 1))
    first = np.where(draw.chance(0.85), SATURDAY + draw.chance(0.25), draw.uniform(0, DAYS_A_WEEK).astype(int))
    rest_day = (weekday(draw.days) - first) % DAYS_A_WEEK < 1 + draw.chance(0.8)
    closing = draw.spells(draw.between(0.7, 3), draw.between(150, 1500)) > 0
    left_open = np.where(draw.chance(0.5), 0, draw.uniform(0, 0.8))
    return np.where(draw.some_sites(0.08) & closing & rest_day, left_open, 1)


def _week(draw: Randomness, strength: Course) -> Rhythm:
    """A census taken in the morning shows the week a day late, and some countries rest on other days."""
    late = draw.chance(0.4) + draw.chance(0.1) * draw.rng.integers(DAYS_A_WEEK, size=(draw.systems, 1, 1))
    day = (weekday(draw.days) - late) % DAYS_A_WEEK
    strength = strength * (1 + draw.drift(draw.between(60, 700), draw.uniform(0, 0.6)) * draw.between(0.05, 0.4))

    strength = strength * np.exp(0.7 * draw.spells(draw.sometimes(0.15, 0.3, 2), draw.between(100, 2000)))

    def pattern(usual: Float[ndarray, " day"]) -> Course:
        common = draw.rng.normal(0, 0.2, (draw.systems, 1, DAYS_A_WEEK))
        local = draw.rng.standard_normal((draw.systems, draw.sites, DAYS_A_WEEK)) * draw.between(0.04, 0.3)
        return np.take_along_axis(usual * draw.uniform(0.1, 1.2) + common + local, day, -1) * strength

    return Rhythm(pattern(_ADMITTING_WEEK), pattern(_DISCHARGING_WEEK))


def _clock(draw: Randomness) -> Rhythm:
    """Arrivals peak about midday, and departures some hours later."""

    def pattern(peak_hour: Course, size: Course) -> Course:
        angle = 2 * np.pi * (draw.days - (peak_hour + 0.7 * draw.by_site()) / HOURS_A_DAY)
        overtones = sum(np.cos(k * angle + draw.uniform(0, 2 * np.pi)) * draw.uniform(0, 0.9) / k for k in (2, 3, 4))
        return (np.cos(angle) + overtones) * size * draw.varied(0.25)

    noon = draw.uniform(10, 17) + draw.chance(0.15) * draw.uniform(0, HOURS_A_DAY)  # some clocks are in UTC
    return Rhythm(pattern(noon, draw.between(0.25, 1)), pattern(noon + draw.uniform(0, 7), draw.between(0.15, 1.2)))


def _holidays(draw: Randomness, weekends: Course) -> Rhythm:
    """A holiday is like a Sunday, and its eve like a Friday. Some systems have none, as if already adjusted."""
    days = np.arange(int(draw.days[0]) - 1, int(draw.days[-1] + draw.step) + 2)
    dates = pd.DatetimeIndex(days.astype("datetime64[D]"))
    off = _days_off(draw, dates) * np.where(dates.day_of_week < 5, 1, 0.25)
    eve = np.roll(off, -1, axis=-1) * (1 - off)
    catching_up = np.roll(off, 1, axis=-1) * (1 - off)

    after_christmas = (dates.day_of_year.to_numpy() - dates.is_leap_year * (dates.month > 2) - 359 + 182) % 365 - 182
    admitting, discharging = (
        np.interp(after_christmas, list(knots), list(knots.values()))
        for knots in (_ADMITTING_CHRISTMAS, _DISCHARGING_CHRISTMAS)
    )
    holy_week = np.exp(-0.5 * ((days_from_easter(dates) + 1.5) / 3) ** 2) * draw.sometimes(0.5, 0.15, 0.7)
    from_festival = (days + draw.uniform(0, _LUNAR_YEAR)) % _LUNAR_YEAR - _LUNAR_YEAR / 2
    festival = np.exp(-0.5 * (from_festival / draw.between(1.2, 3.5)) ** 2) * draw.sometimes(0.15, 0.7, 3)
    christmas = draw.sometimes(0.85, 0.5, 1.8)
    admitting = admitting * christmas - holy_week - festival
    admitting = admitting - off * draw.uniform(0.4, 1.3) - eve * draw.uniform(0, 0.5)
    discharging = discharging * christmas * draw.uniform(0.2, 1.2) - off * draw.uniform(0, 0.9)
    discharging += eve * draw.uniform(0, 0.5) + catching_up * draw.uniform(0, 0.3)

    # No two Christmases are alike, so something is left of one even where the usual effect has been taken out.
    strength = draw.chance(0.75) + draw.drift(draw.between(2, 8), draw.uniform(0.5, 0.95)) * draw.uniform(0.1, 0.4)
    strength = strength * (0.06 + 0.8 * weekends)
    late = draw.chance(0.4)
    daily = (np.where(late, np.roll(effect, 1, axis=-1), effect) for effect in (admitting, discharging))
    return Rhythm(*(_over_steps(draw, effect, days[0]) * strength for effect in daily))


def _days_off(draw: Randomness, dates: pd.DatetimeIndex) -> Bool[ndarray, "system 1 day"]:
    """Fixed dates, Mondays, feasts that follow Easter, and feasts that follow the moon."""
    day_of_year = dates.day_of_year.to_numpy() - dates.is_leap_year * (dates.month > 2)
    from_easter = days_from_easter(dates)
    off = (day_of_year == 1) | ((day_of_year == 359) & draw.chance(0.9))
    for offset, share in {-3: 0.25, -2: 0.75, 1: 0.7, 39: 0.35, 50: 0.35}.items():
        off |= (from_easter == offset) & draw.chance(share)
    for _ in range(_MOST_HOLIDAYS):
        off |= (day_of_year == draw.uniform(2, 350).astype(int)) & draw.chance(0.55)
        in_its_week = np.abs(day_of_year - draw.uniform(10, 340).astype(int)) <= 3
        off |= in_its_week & (dates.day_of_week == 0) & draw.chance(0.3)
    for year in (_LUNAR_YEAR, _LUNAR_YEAR, DAYS_A_YEAR + 9):
        off |= ((np.arange(len(dates)) + draw.uniform(0, year)) % year < draw.uniform(1, 3)) & draw.chance(0.25)
    return off


def _over_steps(draw: Randomness, daily: Float[ndarray, "system 1 day"], first_day: int) -> Course:
    """The mean of a daily effect over each step."""
    day, part = np.divmod(np.append(draw.days, draw.days[-1] + draw.step) - first_day, 1)
    day = day.astype(int)
    so_far = np.cumsum(daily, axis=-1)[..., day] - (1 - part) * daily[..., day]
    return np.diff(so_far, axis=-1) / draw.step
