"""Which column plays which part, by an option or else by its name."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

from bayesbed.core.errors import InputError, listing
from bayesbed.reading.cells.column import Column
from bayesbed.reading.cells.numbers import is_number
from bayesbed.reading.description import Description
from bayesbed.reading.sources.table import NAMES_LISTED, Table

SITE_NAMES = (
    r"(site|ward|hospital|unit|facility|trust|location|county|state|region|department)( (name|code|id))?|unique id"
)
DATE_NAMES = r"date|datum|ds|week (ending|starting|commencing)"
CAPACITY_NAMES = r"(bed )?capacity|total beds|beds total|staffed beds"
_FREE = r"free|freie?|(un|un |non |not )occupied|vacant|vacanc(y|ies)|(un)?avail(able|ability)?|empty|spare"
NOT_OCCUPANCY = (
    rf".*\b({_FREE}|admissions?|discharge[sd]|deaths|arrivals|attendances)\b.*"
    r"|(.* )?(open|closed|blocked|staffed|funded) beds|(.*beds )?(open|closed|blocked)|(\w+ )?capacity|admitted"
)
MEASURES = rf"{NOT_OCCUPANCY}|.*\b(admitted|beds?|occup\w*|patients?|capacity|rate|count)\b.*"
VALUE_NAMES = r"occupied|occupancy|census|value|y|beds occupied|occupied beds"
_VALUE_WORDS = r".*(?<!un)(?<!un )(?<!non )(?<!not )(occup|census).*"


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
    shares: bool = False  # the sites' names said that the values are percentages
    less_free: bool = False  # `value` is the capacity, and occupancy is what the free beds leave of it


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


def named_as_occupancy(table: Table, among: list[int] | None = None) -> list[int]:
    return table.matching(VALUE_NAMES, among) or table.matching(_VALUE_WORDS, among)


def value_column(table: Table, options: Description, likely: list[int], hint: str = "") -> int:
    """The column of occupancy or, beside --free, that of capacity. Being the last one left is no proof."""
    value = choose(table, options.value, "--value", "occupancy", likely, hint)
    if options.value or named_as_occupancy(table, [value]) or is_capacity_beside_free(table, value, options):
        return value
    if table.matching(f"{NOT_OCCUPANCY}|{CAPACITY_NAMES}", [value]):
        raise InputError(
            f"Column {table.names[value]!r} does not seem to count occupied beds, and no other does. If it counts "
            "free beds beside a column called capacity, name it with --free. To forecast it as it is, use --value."
        )
    return value


def is_capacity_beside_free(table: Table, j: int, options: Description) -> bool:
    return bool(options.free and not options.value and table.matching(CAPACITY_NAMES, [j]))


def label_columns(table: Table, options: Description) -> set[int]:
    """The columns that name something larger than a row's site."""
    labels = {table.position(name, "--group") for name in options.group}
    return labels | {table.position(options.sum_to, "--sum-to")} if options.sum_to else labels


def capacity_column(table: Table, options: Description) -> int | None:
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


def with_one_capacity(table: Table, options: Description) -> Table:
    """Files that each have their own name for the capacity share one column."""
    named = [options.capacity] if isinstance(options.capacity, str) and table.has(options.capacity) else []
    columns = dict.fromkeys([*(table.position(name, "--capacity") for name in named), *table.matching(CAPACITY_NAMES)])
    partial = [j for j in columns if table.names[j] in table.lacking and table.names[j] != options.value]
    if len(partial) < 2 or table.body[partial].notna().sum(axis=1).max() > 1:  # side by side, they are two measures
        return table
    first, *others = partial
    body = table.body.copy(deep=False)
    for j in others:
        body[first] = body[first].astype(object).fillna(body[j].astype(object))
    lacking = {name: file for name, file in table.lacking.items() if name != table.names[first]}
    return replace(table, body=body, lacking=lacking).without(*others)


def is_capacity_table(capacity: Any) -> bool:
    # Unlike Path.is_file, this takes any text.
    return os.path.isfile(capacity) if isinstance(capacity, str) else not is_number(capacity)  # noqa: PTH113
