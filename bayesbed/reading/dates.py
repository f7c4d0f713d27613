"""Dates and times as people write them. Day and month are settled for a whole column, never row by row."""

import calendar
import datetime as dt
import re
import unicodedata
from numbers import Real
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.reading.cells import Column, as_text
from bayesbed.reading.numbers import is_missing

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:cut]: i + 1 for i, name in enumerate(_NAMES.split()) for cut in (3, 4, 9)}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_CLOCK = re.compile(
    r"(?:t|,? +|(?<=[a-z]\d{4}):)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?"
    r" ?([ap]m)? ?(z|utc|gmt|[a-z]{1,3}t)? ?([+-]\d\d:?(?:\d\d)?)?$"
)
_YEAR = r"(?P<y>\d{4}|\d\d)"
_SHAPES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<y>\d{4})[-/. ](?P<m>\d\d?|[a-z]+)[-/. ](?P<d>\d\d?)",
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
        rf"(?P<a>\d\d?)(?P<mark>[-/.]) ?(?P<b>\d\d?)[-/.] ?{_YEAR}",
        rf"(?P<d>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<m>[a-z]+)[-/., ]*{_YEAR}",
        rf"(?P<m>[a-z]+)[-/. ]+(?P<d>\d\d?)(?:st|nd|rd|th)?[-/, ]+{_YEAR}",
        rf"(?P<m>[a-z]+)[-/.,' ]*{_YEAR}",
        r"(?P<y>\d{4})(?:[-/ ]|-?m)(?P<m>\d\d?|[a-z]{3,})",
        r"(?P<m>\d\d?)[-/](?P<y>\d{4})",
        r"(?P<y>\d{4})[-/ ]?k?w(?P<week>\d\d?)(?:-(?P<weekday>[1-7]))?",
        r"(?P<y>\d{4})[-/ ]?q(?P<quarter>[1-4])",
        r"q(?P<quarter>[1-4])[-/ ]?(?P<y>\d{4})",
    )
]


class Dates(NamedTuple):
    values: np.ndarray  # datetime64[s] on the local clock, NaT where blank
    order: str | None  # "dmy", "mdy" or "ymd", if the column needed one


def _day(parts: dict[str, Any], order: str) -> dt.datetime:
    """A week or a quarter is labelled by its last day, and a month by its first."""
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 2000 if year < 69 else 1900
    if "week" in parts:
        return dt.datetime.fromisocalendar(year, int(parts["week"]), int(parts["weekday"] or 7))
    if "quarter" in parts:
        month = 3 * int(parts["quarter"])
        return dt.datetime(year, month, calendar.monthrange(year, month)[1])
    if "a" in parts and order == "ymd":
        return _day({"y": parts["a"].zfill(2), "m": parts["b"], "d": parts["y"]}, order)
    if "a" in parts:
        day, month = (int(parts[key]) for key in ("ab" if order == "dmy" else "ba"))
        return dt.datetime(year, month, day)
    return dt.datetime(year, _MONTHS.get(parts["m"]) or int(parts["m"]), int(parts.get("d", 1)))


def _with_clock(day: dt.datetime, clock: re.Match[str]) -> dt.datetime:
    hour, minute, second, half, zone, offset = clock.groups()
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    if (hours, int(minute)) > (24, 0) or int(minute) > 59:
        raise ValueError(clock[0])
    moment = day + dt.timedelta(hours=hours, minutes=int(minute), seconds=int(second or 0))
    if offset:
        return moment.replace(tzinfo=dt.datetime.strptime(offset.replace(":", "").ljust(5, "0"), "%z").tzinfo)
    return moment.replace(tzinfo=dt.UTC) if zone in ("z", "utc", "gmt") else moment


def moment(cell: Any, order: str = "dmy") -> dt.datetime | None:
    """The moment that a cell names, or None."""
    if isinstance(cell, pd.Period):
        return moment(str(cell).split("/")[-1])
    if isinstance(cell, dt.date | np.datetime64):
        return pd.Timestamp(cell).floor("s", ambiguous=True).to_pydatetime()
    text = unicodedata.normalize("NFKC", as_text(cell)[:64]).lower().replace("–", "-")
    clock = _CLOCK.search(text)
    text = _WEEKDAY.sub("", text[: clock.start()] if clock else text)
    for shape in _SHAPES:
        if match := shape.fullmatch(text):
            try:
                day = _day(match.groupdict(), order)
                return _with_clock(day, clock) if clock else day
            except (ValueError, OverflowError):
                continue
    return None


def is_date(cell: Any) -> bool:
    return bool(moment(cell) or moment(cell, "mdy"))


