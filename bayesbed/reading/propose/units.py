"""Whether the numbers are occupied beds, percent or fractions. The unit is judged here and nowhere else."""

import re

import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.core.panel import Unit
from bayesbed.reading.apply.counts import Parsed, files_of_fractions
from bayesbed.reading.apply.layout import Layout
from bayesbed.reading.cells.numbers import LARGEST_FRACTION, are_fractions, are_small, are_whole
from bayesbed.reading.propose.proposal import Proposal
from bayesbed.reading.result import Known
from bayesbed.reading.sources.header import PERCENT, plain
from bayesbed.reading.sources.table import Table

_SHARE_WORDS = rf"{PERCENT}|prozent|pct\b|\b(perc|proportion|fraction|ratio|share)\b|(\b|occ\w*)rate\b"
_LARGEST_PERCENT = 100 * LARGEST_FRACTION
_IMPLAUSIBLY_EMPTY = 0.1  # of the capacity, on a usual day
_OTHER_LEVEL = 1.5  # a factor by which a whole file's level seldom moves between two reports
_RECENT = 14  # reports that give a site's level
_WHOLE_BY_CHANCE = 6  # so many whole numbers in a row are no accident in a series of decimals
_RISES = 20  # by chance, occupancy hardly ever changes so often without falling


def unit_columns(table: Table) -> list[int]:
    """Columns "unit" that say percent or fraction, as in our own tidy form, and so hold no wards."""
    named = table.matching(r"units?( of measure(ment)?)?|uom")
    return [j for j in named if any(map(_unit_called, table.column(j).distinct))]


def _unit_called(cell: object) -> Unit | None:
    if re.fullmatch(PERCENT, plain(cell)):
        return "percent"
    return "fraction" if plain(cell) in ("fraction", "proportion") else None


def propose_from_column(table: Table, proposal: Proposal) -> Table:
    """Take the unit from such a column, and return the table without it."""
    for j in unit_columns(table):
        written = [cell for cell in table.column(j).distinct if cell != ""]
        unit, *others = set(map(_unit_called, written))
        if others:
            remedy = f"Choose one with {option('where')}"
            raise InputError(f"Column {table.names[j]!r} mixes the units {listing(written)}. {remedy}.")
        if proposal.description.unit is None:
            proposal.guess("unit", unit, f"Column {table.names[j]!r} says so.")
        return table.without(j)
    return table


def propose_as_marked(table: Table, layout: Layout, parsed: Parsed, proposal: Proposal) -> None:
    """The unit that the cells, the header or the title shows."""
    if proposal.description.unit:
        return
    values = parsed.rows["occupied"].dropna()
    known = proposal.known
    share: Unit = "fraction" if are_small(values) and not (known and _is_nearly_empty(known)) else "percent"
    overruled = known and known.unit == "beds" and known.description.value == layout.value.name
    if parsed.shown:
        proposal.guess("unit", parsed.shown, "The cells have percent signs, or are formatted as percentages.")
    elif layout.shares or (_names_a_share(layout.value.name) and not overruled):
        proposal.guess("unit", share, "The header names a share of the beds.")
    elif not known and _title_names_a_share(table) and values.quantile(0.99) <= _LARGEST_PERCENT:
        title = plain(" ".join(filter(_names_a_share, table.titles)))
        if re.search(r"\b(beds?|patients?|count|number)\b", plain(layout.value.name)) or re.search(
            "number|count\\b", title
        ):
            _ask("The title speaks of a share of the beds, but also of counts", share, proposal)
        else:
            proposal.guess("unit", share, "The title names a share of the beds.")
    elif len(files := files_of_fractions(parsed.rows, least_level=10)):
        remedy = f"Use one unit, or add {option('unit', 'beds')}"
        proposal.ask(f"{listing(files)} seems to hold fractions, and other files do not. {remedy}.", unit="beds")


def _names_a_share(text: str) -> bool:
    """A rate per 100,000 people is no share of the beds, and a target of 85% is no unit."""
    words = re.sub(r"\d %", "", plain(text))
    return bool(re.search(_SHARE_WORDS, words)) and not re.search(r"\bper \d", words)


def _title_names_a_share(table: Table) -> bool:
    """Unless it speaks of another column."""
    return any(map(_names_a_share, table.titles)) and not any(map(_names_a_share, table.names))


