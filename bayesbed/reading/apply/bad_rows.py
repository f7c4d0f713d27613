"""A few rows that cannot be read are left out, if the user asks for that."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.reading.cells.column import BadRows, row_numbers
from bayesbed.reading.result import Notes
from bayesbed.reading.sources.table import OF_FILE, UNDER, Table

# Past both of these, the fault is in the export or in an option, and what is left would mislead.
_FEW_ROWS = 5
_FEW_SHARE = 0.05


class _Loss(NamedTuple):
    rows: list[Any]
    out_of: int


def leaving_out_bad_rows[T](table: Table, read: Callable[[Table], T], allowed: bool, notes: Notes) -> T:
    rest = table
    left_out: dict[str, list[Any]] = {}
    counts: Counter[int] = Counter()  # a wide table's lines and its cells are counted apart, each out of its own total
    skip = option("skip_bad_rows", True)
    while True:
        try:
            found = read(rest)
            break
        except BadRows as bad:
            loss = _as_written(table, bad.rows)
            counts[loss.out_of] += len(loss.rows)
            count = counts[loss.out_of]
            limit = int(min(max(_FEW_ROWS, _FEW_SHARE * loss.out_of), loss.out_of / 2))
            if not allowed:
                raise InputError(f"{bad} Or add {skip}." if count <= limit else str(bad)) from None
            if count > limit:
                raise InputError(f"{bad} {count:,} rows are bad, and {skip} leaves out {limit:,}.") from None
            left_out.setdefault(bad.fault, []).extend(loss.rows)
            rest = rest.without_rows(bad.rows)
    for fault, rows in left_out.items():
        notes.warn("bad rows", f"left out {len(rows):,} bad row(s), where {fault}: row {row_numbers(rows, 100)}")
    return found


def _as_written(table: Table, rows: list[Any]) -> _Loss:
    """A whole line of a wide table is one row to its author, however many it became."""
    if table.measures:
        lines = table.body.index.str.replace(f"{UNDER}.*?({OF_FILE}|$)", r"\1", n=1, regex=True)
        is_bad = table.body.index.isin(rows)
        if not lines[~is_bad].isin(lines[is_bad]).any():
            return _Loss(list(lines[is_bad].unique()), lines.nunique())
    return _Loss(rows, len(table.body))
