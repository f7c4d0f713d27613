"""Whether occupancy is in beds, percent or fractions, from all the evidence: cells, header, capacity and the run."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.panel import Unit
from bayesbed.reading.cells.column import Column
from bayesbed.reading.cells.numbers import LARGEST_FRACTION, Numbers
from bayesbed.reading.sources.header import PERCENT, plain
from bayesbed.reading.sources.table import OF_FILE, Table, file_names

_SHARE_WORDS = re.compile(rf"{PERCENT}|prozent|pct\b|\b(perc|proportion|fraction|ratio|share)\b|(\b|occ\w*)rate\b")
_IN_PERCENT = re.compile(rf"%|\b({PERCENT}|occupancy rate)\b")
_PERCENT_AFTER_NAME = re.compile(rf"(?<=\S)[\s_,:-]*[(\[]?(\bin )?({PERCENT})( occup\w+)?[)\]]?$", re.IGNORECASE)
_UNIT_NAMES = r"units?( of measure(ment)?)?|uom"
_UNIT_WORDS: dict[Unit, str] = {"percent": PERCENT, "fraction": r"fraction|proportion"}
_LOWEST_USUAL_SHARE = 0.3  # a series mostly below it is a mean of rare patients, not a share of beds
_LARGEST_PERCENT = 100 * LARGEST_FRACTION
_IMPLAUSIBLY_EMPTY = 0.1  # of the capacity, on a usual day
_OTHER_LEVEL = 1.5  # a factor by which a whole file's level seldom moves between two reports
_FAR_FROM_A_FRACTION = 10  # a ward that averages one patient in one file hardly has so many in the next
_DECIMALS_KEPT = 10  # so that 100 times 0.57 equals the 57 of an overlapping file
_RECENT = 14  # reports that give a site's level
_WHOLE_BY_CHANCE = 6  # so many whole numbers in a row are no accident in a series of decimals


def names_a_share(header: str) -> bool:
    """A rate per 100,000 people is no share of the beds."""
    return bool(_SHARE_WORDS.search(plain(header))) and not re.search(r"\bper \d", plain(header))


def in_percent(site: str) -> bool:
    """Whether a wide table's column or line is marked as percentages, like "Elm (%)"."""
    return bool(_IN_PERCENT.search(plain(site)))


def without_percent(site: str) -> str:
    return _PERCENT_AFTER_NAME.sub("", site)


def shares_among_beds(sites: list[str], unit: Unit | None) -> list[str]:
    """The columns or lines of a wide table that hold percentages, where the others count beds."""
    shares = [site for site in sites if in_percent(site)]
    if len(shares) == len(sites) or unit in ("percent", "fraction"):
        return []
    if len(shares) > len(sites) / 2:
        others = listing(site for site in sites if site not in shares)
        raise InputError(f"Most sites are marked as percentages, but not {others}. If all are, add --unit percent.")
    return shares


def unit_columns(table: Table) -> list[int]:
    """Columns "unit" that say percent or fraction, as in our own tidy form, and so hold no wards."""
    return [j for j in table.matching(_UNIT_NAMES) if any(map(_unit_called, table.column(j).distinct))]


def without_unit_column(table: Table) -> tuple[Table, Unit | None]:
    """The table, and the unit that such a column gives."""
    for j in unit_columns(table):
        written = [cell for cell in table.column(j).distinct if cell != ""]
        unit, *others = set(map(_unit_called, written))
        if others:
            raise InputError(f"Column {table.names[j]!r} mixes the units {listing(written)}. Choose one with --where.")
        return table.without(j), unit
    return table, None


def _unit_called(cell: Any) -> Unit | None:
    return next((unit for unit, words in _UNIT_WORDS.items() if re.fullmatch(words, plain(cell))), None)


def in_one_unit(rows: pd.DataFrame, share: bool, notes: list[str]) -> pd.Series:
    """Occupancy, where some files hold fractions and others do not. Only if it is a `share` are those percent."""
    values = rows["occupied"]
    several_files = any(OF_FILE in str(row) for row in rows.index[:1])
    small = values <= LARGEST_FRACTION
    if not several_files or _whole(values[small]):
        return values
    file = file_names(rows.index)
    fractions = values.groupby(file).transform(_like_fractions).astype(bool)
    if not fractions.any() or values[~fractions].isna().all() or _small(values[~fractions]):
        return values
    names = listing(file[fractions].unique())
    if share:
        notes.append(f"the fractions in {names} made percent")
        return values.mask(fractions, (100 * values).round(_DECIMALS_KEPT))
    same_sites = values[~fractions & rows["site"].isin(rows["site"][fractions])]
    if (same_sites.groupby(file_names(same_sites.index)).median() > _FAR_FROM_A_FRACTION).any():
        raise InputError(f"{names} seems to hold fractions, and other files do not. Use one unit, or add --unit beds.")
    return values


def refuse_share_as_capacity(column: Column, capacity: Numbers) -> None:
    values = capacity.values[np.isfinite(capacity.values)]
    fractions = (values % 1 != 0).any() and values.max() <= LARGEST_FRACTION
    if capacity.unit or fractions or re.search(r"%|percent|pct", column.name.casefold()):
        raise InputError(
            f"The capacity in column {column.name!r} is a percentage, not a number of beds. "
            "Give --capacity another column, or a number."
        )


