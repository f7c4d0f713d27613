"""Figures drawn directly with matplotlib."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from matplotlib.figure import Figure
from numpy import ndarray


def _panels(count: int, columns: int = 3, size: tuple[float, float] = (4.2, 2.8)) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def lines(panels: Mapping[str, pd.DataFrame | pd.Series], y_label: str, columns: int = 1) -> Figure:
    """One panel for each table, and one line for each of its columns. "observed" is drawn in black."""
    figure, axes = _panels(len(panels), columns, (10 / columns**0.7, 3.2))
    for ax, (title, table) in zip(axes, panels.items(), strict=True):
        table = pd.DataFrame(table)
        for name, values in table.items():
            ax.plot(values, label=name, linewidth=1, **({"color": "black", "zorder": 3} if name == "observed" else {}))
        ax.set(title=title, xlabel=table.index.name or "", ylabel=y_label)
        ax.tick_params(axis="x", labelrotation=30 * (columns > 1))
        if table.shape[1] > 1:
            ax.legend(fontsize="small", ncols=2)
    return figure


def bars(panels: Mapping[str, pd.Series]) -> Figure:
    figure, axes = _panels(len(panels), size=(5, 1.2 + 0.25 * max(map(len, panels.values()))))
    for ax, (title, values) in zip(axes, panels.items(), strict=True):
        ax.barh(values.index[::-1], values.to_numpy()[::-1])
        ax.set_title(title)
    return figure


def partial_autocorrelations(panels: Mapping[str, tuple[Float[ndarray, " lag"], float]]) -> Figure:
    """Each panel has its values from lag 1, and the bound that white noise stays within."""
    figure, axes = _panels(len(panels), size=(6, 2.8))
    for ax, (title, (values, bound)) in zip(axes, panels.items(), strict=True):
        ax.vlines(np.arange(1, len(values) + 1), 0, values)
        ax.axhspan(-bound, bound, color="grey", alpha=0.25)
        ax.set(title=title, xlabel="lag", ylabel="partial autocorrelation")
    return figure


def pit_histograms(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Flat is calibrated, a U is too narrow, and a hump is too wide. Each table has a density, low and high by bin."""
    figure, axes = _panels(len(tables))
    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        edges = np.linspace(0, 1, len(table) + 1)
        ax.bar(table.index, table["density"], 1 / len(table), edgecolor="white")
        ax.stairs(table["high"], edges, baseline=table["low"], fill=True, color="grey", alpha=0.4, label="95% band")
        ax.axhline(1, color="black", linewidth=1)
        ax.set(title=title, xlabel="probability integral transform")
    axes[0].legend(fontsize="small")
    return figure


def matrix(table: pd.DataFrame, title: str) -> Figure:
    """Signed statistics, blue below zero and red above."""
    figure, (ax,) = _panels(1, size=(3 + 0.5 * len(table), 2.5 + 0.4 * len(table)))
    ax.imshow(table, cmap="RdBu_r", vmin=-6, vmax=6, aspect="auto")
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        if np.isfinite(value):
            ax.text(
                column,
                row,
                f"{value:.1f}",
                ha="center",
                va="center",
                size=8,
                color="white" if abs(value) > 4 else "black",
            )
    ax.set_xticks(range(table.shape[1]), table.columns, rotation=60, ha="right")
    ax.set_yticks(range(len(table)), table.index)
    ax.set_title(title)
    return figure


def band(table: pd.DataFrame, title: str, bands: Mapping[str, tuple[str, str]]) -> Figure:
    """ "observed" and "forecast", with shaded intervals given as pairs of columns."""
    figure = lines({title: table[["observed", "forecast"]]}, "occupancy")
    for label, (low, high) in bands.items():
        figure.axes[0].fill_between(
            table.index, table[low], table[high], alpha=0.25, color="C0", linewidth=0, label=label
        )
    figure.axes[0].legend(fontsize="small", ncols=2)
    return figure


def coverage(table: pd.DataFrame) -> Figure:
    """What each interval held, against the range that passes. A point outside its bar is a failed check."""
    figure, (ax,) = _panels(1, size=(6, 3.6))
    places = np.arange(len(table))
    low, held, high = (
        100 * (table[name] - table["interval"] / 100) for name in ("covered_at_least", "covered", "covered_at_most")
    )
    ax.vlines(places, low, high, color="lightgrey", linewidth=18, label="passes")
    ax.scatter(places, held, c=np.where((low <= held) & (held <= high), "C0", "C3"), zorder=3, label="held")
    ax.axhline(0, color="black", linewidth=1)
    ax.set_xticks(places, [f"{interval}%" for interval in table["interval"]])
    ax.set(xlabel="interval", ylabel="held minus stated, in points", xlim=(-0.5, len(table) - 0.5))
    ax.legend(fontsize="small", labelspacing=1.5, borderpad=1)
    return figure


def fans(table: pd.DataFrame, unit: str) -> Figure:
    """A row for each site and a column for each method, with one fan from each origin over what was observed."""
    cells = table.groupby(["site", "method"], sort=False)
    methods = list(table["method"].unique())
    figure, axes = _panels(cells.ngroups, len(methods), size=(4.6, 2.9))
    for row, (site, rows) in enumerate(table.groupby("site")):
        for ax, method in zip(axes[row * len(methods) :], methods, strict=False):
            fan_rows = rows[rows["method"] == method]
            for _, fan in fan_rows.groupby("origin"):
                ax.fill_between(fan["date"], fan["low"], fan["high"], color="C0", alpha=0.2)
                ax.fill_between(fan["date"], fan["mean_low"], fan["mean_high"], color="C1", alpha=0.7)
            ax.plot(fan_rows["date"], fan_rows["observed"], color="black", linewidth=1)
            ax.set(title=f"{site}: {method}", ylabel=unit)
            ax.title.set_size("medium")
            ax.sharey(axes[row * len(methods)])
            ax.tick_params(axis="x", labelrotation=30)
    figure.suptitle("95% intervals for the outcome (blue) and for the mean (orange), over what was observed")
    return figure
