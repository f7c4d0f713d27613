"""Simulated hospital systems of every temperament. They teach the networks what a short history cannot."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_YEAR, Calendar
from bayesbed.core.panel import Panel
from bayesbed.members.simulation import demand, reporting
from bayesbed.members.simulation.dice import Course, Dice
from bayesbed.members.simulation.flow import Flow, in_cohorts, one_by_one
from bayesbed.members.simulation.rhythms import rhythms

_STEPS_A_LONG_PERIOD = 3  # a week, month or quarter is simulated in this many steps
_WARM_UP = 20  # periods that are simulated and not shown
_EPIDEMIC_SHARE = 0.27
_FEW_ARRIVALS = 4  # a step; up to here it is quick to follow each patient
_NO_LIMIT = 1e9


class _Wards(NamedTuple):
    occupied: Course
    admitted: Course
    discharged: Course
    beds: Course


def random_systems(calendar: Calendar, systems: int, sites: int, whole: bool, seed: int) -> Panel:
    """Hospital systems of `sites` wards each, stacked, that report occupancy alone: as counts if `whole`."""
    rng = np.random.default_rng(seed)
    length = round(0.75 * calendar.frequency.usual_record)
    return replace(simulate(rng, calendar, np.full(systems, whole), sites, length), extras={})


def simulate(
    rng: np.random.Generator, calendar: Calendar, whole: Bool[ndarray, " system"], sites: int, length: int
) -> Panel:
    """Systems that begin on a random real date. Some also give their capacity, admissions and discharges."""
    begins = pd.Timestamp("1990") + pd.Timedelta(days=int(rng.integers(int(30 * DAYS_A_YEAR))))
    start = int(calendar.number(pd.DatetimeIndex([begins]))[0])
    period = DAYS_A_YEAR / calendar.per_year
    first_day = (calendar.dates(np.array([start]))[0] - pd.Timestamp(0)) / pd.Timedelta(days=1)
    steps = 1 if calendar.frequency.cycles else _STEPS_A_LONG_PERIOD
    if steps > 1 and rng.random() < 0.65:  # the date names the period's last day
        first_day -= period - 1
    days = first_day + np.arange(-_WARM_UP * steps, length * steps) * period / steps
    dice = Dice(rng, len(whole), sites, days)

    counts = whole[:, None, None]
    averaged = (steps > 1) & (~counts | dice.chance(0.4))
    wards = _Wards(*(part.reshape(*dice.shape[:2], -1, steps)[:, :, _WARM_UP:] for part in _wards(dice, averaged)))
    wards = _Wards(
        np.where(averaged, wards.occupied.mean(-1), wards.occupied[..., -1]),
        wards.admitted.sum(-1),
        wards.discharged.sum(-1),
        wards.beds.mean(-1),
    )
    columns = _report(replace(dice, days=days[_WARM_UP * steps :: steps]), wards, counts, averaged)
    stacked = {name: column.reshape(-1, length) for name, column in columns.items()}
    names = tuple(f"{i} (simulated)" for i in range(len(whole) * sites))
    return Panel(names, calendar, start, stacked.pop("occupied"), stacked)


def _wards(dice: Dice, averaged: Bool[ndarray, "system 1 1"]) -> _Wards:
    """Draw each ward's size, length of stay, demand and beds, and let the patients flow."""
    infectious = dice.chance(_EPIDEMIC_SHARE * (1 if 1 <= dice.step < 5 else 0.2))
    only_infection = infectious & dice.chance(0.7)
    size = np.where(dice.chance(0.65), dice.between(4, 1500), dice.between(100, 1500)) * (1 + only_infection)
    size = (size * dice.varied(dice.uniform(0.3, 1.2))).clip(0.5, 20_000)
    stay = _stay(dice, infectious)
    usual = size * np.exp(demand.establishment(dice))
    usual = np.where(reporting.spell(dice, 0.02), usual * 1e-3, usual)  # closed

    # Large sites are sums of many wards, and so are steadier.
    excitable = (size / 100) ** -0.12 * dice.varied(0.25)
    need = demand.fluctuations(dice) * excitable + demand.seasons(dice) + demand.disruptions(dice)
    # A waiting list keeps a ward's intake even, as is usual where stays are long.
    waiting_list = dice.chance(min(0.15 + dice.step / 30, 0.6)) & ~only_infection
    need = np.exp(np.where(waiting_list, need * dice.between(0.12, 0.7), need).clip(-3, 2))
    share = np.where(only_infection, 1, dice.between(0.08, 1))
    rows = infectious.ravel()
    if rows.any():
        waves = np.exp(demand.epidemic(dice.some(int(rows.sum())))) * share[rows]
        need[rows] = np.where(only_infection[rows], waves * np.sqrt(need[rows]), need[rows] + waves)

    full = dice.chance(0.25) & ~only_infection
    headroom = np.where(full, dice.uniform(-0.06, 0.12), dice.uniform(0.1, 0.6)) + 0.04 * dice.by_site()
    beds = _beds(dice, usual * (1 + headroom) + np.sqrt(usual) * dice.uniform(0, 1), need)
    managed = dice.sometimes(0.55, 0.2, 3) * ~only_infection * dice.varied(0.3)
    pressure = np.minimum(managed, 0.7 / -np.expm1(-dice.step / stay))  # any more would overshoot within a step

    # A mean over many stays is steadier than the few counts that stand for it here, so count smaller parts.
    parts = np.where(averaged, np.maximum(dice.step / stay / 2, 1) * dice.between(1, 4), 1)
    parts = parts * np.where(averaged & waiting_list, dice.between(1, 8), 1)
    rhythm = rhythms(dice)
    rate = usual * parts * need * np.exp(rhythm.admitting) * dice.step / stay
    hazard = np.exp(rhythm.discharging) * dice.step / stay
    flow = _flow(dice, rate, hazard, usual * parts, pressure, np.where(full, beds * parts, _NO_LIMIT))
    return _Wards(flow.occupied / parts, flow.admitted / parts, flow.discharged / parts, beds)


