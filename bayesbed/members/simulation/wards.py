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
from bayesbed.members.simulation.flow import Census, in_cohorts, one_by_one
from bayesbed.members.simulation.randomness import Course, Randomness
from bayesbed.members.simulation.rhythms import open_share, rhythms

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


def simulate(
    rng: np.random.Generator, calendar: Calendar, whole: Bool[ndarray, " system"], sites: int, length: int
) -> Panel:
    """Systems that begin on a random real date. Some also give their capacity, admissions and discharges."""
    begins = pd.Timestamp("1990") + pd.Timedelta(days=int(rng.integers(int(30 * DAYS_A_YEAR))))
    start = int(calendar.number(pd.DatetimeIndex([begins]))[0])
    period = calendar.period_days
    first_day = (calendar.dates(np.array([start]))[0] - pd.Timestamp(0)) / pd.Timedelta(days=1)
    steps = 1 if calendar.frequency.cycles else _STEPS_A_LONG_PERIOD
    if steps > 1 and rng.random() < 0.65:  # the date names the period's last day
        first_day -= period - 1
    days = first_day + np.arange(-_WARM_UP * steps, length * steps) * period / steps
    draw = Randomness(rng, len(whole), sites, days)

    counts = whole[:, None, None]
    averaged = (steps > 1) & (~counts | draw.chance(0.4))
    wards = _Wards(*(part.reshape(*draw.shape[:2], -1, steps)[:, :, _WARM_UP:] for part in _wards(draw, averaged)))
    wards = _Wards(
        np.where(averaged, wards.occupied.mean(-1), wards.occupied[..., -1]),
        wards.admitted.sum(-1),
        wards.discharged.sum(-1),
        wards.beds.mean(-1),
    )
    columns = _report(replace(draw, days=days[_WARM_UP * steps :: steps]), wards, counts, averaged)
    stacked = {name: column.reshape(-1, length) for name, column in columns.items()}
    names = tuple(f"{i} (simulated)" for i in range(len(whole) * sites))
    return Panel(names, calendar, start, stacked.pop("occupied"), stacked)


def _wards(draw: Randomness, averaged: Bool[ndarray, "system 1 1"]) -> _Wards:
    """Draw each ward's size, length of stay, demand and beds, and let the patients flow."""
    infectious = draw.chance(_EPIDEMIC_SHARE * (1 if 1 <= draw.step < 5 else 0.2))
    only_infection = infectious & draw.chance(0.7)
    size = np.where(draw.chance(0.65), draw.between(4, 1500), draw.between(100, 1500)) * (1 + only_infection)
    size = (size * draw.varied(draw.uniform(0.3, 1.2))).clip(0.5, 20_000)
    stay = _stay(draw, infectious)
    usual = size * np.exp(demand.establishment(draw))
    usual = np.where(reporting.spell(draw, 0.02), usual * 1e-3, usual)  # closed

    # Large sites are sums of many wards, and so are steadier.
    excitable = (size / 100) ** -0.12 * draw.varied(0.25)
    # The weekly or monthly figures of general hospitals are often little but their seasons.
    regular = draw.chance(0.3 if draw.step > 1 else 0)
    unrest = demand.fluctuations(draw) * excitable + demand.disruptions(draw)
    need = unrest * np.where(regular, draw.uniform(0.2, 0.6), 1) + demand.seasons(draw) * (1 + 0.4 * regular)
    # A waiting list keeps a ward's intake even, as is usual where stays are long.
    waiting_list = draw.chance(min(0.15 + draw.step / 30, 0.6)) & ~only_infection
    need = np.exp(np.where(waiting_list, need * draw.between(0.12, 0.7), need).clip(-3, 2))
    share = np.where(only_infection, 1, draw.between(0.08, 1))
    rows = infectious.ravel()
    spared = draw.some_sites(0.2)  # a maternity ward beside the wards that take the infection
    ordinary = need.copy()
    if rows.any():
        waves = np.exp(demand.epidemic(draw.some(int(rows.sum())))) * share[rows]
        need[rows] = np.where(only_infection[rows], waves * np.sqrt(need[rows]), need[rows] + waves)
    need = np.where(spared, ordinary, need) * np.exp(demand.pandemic(draw) * ~only_infection)

    full = draw.chance(0.25) & ~only_infection
    headroom = np.where(full, draw.uniform(-0.06, 0.12), draw.uniform(0.1, 0.6)) + 0.04 * draw.by_site()
    beds = _beds(draw, usual * (1 + headroom) + np.sqrt(usual) * draw.uniform(0, 1), need)
    managed = draw.sometimes(0.55, 0.2, 3) * ~only_infection * draw.varied(0.3)
    pressure = np.minimum(managed, 0.7 / -np.expm1(-draw.step / stay))  # any more would overshoot within a step

    # A mean over many stays is steadier than the few counts that stand for it here, so count smaller parts.
    parts = np.where(averaged, np.maximum(draw.step / stay / 2, 1) * draw.between(1, 4), 1)
    parts = parts * np.where(averaged & waiting_list, draw.between(1, 8), 1)
    rhythm = rhythms(draw)
    rate = usual * parts * need * np.exp(rhythm.admitting) * draw.step / stay
    hazard = np.exp(rhythm.discharging) * draw.step / stay
    flow = _flow(draw, rate, hazard, usual * parts, pressure, np.where(full, beds * parts, _NO_LIMIT))
    kept = np.exp(demand.restructuring(draw))
    patients = kept / parts
    return _Wards(
        flow.occupied * patients * open_share(draw),
        flow.admitted * patients,
        flow.discharged * patients,
        np.ceil(beds * kept),
    )


