"""The change that the calendar alone would bring, estimated from a site's earlier weeks and years."""

import numpy as np
import pandas as pd

from bayesbed.features.history import History, smooth

_YEARS = 8
_YEARLY_DECAY = 0.85


def _lagged(values: np.ndarray, lag: int, length: int) -> np.ndarray:
    """values[:, t − lag] for t below `length`, NaN where there is none."""
    padded = np.pad(values, ((0, 0), (lag, length)), constant_values=np.nan)
    return padded[:, :length]


def _centred_mean(values: np.ndarray, reach: int) -> np.ndarray:
    return pd.DataFrame(values.T).rolling(2 * reach + 1, center=True, min_periods=1).mean().to_numpy().T


def yearly_steps(history: History, horizon: int) -> np.ndarray:
    """The usual step into each period, up to `horizon` past the data: (site, time, 2).

    The first part is the sharp one (holidays), the second the slow one (winter). Calm and recent years
    count for more. A year is used only if it lies far enough back to be known at every origin that
    looks ahead to the period.
    """
    calendar, length = history.panel.calendar, len(history.panel) + horizon
    steps = history.steps
    sharp, slow = calendar.frequency.holiday_reach, calendar.frequency.winter_reach
    steps = np.clip(steps, -6 * history.scale, 6 * history.scale)
    drift = _centred_mean(steps, slow)
    parts = np.stack([_centred_mean(steps, sharp) - drift, drift], axis=-1)
    if slow == 0:
        parts[..., 0] = steps - smooth(steps, 4)
    calm = 1 / np.maximum(_centred_mean(np.abs(steps), 2 * slow), 0.7 * history.scale) ** 2
    total, (weight, years) = np.zeros((len(steps), length, 2)), np.zeros((2, len(steps), length))
    for year in range(1, _YEARS + 1):
        lag = round(year * calendar.per_year)
        if horizon + 2 * slow <= lag < length:
            then = np.stack([_lagged(parts[..., i], lag, length) for i in range(2)], axis=-1)
            seen = np.isfinite(then).all(-1)
            share = np.where(seen, _YEARLY_DECAY**year * np.nan_to_num(_lagged(calm, lag, length)), 0)
            total += share[..., None] * np.nan_to_num(then)
            weight += share
            years += seen
    return total / np.maximum(weight, 1e-300)[..., None] * (years / (years + 1.5))[..., None]


def weekday_profile(history: History) -> np.ndarray:
    """Each weekday's distance from its week's mean, as known at each time: (site, time, position mod 7)."""
    rooted = history.rooted
    sites, length = rooted.shape
    if history.panel.calendar.name != "daily":
        return np.broadcast_to(0.0, (sites, length, 7))
    # A day's distance from the centred week is known three days later.
    week = pd.DataFrame(rooted.T).rolling(7, min_periods=4).mean().to_numpy().T
    distance = np.clip(_lagged(rooted, 3, length) - week, -4 * history.scale, 4 * history.scale)
    on_weekday = np.where((np.arange(length)[:, None] - 3) % 7 == np.arange(7), distance[..., None], np.nan)
    weeks = np.cumsum(np.isfinite(on_weekday), axis=1)
    return np.nan_to_num(smooth(on_weekday, 16)) * weeks / (weeks + 3)
