"""Tables of forecasts, in our columns or the hubverse's, as points, quantiles or samples."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.core.files import unguarded
from bayesbed.core.notices import Notice
from bayesbed.core.options import option
from bayesbed.core.panel import Panel
from bayesbed.members.outside.forecasts import Forecasts, summarised
from bayesbed.reading.cells import dates, numbers
from bayesbed.reading.cells.column import Column, as_text
from bayesbed.reading.cells.sites import site_key
from bayesbed.reading.description import Description
from bayesbed.reading.read import Source
from bayesbed.reading.sources.loading import load

_OTHER_NAMES = {
    "model": "model_id",
    "location": "site",
    "origin_date": "reference_date",
    "forecast_date": "reference_date",
    "target_end_date": "date",
    "target_date": "date",
    "path": "sample",
    "draw": "sample",
}
_KINDS = ("quantile", "sample", "median", "mean", "point")  # of those that a forecast has, the first is used
_CELL = ["model", "site", "origin", "step"]
_COLUMNS = "origin, horizon or date, value, and if need be model_id, site and quantile or sample"
_SUFFIXES = (".csv", ".parquet")


def read_forecasts(sources: Source | Sequence[Source], panel: Panel) -> Forecasts:
    """Files, folders of files or data frames. Sites and dates are matched to the panel's.

    Without a column model_id, a file's forecasts take its name, and those in a folder take their own folder's.
    """
    tables, notices = [], []
    for name, source in _named(sources):
        try:
            rows, unknown = forecast_rows(source, panel, name)
        except InputError as error:
            raise InputError(
                f"{option('forecasts', str(source) if isinstance(source, str | Path) else name)}: {error}"
            ) from None
        tables.append(rows)
        notices += unknown
    rows = pd.concat(tables, ignore_index=True)
    if rows.empty:
        raise InputError(
            f"{option('forecasts')} has no forecast for a later date at any of the sites {listing(panel.sites)}. "
            "An origin is the last date observed."
        )
    if rows.duplicated([*_CELL, "level"]).any():
        raise InputError(f"{option('forecasts')} has a forecast in two files. Give each model its own model_id.")
    left_out = sorted(set(notices))
    text = f"The forecasts for {listing(left_out)} are not used, as the data has no such site."
    return Forecasts(summarised(rows, _CELL), panel.sites, (Notice("unknown site", text),) if left_out else ())


def _named(sources: Source | Sequence[Source]) -> list[tuple[str, Source]]:
    given = list(sources) if isinstance(sources, list | tuple) else [sources]
    named: list[tuple[str, Source]] = []
    for number, source in enumerate(given, 1):
        if not isinstance(source, str | Path):
            named.append(("yours" if len(given) == 1 else f"yours {number}", source))
        elif files := sorted(file for file in Path(source).rglob("*") if file.suffix in _SUFFIXES):
            named += [(file.parent.name, file) for file in files]
        else:
            named.append((Path(source).stem, source))
    return named


def forecast_rows(source: Source, panel: Panel, name: str) -> tuple[pd.DataFrame, list[str]]:
    """One row for each quantile of each forecast, and the names of the sites that the panel lacks.

    The columns are model, site (a row of the panel), origin (the number of a period), step, level and value.
    A point is the quantile at one half, and samples are the quantiles at their ranks.
    """
    table = load(source, Description()).table()
    columns = {_OTHER_NAMES.get(head.lower(), head.lower()): table.column(j) for j, head in enumerate(table.names)}
    dated = {"origin", "reference_date"} & columns.keys() and {"horizon", "date"} & columns.keys()
    if not dated or "value" not in columns or ("site" not in columns and len(panel.sites) > 1):
        raise InputError(f"It needs the columns {_COLUMNS}. It has {listing(table.names)}.")

    def number(column: str, wanted: ndarray | None = None) -> Float[ndarray, " row"]:
        cells = columns[column] if wanted is None else _only(columns[column], wanted)
        return numbers.parse(cells, None, table.dialect.separator, count=False).values

    if "output_type" in columns:
        kind = _mapped(columns["output_type"], lambda text: _KINDS.index(text) if text in _KINDS else -1)
    else:
        kind = np.full(
            len(columns["value"].codes),
            next((i for i, head in enumerate(_KINDS[:2]) if head in columns), _KINDS.index("point")),
        )
    kept = kind >= 0
    if "date" in columns:  # a hub's seasonal targets, such as the peak, have none
        kept &= _mapped(columns["date"], lambda text: text not in ("", "NA"))
    columns = {head: _only(column, kept) for head, column in columns.items()}
    kind = kind[kept]
    if "target" in columns and len(targets := _labels(columns["target"]).unique().tolist()) > 1:
        raise InputError(f"It has the targets {listing(targets)}. Keep the rows of the one that the data counts.")

    def period(column: str) -> Int[ndarray, " row"]:
        return panel.calendar.number(pd.DatetimeIndex(dates.parse(columns[column]).values))

    origin = period("origin" if "origin" in columns else "reference_date")
    step = period("date") - origin if "date" in columns else np.nan_to_num(number("horizon"), nan=-1).astype(int)
    if "origin" not in columns and (step == 0).any():  # the reference date is itself forecast
        origin, step = origin - 1, step + 1

    level = np.full(len(kind), 0.5)
    if (quantile := kind == _KINDS.index("quantile")).any():
        if not {"quantile", "output_type_id"} & columns.keys():
            raise InputError("Its quantiles need their levels, in a column output_type_id.")
        level[quantile] = number("quantile" if "quantile" in columns else "output_type_id", quantile)
        if not ((level >= 0) & (level <= 1)).all():
            raise InputError("A quantile is a probability, such as 0.975.")

    site, unknown = _site_rows(columns["site"], panel) if "site" in columns else (np.zeros(len(kind), int), [])
    model = _labels(columns["model_id"]) if "model_id" in columns else name
    rows = pd.DataFrame({"model": model, "site": site, "origin": origin, "step": step})
    rows = rows.assign(kind=kind, level=level, value=number("value"))
    return _as_quantiles(rows[(site >= 0) & (step > 0) & np.isfinite(rows["value"])]), unknown


def _only(column: Column, wanted: Bool[ndarray, " row"]) -> Column:
    if wanted.all():
        return column
    return Column(pd.Series(column.spread(np.array(column.distinct, object)), column.rows)[wanted], column.name)


def _labels(column: Column) -> pd.Categorical:
    codes, labels = pd.factorize(np.array([unguarded(as_text(cell)) for cell in column.distinct], object))
    return pd.Categorical.from_codes(column.spread(codes), labels)


def _mapped(column: Column, function: Callable[[str], int]) -> ndarray:
    """A function of each cell's text."""
    labels = _labels(column)
    return np.array([function(label) for label in labels.categories])[labels.codes]


