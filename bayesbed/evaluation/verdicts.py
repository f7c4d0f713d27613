"""The checks of `diagnose`. Each can fail, and says in words what it found."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray
from scipy import stats

from bayesbed.bma.record import Record

_LEVEL = 0.002  # each test's chance of a false alarm
_OUTLIER = 6  # widths; errors are cut off there, so that one slip cannot condemn a member
_BIAS = 0.75  # widths; a smaller mean error is not worth an alarm, however certain
_SLOPE = 0.25  # outcomes follow a sound member with slope 1, a shuffled one with 0, and a negated one with −1
_USEFUL_SLOPE = 0.5  # under this, a member does worse than the last value
_FEWEST_BLOCKS = 4
_COVERAGES = (50, 80, 95, 99)
_TOLERANCE = (0.1, 0.08, 0.05, 0.025)  # a miss of no more than this passes, however many values show it
_PIT_BINS = 10
_CONFLICT = 10  # of log likelihood; a parameter that its prior leaves free gains under 5 all but once in 600


class Check(NamedTuple):
    check: str
    value: float
    passed: bool
    finding: str = ""  # in words, if it did not pass


def member_checks(record: Record) -> list[Check]:
    """Each member against the outcomes, over the whole record, in units of the members' widths."""
    site, place, step = np.nonzero(np.isfinite(record.y))
    cells = (site, place, step)
    blocks = np.unique(site * len(record) + place // record.horizon, return_inverse=True)[1]
    if blocks.max(initial=0) + 1 < _FEWEST_BLOCKS:
        return []
    width = record.pooled_width[cells]
    y = np.clip(record.y[cells] / width, -_OUTLIER, _OUTLIER)
    members = np.clip(record.X[cells].T / width, -_OUTLIER, _OUTLIER)
    return [_member_check(name, x, y, blocks) for name, x in zip(record.names, members, strict=True) if x.any()]


def _member_check(
    name: str, x: Float[ndarray, " row"], y: Float[ndarray, " row"], blocks: Int[ndarray, " row"]
) -> Check:
    label = f"member {name}"
    bias = float(np.mean(x - y))
    if abs(bias) > _BIAS and _surely_positive(np.sign(bias) * (x - y), blocks):
        return Check(label, bias, False, f"{name} is biased: it forecasts too {'high' if bias > 0 else 'low'}")
    x, y = x - x.mean(), y - y.mean()
    slope = float(x @ y / max(x @ x, 1e-12))
    if slope < -_SLOPE and _surely_positive(-x * y, blocks):
        return Check(label, slope, False, f"{name} points the wrong way: occupancy falls when it says rise")
    if slope < _SLOPE and _surely_positive(x * (_USEFUL_SLOPE * x - y), blocks):
        return Check(label, slope, False, f"{name} carries no information: its forecasts are unrelated to the outcomes")
    return Check(label, slope, True)


def _surely_positive(values: Float[ndarray, " row"], blocks: Int[ndarray, " row"]) -> bool:
    """By a t test on the totals of blocks, each a site's origins over one horizon."""
    totals = np.bincount(blocks, values)
    return bool(totals.mean() * np.sqrt(len(totals)) > totals.std(ddof=1) * stats.t.isf(_LEVEL, len(totals) - 1))


def calibration(observed: Float[ndarray, " row"], draws: Float[ndarray, "row draw"], seed: int) -> pd.DataFrame:
    """How many outcomes each central interval held, and the range that the forecast's own paths allow.

    Paths stand in for the outcomes, so the range reflects how sites and horizons move together. Ties are
    broken at random, so whole counts are judged fairly.
    """
    distance = np.abs(_ranks(observed, draws, seed) - 0.5)
    rows = []
    for coverage, tolerance in zip(_COVERAGES, _TOLERANCE, strict=True):
        nominal = coverage / 100
        held = (distance < nominal / 2).mean(0)
        low, high = np.quantile(held[1:], [_LEVEL, 1 - _LEVEL])
        rows.append((coverage, held[0], min(low, nominal - tolerance), min(max(high, nominal + tolerance), 1)))
    return pd.DataFrame(rows, columns=["interval", "covered", "covered_at_least", "covered_at_most"])


def _ranks(observed: Float[ndarray, " row"], draws: Float[ndarray, "row draw"], seed: int) -> Float[ndarray, "row _"]:
    """Of the outcome and then of each draw, among them all, between zero and one."""
    values = np.column_stack([observed, draws])
    order = np.lexsort((np.random.default_rng(seed).random(values.shape), values))
    return (order.argsort(1) + 0.5) / values.shape[1]


def pit_histogram(observed: Float[ndarray, " row"], draws: Float[ndarray, "row draw"], seed: int) -> pd.DataFrame:
    """The density of the outcomes' ranks in each tenth, and the band that holds 95% of the paths' own."""
    tenth = (_ranks(observed, draws, seed) * _PIT_BINS).astype(int)
    density = _PIT_BINS * np.array([(tenth == one).mean(0) for one in range(_PIT_BINS)])
    low, high = np.quantile(density[:, 1:], [0.025, 0.975], axis=1)
    middles = (np.arange(_PIT_BINS) + 0.5) / _PIT_BINS
    return pd.DataFrame({"density": density[:, 0], "low": low, "high": high}, middles)


def calibration_checks(table: pd.DataFrame) -> list[Check]:
    checks = []
    for interval, held, low, high in table.itertuples(index=False):
        shape = "narrow" if held < low else "wide"
        finding = f"the noise is wrong: the {interval}% intervals held {held:.0%} of later outcomes, so are too {shape}"
        checks.append(Check(f"{interval}% interval", held, bool(low <= held <= high), finding))
    return checks


def prior_checks(gains: dict[str, float]) -> list[Check]:
    """From the rise in log likelihood that freeing each parameter would bring."""
    return [
        Check(f"prior of {name}", gain, bool(gain < _CONFLICT), f"the prior of {name} conflicts with the data")
        for name, gain in gains.items()
    ]
