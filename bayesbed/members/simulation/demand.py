"""What moves a ward's demand, from days to decades. Each course is on the log scale.

The ranges are the prior that the pretrained member learns. benchmarks/simulator.py sets them beside real wards.
"""

import numpy as np
from jaxtyping import Float
from numpy import ndarray
from scipy.signal import lfilter

from bayesbed.core.calendar import DAYS_A_YEAR
from bayesbed.members.simulation.randomness import Course, Randomness

_HARMONICS = 10
_WAVES_A_YEAR = 4  # at most
_MID_JANUARY = 15
_SOUTHERN_SHARE = 0.15  # of systems, whose winter is in July


def establishment(draw: Randomness) -> Course:
    """The size of the service: it wanders, follows trends, and is reorganised. Beds follow it."""
    years = DAYS_A_YEAR
    restless = draw.varied(draw.uniform(0.1, 0.7))
    memory = draw.between(0.5 * years, 15 * years)
    wander = draw.drift(memory, draw.uniform(0, 0.7) ** 1.5) * np.sqrt(memory / years / 2) * draw.between(0.018, 0.15)
    slope = draw.drift(draw.between(0.2 * years, 8 * years), draw.uniform(0, 0.85) ** 1.5)
    slope *= draw.sometimes(0.65, 0.01, 0.22)
    policy = draw.sometimes(0.5, 0.005, 0.09) * np.where(draw.chance(0.6), -1, 1) * (1 + 0.7 * draw.by_site())
    trend = np.cumsum(slope * restless + policy, axis=-1) * draw.step / years
    changes = draw.events(draw.sometimes(0.65, 0.05, 1.5))
    changes = changes * np.abs(changes) * draw.between(0.02, 0.22)
    reorganised = draw.smoothed(draw.fading(changes, draw.between(years, 50 * years)), draw.between(0.3, 40))
    course = (wander + reorganised) * restless + trend
    return (course - course.mean(-1, keepdims=True)).clip(-3, 2)


def fluctuations(draw: Randomness) -> Course:
    """Busy and quiet spells that pass: over hours and days, over weeks, and over months."""
    mood = np.exp(draw.drift(draw.between(15, 300), draw.uniform(0.2, 0.8)) * draw.uniform(0, 0.5))
    days = draw.drift(draw.between(0.2, 4), draw.uniform(0, 0.75), mood) * draw.sometimes(0.8, 0.02, 0.2)
    weeks = draw.drift(draw.between(5, 40), draw.uniform(0.05, 0.9), mood) * draw.sometimes(0.8, 0.01, 0.12)
    months = draw.drift(draw.between(40, 400), draw.uniform(0.05, 0.9), mood) * draw.sometimes(0.8, 0.015, 0.18)
    swell = draw.smoothed(months, draw.between(4, 40))
    return days + weeks + np.where(draw.chance(0.4), swell, months)


def disruptions(draw: Randomness) -> Course:
    """Shifts that undo themselves: an outbreak or building work at one site, a strike or a lockdown at all."""
    local = draw.passing(draw.events(draw.sometimes(0.5, 0.2, 4)), draw.between(3, 120)) * draw.between(0.04, 0.3)
    strikes = draw.events(draw.sometimes(0.4, 0.5, 5), common=True)
    brief = draw.passing(strikes, draw.between(0.7, 8)) * draw.between(0.05, 0.3)
    lockdowns = -np.abs(draw.events(draw.sometimes(0.2, 0.05, 0.4), common=True))
    lasting = draw.smoothed(draw.passing(lockdowns, draw.between(30, 400)), draw.between(2, 15))
    return local + (brief + lasting * draw.between(0.08, 0.5)) * draw.varied(0.4)


