"""The geometry of a fan chart. The page's template turns it into SVG, so it prints without any script."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from bayesbed.core.forecast import Forecast, level

WIDTH, HEIGHT = 640, 250
LEFT, RIGHT, TOP, BOTTOM = 52, 604, 12, 224
_BANDS = {"95": 0.025, "80": 0.1, "50": 0.25}


@dataclass(frozen=True)
class Chart:
    history: str
    dots: list[tuple[float, float]]  # observations without a neighbour to draw a line to
    median: str
    bands: dict[str, str]
    capacity: str
    capacity_y: float | None
    origin_x: float
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    readings: list[tuple[float, str]]  # what to say when the pointer is near each x


def fan_chart(forecast: Forecast, row: int, past: pd.Series, full: np.ndarray, show: Callable[[float], str]) -> Chart:
    """`past` ends at the origin. `full` is the chance of being above capacity in each period."""
    quantiles, capacity, dates = (forecast.quantiles[row], forecast.capacity[row], past.index.append(forecast.dates))
    drawn = np.concatenate([past.to_numpy(), level(quantiles, 0.025), level(quantiles, 0.975), capacity])
    low, high = np.nanmin(drawn), np.nanmax(drawn)
    whole = forecast.unit == "beds" and high >= 2
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high if high > low else low + 1)
    x = np.linspace(LEFT, RIGHT, len(dates)).round(1)
    now = len(past) - 1

    def y(values: np.ndarray) -> np.ndarray:
        return (BOTTOM - (values - ticks[0]) / (ticks[-1] - ticks[0]) * (BOTTOM - TOP)).round(1)

    def from_origin(probability: float) -> np.ndarray:
        return y(np.append(forecast.latest[row], level(quantiles, probability)))

    bands = {
        name: _path(np.r_[x[now:], x[now:][::-1]], np.r_[from_origin(tail), from_origin(1 - tail)[::-1]]) + "Z"
        for name, tail in _BANDS.items()
    }
    readings = [f"{date:%d %b %Y}: {'no report' if np.isnan(value) else show(value)}" for date, value in past.items()]
    for date, own, chance in zip(forecast.dates, quantiles, full, strict=True):
        middle, lower, upper = (show(float(level(own, p))) for p in (0.5, 0.025, 0.975))
        above = "" if np.isnan(chance) else f"; over capacity: {percent(chance)}"
        readings.append(f"{date:%d %b %Y}: about {middle}, 95% between {lower} and {upper}{above}")
    seen, heights = np.pad(past.notna().to_numpy(), 1), y(past.to_numpy())
    pattern = "%d %b" if forecast.period in ("day", "week") else "%b %Y"
    stride = max(len(dates) // 6, 1)
    return Chart(
        history=_path(x[: now + 1], heights),
        dots=[(x[i], heights[i]) for i in np.flatnonzero(seen[1:-1] & ~seen[2:] & ~seen[:-2])],
        median=_path(x[now:], from_origin(0.5)),
        bands=bands,
        capacity=_path(np.append(LEFT, x[now + 1 :]), y(np.append(capacity[0], capacity))),
        capacity_y=None if np.isnan(capacity[0]) else float(y(capacity[:1])[0]),
        origin_x=x[now],
        x_ticks=[(x[i], dates[i].strftime(pattern)) for i in range(now % stride, len(dates), stride)],
        y_ticks=[(height, show(tick)) for height, tick in zip(y(np.asarray(ticks)), ticks, strict=True)],
        readings=list(zip(x.tolist(), readings, strict=True)),
    )


def percent(chance: float) -> str:
    """A chance from a finite sample is never quite 0 or 1."""
    return "–" if np.isnan(chance) else "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"


def _path(x: np.ndarray, y: np.ndarray) -> str:
    """An SVG path that lifts the pen over gaps."""
    starts = np.append(True, np.isnan(y[:-1]))
    return "".join(f"{'LM'[int(s)]}{a:g} {b:g}" for a, b, s in zip(x, y, starts, strict=True) if not np.isnan(b))
