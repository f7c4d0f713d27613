"""The built-in examples: simulated patients, admitted at random and staying for random times."""

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.members.simulation.flow import one_by_one


def example(name: str = "psychiatric", seed: int = 0) -> pd.DataFrame:
    """A simulated tidy table. Every site has "(simulated)" in its name.

    "psychiatric" is 867 weekly means at one hospital, with a pandemic trough. "icu" is two years of
    daily counts at six intensive care units, through epidemic waves.
    """
    if name not in ("psychiatric", "icu"):
        raise InputError(f"There is no example {name!r}. Choose 'psychiatric' or 'icu'.")
    return (_psychiatric if name == "psychiatric" else _icu)(np.random.default_rng(seed))


def _wander(rng: np.random.Generator, days: int, every: int, size: float) -> Float[ndarray, " day"]:
    knots = np.arange(0, days + every, every)
    return np.exp(np.interp(np.arange(days), knots, rng.normal(0, size, len(knots))))


def _psychiatric(rng: np.random.Generator) -> pd.DataFrame:
    weeks, warm_up = 867, 700
    days = pd.date_range(end=pd.Timestamp("2008-01-06") + pd.Timedelta(weeks=weeks - 1), periods=7 * weeks + warm_up)
    pandemic = {"2020-03-15": 1, "2020-04-01": 0.17, "2020-09-15": 0.3, "2021-02-15": 0.68, "2021-05-15": 0.42}
    pandemic |= {"2021-10-01": 0.85, "2022-03-01": 1}
    demand = np.interp(
        days.to_julian_date(), pd.DatetimeIndex(list(pandemic)).to_julian_date(), list(pandemic.values())
    )
    season = 1 + 0.06 * np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 150) / 365.25)
    rate = 11.67 * demand * season * _wander(rng, len(days), 300, 0.035)
    beds = one_by_one(rng, rate, mean_stay=45, shape=1.3).occupied
    weekly = beds[warm_up:].reshape(weeks, 7).mean(1).round(2)
    site = "Psychiatric hospital (simulated)"
    return pd.DataFrame({"date": days[warm_up + 6 :: 7], "site": site, "occupied": weekly, "capacity": 620.0})


def _icu(rng: np.random.Generator) -> pd.DataFrame:
    warm_up, tables = 60, []
    days = pd.date_range(end="2023-12-31", periods=730 + warm_up)
    time, weekday = np.arange(len(days)), np.where(days.day_of_week < 5, 1.1, 0.75)
    for name, beds in {"North": 60, "South": 42, "East": 30, "West": 24, "Central": 90, "Rural": 8}.items():
        peaks = [(110, 0.5), (260, 0.25), (430, 0.6), (620, 0.2), (800, 0.55)]
        waves = sum(height * np.exp(-0.5 * ((time - day - rng.normal(0, 7)) / 24) ** 2) for day, height in peaks)
        rate = 0.6 * beds / 7 * (weekday + waves) * _wander(rng, len(days), 120, 0.05)
        occupied = one_by_one(rng, rate, mean_stay=7, shape=1.5).occupied[warm_up:].astype(float)
        columns = {"site": f"{name} ICU (simulated)", "occupied": occupied, "capacity": float(beds)}
        tables.append(pd.DataFrame({"date": days[warm_up:], **columns}))
    return pd.concat(tables, ignore_index=True)