def pandemic(draw: Randomness) -> Course:
    """One shock in the whole record. It empties the wards within weeks, and waves follow for a year or two."""
    span = draw.days[-1] - draw.days[0]
    since = (draw.days - draw.days[0] - span * draw.uniform(0, 1)).clip(0)
    onset = -np.expm1(-since / draw.between(3, 20))
    first_wave = np.exp(-since / draw.between(30, 120))
    aftermath = np.exp(-((since / draw.between(250, 900)) ** 2))
    waves = draw.drift(draw.between(30, 120), draw.uniform(0.4, 0.9)) * draw.uniform(0.1, 0.35)
    lasting = (draw.uniform(-0.15, 0.3) + 0.15 * draw.by_site()) * draw.chance(0.65)
    course = first_wave + aftermath * (draw.uniform(0, 0.5) + waves) + lasting
    struck = draw.chance(min(span / DAYS_A_YEAR / 14, 0.55))
    return -onset * course * struck * draw.between(0.12, 0.7) * draw.varied(0.35)


def restructuring(draw: Randomness) -> Course:
    """Wards that close, reopen, or move to or from the site. Beds and patients go from one day to the next."""
    years = (draw.days[-1] - draw.days[0]) / DAYS_A_YEAR
    often = draw.sometimes(0.25, 0.3, 3) / years**0.7
    lasting = np.where(draw.chance(0.55), 20 * DAYS_A_YEAR, draw.between(40, 700))
    changes = draw.spells(often, lasting)
    sizes = np.sign(changes) * (0.3 + np.abs(changes)) * draw.between(0.1, 0.7) * (1.5 if draw.step == 1 else 1)
    return np.where(draw.chance(0.5), -np.abs(sizes), sizes).clip(-1.5, 1)


def seasons(draw: Randomness) -> Course:
    """A yearly shape that the sites mostly share, a lull in summer, and a winter that differs every year."""
    orders = np.arange(1, _HARMONICS + 1)
    angles = 2 * np.pi * orders[:, None] * (draw.days + draw.step / 2) / DAYS_A_YEAR
    basis = np.concatenate([np.cos(angles), np.sin(angles)])
    sizes = np.tile(orders ** -draw.uniform(0.7, 2), 2)
    common = draw.rng.standard_normal((draw.systems, 1, len(basis)))
    local = draw.rng.standard_normal((draw.systems, draw.sites, len(basis))) * draw.between(0.15, 1.2)
    shape = ((common + local) * sizes) @ basis * draw.sometimes(0.75, 0.005, 0.07)

    since_midwinter = draw.days - _MID_JANUARY - draw.chance(_SOUTHERN_SHARE) * DAYS_A_YEAR / 2
    winter = np.cos(2 * np.pi * (since_midwinter - draw.uniform(-15, 40)) / DAYS_A_YEAR)
    from_lull = (since_midwinter - draw.uniform(185, 220) + DAYS_A_YEAR / 2) % DAYS_A_YEAR - DAYS_A_YEAR / 2
    lull = np.exp(-0.5 * (from_lull / draw.between(10, 35)) ** 2)
    regular = winter * draw.sometimes(0.6, 0.01, 0.12) - lull * draw.sometimes(0.35, 0.03, 0.2)

    year, day = np.divmod(since_midwinter + DAYS_A_YEAR / 2, DAYS_A_YEAR)
    year = (year - year.min()).astype(int)
    early, severe = (np.take_along_axis(draws, year, -1) for draws in _by_year(draw, year.max() + 1))
    from_peak = day - DAYS_A_YEAR / 2 + early * draw.between(4, 28)
    influenza = np.exp(-0.5 * (from_peak / draw.between(10, 35)) ** 2 + 0.5 * severe) * draw.sometimes(0.45, 0.03, 0.4)

    strength = 1 + 0.25 * draw.drift(draw.between(200, 1000), draw.uniform(0.4, 0.9))
    return (shape + (regular + influenza) * draw.varied(0.35)) * strength


def _by_year(draw: Randomness, years: int) -> Float[ndarray, "2 system 1 year"]:
    return draw.rng.standard_normal((2, draw.systems, 1, years))


