"""What happens between the ward and the file: noise, slips, copied figures, gaps and late starts.

Here the steps are the periods that are reported.
"""

import numpy as np
from jaxtyping import Bool
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_YEAR, SATURDAY
from bayesbed.members.simulation.randomness import Course, Randomness
from bayesbed.members.simulation.rhythms import weekday

type Mask = Bool[ndarray, "#system #site #step"]


def miscounted(draw: Randomness, occupied: Course) -> Course:
    """With small errors at every count, and now and then a part left out or counted twice."""
    blur = draw.noise(draw.uniform(0, 0.2)) * draw.sometimes(0.45, 0.05, 0.7) * draw.varied(0.5)
    counted = occupied + blur * np.sqrt(occupied / max(draw.step, 1) ** 0.5)  # they partly cancel over a long period
    if draw.step == 1:
        weekend = weekday(draw.days) >= SATURDAY
        counted *= 1 - weekend * (draw.sometimes(0.12, 0.02, 0.25) * draw.varied(0.6)).clip(max=0.7)
    slipped = _at_random(draw, draw.sometimes(0.45, 0.0005, 0.015) * draw.varied(0.7))
    sizes = np.broadcast_to(draw.between(0.08, 0.6), draw.shape)[slipped]
    counted[slipped] *= np.exp(sizes * draw.rng.normal(-0.5, 1, len(sizes)))
    return np.maximum(counted, 0)


def copied(draw: Randomness, counted: Course) -> Course:
    """With some figures repeated from the report before."""
    stale = _at_random(draw, draw.sometimes(0.2, 0.005, 0.12) * draw.varied(0.8))
    if draw.step == 1:
        stale |= (weekday(draw.days) >= SATURDAY) & draw.chance(0.06) & (draw.by_site() < draw.uniform(-1, 3))
    fresh = np.maximum.accumulate(np.where(stale, 0, np.arange(len(draw.days))), axis=-1)
    return np.take_along_axis(counted, fresh, -1)


def unreported(draw: Randomness) -> Mask:
    """Odd reports, spells, weekends or whole summers are missing, and systems and sites begin late."""
    length = len(draw.days)
    missing = _at_random(draw, draw.sometimes(0.3, 0.002, 0.12))
    missing |= draw.rng.random((draw.systems, 1, length)) < draw.sometimes(0.2, 0.002, 0.06)
    missing |= spell(draw, 0.25, common=True) | spell(draw, 0.1) | spell(draw, 0.1)
    if draw.step == 1:
        missing |= (weekday(draw.days) >= SATURDAY) & draw.chance(0.04)
    if 1 <= draw.step < 10:
        since_autumn = (draw.days - draw.uniform(275, 340) - draw.days // DAYS_A_YEAR % 3 * 4) % DAYS_A_YEAR
        missing |= (since_autumn > draw.uniform(85, 210)) & draw.chance(0.08)
    late_site = (draw.by_site() > 1.5) * draw.rng.random((draw.systems, draw.sites, 1))
    begins = np.maximum(draw.chance(0.15) * draw.uniform(0, 0.8), late_site * 0.8)
    return missing | (np.arange(length) < begins * length)


def spell(draw: Randomness, share: float, common: bool = False) -> Mask:
    """One run of steps, of up to a fifth of the record, at a share of the sites or of the systems."""
    length = len(draw.days)
    start, lasting, struck = draw.rng.random((3, draw.systems, 1 if common else draw.sites, 1))
    since = np.arange(length) - start * length
    return (struck < share) & (since >= 0) & (since < (length / 5) ** lasting)


def reported_flow(draw: Randomness, patients: Course) -> Course:
    """Admissions or discharges, which often miss transfers, come a period late, or count a share that drifts."""
    patients = np.where(draw.chance(0.15), np.roll(patients, 1, axis=-1), patients)
    patients = np.where(draw.chance(0.06), patients[:, :, ::-1], patients)
    share = np.where(draw.chance(0.5), draw.between(0.5, 1.3) * draw.varied(0.15), 1)
    share = share * np.exp(
        draw.drift(draw.between(10, 300) * draw.step, draw.uniform(0.2, 0.9)) * draw.sometimes(0.5, 0.03, 0.3)
    )
    if draw.step == 1:  # a weekend's patients are entered late
        share = share * np.exp(
            np.cos(2 * np.pi * (draw.days / 7 + draw.uniform(0, 1))) * draw.sometimes(0.3, 0.05, 0.4)
        )
    blur = draw.noise(draw.uniform(0, 0.3)) * draw.sometimes(0.5, 0.2, 1.2)
    return np.round(np.maximum(patients * share + blur * np.sqrt(patients * share), 0))


def reported_capacity(draw: Randomness, beds: Course, occupied: Course) -> Course:
    """The true beds, or a figure that strays from them, or staffed beds that merely follow the patients."""
    strays = np.exp(draw.drift(draw.between(5, 200) * draw.step, draw.uniform(0, 0.5)) * draw.between(0.02, 0.2))
    start = occupied[..., :1]
    lately = start + draw.smoothed(occupied - start, draw.between(0.2, 10) * draw.step)
    staffed = (lately + np.sqrt(lately.clip(0))) * draw.uniform(1, 1.3) * np.sqrt(strays)
    return np.where(draw.chance(0.4), beds, np.ceil(np.where(draw.chance(0.5), beds * strays, staffed)))


def _at_random(draw: Randomness, share: Course) -> Mask:
    return draw.rng.random(draw.shape, np.float32) < share
