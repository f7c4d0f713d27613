"""Patients arrive at random, stay for random times, and leave."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

_STEEPEST_PRESSURE = 1.5  # the most that crowding changes the log of the admission rate


class Census(NamedTuple):
    """occupiedₜ = occupiedₜ₋₁ + admittedₜ − dischargedₜ."""

    occupied: Int[ndarray, "*ward step"]
    admitted: Int[ndarray, "*ward step"]
    discharged: Int[ndarray, "*ward step"]


def one_by_one(rng: np.random.Generator, rate: Float[ndarray, " step"], mean_stay: float, shape: float) -> Census:
    """One ward that starts empty, with a gamma-distributed stay for each patient."""
    admitted = np.repeat(np.arange(len(rate)), rng.poisson(rate))
    discharged = admitted + 1 + rng.gamma(shape, (mean_stay - 0.5) / shape, len(admitted)).astype(int)
    arrivals, departures = (np.bincount(steps, minlength=len(rate))[: len(rate)] for steps in (admitted, discharged))
    return Census(np.cumsum(arrivals - departures), arrivals, departures)


def in_cohorts(
    rng: np.random.Generator,
    rate: Float[ndarray, "step kind ward"],
    hazard: Float[ndarray, "step kind ward"],
    usual: Float[ndarray, "step ward"],
    pressure: Float[ndarray, " ward"],
    beds: Float[ndarray, "step ward"],
) -> Census:
    """Many wards of any size, with kinds of patient that each arrive at a rate and leave by a hazard.

    A ward admits fewer when it holds more than `usual`, by the factor exp(−pressure · (occupied / usual − 1)),
    and turns away those for whom it has no bed.
    """
    leaving = -np.expm1(-hazard)
    staying_rate = rate * leaving / hazard  # of those who are still there at the end of their first step
    present = rng.poisson(np.minimum(rate[0] / hazard[0], beds[0] / len(rate[0])).clip(0))
    first = present.sum(0)
    occupied = np.empty(usual.shape, int)
    admitted = np.empty(usual.shape, int)
    for step in range(len(rate)):
        crowding = pressure * (present.sum(0) / usual[step] - 1)
        arrived = rng.poisson(staying_rate[step] * np.exp(-crowding.clip(-_STEEPEST_PRESSURE, _STEEPEST_PRESSURE)))
        present -= rng.binomial(present, leaving[step])
        free = np.maximum(beds[step] - present.sum(0), 0)
        for kind in arrived:
            np.minimum(kind, free, out=kind, casting="unsafe")
            free -= kind
        present += arrived
        occupied[step] = present.sum(0)
        admitted[step] = arrived.sum(0)
    admitted += rng.poisson((rate - staying_rate).sum(1).clip(0))  # in and out between two counts
    discharged = admitted - np.diff(occupied, axis=0, prepend=first[None])
    return Census(occupied.T, admitted.T, discharged.T)
