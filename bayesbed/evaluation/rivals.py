"""A user's own forecasts, for a backtest to score beside ours."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.core.panel import Panel
from bayesbed.members.outside.reading import forecast_rows
from bayesbed.reading.read import Source
from bayesbed.scoring.tables import FORECAST, SCORED_LEVELS, Scorecard

type Rivals = Source | Sequence[Source] | Mapping[str, Source]


def read_rivals(
    rivals: Rivals, panel: Panel, origins: Int[ndarray, " origin"], horizon: int
) -> dict[str, Float[ndarray, "site origin horizon level"]]:
    """By name, at SCORED_LEVELS, with NaN where a file has no forecast."""
    if not isinstance(rivals, Mapping):
        sources = rivals if isinstance(rivals, list | tuple) else [rivals]
        names = [str(one) if isinstance(one, str | Path) else f"yours {i + 1}" for i, one in enumerate(sources)]
        rivals = dict(zip(names, sources, strict=True))
    found = {}
    for name, source in rivals.items():
        try:
            found[name] = _quantiles(
                forecast_rows(source, panel, name)[0], len(panel.sites), origins + panel.start, horizon
            )
        except InputError as error:
            raise InputError(f"{option('against', name)}: {error}") from None
    return found


def enter_rivals(card: Scorecard, rivals: Mapping[str, Float[ndarray, "site origin horizon level"]]) -> None:
    """Each is scored where our forecast is. Where it covers only some of those cells, ours is also scored on them."""
    for name, quantiles in rivals.items():
        if name in card.cells:
            raise InputError(f"The name {name!r} is taken by one of the backtest's own models.")
        scored = np.isfinite(card.cells[FORECAST]["wis"])
        for place, origin in enumerate(card.origins.tolist()):
            rows = np.flatnonzero(scored[:, place].any(1))
            card.enter(name, origin, rows, quantiles[rows, place])
        lacking = np.isnan(quantiles[..., 0]) & scored
        if lacking.any():
            ours = {score: np.where(lacking, np.nan, cells) for score, cells in card.cells[FORECAST].items()}
            card.cells[f"{FORECAST}, where {name} has one"] = ours


def _quantiles(
    rows: pd.DataFrame, sites: int, origins: Int[ndarray, " origin"], horizon: int
) -> Float[ndarray, "site origin horizon level"]:
    """Between its levels a forecast is interpolated, and beyond them held. One value alone stands for every level."""
    rows = rows.assign(origin=pd.Index(origins).get_indexer(rows["origin"]), step=rows["step"] - 1)
    rows = rows[(rows["origin"] >= 0) & (rows["step"] < horizon)]
    if rows.empty:
        raise InputError(
            "None of its sites, origins and horizons are the backtest's. An origin is the last date observed."
        )
    keys = ["site", "origin", "step"]
    if rows.duplicated([*keys, "level"]).any():
        raise InputError("It has several models' forecasts. Give a file for each.")
    quantiles = np.full((sites, len(origins), horizon, len(SCORED_LEVELS)), np.nan)
    table = rows.pivot(index=keys, columns="level", values="value")
    levels = table.columns.to_numpy(float)
    for cell, values in zip(table.index, table.to_numpy(), strict=True):
        given = np.isfinite(values)
        quantiles[cell] = np.interp(SCORED_LEVELS, levels[given], np.sort(values[given]))
    return quantiles
