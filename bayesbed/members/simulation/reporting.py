"""What happens between the ward and the file: noise, slips, copied figures, gaps and late starts.

Here the dice's steps are the periods that are reported.
"""

import numpy as np
from jaxtyping import Bool
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_YEAR
from bayesbed.members.simulation.dice import Course, Dice
from bayesbed.members.simulation.rhythms import weekday

type Mask = Bool[ndarray, "#system #site #step"]

_SATURDAY = 5


def miscounted(dice: Dice, occupied: Course) -> Course:
    """With small errors at every count, and now and then a part left out or counted twice."""
    blur = dice.noise(dice.uniform(0, 0.2)) * dice.sometimes(0.45, 0.05, 0.7) * dice.varied(0.5)
    counted = occupied + blur * np.sqrt(occupied / max(dice.step, 1) ** 0.5)  # they partly cancel over a long period
    if dice.step == 1:
        weekend = weekday(dice.days) >= _SATURDAY
        counted *= 1 - weekend * (dice.sometimes(0.12, 0.02, 0.25) * dice.varied(0.6)).clip(max=0.7)
    slipped = _at_random(dice, dice.sometimes(0.45, 0.0005, 0.015) * dice.varied(0.7))
    sizes = np.broadcast_to(dice.between(0.08, 0.6), dice.shape)[slipped]
    counted[slipped] *= np.exp(sizes * dice.rng.normal(-0.5, 1, len(sizes)))
    return np.maximum(counted, 0)


def copied(dice: Dice, counted: Course) -> Course:
    """With some figures repeated from the report before."""
    stale = _at_random(dice, dice.sometimes(0.2, 0.005, 0.12) * dice.varied(0.8))
    if dice.step == 1:
        stale |= (weekday(dice.days) >= _SATURDAY) & dice.chance(0.06) & (dice.by_site() < dice.uniform(-1, 3))
    fresh = np.maximum.accumulate(np.where(stale, 0, np.arange(len(dice.days))), axis=-1)
    return np.take_along_axis(counted, fresh, -1)


def unreported(dice: Dice) -> Mask:
    """Odd reports, spells, weekends or whole summers are missing, and systems and sites begin late."""
    length = len(dice.days)
    missing = _at_random(dice, dice.sometimes(0.3, 0.002, 0.12))
    missing |= dice.rng.random((dice.systems, 1, length)) < dice.sometimes(0.2, 0.002, 0.06)
    missing |= spell(dice, 0.25, common=True) | spell(dice, 0.1) | spell(dice, 0.1)
    if dice.step == 1:
        missing |= (weekday(dice.days) >= _SATURDAY) & dice.chance(0.04)
    if 1 <= dice.step < 10:
        since_autumn = (dice.days - dice.uniform(275, 340) - dice.days // DAYS_A_YEAR % 3 * 4) % DAYS_A_YEAR
        missing |= (since_autumn > dice.uniform(85, 210)) & dice.chance(0.08)
    late_site = (dice.by_site() > 1.5) * dice.rng.random((dice.systems, dice.sites, 1))
    begins = np.maximum(dice.chance(0.15) * dice.uniform(0, 0.8), late_site * 0.8)
    return missing | (np.arange(length) < begins * length)


def spell(dice: Dice, share: float, common: bool = False) -> Mask:
    """One run of steps, of up to a fifth of the record, at a share of the sites or of the systems."""
    length = len(dice.days)
    start, lasting, struck = dice.rng.random((3, dice.systems, 1 if common else dice.sites, 1))
    since = np.arange(length) - start * length
    return (struck < share) & (since >= 0) & (since < (length / 5) ** lasting)


def reported_flow(dice: Dice, patients: Course) -> Course:
    """Admissions or discharges, which often miss transfers, come a period late, or count something else."""
    patients = np.where(dice.chance(0.15), np.roll(patients, 1, axis=-1), patients)
    patients = np.where(dice.chance(0.06), patients[:, :, ::-1], patients)
    share = np.where(dice.chance(0.5), dice.between(0.5, 1.3) * dice.varied(0.15), 1)
    blur = dice.noise(dice.uniform(0, 0.3)) * dice.sometimes(0.5, 0.2, 1.2)
    return np.round(np.maximum(patients * share + blur * np.sqrt(patients * share), 0))


def reported_capacity(dice: Dice, beds: Course, occupied: Course) -> Course:
    """The true beds, or a figure that strays from them, or staffed beds that merely follow the patients."""
    strays = np.exp(dice.drift(dice.between(5, 200) * dice.step, dice.uniform(0, 0.5)) * dice.between(0.02, 0.2))
    start = occupied[..., :1]
    lately = start + dice.smoothed(occupied - start, dice.between(0.2, 10) * dice.step)
    staffed = (lately + np.sqrt(lately.clip(0))) * dice.uniform(1, 1.3) * np.sqrt(strays)
    return np.where(dice.chance(0.4), beds, np.ceil(np.where(dice.chance(0.5), beds * strays, staffed)))


def _at_random(dice: Dice, share: Course) -> Mask:
    return dice.rng.random(dice.shape, np.float32) < share