def _serial(cell: Any) -> dt.datetime | None:
    """A spreadsheet's count of days, from 1982 to 2064."""
    if isinstance(cell, Real) or (isinstance(cell, str) and re.fullmatch(r"[0-9]{5}(\.[0-9]+)?", cell)):
        days = float(cell)
        return dt.datetime(1899, 12, 30) + dt.timedelta(seconds=round(days * 86400)) if 3e4 < days < 6e4 else None
    return None


def parse(column: Column, order: str | None = None, timezone: str | None = None) -> Dates:
    """`order` settles a column that could be read both ways. Times keep the clock they were written in,
    unless they carry a zone and `timezone` names another."""
    cells = {i: cell for i, cell in enumerate(column.distinct) if not is_missing(cell)}
    day_first = {i: moment(cell) or _serial(cell) for i, cell in cells.items()}
    swappable = [
        i
        for i, cell in cells.items()
        if isinstance(cell, str) and _SHAPES[2].search(cell) and cell[:4].strip("0123456789")
    ]
    readings = {"dmy": day_first, "mdy": day_first | {i: moment(cells[i], "mdy") for i in swappable}}
    failures = {name: [i for i, found in reading.items() if found is None] for name, reading in readings.items()}
    possible = [name for name, failed in failures.items() if not failed]
    chosen = possible[0] if len(possible) == 1 else None
    if swappable and _year_comes_first(year_first := {i: moment(cell, "ymd") for i, cell in cells.items()}, order):
        chosen, readings["ymd"] = "ymd", year_first
    elif not possible:
        raise _unreadable(column, failures)
    if chosen is None and readings["dmy"] != readings["mdy"]:
        chosen = order or _likelier(column, readings)
    _refuse_missing_year(column, cells, day_first)
    try:
        zone = ZoneInfo(timezone) if timezone else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone {timezone!r} is not known. Give a name such as Europe/London.") from None
    values = np.full(len(column.distinct), np.datetime64("NaT", "s"))
    for i, found in readings[chosen or "dmy"].items():
        assert found is not None
        if not 1900 <= found.year <= 2200:
            raise InputError(f"{column.locate(i)} has an unlikely year. Correct it.")
        values[i] = (found.astimezone(zone) if zone and found.tzinfo else found).replace(tzinfo=None)
    return Dates(column.spread(values), chosen)


def _unreadable(column: Column, failures: dict[str, list[int]]) -> InputError:
    hopeless = sorted(set(failures["dmy"]) & set(failures["mdy"]))
    if hopeless:
        return InputError(f"{column.locate(hopeless[0])} is not a date. Write it like 2024-03-31.")
    return InputError(
        f"{column.locate(failures['dmy'][0])} has the month first, but {column.locate(failures['mdy'][0])} has "
        "the day first. Use one order throughout."
    )


def _even(reading: dict[int, Any]) -> bool:
    gaps = np.diff(sorted({found.toordinal() for found in reading.values()}))
    return len(gaps) >= 12 and gaps.max() <= 2.2 * gaps.min()


def _year_comes_first(reading: dict[int, Any], order: str | None) -> bool:
    """24/03/31 is read as year, month, day only if that makes the dates run on, day by day or week by week."""
    if None in reading.values():
        return False
    gaps = np.diff(sorted({found.toordinal() for found in reading.values()}))
    return order == "ymd" or (len(gaps) >= 40 and gaps.max() <= 14)


def _likelier(column: Column, readings: dict[str, dict[int, Any]]) -> str:
    """The one order that gives evenly spaced dates, as the first of each month does over several years."""

    fitting = [name for name, reading in readings.items() if _even(reading)]
    if len(fitting) == 1:
        return fitting[0]
    unclear = next(i for i, found in readings["dmy"].items() if found != readings["mdy"][i])
    raise InputError(
        f"{column.locate(unclear)} could have the day or the month first, and no other date settles it. "
        "Which is it? Add --date-order dmy or --date-order mdy."
    )


def _refuse_missing_year(column: Column, cells: dict[int, Any], found: dict[int, Any]) -> None:
    """Jan-21 is a month. But Jan-01, Jan-08, Jan-15 are days whose year was lost."""
    short = [i for i, cell in cells.items() if isinstance(cell, str) and re.fullmatch(r"[A-Za-z]+\W*\d\d", cell)]
    if len(short) >= 3 and np.mean(np.diff([found[i].month for i in short]) == 0) > 0.5:
        raise InputError(f"{column.locate(short[0])} seems to be a day without a year. Export the dates in full.")


def option(value: Any, flag: str) -> pd.Timestamp:
    """A date given as an option. It may not depend on the order of day and month."""
    found = {moment(value, order) for order in ("dmy", "mdy")} - {None}
    if len(found) != 1:
        raise InputError(f"{flag} {str(value)!r} is not a clear date. Write it like 2024-03-31.")
    return pd.Timestamp(found.pop()).tz_localize(None).normalize()