def propose_by_size(rows: pd.DataFrame, proposal: Proposal) -> None:
    """The unit where nothing marks it. It is left open where the numbers may be either, until they are added up."""
    if proposal.description.unit:
        return
    if proposal.known:
        _propose_against_run(rows, proposal.known, proposal)
        return
    values = rows["occupied"].dropna()
    beds = rows.reindex(columns=["capacity"])["capacity"].where(lambda capacity: capacity > 1)
    usual_share = (rows["occupied"] / beds).median()
    fractions = are_fractions(values)
    beside = "Occupancy is about {:.3g} beside a capacity of {:g}".format
    if _is_running_total(rows):
        proposal.ask(
            "The counts hardly ever fall, so they seem to be a running total and not occupied beds. Choose another "
            f"column with {option('value')}. If they are occupied beds after all, add {option('unit', 'beds')}.",
            unit="beds",
        )
    elif fractions and pd.isna(usual_share):
        proposal.guess("unit", "fraction", "The values are not whole, and lie mostly between 0.3 and 1.5.")
    elif fractions and usual_share < _IMPLAUSIBLY_EMPTY:
        _ask(beside(values.median(), beds.median()), "fraction", proposal)
    elif usual_share > LARGEST_FRACTION and _like_percent(values):
        _ask(beside(values.median(), beds.median()), "percent", proposal)
    elif pd.notna(usual_share) or not _may_be_percent(rows):
        proposal.guess("unit", "beds", "Nothing marks the numbers as shares, and they do not look like them.")
    elif proposal.adds_up:
        _ask("The numbers look like percentages, which cannot be added up", "percent", proposal)


def _is_running_total(rows: pd.DataFrame) -> bool:
    """Whether the counts rise by uneven steps, and fall only for a rare correction or a new season."""
    sites = rows["site"].unique()
    some = rows[rows["site"].isin(sites[:: len(sites) // 20 + 1])]
    counted = some[["date", "site", "occupied"]].dropna().sort_values("date", kind="stable")
    steps = counted["occupied"].groupby(counted["site"], observed=True).diff()
    rises = steps[steps > 0].round(6)
    uneven = rises.groupby(counted["site"], observed=True).nunique().max() > 2
    return bool(len(rises) >= _RISES and (steps < 0).sum() <= len(rises) / _RISES and uneven)


def _like_percent(values: pd.Series) -> bool:
    return bool(values.max() <= _LARGEST_PERCENT and 30 < values.median() <= 100)


def _may_be_percent(rows: pd.DataFrame) -> bool:
    """Whether several sites have decimals of the size of percentages, or all keep just under 100."""
    values = rows["occupied"].dropna()
    if not _like_percent(values) or rows["site"].nunique() < 2:
        return False
    levels = rows["occupied"].groupby(rows["site"], observed=True).median().dropna()
    return bool(levels.min() >= 60 and values.quantile(0.99) <= 100) if are_whole(values) else levels.median() >= 50


def _is_nearly_empty(known: Known) -> bool:
    """Whether a run in percent has values as small as fractions are."""
    return known.unit == "percent" and are_small(known.rows["occupied"].dropna())


def _propose_against_run(rows: pd.DataFrame, known: Known, proposal: Proposal) -> None:
    """An update is in the run's unit, unless its numbers show otherwise. Size tells percent from fractions."""
    values = rows["occupied"].dropna()
    unit = known.unit
    if unit != "beds" and len(values):
        unit = "fraction" if are_small(values) and not _is_nearly_empty(known) else "percent"
    levels = _levels(rows, known.rows)
    now = levels["now"] * (100 if unit == "fraction" else 1)
    before = levels["before"] * (100 if known.unit == "fraction" else 1)
    moved = _moved(now, before)
    if unit == "beds":
        newly_decimal = levels["whole"].all() and (values % 1 != 0).mean() > 0.5
        as_percent = 100 * before / levels["capacity"]
        fits_percent = as_percent.notna().all() and not _moved(now, as_percent)
        over_full = (now > LARGEST_FRACTION * levels["capacity"]).mean() > 0.5
        like_share = newly_decimal or (are_small(values) and not are_whole(values))
        like_share = like_share or (fits_percent and (over_full or len(levels) > 1))
        is_other = moved and like_share and values.max() <= _LARGEST_PERCENT
    else:
        newly_whole = (
            are_whole(values) and len(values) >= _WHOLE_BY_CHANCE and len(levels) and not levels["whole"].any()
        )
        like_beds = newly_whole or (moved and (are_whole(values) or known.unit == "fraction"))
        is_other = unit == "percent" and (like_beds or values.median() > _LARGEST_PERCENT)
    if is_other and not proposal.accept:
        finding = (
            f"The run is in {known.unit}, at about {levels['before'].median():.3g}; this is about {values.median():.3g}"
        )
        _ask(finding, "fraction" if are_small(values) else "percent", proposal)
    else:
        proposal.take("unit", known.unit if is_other else unit)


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


def _ask(finding: str, share: Unit, proposal: Proposal) -> None:
    choices = f"{option('unit', 'beds')} or {option('unit', share)}"
    if proposal.known:
        choices += f", or {option('accept', True)} for the run's"
    proposal.ask(f"{finding}. Which unit is it in? Add {choices}.", unit=share)
