"""Whatever leaves a run's ledger is kept in its folder `undone`, as CSV files that can be given again."""

from pathlib import Path

import pandas as pd

from bayesbed.core.distribution import LEVELS
from bayesbed.core.files import write_table
from bayesbed.core.panel import STAYS_SO_FAR
from bayesbed.runs.ledger.entries import Issued
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.ledger.succession import Leftovers
from bayesbed.runs.store.folder import unused

UNDONE = "undone"


def keep_copies(run: Path, ledger: Ledger, leftovers: Leftovers) -> list[Path]:
    """The files are named after the latest entry of the ledger that they leave."""
    tables = {}
    if len(leftovers.rows):
        rows = leftovers.rows.drop(columns=list(STAYS_SO_FAR), errors="ignore")
        tables["rows"] = rows if ledger.base.unit == "beds" else rows.assign(unit=ledger.base.unit)
    if leftovers.forecasts:
        tables["forecast"] = pd.concat([_quantile_table(forecast) for forecast in leftovers.forecasts])
    paths = [unused(run / UNDONE / f"{len(ledger.entries) - 1}-{name}.csv") for name in tables]
    for path, table in zip(paths, tables.values(), strict=True):
        write_table(path, table)
    return paths


def _quantile_table(forecast: Issued) -> pd.DataFrame:
    figures = forecast.fetch()
    horizons = range(1, figures.quantiles.shape[1] + 1)
    axes = {"site": figures.sites, "origin": [forecast.origin], "horizon": horizons, "quantile": LEVELS}
    cells = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    return pd.DataFrame({"value": figures.quantiles.ravel()}, cells).reset_index()
