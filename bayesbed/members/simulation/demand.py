"""What moves a ward's demand, from days to decades. Each course is on the log scale.

The ranges are the prior that the pretrained member learns. benchmarks/simulator.py sets them beside real wards.
"""

import numpy as np
from jaxtyping import Float
from numpy import ndarray
from scipy.signal import lfilter

from bayesbed.core.calendar import DAYS_A_YEAR
from bayesbed.members.simulation.dice import Course, Dice

_HARMONICS = 10
_WAVES_A_YEAR = 4  # at most
_MID_JANUARY = 15
_SOUTHERN_SHARE = 0.15  # of systems, whose winter is in July


def establishment(dice: Dice) -> Course:
    """The size of the service: it wanders, follows trends, and is reorganised. Beds follow it."""
    years = DAYS_A_YEAR
    restless = dice.varied(dice.uniform(0.1, 0.7))
    memory = dice.between(0.5 * years, 15 * years)
    wander = dice.drift(memory, dice.uniform(0, 0.7) ** 1.5) * np.sqrt(memory / years / 2) * dice.between(0.018, 0.15)
    slope = dice.drift(dice.between(0.2 * years, 8 * years), dice.uniform(0, 0.7) ** 1.5) * dice.sometimes(
        0.6, 0.01, 0.17
    )
    policy = dice.sometimes(0.5, 0.005, 0.09) * np.where(dice.chance(0.6), -1, 1) * (1 + 0.7 * dice.by_site())
    trend = np.cumsum(slope * restless + policy, axis=-1) * dice.step / years
    changes = dice.events(dice.sometimes(0.65, 0.05, 1.5))
    changes = changes * np.abs(changes) * dice.between(0.02, 0.22)
    reorganised = dice.smoothed(dice.fading(changes, dice.between(years, 50 * years)), dice.between(0.3, 40))
    course = (wander + reorganised) * restless + trend
    return (course - course.mean(-1, keepdims=True)).clip(-3, 2)


def fluctuations(dice: Dice) -> Course:
    """Busy and quiet spells that pass: over hours and days, over weeks, and over months."""
    mood = np.exp(dice.drift(dice.between(15, 300), dice.uniform(0.2, 0.8)) * dice.uniform(0, 0.5))
    days = dice.drift(dice.between(0.2, 4), dice.uniform(0, 0.75), mood) * dice.sometimes(0.8, 0.02, 0.2)
    weeks = dice.drift(dice.between(5, 40), dice.uniform(0.05, 0.9), mood) * dice.sometimes(0.8, 0.01, 0.12)
    months = dice.drift(dice.between(40, 400), dice.uniform(0.05, 0.9), mood) * dice.sometimes(0.8, 0.015, 0.18)
    swell = dice.smoothed(months, dice.between(4, 40))
    return days + weeks + np.where(dice.chance(0.4), swell, months)


def disruptions(dice: Dice) -> Course:
    """Shifts that undo themselves: an outbreak or building work at one site, a strike or a lockdown at all."""
    local = dice.passing(dice.events(dice.sometimes(0.5, 0.2, 4)), dice.between(3, 120)) * dice.between(0.04, 0.3)
    strikes = dice.events(dice.sometimes(0.4, 0.5, 5), common=True)
    brief = dice.passing(strikes, dice.between(0.7, 8)) * dice.between(0.05, 0.3)
    lockdowns = -np.abs(dice.events(dice.sometimes(0.4, 0.05, 0.4), common=True))
    lasting = dice.smoothed(dice.passing(lockdowns, dice.between(30, 400)), dice.between(2, 15))
    return local + (brief + lasting * dice.between(0.08, 0.5)) * dice.varied(0.4)


def seasons(dice: Dice) -> Course:
    """A yearly shape that the sites mostly share, a lull in summer, and a winter that differs every year."""
    orders = np.arange(1, _HARMONICS + 1)
    angles = 2 * np.pi * orders[:, None] * (dice.days + dice.step / 2) / DAYS_A_YEAR
    basis = np.concatenate([np.cos(angles), np.sin(angles)])
    sizes = np.tile(orders ** -dice.uniform(0.7, 2), 2)
    common = dice.rng.standard_normal((dice.systems, 1, len(basis)))
    own = dice.rng.standard_normal((dice.systems, dice.sites, len(basis))) * dice.between(0.15, 1.2)
    shape = ((common + own) * sizes) @ basis * dice.sometimes(0.75, 0.005, 0.07)

    since_midwinter = dice.days - _MID_JANUARY - dice.chance(_SOUTHERN_SHARE) * DAYS_A_YEAR / 2
    winter = np.cos(2 * np.pi * (since_midwinter - dice.uniform(-15, 40)) / DAYS_A_YEAR)
    from_lull = (since_midwinter - dice.uniform(185, 220) + DAYS_A_YEAR / 2) % DAYS_A_YEAR - DAYS_A_YEAR / 2
    lull = np.exp(-0.5 * (from_lull / dice.between(10, 35)) ** 2)
    regular = winter * dice.sometimes(0.6, 0.01, 0.12) - lull * dice.sometimes(0.35, 0.03, 0.2)

    year, day = np.divmod(since_midwinter + DAYS_A_YEAR / 2, DAYS_A_YEAR)
    year = (year - year.min()).astype(int)
    early, severe = (np.take_along_axis(draws, year, -1) for draws in _by_year(dice, year.max() + 1))
    from_peak = day - DAYS_A_YEAR / 2 + early * dice.between(4, 28)
    influenza = np.exp(-0.5 * (from_peak / dice.between(10, 35)) ** 2 + 0.5 * severe) * dice.sometimes(0.45, 0.03, 0.4)

    strength = 1 + 0.25 * dice.drift(dice.between(200, 1000), dice.uniform(0.4, 0.9))
    return (shape + (regular + influenza) * dice.varied(0.35)) * strength


