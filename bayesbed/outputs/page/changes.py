"""What has changed since the forecast before."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayesbed.core.distribution import level
from bayesbed.outputs.page.hindsight import Earlier
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import FULL

_NOTABLE_CHANCE = 0.15  # a change in the chance of being full
_NOTABLE_CAUSE = 0.03  # a part of such a change
_NOTABLE_MOVE = 0.5  # of the earlier 80% interval's width
_CAUSES = {
    "revisions": "corrected counts",
    "calendar": "the days moving on",
    "capacity": "a change of beds",
    "model or bookings": "bookings or a newer model",
}


def changes(forecast: Forecast, earlier: Earlier, causes: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """The sites that have moved notably, most first.

    `expected` and `now` are for the last date that the earlier forecast reached: its median, and today's or the report.
    `causes` gives `Issue.changes`, which is costly, and is not needed on a quiet day.
    """
    past = forecast.past
    elapsed = int(np.diff(past.calendar.number(pd.DatetimeIndex([earlier.origin, forecast.origin])))[0])
    timeline = np.concatenate([past.values, level(forecast.quantiles, 0.5)], axis=1)
    step = min(earlier.quantiles.shape[1], elapsed + len(forecast.dates))
    place = max(len(past) - 1 - elapsed + step, 0)
    then = earlier.quantiles[:, step - 1]
    before = {
        "expected": level(then, 0.5),
        "width": level(then, 0.9) - level(then, 0.1),
        "was_full": earlier.chances.get(FULL, np.nan),
    }
    today = {"now": timeline[:, place], FULL: forecast.joint.over(forecast.scheduled).chance(None)}
    table = pd.DataFrame(today, forecast.sites)[earlier.rows(forecast) >= 0].join(pd.DataFrame(before, earlier.sites))
    moved = (table["now"] - table["expected"]).abs() / table["width"].where(table["width"] > 0, 1) / _NOTABLE_MOVE
    shifted = (table[FULL] - table["was_full"]).abs() / _NOTABLE_CHANCE
    size = np.fmax(moved, shifted)
    table = table.assign(count_moved=moved >= 1, chance_moved=shifted >= 1)
    table = table.assign(size=size, date=past.dates(np.array([place]))[0]).rename_axis("site").reset_index()
    table = table[table["size"] >= 1].sort_values("size", ascending=False)
    return _with_causes(table, causes()) if len(table) else table


def _with_causes(table: pd.DataFrame, causes: pd.DataFrame) -> pd.DataFrame:
    """In words: the notable parts of a change in the chance, and the largest part of a change in the count."""
    parts = causes[causes["site"].isin(table["site"]) & (causes["part"] != "before")]
    chance_causes: dict[str, list[str]] = {}
    count_cause: dict[str, str] = {}
    for site, figure, part, value in parts.sort_values("value", key=abs, ascending=False).itertuples(index=False):
        name = _CAUSES.get(part, part)
        if figure != FULL and part != "calendar":
            count_cause.setdefault(site, name)
        elif figure == FULL and abs(value) >= _NOTABLE_CAUSE:
            points = f"{100 * value:+.0f}".replace("-", "−")
            chance_causes.setdefault(site, []).append(f"{points} points from {name}")
    return table.assign(
        chance_causes=[", ".join(chance_causes.get(site, ())) for site in table["site"]],
        count_cause=[count_cause.get(site, "") for site in table["site"]],
    )
