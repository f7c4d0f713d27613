"""Stays become a daily census. Only counts leave this module."""

import datetime as dt

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.panel import check_size
from bayesbed.reading import dates
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.stays import Stays, refuse_rows

_DAY = np.timedelta64(1, "D")
_LONG_LIST = 100


def census(stays: Stays, options: ReadOptions) -> tuple[pd.DataFrame, pd.Timestamp]:
    """Patients with admission ≤ t < discharge at the census hour, and the day of the first discharge.

    An extract holds the patients present in some period. Before its first discharge it may lack those who had left.
    """
    hour, admitted, wards = _hour(options.census_at), stays.admitted, stays.wards

    def next_census(times: np.ndarray) -> np.ndarray:
        return (times - hour - np.timedelta64(1, "s")).astype("datetime64[D]") + _DAY

    left = stays.discharged[~np.isnat(stays.discharged)]
    first, complete = next_census(admitted.min()), next_census(left.min() if len(left) else admitted.max())
    if len(left) >= _LONG_LIST and complete - first > 14 * _DAY:  # a few long stays, from before the extract
        first = complete
    if options.extract_date:
        last = np.datetime64(dates.option(options.extract_date, "--extract-date"), "D")
    else:
        _refuse_stray_admission(stays)
        last = (admitted.max() - hour).astype("datetime64[D]")
    length = int((last - first) / _DAY) + 1
    if length < 1:
        raise InputError("No census falls between the first admission and the extract's date. Check --extract-date.")
    check_size(len(wards.categories), length, 365.25, f"{first} to {last}")
    change = np.zeros((len(wards.categories), length + 1))
    for times, sign in ((admitted, 1), (stays.discharged, -1)):
        known = ~np.isnat(times)
        position = ((next_census(times[known]) - first) / _DAY).astype(int).clip(0, length)
        np.add.at(change, (wards.codes[known], position), sign)
    days = np.tile(first + _DAY * np.arange(length), len(change)).astype("datetime64[s]")
    counts = {"date": days, "site": wards.categories.repeat(length), "occupied": change.cumsum(1)[:, :-1].ravel()}
    return pd.DataFrame(counts), pd.Timestamp(complete)


def _refuse_stray_admission(stays: Stays) -> None:
    """The last admission dates the extract, so a mistyped one would invent months of census."""
    days = np.unique(stays.admitted.astype("datetime64[D]"))
    gaps = np.diff(days) / _DAY
    for i in range(max(len(gaps) - 2, 5), len(gaps)):
        if gaps[i] > max(20, 10 * np.median(gaps)):
            reason = f"the admission is {gaps[i]:.0f} days after all others (if that is right, give --extract-date)"
            refuse_rows(stays.rows[stays.admitted >= days[i + 1]], reason)


def _hour(text: str | None) -> np.timedelta64:
    try:
        clock = dt.time.fromisoformat((text or "0").zfill(5 if text and ":" in text else 2))
    except ValueError:
        raise InputError(f"--census-at {text!r} is not a time of day. Write it like 12:00.") from None
    return np.timedelta64(clock.hour * 3600 + clock.minute * 60, "s")
