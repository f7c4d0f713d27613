"""Tables on the terminal. Cells are plain text, so a site's name is never taken for markup."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from bayesbed.core.forecast import Forecast
    from bayesbed.pipeline.run import Run
    from bayesbed.report.findings import Findings

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SITES = 20


def _console() -> Console:
    console = Console(highlight=False, emoji=False, markup=False)
    return console if console.is_terminal else Console(highlight=False, emoji=False, markup=False, width=160)


def line(text: str = "") -> None:
    _console().print(_CONTROL.sub(" ", text), soft_wrap=True)


def _cell(name: str, value: Any, dates: str) -> str:
    if hasattr(value, "strftime"):
        return "" if value != value else value.strftime(dates)
    if not isinstance(value, float):
        return _CONTROL.sub(" ", str(value))
    if math.isnan(value):
        return ""
    if name.startswith(("coverage", "covered", "above", "inclusion")):
        return f"{value:.0%}"
    size = abs(value)
    return f"{value:,.0f}" if value.is_integer() or size >= 100 else f"{value:.1f}" if size >= 10 else f"{value:.3g}"


def table(title: str, frame: "pd.DataFrame", most: int = 40) -> None:
    from bayesbed.core.files import date_format

    dates = date_format(frame)
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, kind in frame.dtypes.items():
        shown.add_column(
            Text(str(name).replace("_", " ")), justify="right" if kind.kind in "fiu" else "left", overflow="fold"
        )
    for row in frame.head(most).itertuples(index=False):
        shown.add_row(*(Text(_cell(str(name), value, dates)) for name, value in zip(frame.columns, row, strict=True)))
    line()
    _console().print(title, style="bold", soft_wrap=True)
    _console().print(shown)
    if len(frame) > most:
        line(f"... and {len(frame) - most:,} more")


def scores(title: str, summary: "pd.DataFrame") -> None:
    table(title, summary[["model", "relative_wis", "mae", "rmse", "coverage_80", "coverage_95"]])


def fitted(run: "Run", folder: Path) -> None:
    from bayesbed.core.forecast import THRESHOLDS

    panel = run.panel
    table("Weights of the members", run.tables["weights"])
    if "scores" in run.tables:
        first, last = map(panel.calendar.label, panel.dates()[[run.spans.validation, -1]])
        label = " (simulated data)" * panel.simulated
        scores(f"Validation on {first} to {last}, which these fits had not seen{label}", run.tables["scores"])
    if "importance" in run.tables:
        table("Rise in mean absolute error when a covariate is shuffled", run.tables["importance"])
    forecast(run.forecast(), THRESHOLDS)
    line()
    line(f"Saved the run in {folder}." + f" The study's tables and figures are in {folder / 'study'}." * run.spec.study)


def track_record(scored: "pd.DataFrame") -> None:
    if len(scored):
        by_horizon = scored.groupby("horizon")
        means = by_horizon[["wis", "last_value_wis", "covered_80", "covered_95"]].mean()
        means.insert(0, "scored", by_horizon.size())
        table("Track record of the forecasts issued so far (lower WIS is better)", means.reset_index())


def forecast(issued: "Forecast", thresholds: Sequence[float]) -> None:
    rows = issued.summary()
    label = " (simulated data)" * issued.simulated
    columns = list(rows.columns[rows.columns.get_loc("median") : -1])
    title = f"Forecast from {issued.calendar.label(issued.origin)}"
    if len(issued.sites) == 1:
        table(f"{title} for {issued.sites[0]}, in {issued.unit}", rows[["date", *columns]])
    elif len(rows):
        last = rows.drop_duplicates("site", keep="last")  # not every site reports on every day
        last = last.assign(latest=last["site"].map(dict(zip(issued.sites, issued.latest, strict=True))))
        dated = ["date"] * (last["date"].nunique() > 1)
        table(
            f"{title} for {issued.calendar.label(last['date'].max())}, in {issued.unit}{label}",
            last[["site", *dated, "latest", *columns]],
            _SITES,
        )
    risk = issued.risk(thresholds).dropna(subset="capacity")
    if len(risk):
        above = [name for name in risk if name.startswith("above")]
        risk = risk.sort_values(above[::-1], ascending=False)
        kept = ["site", "capacity", "peak", *["beds_needed"] * (issued.unit == "beds"), *above]
        table(
            f"Chance of passing a percentage of capacity at any time in the next {issued.span}{label}",
            risk[kept],
            _SITES // 2,
        )
    if issued.notes:
        line()
    for site, note in list(issued.notes.items())[:_SITES]:
        line(f"Note on {site}: {note}.")
    if len(issued.notes) > _SITES:
        line(f"... and notes on {len(issued.notes) - _SITES:,} more sites, in the report, --excel and --json.")


def findings(found: "Findings") -> None:
    for name, title in found.titles.items():
        table(title + " (simulated data)" * found.simulated, found.tables[name])
    line()
    for sentence in found.verdict:
        line(sentence)
