"""The weekly study's figures, drawn from its tables. They show the first site."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbed.core.panel import Panel
from bayesbed.outputs import plots
from bayesbed.outputs.description import describe_panel
from bayesbed.outputs.findings import Findings
from bayesbed.scoring.tables import REFERENCE

_TABLES = (
    "settings",
    "errors",
    "gain",
    "search_weights",
    "g_choices",
    "dm",
    "timing",
    "one_step",
    "scores",
    "transforms",
)


def write_study(panel: Panel, tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    describe_panel(panel).save(folder / "data")
    site = panel.sites[0]
    series, band = (tables[name].set_index(pd.DatetimeIndex(tables[name]["date"])) for name in ("one_step", "band"))
    drawn = [name for name in series.columns.drop(["date", "span", REFERENCE]) if "(" not in name]
    spans = {f"{site}: {name}, one step ahead": rows[drawn] for name, rows in series.groupby("span", sort=False)}
    errors = tables["errors"].query("span == 'test'").set_index("model")
    weights = {
        str(name): rows.set_index("member")["weight"] for name, rows in tables["search_weights"].groupby("model")
    }
    tests = tables["dm"].query("horizon == 1").pivot(index="first", columns="second", values="statistic")
    tests = tests.combine_first(-tests.T).reindex(index=errors.index, columns=errors.index)
    coverages = [name.removeprefix("low_") for name in band if name.startswith("low_")]
    shaded = {f"{c}% for an observation": (f"low_{c}", f"high_{c}") for c in coverages}
    figures: dict[str, Any] = {
        "fits": partial(plots.lines, spans, panel.unit),
        "weights": partial(plots.bars, weights),
        "errors": partial(plots.bars, {f"test {name.upper()}": errors[name] for name in ("rmse", "mae", "mape")}),
        "dm": partial(plots.matrix, tests, "Diebold-Mariano: below zero, the row is more accurate"),
        "interval": partial(plots.band, band, f"{site}: test span, one step ahead", shaded),
    }
    shown = {name: tables[name] for name in _TABLES if name in tables}
    words = ["scores.csv has the intervals' widths and coverage; dm.csv names the more accurate model of each pair."]
    Findings(shown, {}, figures, words, panel.simulated).save(folder)
