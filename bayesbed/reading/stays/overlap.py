"""Which counts from a stay list may join a run, whose own counts show whether the list holds everyone."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.reading.cells.sites import site_key
from bayesbed.reading.result import Notes
from bayesbed.reading.stays.completeness import THIN

# Late entries revise the last days a little, so a sound list may have fewer patients than the run counted.
_REVISED_SHARE = 0.25
_REVISED_PATIENTS = 2
_FILLED = 0.98  # of the run's count: a list that began with empty wards has caught up


class Opening(NamedTuple):
    """A list's first discharge: the date of the census that follows it, and the patients who were in until then."""

    date: pd.Timestamp
    patients: int


class Join(NamedTuple):
    """The first date to keep, and whether the list has all the admissions and discharges that lead up to it."""

    first: pd.Timestamp
    whole_flows: bool


def beside_known(counts: pd.DataFrame, known: pd.DataFrame) -> pd.Series:
    """The run's count for each row, or NaN. A lone site is the run's lone site, whatever it is called."""
    known = known.dropna(subset="occupied")
    lone = counts["site"].nunique() == known["site"].nunique() == 1

    def keys(rows: pd.DataFrame) -> pd.MultiIndex:
        names = {site: "" if lone else site_key(site).lstrip("0") for site in rows["site"].unique()}
        return pd.MultiIndex.from_arrays([rows["site"].map(names), rows["date"].astype("datetime64[s]")])

    counted = pd.Series(known["occupied"].to_numpy(), keys(known))
    return pd.Series(counted[~counted.index.duplicated()].reindex(keys(counts)).to_numpy(), counts.index)


def join(
    counts: pd.DataFrame, known: pd.DataFrame, opening: Opening, complete: np.datetime64 | None, notes: Notes
) -> Join | None:
    """Where the list may start to replace or extend the run's counts. None leaves that to when it is `complete`."""
    compared = counts.assign(run=beside_known(counts, known)).dropna(subset="run")
    shared = compared.groupby("date")[["occupied", "run"]].sum()
    if shared.empty:
        return None
    last = shared.index[-1]
    listed_last, run_last = shared.loc[last]
    new_days = Join(last + pd.Timedelta(seconds=1), whole_flows=True)
    if opening.date > last:  # nobody on the list had left by the run's last count
        if listed_last >= run_last:
            return new_days
        if opening.date <= counts["date"].max() and _revised(listed_last, run_last) and listed_last >= THIN * run_last:
            return Join(opening.date, whole_flows=False)
    else:
        meeting = shared.index[shared.index >= opening.date][0]
        listed, run = shared.loc[meeting]
        began_empty = listed < run and (opening.patients if meeting == opening.date else listed) < THIN * run
        if began_empty and listed_last >= _FILLED * run_last:
            notes.warn(
                "incomplete list", f"the list lacks earlier admissions, so the run keeps its counts up to {last.date()}"
            )
            return new_days
        if not began_empty and _revised(listed_last, run_last):
            goes_further_back = (
                meeting == shared.index[0] > opening.date and complete is not None and meeting > complete
            )
            return None if goes_further_back else Join(meeting, whole_flows=meeting != opening.date)
    raise InputError(
        f"This list has {listed_last:.0f} patients in on {last.date()}, but the run counted {run_last:.0f}. "
        "Include every patient who was in hospital on or after that day, whenever they were admitted."
    )


def _revised(listed: float, run: float) -> bool:
    return listed >= (1 - _REVISED_SHARE) * run - _REVISED_PATIENTS


def empty_wards(wards: list[str], known: pd.DataFrame) -> list[str]:
    """The run's wards that had nobody to list, if the list is of the whole hospital: it has every other ward."""
    known = known.dropna(subset="occupied")
    latest = known[known["date"] == known["date"].max()]
    listed = set(map(site_key, wards))
    absent = latest[~latest["site"].map(site_key).isin(listed)]
    return [] if absent["occupied"].any() or len(absent) == len(latest) else list(absent["site"])
