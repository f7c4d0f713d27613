"""Parts, such as wards, are summed to the sites that hold them.

A sum is missing wherever a part that usually reports is. A part is expected from its first report until it has been
silent for so long that it counts as closed. That looks only backward, and a run remembers when each part was expected,
so a file gives the same sums whole or in slices.
"""

import datetime as dt

import numpy as np
import pandas as pd
from jaxtyping import Bool
from numpy import ndarray

from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.reading import days
from bayesbed.reading.apply.checks import calendar_of
from bayesbed.reading.apply.joined import joined, site_name
from bayesbed.reading.cells import clocks
from bayesbed.reading.cells.sites import site_key
from bayesbed.reading.description import Description, Parts, Stretches
from bayesbed.reading.result import Known, Notes

_USUAL_SHARE = 0.5  # of the dates: a part that reports on fewer, like an overflow ward, counts only when it does
_LATE_START = 3  # dates: a part whose first report comes within so few was there from the start


def part_names(wholes: pd.Categorical, parts: pd.Categorical) -> tuple[pd.Categorical, dict[str, str]]:
    """Each row's part, named after its whole since two hospitals may have a Ward 1, and the whole of each name."""
    names = joined([wholes, parts], site_name)
    first = ~pd.Index(names.codes).duplicated()
    return names, dict(zip(names[first], wholes[first], strict=True))


def summed(
    tidy: pd.DataFrame, wholes: dict[str, str], description: Description, known: Known | None, notes: Notes
) -> tuple[pd.DataFrame, Parts]:
    """The sums, and when each part is expected. Shares of the beds are weighted by their capacity."""
    unit = description.unit or "beds"
    totals = set(map(site_key, description.totals))
    tidy = tidy[~tidy["site"].isin([part for part in wholes if site_key(part) in totals])]
    if unit != "beds":
        if "capacity" not in tidy or (tidy["occupied"].notna() & tidy["capacity"].isna()).any():
            raise InputError(
                f"Occupancy in {unit} cannot be summed without each row's capacity. "
                f"Name that column with {option('capacity')}, or give {option('value')} a column of beds."
            )
        tidy = tidy.assign(occupied=tidy["occupied"] * tidy["capacity"])
    tidy = tidy[tidy["site"] != ""].astype({"site": str})
    if clocks.has_times(tidy["date"].to_numpy()):
        tidy = days.hourly(tidy, description.flows_summed, "sum" if description.is_summed else "peak")
    calendar = calendar_of(tidy["date"][tidy["occupied"].notna()], known)
    parts = dict(description.parts or {})
    sums = {}
    absent: list[str] = []
    for whole, rows in tidy.groupby(tidy["site"].map(wholes)):
        grids = rows.assign(site=rows["site"].map(site_key)).groupby(["date", "site"]).sum(min_count=1).unstack()
        key = site_key(whole)
        parts[key] = _expected(grids["occupied"].notna(), parts.get(key, {}), calendar)
        parts[key] = _until_succeeded(parts[key], description.successors)
        sums[whole], lacking = _sum(grids, parts[key], description.flows_summed)
        absent += lacking
        if known and "capacity" in known.rows and "capacity" in rows:
            _refuse_part_of_a_plan(whole, rows, sums[whole])
    result = pd.concat(sums, names=["site"]).reset_index()[tidy.columns]
    if unit != "beds":
        result["occupied"] /= result["capacity"].where(result["capacity"] > 0)
    notes.tell(f"{tidy['site'].nunique():,} parts summed to {description.sum_to!r}")
    if absent:
        spelt = {site_key(name): name for name in wholes}
        names = listing(spelt.get(part, part) for part in absent)
        notes.warn(
            "incomplete sum", f"no sum on the dates that lack {names} (give 0 for a part that is closed or empty)"
        )
    return result, parts


def unexpected(rows: pd.DataFrame, whole: str, description: Description) -> list[str]:
    """The parts of one site that its run has not seen."""
    seen = {*(description.parts or {}).get(site_key(whole), ()), *map(site_key, description.totals)}
    return [part for part in rows["site"].unique() if site_key(part) not in seen]


