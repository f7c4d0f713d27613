"""Time stamps as a day and a time of day.

A long list has as many stamps as rows. Cut at the first colon, it has few distinct pieces, and each is parsed once.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float, Int
from numpy import ndarray

_BEFORE_COLON = r"^(?P<day>.*\d)(?:T|,? )(?P<hour>[01]?\d|2[0-3])$"
_AFTER_COLON = (
    r"^(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[AaPp][Mm])? ?(?P<zone>Z|UTC|[+-]\d\d:?(?:\d\d)?)?:$"
)
_SERIAL = r"^(?P<day>[345]\d{4})[.,](?P<fraction>\d+)$"
_SECONDS_A_DAY = 86_400
_SECONDS_AN_HOUR = 3600
_ROUNDED_SERIALS = {2: 3600, 3: 300, 4: 60}  # a serial's decimals, and the seconds that they can still tell apart
_MOST = 0.9  # of a column's times


def split(cells: pd.Series) -> tuple[pd.Series, Int[ndarray, " cell"]]:
    """Each cell without its time of day, but with any zone, and that time in seconds. Other cells stay whole."""
    typed = pd.api.types.is_datetime64_dtype(cells)  # Arrow writes these as text far faster than pandas
    text = pa.table({"text": cells if typed else cells.astype(str)})["text"].combine_chunks().cast(pa.string())
    pieces = pc.split_pattern(pc.binary_join_element_wise(text.fill_null(""), ":", ""), ":", max_splits=1)
    before, after = (pc.list_element(pieces, i).dictionary_encode() for i in (0, 1))
    stamp_days, stamp_seconds = _stamps(before, after)
    serial_days, serial_seconds = _serials(before, after)
    days = pc.coalesce(stamp_days, serial_days).to_pandas().set_axis(cells.index)
    whole = cells if isinstance(cells.dtype, pd.StringDtype) else cells.where(days.isna()).astype(object)
    return whole.where(days.isna(), days), np.nan_to_num(np.fmax(stamp_seconds, serial_seconds)).astype(np.int64)


def undrifted(seconds: Int[ndarray, " cell"]) -> Int[ndarray, " cell"]:
    """Times of day as they were meant, where a spreadsheet kept them as inexact fractions of a day.

    Adding 1/24 again and again gives 13:59:59.99, and a serial rounded to .583 gives 13:59:31. Both mean 14:00.
    """
    if not len(seconds) or np.mean(seconds == _SECONDS_A_DAY - 1) > 0.5:  # these mark the end of their day
        return seconds
    for decimals, step in _ROUNDED_SERIALS.items():
        meant = np.round(seconds / step).astype(np.int64) * step
        close = np.abs(seconds - meant) <= _SECONDS_A_DAY / 10**decimals / 2 + 1
        on_the_grid = np.abs(seconds - np.round(seconds / _SECONDS_A_DAY, decimals) * _SECONDS_A_DAY) <= 1
        if (fits := close & on_the_grid).mean() >= _MOST:
            seconds = np.where(fits, meant, seconds)
            break
    return seconds + (seconds % _SECONDS_AN_HOUR == _SECONDS_AN_HOUR - 1)


def _stamps(before: pa.DictionaryArray, after: pa.DictionaryArray) -> tuple[pa.Array, Float[ndarray, " cell"]]:
    """Like 31/03/2024 2:30 PM. Both results are missing for a cell of another form."""
    start = pc.extract_regex(before.dictionary, _BEFORE_COLON)
    end = pc.extract_regex(after.dictionary, _AFTER_COLON)
    zone = pc.struct_field(end, "zone")
    midnight = pc.if_else(pc.equal(zone, ""), "", pc.binary_join_element_wise(" 00:00", zone, ""))
    days = pc.binary_join_element_wise(
        pc.struct_field(start, "day").take(before.indices), midnight.take(after.indices), ""
    )
    half = pc.ascii_lower(pc.struct_field(end, "half")).to_pandas().map({"am": 0, "pm": 12}).to_numpy()[after.indices]
    hours = _number(pc.struct_field(start, "hour"))[before.indices]
    seconds = 60 * _number(pc.struct_field(end, "minute")) + _number(pc.struct_field(end, "second"))
    return days, 3600 * np.where(np.isnan(half), hours, hours % 12 + half) + seconds[after.indices]


def _serials(before: pa.DictionaryArray, after: pa.DictionaryArray) -> tuple[pa.Array, Float[ndarray, " cell"]]:
    """Like a spreadsheet's 45382.604."""
    serials = pc.extract_regex(before.dictionary, _SERIAL)
    fraction = _number(pc.binary_join_element_wise("0.", pc.struct_field(serials, "fraction"), ""))
    no_colon = pc.equal(after.dictionary, "").take(after.indices)
    days = pc.if_else(no_colon, pc.struct_field(serials, "day").take(before.indices), None)
    return days, np.where(no_colon, np.round(fraction * _SECONDS_A_DAY)[before.indices], np.nan)


def _number(digits: pa.Array) -> Float[ndarray, " piece"]:
    """Zero for a part that was left out, and NaN for a piece that did not fit."""
    return pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()).to_numpy(zero_copy_only=False)