def _stay(draw: Randomness, infectious: Bool[ndarray, "system 1 1"]) -> Course:
    """The mean stay in days. Emergency departments report by the hour, and long-stay wards by the quarter."""
    acute = draw.between(2.5, 12)
    other = draw.between(0.15, 1.2) if draw.step < 1 else draw.between(12, 60 + 8 * draw.step)
    other_share = 0.7 if draw.step < 1 else min(0.13 + draw.step / 60, 0.6)
    stay = np.where(infectious, draw.between(5, 16), np.where(draw.chance(other_share), other, acute))
    return stay * draw.varied(0.2)


def _beds(draw: Randomness, wanted: Course, need: Course) -> Course:
    """Beds are reviewed now and then. Some systems also open and close them as demand moves."""
    reviewed = draw.events(draw.between(0.5, 50)) != 0
    latest = np.maximum.accumulate(reviewed * np.arange(len(draw.days)), axis=-1)
    flexed = 1 + draw.smoothed(need - 1, draw.between(2, 30)) * draw.sometimes(0.5, 0.1, 0.7)
    return np.ceil(np.take_along_axis(wanted * flexed, latest, -1))


def _flow(draw: Randomness, rate: Course, hazard: Course, usual: Course, pressure: Course, beds: Course) -> Census:
    """Most patients stay briefly and some for long. In small, open wards each has a stay of their own."""
    long_share = draw.uniform(0, 0.55)  # of the occupied beds
    longer = draw.between(2, 7)
    shorter = (1 - long_share) / (1 - long_share / longer)  # keeps the mean stay

    def by_ward(course: Course) -> ndarray:
        return np.broadcast_to(course, draw.shape).reshape(-1, len(draw.days)).T

    rates = np.stack([by_ward(rate * (1 - long_share / longer)), by_ward(rate * long_share / longer)], axis=1)
    hazards = np.stack([by_ward(hazard / shorter), by_ward(hazard / longer)], axis=1)
    flow = in_cohorts(draw.rng, rates, hazards, by_ward(usual).copy(), by_ward(pressure)[0], by_ward(beds).copy())
    flow = Census(*(part.reshape(draw.shape) for part in flow))

    stay = 1 / hazard.mean(-1)
    small = (rate.mean(-1) < _FEW_ARRIVALS) & (stay > 2) & (stay < _WARM_UP / 2)
    unlimited = (pressure[..., 0] == 0) & (beds[..., 0] == _NO_LIMIT)
    shapes = draw.between(0.8, 3).ravel()
    for ward in zip(*np.nonzero(small & unlimited & draw.chance(0.4)[..., 0]), strict=True):
        for part, followed in zip(flow, one_by_one(draw.rng, rate[ward], stay[ward], shapes[ward[0]]), strict=True):
            part[ward] = followed
    return flow


def _report(
    draw: Randomness, wards: _Wards, counts: Bool[ndarray, "system 1 1"], averaged: Bool[ndarray, "system 1 1"]
) -> dict[str, Course]:
    """The columns of the file. A system gives patients, percentages of its beds, or some other rate."""
    percent = draw.chance(0.04) | (~counts & (~averaged | draw.chance(0.15)) & draw.chance(0.7))
    other_rate = np.where(~counts & ~percent & (~averaged | draw.chance(0.1)), draw.between(0.03, 3), 1)
    unit = np.where(percent, 100 / wards.beds, other_rate)
    occupied = reporting.miscounted(draw, wards.occupied)
    capped = (wards.occupied <= wards.beds + 1).all(-1, keepdims=True) | (percent & draw.chance(0.7))
    occupied = reporting.copied(draw, np.where(capped, np.minimum(occupied, wards.beds), occupied) * unit)
    missing = reporting.unreported(draw)
    capacity = np.where(percent, wards.beds, reporting.reported_capacity(draw, wards.beds, wards.occupied))
    flows_given = draw.chance(0.3) & ~percent & ~missing
    return {
        "occupied": np.where(missing, np.nan, np.where(counts, np.round(occupied), occupied)),
        "capacity": np.where(draw.chance(0.35), capacity * unit, np.nan),
        "admissions": np.where(flows_given & draw.chance(0.95), reporting.reported_flow(draw, wards.admitted), np.nan),
        "discharges": np.where(flows_given & draw.chance(0.5), reporting.reported_flow(draw, wards.discharged), np.nan),
    }
