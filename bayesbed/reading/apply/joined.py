"""A site or a date that is written over several columns becomes one column, named like "Year + Week"."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from bayesbed.reading import vocabulary
from bayesbed.reading.cells.column import Column, as_text
from bayesbed.reading.cells.sites import site_names
from bayesbed.reading.description import JOINT, Description
from bayesbed.reading.sources.table import Table


def with_joined_site(table: Table, site: str | None) -> Table:
    """The parts stay, since one of them may be a group."""
    if not site or JOINT not in site or table.has(site):
        return table
    columns = [table.column(table.position(name, "site")) for name in site.split(JOINT)]
    names = [site_names(column, np.zeros(len(table.body), bool)) for column in columns]
    return table.with_column(site, joined(names, site_name))


def with_joined_date(table: Table, description: Description) -> Table:
    name = str(description.date)
    if JOINT not in name or table.has(name):
        return table
    parts = [table.position(part, "date") for part in name.split(JOINT)]
    table.refuse_lacking(*parts)
    parts.sort(key=lambda j: (not table.matching(vocabulary.YEAR, [j]), not table.matching(vocabulary.MONTH, [j])))
    cells = joined([_texts(table.column(j)) for j in parts], _date)
    return table.without(*(j for j in parts if table.names[j] not in description.covariates)).with_column(name, cells)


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
