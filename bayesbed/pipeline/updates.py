"""Making newer data fit a run."""

import numpy as np
import pandas as pd

from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError
from bayesbed.core.panel import Panel
from bayesbed.reading.sites import LONE_SITE


def conform(table: pd.DataFrame, unit: str, panel: Panel) -> pd.DataFrame:
    """Newer rows in a panel's unit, site spellings and calendar, or an error if they cannot be."""
    calendar = panel.calendar
    if unit != panel.unit:
        if "beds" in (unit, panel.unit):
            raise InputError(
                f"The run was fitted on {panel.unit}, but this data is in {unit}. Check --value and --unit."
            )
        table = table.assign(occupied=table["occupied"] * (100 if unit == "fraction" else 0.01))
    table = table.assign(site=table["site"].replace(_respellings(list(table["site"].unique()), panel.sites)))
    _check_calendar(pd.DatetimeIndex(table["date"][table["occupied"].notna()].unique()), panel)
    table = table.assign(date=calendar.dates(calendar.number(pd.DatetimeIndex(table["date"]))))
    return table


def _respellings(sites: list[str], known: tuple[str, ...]) -> dict[str, str]:
    """Case and spacing vary between exports, and a spreadsheet saves the code 007 as 7."""

    def key(site: str) -> str:
        return " ".join(site.casefold().split()).lstrip("0")

    absent = {key(site): site for site in set(known) - set(sites)}
    if len(known) == 1 and absent:
        absent[LONE_SITE] = known[0]
    return {site: absent.pop(key(site)) for site in sorted(set(sites) - set(known)) if key(site) in absent}


def _check_calendar(dates: pd.DatetimeIndex, panel: Panel) -> None:
    calendar, end = panel.calendar, panel.start + len(panel) - 1
    numbers = calendar.number(dates)
    if len(dates) > 2 and len(np.unique(numbers)) < len(dates) and (own := Calendar.infer(dates)).name != calendar.name:
        hint = " Add --weekly mean or --weekly peak." * ((own.name, calendar.name) == ("daily", "weekly"))
        raise InputError(f"The run is {calendar.name}, but this data is {own.name}.{hint}")
    if calendar.name == "weekly" and len(dates) > 2 and (dates != calendar.dates(numbers)).mean() > 0.5:
        weekday = panel.dates()[-1].day_name()
        raise InputError(
            f"The run's weeks are dated on {weekday}s, and most of these are not. Date them alike, or refit."
        )
    later = np.unique(np.append(numbers[numbers > end], end))
    for i, gap in enumerate(np.diff(later)):
        lone = len(later) - i <= 3 and gap > calendar.frequency.lone_gap
        if lone or gap > max(0.8 * calendar.per_year, 4):
            before, after = calendar.dates(later[i : i + 2]).date
            raise InputError(
                f"The data jumps from {before} to {after}. Look for a mistyped date, or add the rows between."
            )
