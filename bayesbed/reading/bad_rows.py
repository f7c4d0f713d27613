"""A few rows that cannot be read are left out, if the user asks for that."""

from collections.abc import Callable
from typing import Any

from bayesbed.core.errors import InputError
from bayesbed.reading.cells import BadRows, row_numbers
from bayesbed.reading.result import Found
from bayesbed.reading.table import Table

# Past both of these, the fault is in the export or in an option, and what is left would mislead.
_FEW_ROWS = 5
_FEW_SHARE = 0.05
_MOST_LISTED = 100


def leaving_out_bad_rows(table: Table, read: Callable[[Table], Found], allowed: bool) -> Found:
    limit = int(min(max(_FEW_ROWS, _FEW_SHARE * len(table.body)), len(table.body) / 2))
    left_out: dict[str, list[Any]] = {}
    while True:
        try:
            found = read(table)
        except BadRows as bad:
            count = len(bad.rows) + sum(map(len, left_out.values()))
            if not allowed:
                raise InputError(f"{bad}{' Or add --skip-bad-rows.' * (count <= limit)}") from None
            if count > limit:
                raise InputError(f"{bad} {count:,} rows are bad, and --skip-bad-rows leaves out {limit:,}.") from None
            left_out.setdefault(bad.fault, []).extend(bad.rows)
            table = table.without_rows(bad.rows)
        else:
            return found._replace(notes=[*found.notes, *(_note(fault, rows) for fault, rows in left_out.items())])


def _note(fault: str, rows: list[Any]) -> str:
    return f"left out {len(rows):,} bad row(s), where {fault}: row {row_numbers(rows, _MOST_LISTED)}"
