"""A list of stays becomes a daily census. Only counts leave this module, and no message quotes a cell."""

import datetime as dt

import numpy as np
import pandas as pd

from bayesbed.data.panel import check_size
from bayesbed.data.reading import dates
from bayesbed.data.reading.cells import as_text
from bayesbed.data.reading.options import ReadOptions
from bayesbed.data.reading.sites import LONE_SITE, site_names
from bayesbed.data.reading.table import Table
from bayesbed.errors import InputError

_ADMITTED = r"(.* )?(admit\w*|admission\w*|arriv\w*|inroom\w*|in)( .*)?"
_DISCHARGED = r"(.* )?(disch\w*|depart(ure|ed)\w*|outroom\w*|out)( .*)?"
_WARD = r"(ward|unit|site|hospital|department)( (name|code|id))?"
_IDENTIFIER = r".*(id|mrn|number|\bno|encounter|patient|name|spell|stay)"


def stay_columns(table: Table, options: ReadOptions) -> tuple[int, int] | None:
    """The admission and discharge columns, if this is a stay list."""
    if options.admitted and options.discharged:
        return table.position(options.admitted, "--admitted"), table.position(options.discharged, "--discharged")
    if options.admitted or options.discharged:
        raise InputError("A stay list needs both --admitted and --discharged.")
    starts, ends = ([j for j in table.matching(name) if table.kind(j) == "date"] for name in (_ADMITTED, _DISCHARGED))
    return (starts[0], ends[0]) if len(starts) == len(ends) == 1 and not options.value else None


def census(table: Table, start: int, end: int, options: ReadOptions) -> tuple[pd.DataFrame, dict[str, str | None], str]:
    """Patients with admission ≤ t < discharge at the census hour, the options found, and a description."""
    table = _stays_only(table, start, end)
    if table.matching(_IDENTIFIER, [j for j in range(len(table.header)) if j not in table.matching(_WARD)]):
        table = table.rows(~table.body.duplicated().to_numpy())  # without an identifier, twins may be two patients
    rows, columns = table.body.index, [table.column(j, private=True) for j in (start, end)]
    order = options.date_order or dates.parse(_both(table, start, end), None).order
    admitted, discharged = (dates.parse(column, order, options.timezone).values for column in columns)
    for wrong, reason in (
        (np.isnat(admitted), "there is no admission time"),
        (discharged < admitted, "the discharge is before the admission"),
    ):
        if wrong.any():
            shown = ", ".join(map(str, rows[wrong][:10])) + f" and {wrong.sum() - 10} more" * int(wrong.sum() > 10)
            raise InputError(f"In row {shown}, {reason}. Correct or delete each such row.")
    likely = table.matching(_WARD)
    ward = table.position(options.site, "--site") if options.site else likely[0] if len(likely) == 1 else None
    if ward is None and likely:
        raise InputError(f"Choose the ward column with --site: {', '.join(table.names[j] for j in likely)}.")
    sites = pd.Categorical([LONE_SITE] * len(rows))
    if ward is not None:
        sites = site_names(table.column(ward, private=True), np.ones(len(rows), bool))
        if len(sites.categories) > max(len(rows) / 4, 10):
            raise InputError(
                f"Column {table.names[ward]!r} looks like patients, not wards. Give --site the ward column."
            )

    hour, day = _hour(options.census_at), np.timedelta64(1, "D")

    def next_census(times: np.ndarray) -> np.ndarray:
        return (times - hour - np.timedelta64(1, "s")).astype("datetime64[D]") + day

    first, last = next_census(admitted.min()), (admitted.max() - hour).astype("datetime64[D]")
    if options.extract_date:
        last = np.datetime64(dates.option(options.extract_date, "--extract-date"), "D")
    length = int((last - first) / day) + 1
    if length < 1:
        raise InputError("No census falls between the first admission and the extract's date. Check --extract-date.")
    check_size(len(sites.categories), length, 365.25, f"{first} to {last}")
    change = np.zeros((len(sites.categories), length + 1))
    for times, sign in ((admitted, 1), (discharged, -1)):
        known = ~np.isnat(times)
        position = ((next_census(times[known]) - first) / day).astype(int).clip(0, length)
        np.add.at(change, (sites.codes[known], position), sign)
    counts = pd.DataFrame(
        {
            "date": np.tile(first + day * np.arange(length), len(change)).astype("datetime64[s]"),
            "site": sites.categories.repeat(length),
            "occupied": change.cumsum(1)[:, :-1].ravel(),
        }
    )
    names = table.names
    choices = {"admitted": names[start], "discharged": names[end], "date_order": order}
    choices["site"] = None if ward is None else names[ward]
    return (counts, choices, f"{len(rows):,} stays, counted at {options.census_at or '00:00'} each day up to {last}")


def _stays_only(table: Table, start: int, end: int) -> Table:
    """Without blank rows and footnotes: rows that have no time and at most one filled cell."""
    timed = table.column(start).where(dates.is_date) | table.column(end).where(dates.is_date)
    keep = timed.copy()
    keep[~timed] = [sum(as_text(cell) != "" for cell in row) > 1 for row in table.body[~timed].to_numpy(object)]
    if not keep.any():
        raise InputError("The stay list has no stays.")
    return table.rows(keep)


def _both(table: Table, start: int, end: int) -> dates.Column:
    """Both columns share one order of day and month."""
    cells = pd.concat({table.names[j]: table.body[j].astype(object) for j in (start, end)}).swaplevel()
    return dates.Column(cells, "", private=True)


def _hour(text: str | None) -> np.timedelta64:
    try:
        clock = dt.time.fromisoformat((text or "0").zfill(5 if text and ":" in text else 2))
    except ValueError:
        raise InputError(f"--census-at {text!r} is not a time of day. Write it like 12:00.") from None
    return np.timedelta64(clock.hour * 3600 + clock.minute * 60, "s")
