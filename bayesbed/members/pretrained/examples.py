"""TrainingSet for pretraining, cut from simulated hospital systems and from nothing else."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.calendar import Calendar, FrequencyName
from bayesbed.core.spec import MAX_HORIZON
from bayesbed.members.pretrained.inputs import MOST_OTHER_SITES, Predictors, SiteBlock, calendar_facts, farthest
from bayesbed.members.pretrained.series import Series, View, at
from bayesbed.members.simulation.wards import simulate
from bayesbed.past.history import History

HORIZONS = 6  # to an example
# One round of simulations. Daily and weekly returns are the commonest, and have the most to learn.
ROUND: tuple[FrequencyName, ...] = (
    *("daily", "weekly", "daily", "quarterly", "daily", "weekly"),
    *("monthly", "daily", "hourly", "daily", "weekly", "monthly"),
)
_WARDS = 340  # to a simulation of a thousand periods; shorter ones have more
_SITES = (1, 1, 2, 4, 4, 7, MOST_OTHER_SITES + 1)  # to a system
_MIXED_SHARE = 0.2  # of the systems, those that hold strangers
_MOST_ORIGINS = 60
_LONG_SHARE = 0.2  # of the horizons, those drawn from the whole range
_EARLY_SHARE = 0.06  # of the origins, those drawn from the first few weeks


class TrainingSet(NamedTuple):
    inputs: Predictors
    target: Float[ndarray, "row horizon"]  # in usual steps from the base; NaN where unknown


def simulated_examples(name: FrequencyName, seed: tuple[int, ...]) -> TrainingSet:
    """About 15,000 examples in half precision, from a few hundred new wards."""
    rng = np.random.default_rng(seed)
    calendar = _calendar(name, rng)
    sites = int(rng.choice(_SITES))
    length = round(calendar.frequency.usual_record * rng.uniform(0.6, 1.7))
    systems = round(_WARDS * (1000 / length) ** 0.45 / sites)
    whole = rng.random(systems) < (0.8 if calendar.frequency.cycles else 0.4)
    panel = simulate(rng, calendar, whole, sites, length)

    count = min(round(1.3 * length**0.54), _MOST_ORIGINS)
    early = rng.random(count) < _EARLY_SHARE
    origins = np.where(early, rng.integers(1, min(40, length // 2), count), rng.integers(3, length - 1, count))
    horizons = _horizons(rng, calendar.frequency.horizon, min(farthest(panel), MAX_HORIZON), length - 1 - origins)
    # The screen is slow and only makes gaps, so wild entries are left in, as for a user who turns it off.
    view = View(Series(History(panel, screen=False)), origins, horizons)

    block = SiteBlock.of(view)
    neighbours = _regrouped(rng, systems, sites)
    others = []
    for share in block.shares():
        by_system = share[:, neighbours]
        others.append(np.empty_like(share))
        others[-1][:, neighbours] = by_system.sum(2, keepdims=True) - by_system
    inputs = block.inputs(others, calendar_facts(panel, origins, horizons), following=np.ones((1, 1, 1)))
    target = (at(view.series.rooted, view.targets) - block.baseline.base) / block.baseline.scale
    usable = np.isfinite(target).any(-1)
    return TrainingSet(
        Predictors(*(part[usable].astype(np.float16) for part in inputs)), target[usable].clip(-200, 200)
    )


def _regrouped(rng: np.random.Generator, systems: int, sites: int) -> Int[ndarray, "system site"]:
    """The sites that are reported together. Some change places, as a file may hold wards with nothing in common."""
    rows = np.arange(systems * sites).reshape(systems, sites)
    strangers = (rng.random((systems, 1)) < _MIXED_SHARE) & (rng.random(rows.shape) < 0.4)
    rows[strangers] = rng.permutation(rows[strangers])
    return rows


def _calendar(name: FrequencyName, rng: np.random.Generator) -> Calendar:
    stride = Calendar(name).frequency.stride
    return Calendar(name, int(rng.integers(stride)), int(rng.choice([1, 31])))


def _horizons(rng: np.random.Generator, usual: int, longest: int, room: ndarray) -> ndarray:
    """Mostly up to the usual horizon, and never past the end of the record."""
    shape = (len(room), HORIZONS)
    near_end, far_end = (np.minimum(limit, room)[:, None] for limit in (usual, longest))
    near = rng.random(shape) * near_end
    far = near_end * (far_end / near_end) ** rng.random(shape)
    return np.minimum(np.where(rng.random(shape) < _LONG_SHARE, far, near).astype(int) + 1, room[:, None])