def first_unit(rows: pd.DataFrame, share: bool) -> Unit:
    """The unit of a first file whose cells show none. `share` is whether its header names a share."""
    values = rows["occupied"].dropna()
    if share:
        return "fraction" if _small(values) else "percent"
    beds = rows["capacity"].where(rows["capacity"] > 1) if "capacity" in rows else pd.Series(float("nan"), rows.index)
    usual_share = (rows["occupied"] / beds).dropna().median() if beds.notna().any() else None
    if _like_fractions(values):
        if usual_share is None:
            return "fraction"
        if usual_share < _IMPLAUSIBLY_EMPTY:
            raise _unclear(
                f"Occupancy is about {values.median():.2f} beside a capacity of {beds.median():g}", "fraction"
            )
    elif usual_share and usual_share > LARGEST_FRACTION and _like_percent(values):
        raise _unclear(f"Occupancy is about {values.median():g} beside a capacity of {beds.median():g}", "percent")
    return "beds"


def update_unit(rows: pd.DataFrame, share: bool, run: Unit, known: pd.DataFrame | None) -> Unit:
    """The unit of an update whose cells show none: the run's, unless its header or its numbers say otherwise."""
    values = rows["occupied"].dropna()
    if values.empty:
        return run
    levels = _levels(rows, rows.head(0) if known is None else known)
    if run == "beds":
        return _against_beds(values, share, levels)
    levels["before"] *= 100 if run == "fraction" else 1
    unit: Unit = "fraction" if _small(values) else "percent"
    if run == "percent" and len(levels) and _small(levels["before"]):  # a nearly empty ward
        unit = "percent"
    levels["now"] *= 100 if unit == "fraction" else 1
    if unit == "percent" and not share and _like_beds(values, levels, run):
        raise _unclear(f"The run's occupancy is a share of the beds, and this is about {values.median():g}", "percent")
    return unit


def _against_beds(values: pd.Series, share: bool, levels: pd.DataFrame) -> Unit:
    if share:
        return "fraction" if _small(values) else "percent"
    if levels.empty or not _moved(levels["now"], levels["before"]):
        return "beds"
    if _small(values) and not _whole(values) and not _small(levels["before"]):
        return "fraction"
    newly_decimal = levels["whole"].all() and (values % 1 != 0).mean() > 0.5
    over_full = (levels["now"] > LARGEST_FRACTION * levels["capacity"]).mean() > 0.5
    as_percent = 100 * levels["before"] / levels["capacity"]
    fits_percent = as_percent.notna().all() and not _moved(levels["now"], as_percent)
    if values.max() <= _LARGEST_PERCENT and (newly_decimal or (fits_percent and (over_full or len(levels) > 1))):
        raise _unclear(
            f"The run counts about {levels['before'].median():g} beds, and this {values.median():g}", "percent"
        )
    return "beds"


def _like_beds(values: pd.Series, levels: pd.DataFrame, run: Unit) -> bool:
    """Whether an update to a run of shares counts beds."""
    if levels.empty:
        return bool(values.median() > _LARGEST_PERCENT)
    moved = _moved(levels["now"], levels["before"])
    newly_whole = _whole(values) and len(values) >= _WHOLE_BY_CHANCE and not levels["whole"].any()
    return newly_whole or (moved and (_whole(values) or run == "fraction" or values.median() > _LARGEST_PERCENT))


def _levels(rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """For each site in both: the update's level and the run's where they meet, and what else the run knows of it."""
    new = rows.dropna(subset="occupied").sort_values("date")
    old = known.dropna(subset="occupied").sort_values("date")
    if new["site"].nunique() == old["site"].nunique() == 1:
        new = new.assign(site=old["site"].iloc[0])
    old = old[old["date"] <= new["date"].max()].groupby("site").tail(_RECENT)
    new = new[new["date"] >= old["date"].min()].groupby("site", observed=True).head(_RECENT)
    columns = {
        "now": new.groupby(new["site"].astype(str))["occupied"].median(),
        "before": old.groupby("site")["occupied"].median(),
        "whole": (old["occupied"] % 1 == 0).groupby(old["site"]).all(),
        "capacity": old.reindex(columns=["site", "capacity"]).groupby("site")["capacity"].last(),
    }
    return pd.DataFrame(columns).dropna(subset=["now", "before"]).astype({"whole": bool})


def _moved(now: pd.Series, before: pd.Series) -> bool:
    """Whether half of the sites or more are at another level."""
    return bool(((now > _OTHER_LEVEL * before) | (before > _OTHER_LEVEL * now)).mean() >= 0.5)


def _small(values: pd.Series) -> bool:
    return bool(values.quantile(0.99) <= LARGEST_FRACTION)


def _whole(values: pd.Series) -> bool:
    return bool((values % 1 == 0).all())


def _like_fractions(values: pd.Series) -> bool:
    return _small(values) and not _whole(values.dropna()) and bool(values.median() > _LOWEST_USUAL_SHARE)


def _like_percent(values: pd.Series) -> bool:
    return bool(100 * _LOWEST_USUAL_SHARE < values.median() <= 100 and values.max() <= _LARGEST_PERCENT)


def _unclear(finding: str, other: Unit) -> InputError:
    return InputError(f"{finding}. Which unit is it in? Add --unit beds or --unit {other}.")
