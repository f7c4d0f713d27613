"""A user's own forecasts, for a backtest to score beside ours."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.core.files import unguarded
from bayesbed.core.options import option
from bayesbed.core.panel import Panel
from bayesbed.reading import dates, numbers
from bayesbed.reading.cells import as_text
from bayesbed.reading.description import Description
from bayesbed.reading.read import Source
from bayesbed.reading.sites import site_key
from bayesbed.reading.sources import load
from bayesbed.scoring.tables import FORECAST, SCORED_LEVELS, Scorecard

type Rivals = Source | Sequence[Source] | Mapping[str, Source]

_HUB_NAMES = {"location": "site", "reference_date": "origin", "target_end_date": "date", "output_type_id": "quantile"}
_COLUMNS = "origin, horizon or date, value, and if need be site and quantile"


def read_rivals(
    rivals: Rivals, panel: Panel, origins: Int[ndarray, " origin"], horizon: int
) -> dict[str, Float[ndarray, "site origin horizon level"]]:
    """By name, at SCORED_LEVELS, with NaN where a file has no forecast."""
    if not isinstance(rivals, Mapping):
        sources = rivals if isinstance(rivals, list | tuple) else [rivals]
        names = [str(own) if isinstance(own, str | Path) else f"yours {i + 1}" for i, own in enumerate(sources)]
        rivals = dict(zip(names, sources, strict=True))
    found = {}
    for name, source in rivals.items():
        try:
            found[name] = _quantiles(_rows(source, panel), len(panel.sites), origins, horizon)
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


def _rows(source: Source, panel: Panel) -> pd.DataFrame:
    """site, origin and step as positions in the panel; quantile and value."""
    table = load(source, Description()).table()
    if table.has("output_type"):
        table = table.filtered(("output_type=quantile",))
    columns = {_HUB_NAMES.get(name.lower(), name.lower()): table.column(j) for j, name in enumerate(table.names)}
    lacks_sites = "site" not in columns and len(panel.sites) > 1
    if lacks_sites or not ({"origin", "value"} <= columns.keys() and {"horizon", "date"} & columns.keys()):
        raise InputError(f"It needs the columns {_COLUMNS}. It has {listing(table.names)}.")

    def position(name: str) -> Int[ndarray, " row"]:
        return panel.calendar.number(pd.DatetimeIndex(dates.parse(columns[name]).values)) - panel.start

    def number(name: str) -> Float[ndarray, " row"]:
        return numbers.parse(columns[name], None, table.dialect.separator, count=False).values

    origin = position("origin")
    if "date" in columns:  # a hub's reference date may itself be forecast
        origin = np.minimum(origin, pd.Series(position("date")).groupby(origin).transform("min").to_numpy() - 1)
    rows = pd.DataFrame({"site": 0, "origin": origin, "quantile": 0.5, "value": number("value")})
    rows["step"] = (
        position("date") - origin if "date" in columns else np.nan_to_num(number("horizon")).astype(int)
    ) - 1
    if "quantile" in columns:
        rows["quantile"] = number("quantile")
        if not rows["quantile"].between(0, 1).all():
            raise InputError("A quantile is a probability, such as 0.975.")
    if "site" in columns:
        known = {site_key(site): row for row, site in enumerate(panel.sites)}
        names = [site_key(unguarded(as_text(cell))) for cell in columns["site"].distinct]
        rows["site"] = columns["site"].spread(np.array([known.get(name, -1) for name in names]))
    return rows


def _quantiles(
    rows: pd.DataFrame, sites: int, origins: Int[ndarray, " origin"], horizon: int
) -> Float[ndarray, "site origin horizon level"]:
    """Between its levels a forecast is interpolated, and beyond them held. One value alone stands for every level."""
    rows = rows.assign(origin=pd.Index(origins).get_indexer(rows["origin"]))
    rows = rows[(rows["site"] >= 0) & (rows["origin"] >= 0) & rows["step"].between(0, horizon - 1)].dropna()
    if rows.empty:
        raise InputError(
            "None of its sites, origins and horizons are the backtest's. An origin is the last date observed."
        )
    keys = ["site", "origin", "step"]
    if rows.duplicated([*keys, "quantile"]).any():
        raise InputError("It has two values for one site, origin, horizon and quantile.")
    quantiles = np.full((sites, len(origins), horizon, len(SCORED_LEVELS)), np.nan)
    table = rows.pivot(index=keys, columns="quantile", values="value")
    levels = table.columns.to_numpy(float)
    for cell, values in zip(table.index, table.to_numpy(), strict=True):
        given = np.isfinite(values)
        quantiles[cell] = np.interp(SCORED_LEVELS, levels[given], np.sort(values[given]))
    return quantiles
