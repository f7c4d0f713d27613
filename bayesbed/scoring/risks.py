"""Were the stated chances right? Brier scores and reliability, for the events that a forecast headlines."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.panel import Panel
from bayesbed.results.risk import Paths, events

type Chances = Mapping[str, Float[ndarray, " site"]]  # by event, at any time in the horizon

_BINS = (0, 0.05, 0.2, 0.5, 0.8, 0.95, 1)
_COLUMNS = ["site", "origin", "event", "probability", "happened"]


def stated(paths: Paths) -> Chances:
    """Of being full, and of passing each of the usual thresholds. None is stated without a capacity."""
    return {name: paths.chance(threshold) for name, threshold in events().items()}


def outcomes(panel: Panel, origin: int, horizon: int, sites: Sequence[str], chances: Chances) -> pd.DataFrame:
    """Beside the stated chances, what happened, against capacity as it then was. The horizon must have passed."""
    rows = panel.rows(sites)
    ahead = slice(origin + 1, origin + 1 + horizon)
    values = np.where(rows[:, None] >= 0, panel.values[rows, ahead], np.nan)
    happened = stated(Paths(values[..., None], panel.capacity(len(panel))[rows, ahead, None], np.isfinite(values)))
    keys = {"site": sites, "origin": panel.dates(np.array([origin]))[0]}
    tables = [
        pd.DataFrame(keys | {"event": name, "probability": chances[name], "happened": happened[name]}).dropna()
        for name in happened
        if name in chances and origin + horizon < len(panel)
    ]
    return joined(tables)


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    empty = pd.DataFrame(columns=_COLUMNS).astype({"probability": float, "happened": float})
    return pd.concat([table for table in tables if len(table)] or [empty], ignore_index=True)


def brier(table: pd.DataFrame) -> pd.DataFrame:
    """By event. `brier_base_rate` is the score of always stating each site's own frequency, known in hindsight."""
    base_rate = table.groupby(["event", "site"])["happened"].transform("mean")
    errors = {"brier": table["probability"], "brier_base_rate": base_rate}
    table = table.assign(**{name: (chance - table["happened"]) ** 2 for name, chance in errors.items()})
    return _means(table, ["event"], ["probability", "happened", *errors])


def reliability(table: pd.DataFrame) -> pd.DataFrame:
    """By event and range of stated chance: the mean chance, and how often the event then happened."""
    labels = [f"{low:.0%} to {high:.0%}" for low, high in pairwise(_BINS)]
    ranges = pd.cut(table["probability"], _BINS, labels=labels, include_lowest=True)
    return _means(table.assign(stated=ranges), ["event", "stated"], ["probability", "happened"])


def _means(table: pd.DataFrame, keys: list[str], columns: list[str]) -> pd.DataFrame:
    groups = table.groupby(keys, observed=True)
    return groups[columns].mean().assign(n=groups.size()).reset_index()[[*keys, "n", *columns]]