def epidemic(draw: Randomness) -> Course:
    """Admissions for an infection, which rise and fall many times over. Peaks are at about zero."""
    waves = np.where(draw.chance(0.5), _swings(draw), _outbreaks(draw))
    waves += draw.drift(draw.between(60, 400), draw.uniform(0.2, 0.7)) * draw.uniform(0.1, 0.5)
    ripples = draw.drift(draw.between(7, 30), draw.uniform(0.2, 0.95))
    waves += draw.smoothed(ripples, draw.between(2, 10)) * draw.between(0.05, 0.3)
    return waves.clip(-7, 1.5)


def _swings(draw: Randomness) -> Course:
    """Caution follows a wave and carelessness a lull, so the log rate is a damped oscillator pushed at random."""
    turns = np.exp(draw.step * (-1 / draw.between(25, 110) + 2j * np.pi / draw.between(100, 340))).ravel()
    pushes = draw.drift(draw.between(2, 8), draw.uniform(0.7, 0.99))
    swings = np.stack(
        [lfilter([1], [1, -2 * turn.real, abs(turn) ** 2], system) for turn, system in zip(turns, pushes, strict=True)]
    )
    swings *= draw.between(0.5, 1.4) / swings.std((1, 2), keepdims=True)
    swings -= 0.6 * np.logaddexp(0, swings - 1.5)  # hospitals fill, and people take care
    immunity = np.minimum((draw.days - draw.days[0]) / DAYS_A_YEAR * draw.sometimes(0.6, 0.2, 1.2), 3)
    return swings - immunity - 1


def _outbreaks(draw: Randomness) -> Course:
    """Separate waves over an endemic floor, each growing and dying away exponentially. Some come every winter."""
    rng = draw.rng
    yearly = draw.chance(0.35)
    interval = np.where(yearly, DAYS_A_YEAR, draw.between(DAYS_A_YEAR / _WAVES_A_YEAR, 260))
    count = int((draw.days[-1] - draw.days[0]) / interval.min(initial=DAYS_A_YEAR)) + 4
    shape = (draw.systems, 1, count)
    last_winter = draw.days[0] // DAYS_A_YEAR * DAYS_A_YEAR + draw.uniform(-45, 45)
    last_winter -= draw.chance(_SOUTHERN_SHARE) * DAYS_A_YEAR / 2
    first = np.where(yearly, last_winter, draw.days[0] - interval * draw.uniform(0, 1))
    jitter = np.where(yearly, draw.between(10, 45), 0.22 * interval) * rng.standard_normal(shape)
    lags = rng.standard_normal((draw.systems, draw.sites, count)) * draw.between(1.5, 12)
    peaks = first + interval * np.arange(count) + jitter + lags
    heights = rng.standard_normal(shape) * np.where(yearly, 0.5, 0.7) - 0.3
    heights -= ~yearly * np.minimum(np.arange(count) * draw.sometimes(0.6, 0.08, 0.4), 3)
    heights = heights + rng.standard_normal(lags.shape) * draw.between(0.1, 0.45)
    rise = draw.between(0.035, 0.11) * np.exp(rng.normal(0, 0.35, shape))
    fall = draw.between(0.022, 0.06) * np.exp(rng.normal(0, 0.25, shape))

    rate = np.broadcast_to(draw.between(0.002, 0.08), draw.shape)
    latest = ((draw.days - first) // interval).astype(int)
    for wave in (latest - 1, latest, latest + 1, latest + 2):
        peak, height, up, down = (
            np.take_along_axis(a, wave.clip(0, count - 1), -1) for a in (peaks, heights, rise, fall)
        )
        since = (draw.days - peak).clip(-400, 400)
        rate = rate + ((wave >= 0) & (wave < count)) * 2 * np.exp(height) / (np.exp(-up * since) + np.exp(down * since))
    return np.log(rate)
