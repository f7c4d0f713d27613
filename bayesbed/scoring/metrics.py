"""Proper scores for single forecasts. Quantiles and samples lie along the last axis."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Real
from numpy import ndarray

type Cells = Real[ndarray, "*#cell"]


class Parts(NamedTuple):
    """An interval score in its three parts. Overprediction is the penalty for a forecast that was too high."""

    dispersion: Cells
    overprediction: Cells
    underprediction: Cells

    @property
    def total(self) -> Cells:
        return self.dispersion + self.overprediction + self.underprediction


def interval_score(y: Cells, lower: Cells, upper: Cells, coverage: float | Cells) -> Parts:
    """(u − l) + (2/α)(l − y)₊ + (2/α)(y − u)₊, with α = 1 − coverage (Gneiting and Raftery 2007)."""
    penalty = 2 / (1 - coverage)
    return Parts(
        np.where(np.isnan(y), np.nan, upper - lower),
        penalty * np.maximum(lower - y, 0),
        penalty * np.maximum(y - upper, 0),
    )


def wis(y: Cells, quantiles: Real[ndarray, "*#cell level"], levels: Float[ndarray, " level"]) -> Parts:
    """The weighted interval score (Bracher et al. 2021), for levels symmetric about a median."""
    middle = len(levels) // 2
    alpha = 2 * levels[: middle + 1]
    weight = np.append(alpha[:-1] / 2, 0.25) / (middle + 0.5)
    parts = interval_score(
        y[..., None], quantiles[..., : middle + 1], quantiles[..., ::-1][..., : middle + 1], 1 - alpha
    )
    return Parts(*(part @ weight for part in parts))


def crps_samples(y: Cells, samples: Real[ndarray, "*#cell sample"]) -> Cells:
    """mean|x − y| − ½·mean|x − x′| over all pairs of samples."""
    count = samples.shape[-1]
    spread = np.sort(samples, axis=-1) @ (2 * np.arange(1, count + 1) - count - 1) / count**2
    return np.abs(samples - y[..., None]).mean(-1) - spread


def covered(y: Cells, lower: Cells, upper: Cells) -> Cells:
    """1 inside the closed interval, 0 outside, NaN where y is missing."""
    return np.where(np.isnan(y + lower), np.nan, (lower <= y) & (y <= upper))
