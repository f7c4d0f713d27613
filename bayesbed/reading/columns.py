"""Which column plays which part, by an option or else by its name."""

from typing import Any, NamedTuple

from bayesbed.core.errors import InputError, listing
from bayesbed.reading.cells import Column
from bayesbed.reading.numbers import is_number
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.table import NAMES_LISTED, Table

SITE_NAMES = (
    r"(site|ward|hospital|unit|facility|trust|location|county|state|region|department)( (name|code|id))?|unique id"
)
_CAPACITY_NAMES = r"(bed )?capacity|total beds|beds total|staffed beds"


class Layout(NamedTuple):
    """Equally long columns, and the options that would find them again."""

    date: Column
    clock: Column | None
    site: Column | None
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


def capacity_column(table: Table, options: ReadOptions) -> int | None:
    if options.capacity is None:
        likely = table.matching("capacity") or table.matching(_CAPACITY_NAMES)
        if options.value and table.has(options.value):
            likely = [j for j in likely if j != table.position(options.value, "--value")]
        return choose(table, None, "--capacity", "the capacity", likely) if likely else None
    named = isinstance(options.capacity, str) and (table.has(options.capacity) or not is_number(options.capacity))
    return table.position(str(options.capacity), "--capacity") if named else None
