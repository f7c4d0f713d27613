"""Which column plays which part, by an option or else by its name."""

import os
from typing import Any, NamedTuple

from bayesbed.core.errors import InputError, listing
from bayesbed.reading.cells import Column
from bayesbed.reading.numbers import is_number
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.table import NAMES_LISTED, Table

SITE_NAMES = (
    r"(site|ward|hospital|unit|facility|trust|location|county|state|region|department)( (name|code|id))?|unique id"
)
DATE_NAMES = r"date|datum|ds|week (ending|starting|commencing)"
CAPACITY_NAMES = r"(bed )?capacity|total beds|beds total|staffed beds"
MEASURES = r".*\b(admissions?|admitted|discharge[sd]|beds?|occup\w*|patients?|capacity|rate|free|available|count)\b.*"


class Layout(NamedTuple):
    """Equally long columns, and the options that would find them again."""

    date: Column
    clock: Column | None
    site: Column | None
    whole: Column | None  # what the sites are summed to
    value: Column
    extras: dict[str, Column]
    groups: dict[str, Column]
    choices: dict[str, Any]
    description: str


def choose(table: Table, name: str | None, flag: str, role: str, likely: list[int], hint: str = "") -> int:
    """The column that the user named, or else the only likely one."""
    if name is not None:
        return table.position(name, flag)
    if len(likely) == 1:
        return likely[0]
    if likely:
        names = listing([table.names[j] for j in likely], NAMES_LISTED)
        raise InputError(f"Several columns could hold {role}: {names}. Choose one with {flag}.{hint}")
    names = listing(table.names, NAMES_LISTED)
    raise InputError(f"No column holds {role}. The columns are {names}; name it with {flag}.")


def label_columns(table: Table, options: ReadOptions) -> set[int]:
    """The columns that name something larger than a row's site."""
    labels = {table.position(name, "--group") for name in options.group}
    return labels | {table.position(options.sum_to, "--sum-to")} if options.sum_to else labels


def capacity_column(table: Table, options: ReadOptions) -> int | None:
    """With --free, the column that occupancy is added to."""
    capacity = options.capacity
    if options.free:
        return table.position(options.free, "--free")
    if capacity is None:
        likely = table.matching("capacity") or table.matching(CAPACITY_NAMES)
        if options.value and table.has(options.value):
            likely = [j for j in likely if j != table.position(options.value, "--value")]
        return choose(table, None, "--capacity", "the capacity", likely) if likely else None
    if isinstance(capacity, str) and table.has(capacity):
        return table.position(capacity, "--capacity")
    if is_number(capacity) or is_capacity_table(capacity):
        return None
    names = listing(table.names, NAMES_LISTED)
    raise InputError(f"There is no column {capacity!r}, nor such a file. Give --capacity a number or one of {names}.")


def is_capacity_table(capacity: Any) -> bool:
    # Unlike Path.is_file, this takes any text.
    return os.path.isfile(capacity) if isinstance(capacity, str) else not is_number(capacity)  # noqa: PTH113