def _by_year(dice: Dice, years: int) -> Float[ndarray, "2 system 1 year"]:
    return dice.rng.standard_normal((2, dice.systems, 1, years))


def epidemic(dice: Dice) -> Course:
    """Admissions for an infection, which rise and fall many times over. Peaks are at about zero."""
    waves = np.where(dice.chance(0.5), _swings(dice), _outbreaks(dice))
    waves += dice.drift(dice.between(60, 400), dice.uniform(0.2, 0.7)) * dice.uniform(0.1, 0.5)
    ripples = dice.drift(dice.between(7, 30), dice.uniform(0.2, 0.95))
    waves += dice.smoothed(ripples, dice.between(2, 10)) * dice.between(0.05, 0.3)
    return waves.clip(-7, 1.5)


def _swings(dice: Dice) -> Course:
    """Caution follows a wave and carelessness a lull, so the log rate is a damped oscillator pushed at random."""
    turns = np.exp(dice.step * (-1 / dice.between(25, 110) + 2j * np.pi / dice.between(100, 340))).ravel()
    pushes = dice.drift(dice.between(2, 8), dice.uniform(0.7, 0.99))
    swings = np.stack(
        [lfilter([1], [1, -2 * turn.real, abs(turn) ** 2], own) for turn, own in zip(turns, pushes, strict=True)]
    )
    swings *= dice.between(0.5, 1.4) / swings.std((1, 2), keepdims=True)
    swings -= 0.6 * np.logaddexp(0, swings - 1.5)  # hospitals fill, and people take care
    immunity = np.minimum((dice.days - dice.days[0]) / DAYS_A_YEAR * dice.sometimes(0.6, 0.2, 1.2), 3)
    return swings - immunity - 1


def _outbreaks(dice: Dice) -> Course:
    """Separate waves over an endemic floor, each growing and dying away exponentially. Some come every winter."""
    rng = dice.rng
    yearly = dice.chance(0.35)
    interval = np.where(yearly, DAYS_A_YEAR, dice.between(DAYS_A_YEAR / _WAVES_A_YEAR, 260))
    count = int((dice.days[-1] - dice.days[0]) / interval.min(initial=DAYS_A_YEAR)) + 4
    shape = (dice.systems, 1, count)
    last_winter = dice.days[0] // DAYS_A_YEAR * DAYS_A_YEAR + dice.uniform(-45, 45)
    last_winter -= dice.chance(_SOUTHERN_SHARE) * DAYS_A_YEAR / 2
    first = np.where(yearly, last_winter, dice.days[0] - interval * dice.uniform(0, 1))
    jitter = np.where(yearly, dice.between(6, 25), 0.22 * interval) * rng.standard_normal(shape)
    lags = rng.standard_normal((dice.systems, dice.sites, count)) * dice.between(1.5, 12)
    peaks = first + interval * np.arange(count) + jitter + lags
    heights = rng.standard_normal(shape) * np.where(yearly, 0.35, 0.7) - 0.3
    heights -= ~yearly * np.minimum(np.arange(count) * dice.sometimes(0.6, 0.08, 0.4), 3)
    heights = heights + rng.standard_normal(lags.shape) * dice.between(0.1, 0.45)
    rise = dice.between(0.035, 0.11) * np.exp(rng.normal(0, 0.35, shape))
    fall = dice.between(0.022, 0.06) * np.exp(rng.normal(0, 0.25, shape))

    rate = np.broadcast_to(dice.between(0.002, 0.08), dice.shape)
    latest = ((dice.days - first) // interval).astype(int)
    for wave in (latest - 1, latest, latest + 1, latest + 2):
        peak, height, up, down = (
            np.take_along_axis(a, wave.clip(0, count - 1), -1) for a in (peaks, heights, rise, fall)
        )
        since = (dice.days - peak).clip(-400, 400)
        rate = rate + ((wave >= 0) & (wave < count)) * 2 * np.exp(height) / (np.exp(-up * since) + np.exp(down * since))
    return np.log(rate)
