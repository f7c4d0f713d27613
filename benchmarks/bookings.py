"""What bookings gain on simulated surgical wards: `python -m benchmarks.bookings`. No real schedule has been tried."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

import bayesbed
from bayesbed.core.distribution import LEVELS
from bayesbed.scoring.metrics import wis

NAME = "Surgical (simulated)"
HORIZON = 14
MEAN_STAY = 4.0
EMERGENCIES = 6  # a day
PLANNED = 10  # on a weekday, on average
CANCELLED = 0.05


@dataclass(frozen=True)
class SurgicalWard:
    """Emergencies come at random. The lists of planned patients are heavier or lighter from week to week."""

    seed: int

    @cached_property
    def days(self) -> pd.DatetimeIndex:
        return pd.date_range(end="2025-01-26", periods=364)

    @cached_property
    def ahead(self) -> pd.DatetimeIndex:
        return pd.date_range(self.days[-1], periods=HORIZON + 1)[1:]

    def schedule(self, days: pd.DatetimeIndex, rng: np.random.Generator) -> pd.DataFrame:
        weekly = rng.choice([0.3, 1.0, 1.0, 1.7], len(days) // 7).repeat(7)
        booked = rng.poisson(PLANNED * weekly * (days.day_of_week < 5))
        return pd.DataFrame({"date": days, "site": NAME, "admissions": booked})

    def usual_schedule(self, share: float) -> pd.DataFrame:
        booked = share * PLANNED * (self.ahead.day_of_week < 5)
        return pd.DataFrame({"date": self.ahead, "site": NAME, "admissions": booked})

    @cached_property
    def patients(self) -> pd.DataFrame:
        """Times are in days from the first count."""
        rng = np.random.default_rng(self.seed)
        return _admitted(self.schedule(self.days, rng)["admissions"].to_numpy(), CANCELLED, rng)

    def counts(self) -> pd.DataFrame:
        patients = self.patients
        day = np.ceil(patients["admitted"]).astype(int)
        flows = {"admissions": np.bincount(day), "planned": np.bincount(day, patients["planned"])}
        occupied = _in_at(patients, np.arange(len(self.days)))
        return pd.DataFrame({"date": self.days, "site": NAME, "occupied": occupied, "capacity": 90, **flows})

    def stays(self) -> pd.DataFrame:
        times = self.patients[["admitted", "discharged"]].apply(pd.to_timedelta, unit="D") + self.days[0]
        times = times.where(times <= self.days[-1]).apply(lambda column: column.dt.round("min"))
        return times.assign(ward=NAME, kind=np.where(self.patients["planned"], "planned", "emergency"))

    def futures(self, bookings: pd.DataFrame, cancelled: float = CANCELLED, count: int = 300) -> np.ndarray:
        """Occupancy, (future, day). Stays have no memory, so each of today's patients starts a new one."""
        rng = np.random.default_rng(self.seed + 1000)
        present = _in_at(self.patients, np.array([len(self.days) - 1]))[0]
        futures = []
        for _ in range(count):
            staying = (rng.exponential(MEAN_STAY, (present, 1)) > np.arange(1, HORIZON + 1)).sum(0)
            coming = _admitted(bookings["admissions"].to_numpy(int), cancelled, rng)
            futures.append(staying + _in_at(coming, np.arange(HORIZON)))
        return np.array(futures)


def _admitted(booked: np.ndarray, cancelled: float, rng: np.random.Generator) -> pd.DataFrame:
    planned = rng.binomial(booked, 1 - cancelled)
    day = np.concatenate([np.arange(len(booked)).repeat(n) for n in (planned, rng.poisson(EMERGENCIES, len(booked)))])
    admitted = day - rng.random(len(day))
    discharged = admitted + rng.exponential(MEAN_STAY, len(day))
    return pd.DataFrame(
        {"admitted": admitted, "discharged": discharged, "planned": np.arange(len(day)) < planned.sum()}
    )


def _in_at(patients: pd.DataFrame, days: np.ndarray) -> np.ndarray:
    admitted, discharged = (patients[name].to_numpy()[:, None] for name in ("admitted", "discharged"))
    return ((admitted <= days) & (discharged > days)).sum(0)


def main(wards: int = 30) -> None:
    warnings.simplefilter("ignore", bayesbed.BayesbedWarning)
    rows = []
    for ward in map(SurgicalWard, range(1, wards + 1)):
        bookings = ward.schedule(ward.ahead, np.random.default_rng(ward.seed + 500))
        futures = ward.futures(bookings)
        forecasts = {"the simulator itself": np.quantile(futures, LEVELS, axis=0).T}
        for name, booked in (("without bookings", None), ("with bookings", bookings)):
            options = {"admissions": "admissions", "planned": "planned", "bookings": booked}
            forecasts[name] = bayesbed.forecast(ward.counts(), **options).quantiles[0]
        for name, quantiles in forecasts.items():
            held = (quantiles[:, 1] <= futures) & (futures <= quantiles[:, -2])
            rows.append(
                (name, wis(futures, np.broadcast_to(quantiles, (*futures.shape, 23)), LEVELS).total.mean(), held.mean())
            )
    print(pd.DataFrame(rows, columns=["forecast", "wis", "coverage_95"]).groupby("forecast").mean().round(3))


if __name__ == "__main__":
    main()
