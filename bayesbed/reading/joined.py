"""A site or a date that is written over several columns becomes one column, named like "Year + Week"."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from bayesbed.reading.cells.column import Column, as_text
from bayesbed.reading.cells.numbers import is_number
from bayesbed.reading.cells.sites import site_names
from bayesbed.reading.columns import DATE_NAMES
from bayesbed.reading.description import JOINT, Description
from bayesbed.reading.sources.table import Table

_YEAR = r"((calendar|financial|fiscal|iso|epi|mmwr) ?)?(year|yr)|fy|jahr"
_MONTH = r"month( (name|no|number))?|monat"
_DAY = r"day( of month)?|tag"
_WEEK = r"((iso|epi|mmwr) ?)?(week|wk)( (no|num|number))?|kw|woche"
_QUARTER = r"((financial|fiscal) )?(quarter|qtr)"
_PERIOD = r"(period|quarter|month)( end(ing|ed)?)?"


def with_joined_site(table: Table, site: str | None) -> Table:
    """The parts stay, since one of them may be a group."""
    if not site or JOINT not in site or table.has(site):
        return table
    columns = [table.column(table.position(name, "--site")) for name in site.split(JOINT)]
    names = [site_names(column, np.zeros(len(table.body), bool)) for column in columns]
    return table.with_column(site, joined(names, site_name))


def with_joined_date(table: Table, options: Description) -> tuple[Table, str | None]:
    """The table, and the name of its date column if that is known."""
    name = options.date or JOINT.join(table.names[j] for j in _date_parts(table))
    if JOINT not in name or table.has(name):
        return table, options.date
    parts = [table.position(own, "--date") for own in name.split(JOINT)]
    parts.sort(key=lambda j: (not table.matching(_YEAR, [j]), not table.matching(_MONTH, [j])))
    cells = joined([_texts(table.column(j)) for j in parts], _date)
    return table.without(*(j for j in parts if table.names[j] not in options.covariates)).with_column(name, cells), name


def joined(parts: Sequence[pd.Categorical], join: Callable[[Sequence[str]], str]) -> pd.Categorical:
    """Row by row, with `join` called once for each combination."""
    codes, combinations = pd.MultiIndex.from_arrays(parts).factorize()
    return pd.Categorical([join(combination) for combination in combinations]).take(codes)


def site_name(parts: Sequence[str]) -> str:
    return " / ".join(parts) if all(parts) else ""


def _date(parts: Sequence[str]) -> str:
    """Half a date is none. A word such as Total stays, to explain its row."""
    text = " ".join(part.removesuffix(" 00:00:00") for part in parts).strip()
    return text if all(parts) or not re.search(r"\d", text) else ""


def _texts(column: Column) -> pd.Categorical:
    column.refuse_uncalculated()
    return pd.Categorical([as_text(cell) for cell in column.distinct]).take(column.codes)


def _date_parts(table: Table) -> list[int]:
    """A year and the finest division of it, in a table that has no column of whole dates."""
    years = table.matching(_YEAR)
    others = [j for j in range(len(table.header)) if j not in years]
    if len(years) != 1 or table.matching(DATE_NAMES) or any(table.kind(j) == "date" for j in others):
        return []

    def named(pattern: str) -> list[int]:
        return [j for j in table.matching(pattern) if not any(re.search(r"\d{4}", as_text(c)) for c in table.sample(j))]

    months = named(_MONTH)[:1]
    days = [j for j in named(_DAY) if months and table.kind(j) == "number"][:1]
    periods = [j for j in named(_PERIOD) if not any(map(is_number, table.sample(j)))]  # 3 could be a quarter or a month
    finest = (months + days if days else []) or named(_WEEK)[:1] or months or named(_QUARTER)[:1] or periods[:1]
    return years + finest if finest else []
