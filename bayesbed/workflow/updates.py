"""Newer data: making it fit a run, and noticing when the run no longer fits it."""

import numpy as np
import pandas as pd

from bayesbed.data.frequency import Frequency
from bayesbed.data.panel import Panel
from bayesbed.data.reading.sites import LONE_SITE
from bayesbed.errors import InputError
from bayesbed.scoring.tables import mean
from bayesbed.workflow.evidence import Evidence

_RECENT, _ENOUGH = 8, 4  # one-step errors examined for drift
_DRIFT = 2.5


def conform(table: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Newer rows in a panel's unit, site spellings and calendar, or an error if they cannot be."""
    unit, frequency = table.attrs["unit"], panel.frequency
    if unit != panel.unit:
        if "beds" in (unit, panel.unit):
            raise InputError(
                f"The run was fitted on {panel.unit}, but this data is in {unit}. Check --value and --unit."
            )
        table = table.assign(occupied=table["occupied"] * (100 if unit == "fraction" else 0.01))
    spelling = {site.casefold(): site for site in panel.sites}
    if len(panel.sites) == 1:
        spelling[LONE_SITE] = panel.sites[0]
    sites = table["site"].unique()
    renamed = {site: spelling.get(site.casefold(), site) for site in sites if site not in panel.sites}
    table = table.assign(site=table["site"].replace({a: b for a, b in renamed.items() if a != b and b not in sites}))

    dates = pd.DatetimeIndex(table["date"][table["occupied"].notna()].unique())
    numbers = frequency.number(dates)
    if len(np.unique(numbers)) < len(dates) >= 3 and (own := Frequency.infer(dates).name) != frequency.name:
        hint = " Add --weekly mean or --weekly peak." * ((own, frequency.name) == ("daily", "weekly"))
        raise InputError(f"The run is {frequency.name}, but this data is {own}.{hint}")
    if (
        frequency.name == "weekly"
        and (np.abs((dates - frequency.dates(numbers)).days) > 0).mean() > 0.5
        and len(dates) > 2
    ):
        weekday = panel.dates()[-1].day_name()
        raise InputError(
            f"The run's weeks are dated on {weekday}s, and most of these are not. Date them alike, or refit."
        )
    later = np.unique(np.append(numbers[numbers >= panel.start + len(panel)], panel.start + len(panel) - 1))
    if len(later) > 1 and np.diff(later).max() > max(0.8 * frequency.per_year, 4):
        before, after = frequency.dates(later[np.diff(later).argmax() :][:2]).date
        raise InputError(f"The data jumps from {before} to {after}. Look for a mistyped year, or add the rows between.")
    return table.assign(date=frequency.dates(frequency.number(pd.DatetimeIndex(table["date"]))))


def drift_notes(evidence: Evidence, fitted_end: int) -> dict[str, str]:
    """Sites whose latest one-step errors, since the fit, dwarf the earlier ones or all lean one way."""
    error = np.where(evidence.served, (evidence.y - evidence.X.mean(-1))[..., 0] * evidence.frame.unit[..., 0], np.nan)
    since = evidence.targets[:, 0] >= fitted_end
    latest, usual = error[:, since][:, -_RECENT - 1 :], mean(np.abs(error[:, ~since]), 1)
    count, ratio = np.isfinite(latest).sum(1), mean(np.abs(latest), 1) / np.where(usual > 0, usual, np.nan)
    one_sided = (count >= _RECENT) & (np.abs(mean(np.sign(latest), 1)) == 1) & (ratio > 1.5)
    return {
        evidence.history.panel.sites[row]: f"errors have drifted to {ratio[row]:.1f} times their earlier size: refit"
        for row in np.flatnonzero((count >= _ENOUGH) & ((ratio > _DRIFT) | one_sided))
    }