def _stay(dice: Dice, infectious: Bool[ndarray, "system 1 1"]) -> Course:
    """The mean stay in days. Emergency departments report by the hour, and long-stay wards by the quarter."""
    acute = dice.between(2.5, 12)
    other = dice.between(0.15, 1.2) if dice.step < 1 else dice.between(12, 60 + 8 * dice.step)
    other_share = 0.7 if dice.step < 1 else min(0.13 + dice.step / 60, 0.6)
    stay = np.where(infectious, dice.between(5, 16), np.where(dice.chance(other_share), other, acute))
    return stay * dice.varied(0.2)


def _beds(dice: Dice, wanted: Course, need: Course) -> Course:
    """Beds are reviewed now and then. Some systems also open and close them as demand moves."""
    reviewed = dice.events(dice.between(0.5, 50)) != 0
    latest = np.maximum.accumulate(reviewed * np.arange(len(dice.days)), axis=-1)
    flexed = 1 + dice.smoothed(need - 1, dice.between(2, 30)) * dice.sometimes(0.5, 0.1, 0.7)
    return np.ceil(np.take_along_axis(wanted * flexed, latest, -1))


def _flow(dice: Dice, rate: Course, hazard: Course, usual: Course, pressure: Course, beds: Course) -> Flow:
    """Most patients stay briefly and some for long. In small, open wards each has a stay of their own."""
    long_share = dice.uniform(0, 0.55)  # of the occupied beds
    longer = dice.between(2, 7)
    shorter = (1 - long_share) / (1 - long_share / longer)  # keeps the mean stay

    def by_ward(course: Course) -> ndarray:
        return np.broadcast_to(course, dice.shape).reshape(-1, len(dice.days)).T

    rates = np.stack([by_ward(rate * (1 - long_share / longer)), by_ward(rate * long_share / longer)], axis=1)
    hazards = np.stack([by_ward(hazard / shorter), by_ward(hazard / longer)], axis=1)
    flow = in_cohorts(dice.rng, rates, hazards, by_ward(usual).copy(), by_ward(pressure)[0], by_ward(beds).copy())
    flow = Flow(*(part.reshape(dice.shape) for part in flow))

    stay = 1 / hazard.mean(-1)
    small = (rate.mean(-1) < _FEW_ARRIVALS) & (stay > 2) & (stay < _WARM_UP / 2)
    unlimited = (pressure[..., 0] == 0) & (beds[..., 0] == _NO_LIMIT)
    shapes = dice.between(0.8, 3).ravel()
    for ward in zip(*np.nonzero(small & unlimited & dice.chance(0.4)[..., 0]), strict=True):
        for part, own in zip(flow, one_by_one(dice.rng, rate[ward], stay[ward], shapes[ward[0]]), strict=True):
            part[ward] = own
    return flow


def _report(
    dice: Dice, wards: _Wards, counts: Bool[ndarray, "system 1 1"], averaged: Bool[ndarray, "system 1 1"]
) -> dict[str, Course]:
    """The columns of the file. A system gives patients, percentages of its beds, or some other rate."""
    percent = dice.chance(0.04) | (~counts & (~averaged | dice.chance(0.15)) & dice.chance(0.7))
    other_rate = np.where(~counts & ~percent & (~averaged | dice.chance(0.1)), dice.between(0.03, 3), 1)
    unit = np.where(percent, 100 / wards.beds, other_rate)
    occupied = reporting.miscounted(dice, wards.occupied)
    capped = (wards.occupied <= wards.beds + 1).all(-1, keepdims=True) | (percent & dice.chance(0.7))
    occupied = reporting.copied(dice, np.where(capped, np.minimum(occupied, wards.beds), occupied) * unit)
    missing = reporting.unreported(dice)
    capacity = np.where(percent, wards.beds, reporting.reported_capacity(dice, wards.beds, wards.occupied))
    flows_given = dice.chance(0.3) & ~percent & ~missing
    return {
        "occupied": np.where(missing, np.nan, np.where(counts, np.round(occupied), occupied)),
        "capacity": np.where(dice.chance(0.35), capacity * unit, np.nan),
        "admissions": np.where(flows_given & dice.chance(0.95), reporting.reported_flow(dice, wards.admitted), np.nan),
        "discharges": np.where(flows_given & dice.chance(0.5), reporting.reported_flow(dice, wards.discharged), np.nan),
    }
