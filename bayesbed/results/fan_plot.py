"""A forecast as a matplotlib figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesbed.core.distribution import level
from bayesbed.core.errors import InputError, listing

TAILS = (0.025, 0.1, 0.25)  # of the 95%, 80% and 50% bands
_MOST_SITES = 12
_COLUMNS = 3


def shown_periods(horizon: int) -> int:
    """How much history a chart shows before its forecast."""
    return max(3 * horizon, 24)


def fan_plot(forecast: Any, sites: Sequence[str] | str | None) -> Any:
    import matplotlib.pyplot as plt

    chosen = [sites] if isinstance(sites, str) else list(sites or forecast.sites[:_MOST_SITES])
    if unknown := [site for site in chosen if site not in forecast.sites]:
        raise InputError(f"The forecast has no site {listing(unknown)}. It has {listing(forecast.sites, 20)}.")
    columns = min(len(chosen), _COLUMNS)
    rows = -(-len(chosen) // columns)
    size = (max(4.4 * columns, 7), 2.8 * rows + 0.6)
    figure, grid = plt.subplots(rows, columns, figsize=size, squeeze=False, layout="constrained")
    for axes, site in zip(grid.flat, chosen, strict=False):
        _draw(axes, forecast, forecast.sites.index(site))
    for axes in grid.flat[len(chosen) :]:
        axes.remove()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.supylabel(f"{forecast.unit} (simulated data)" if forecast.simulated else forecast.unit)
    plt.close(figure)  # or a notebook would show it twice
    return figure


def _draw(axes: Any, forecast: Any, row: int) -> None:
    import matplotlib.dates

    past = forecast.past.tail(shown_periods(len(forecast.dates)))
    quantiles = np.where(forecast.scheduled[row, :, None], forecast.quantiles[row], np.nan)
    axes.plot(past.dates(), past.values[row], color="0.15", marker=".", markersize=2, label="reported")
    axes.plot(forecast.dates, level(quantiles, 0.5), color="C0", label="median, with 50%, 80% and 95% bands")
    for tail in TAILS:
        axes.fill_between(
            forecast.dates, level(quantiles, tail), level(quantiles, 1 - tail), color="C0", alpha=0.2, lw=0
        )
    capacity = np.append(past.extras["capacity"][row], forecast.capacity[row])
    if np.isfinite(capacity).any():
        axes.step(past.dates().append(forecast.dates), capacity, "C3--", where="mid", label="capacity")
    if forecast.scenario:
        axes.plot(forecast.dates, level(forecast.scenario.quantiles[row], 0.5), color="C1", label="scenario")
    axes.set_title(forecast.sites[row], parse_math=False)
    axes.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))