def _site_rows(column: Column, panel: Panel) -> tuple[Int[ndarray, " row"], list[str]]:
    """A code such as 01 is also found as 1, which is what a data frame or a spreadsheet makes of it."""
    rows = {site_key(site): row for row, site in enumerate(panel.sites)}
    rows = {key.lstrip("0"): row for key, row in rows.items() if key.isdigit()} | rows

    def row_of(name: str) -> int:
        return rows.get(site_key(name), rows.get(name.lstrip("0"), -1) if name.isdigit() else -1)

    site = _mapped(column, row_of).astype(int)
    return site, _labels(column)[site < 0].unique().tolist()


def _as_quantiles(rows: pd.DataFrame) -> pd.DataFrame:
    if rows["kind"].nunique() > 1:
        rows = rows[rows["kind"] == rows.groupby(_CELL)["kind"].transform("min")]
    if (sampled := rows["kind"] == _KINDS.index("sample")).any():
        samples = rows[sampled].groupby(_CELL)["value"]
        levels = (samples.rank(method="first") - 0.5) / samples.transform("size")
        rows = rows.assign(level=rows["level"].mask(sampled, levels))
    if rows.duplicated([*_CELL, "level"]).any():
        raise InputError(
            "It has two values for one site, origin, horizon and quantile. Name each model in a column model_id, "
            "and number any samples in a column sample."
        )
    return rows.drop(columns="kind")
