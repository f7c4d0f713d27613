"""Tables with a column for each site, or for each date."""

import re

import numpy as np
import pandas as pd
from jaxtyping import Int
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.reading.cells import Column, as_text, row_numbers
from bayesbed.reading.columns import SITE_NAMES, Layout, capacity_column, choose
from bayesbed.reading.groups import group_columns
from bayesbed.reading.header import plain
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.table import Table, stands_for_number

_TOTAL = re.compile(r"(grand )?total( (all|beds|sites|wards|hospitals))?|sum|summe|gesamt|average|mean")


def sites_as_columns(table: Table, date: int, clock: int | None, sites: list[int], extras: dict[str, int]) -> Layout:
    if "capacity" in extras or not sites:
        raise InputError("With sites as columns, each site needs a column of numbers, and --capacity must be a number.")
    value, row, column = _melt(table, sites)

    def repeated(j: int) -> Column:
        return Column(table.body[j].iloc[row], table.names[j])

    return Layout(
        date=repeated(date),
        clock=None if clock is None else repeated(clock),
        site=Column(pd.Series(np.array(table.names, object)[sites][column], value.rows), "the header"),
        value=value,
        extras={name: repeated(j) for name, j in extras.items()},
        groups={},
        choices={"date": table.names[date], "sites_as_columns": True},
        description=f"date = {table.names[date]!r}, sites as columns",
    )


def dates_as_columns(table: Table, dated: list[int], options: ReadOptions, notes: list[str]) -> Layout:
    if options.covariates or options.admissions or options.discharges:
        raise InputError("Covariates, admissions and discharges need a long table, with a row for each date and site.")
    others = sorted(set(range(len(table.header))) - set(dated))
    strays = [j for j in others if dated[0] < j < dated[-1] or re.fullmatch(r"\d+([-/.]\d+)+", table.names[j])]
    if strays:
        names = listing(table.names[j] for j in strays)
        raise InputError(f"The header {names} stands among the dates but is not one. Correct or remove it.")
    has_number = table.body[dated].map(lambda cell: stands_for_number(as_text(cell))).any(axis=1).to_numpy()
    has_text = table.body[dated].map(as_text).ne("").any(axis=1).to_numpy()
    if (wordy := table.body.index[has_text & ~has_number]).size:
        notes.append(f"left out row {row_numbers(wordy)}, without any number")
    table = table.rows(has_number)
    groups = group_columns(table, options)
    others = [j for j in others if j not in groups.values()]
    likely = table.matching(SITE_NAMES, others) or [j for j in others if table.kind(j) == "text"] or others
    site = choose(table, options.site, "--site", "the sites", likely)
    if len(table.body) > 2 and _TOTAL.fullmatch(plain(table.body[site].iloc[-1])):
        notes.append(f"left out the total in row {table.body.index[-1]}")
        table = table.rows(np.arange(len(table.body)) < len(table.body) - 1)
    value, row, column = _melt(table, dated)
    capacity = capacity_column(table, options)
    return Layout(
        date=Column(pd.Series(np.array(table.header, object)[dated][column], value.rows), "the header"),
        clock=None,
        site=Column(table.body[site].iloc[row], table.names[site]),
        value=value,
        extras={} if capacity is None else {"capacity": Column(table.body[capacity].iloc[row], table.names[capacity])},
        groups={name: Column(table.body[j].iloc[row], name) for name, j in groups.items()},
        choices={"site": table.names[site]},
        description=f"site = {table.names[site]!r}, dates as columns",
    )


def _melt(table: Table, columns: list[int]) -> tuple[Column, Int[ndarray, " cell"], Int[ndarray, " cell"]]:
    """Some columns end to end, with the row and the column that each cell came from."""
    row, column = (part.ravel() for part in np.meshgrid(np.arange(len(table.body)), np.arange(len(columns))))
    names = pd.Index([table.names[j] for j in columns])
    if names.has_duplicates:
        repeated = listing(names[names.duplicated()].unique())
        raise InputError(f"More than one column is called {repeated}. Rename or remove the others.")
    index = pd.MultiIndex(levels=[table.body.index, names], codes=[row, column])
    return Column(pd.Series(table.body[columns].to_numpy(object).ravel("F"), index), "the cells"), row, column