def _until_succeeded(expected: dict[str, Stretches], successors: dict[str, tuple[str, ...]]) -> dict[str, Stretches]:
    """A part that was renamed is expected only until the reports begin under its new name."""
    expected = dict(expected)
    for old, new in successors.items():
        begins = [expected[key][0][0] for key in map(site_key, new) if expected.get(key)]
        if begins and site_key(old) in expected:
            end = min(begins) - dt.timedelta(seconds=1)
            stretches = expected[site_key(old)]
            expected[site_key(old)] = tuple(
                (first, last if first > end else min(last, end)) for first, last in stretches
            )
    return expected


def _refuse_part_of_a_plan(whole: str, rows: pd.DataFrame, sums: pd.DataFrame) -> None:
    """A run keeps only the sum of the parts' capacities, so it cannot change one of them."""
    planned = rows["capacity"].notna() & ~(rows["date"] <= rows["date"][rows["occupied"].notna()].max())
    if sums["capacity"][rows["date"][planned]].isna().any():
        raise InputError(
            f"A planned capacity for {listing(rows['site'][planned].unique())} cannot be summed without those of "
            f"the other parts of {whole!r}. Give a row with the capacity of each part."
        )


def _expected(reported: pd.DataFrame, earlier: dict[str, Stretches], calendar: Calendar) -> dict[str, Stretches]:
    """When each part of one site is expected to report. One that reports only now and then never is."""
    patience = pd.Timedelta(days=calendar.frequency.silent_after * calendar.period_days).round("h")
    dates = reported.index[reported.any(axis=1)]
    expected = dict(earlier)
    for part in reported.columns[reported.any()]:
        reports = reported.index[reported[part]]
        begins = dates[0] if not earlier and reports[0] in dates[: _LATE_START + 1] else reports[0]
        stretches = _merged(earlier.get(part, ()), reports.insert(0, begins), patience)
        too_soon_to_tell = part in earlier and len(dates) < calendar.frequency.lookback
        usual = len(reports) >= _USUAL_SHARE * within(stretches, dates).sum() and not too_soon_to_tell
        expected[part] = stretches if usual or earlier.get(part) else ()
    return expected


def _merged(earlier: Stretches, reports: pd.DatetimeIndex, patience: pd.Timedelta) -> Stretches:
    """The stretches, and one after each report, with those that overlap made one."""
    spans = np.concatenate([_as_array(earlier), np.column_stack([reports, reports + patience]).astype("datetime64[s]")])
    first, last = spans[np.argsort(spans[:, 0])].T
    last = np.maximum.accumulate(last)
    opens = np.append(True, first[1:] > last[:-1])
    return tuple(zip(first[opens].tolist(), last[np.append(opens[1:], True)].tolist(), strict=True))


def _as_array(stretches: Stretches) -> ndarray:
    return np.array(stretches, "datetime64[s]").reshape(-1, 2)


def within(stretches: Stretches, dates: pd.Index) -> Bool[ndarray, " date"]:
    first, last = _as_array(stretches).T
    return ((first <= dates.to_numpy()[:, None]) & (dates.to_numpy()[:, None] <= last)).any(axis=1)


def _sum(grids: pd.DataFrame, parts: dict[str, Stretches], flows: tuple[str, ...]) -> tuple[pd.DataFrame, list[str]]:
    """One site's rows, from a grid of dates by parts for each column, and the parts that spoil a sum."""
    names = sorted({*parts, *grids["occupied"].columns})
    reported = grids["occupied"].reindex(columns=names).notna()
    any_report = reported.any(axis=1)
    latest = grids.index[any_report].max()
    as_of = grids.index.where(~(grids.index > latest), latest)  # plans are for the parts that there are today
    expected = pd.DataFrame({part: within(parts.get(part, ()), as_of) for part in names}, grids.index)
    lacking = (expected & ~reported)[any_report]
    counted = expected | reported
    spoilt = lacking.any(axis=1).reindex(grids.index, fill_value=False) | ~counted.any(axis=1)
    sums = {}
    for name in grids.columns.unique(0):
        grid = grids[name].reindex(columns=names)
        if name in ("occupied", "capacity", *flows):
            grid = grid.ffill() if name == "capacity" else grid
            sums[name] = grid.where(counted, 0).sum(axis=1, skipna=False).mask(spoilt)
        else:
            sums[name] = grid.mean(axis=1)
    return pd.DataFrame(sums), list(lacking.columns[lacking.any()])
