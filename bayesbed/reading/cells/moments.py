"""The moment that one cell names, as people write dates and times."""

import calendar
import datetime as dt
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesbed.reading.cells.column import EPOCH_1900, as_text
from bayesbed.reading.cells.footnotes import bare_date

FINANCIAL_YEAR_STARTS = 4  # April, as in the NHS, Canada, India and Japan
_SERIAL_DAYS = (30_000, 60_000)  # 1982 to 2064: any other number is not taken for a date
_CENTURY_PIVOT = 69  # as in POSIX, the year 68 is 2068 and 69 is 1969
_LONGEST = 64
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?", re.ASCII)
_NO_DATE = re.compile(r"\D*|\d{1,7}|\d+[.,]\d+")  # most cells, which are then spared every pattern below
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:cut]: i + 1 for i, name in enumerate(_NAMES.split()) for cut in (3, 4, 9)}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_CLOCK = re.compile(
    r"(?:t|,? +|(?<=[a-z]\d{4}):)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?"
    r" ?([ap]m)? ?(z|utc|gmt|[a-z]{1,3}t)? ?([+-]\d\d:?(?:\d\d)?)?$"
)
_YEAR = r"(?P<y>\d{4}|\d\d)"
_EITHER_ORDER = re.compile(rf"(?P<a>\d\d?)[-/.] ?(?P<b>\d\d?)[-/.] ?{_YEAR}", re.ASCII)
_SHAPES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<y>\d{4})[-/. ](?P<m>\d\d?|[a-z]+)[-/. ](?P<d>\d\d?)",
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
        _EITHER_ORDER.pattern,
        rf"(?P<d>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<m>[a-z]+)[-/., ]*{_YEAR}",
        rf"(?P<m>[a-z]+)[-/. ]+(?P<d>\d\d?)(?:st|nd|rd|th)?[-/, ]+{_YEAR}",
        rf"(?P<m>[a-z]+)[-/.,' ]*{_YEAR}",
        r"(?P<y>\d{4})(?:[-/ ]|-?m)(?P<m>\d\d?|[a-z]{3,})",
        r"(?P<m>\d\d?)[-/](?P<y>\d{4})",
        r"(?P<y>\d{4})[-/ ]?(?:k?w|week ?)(?P<week>\d\d?)(?:-(?P<weekday>[1-7]))?",
        r"(?P<y>\d{4})[-/ ]?q(?:uarter ?)?(?P<quarter>[1-4])",
        r"q(?P<quarter>[1-4])[-/ ]?(?P<y>\d{4})",
    )
]
_TWO_YEARS = r"(?:fy ?)?(?P<y>\d{4}|\d\d)[-/–](?P<next>\d{4}|\d\d)"
_PART_OF_YEAR = r"(?:q(?:uarter ?)?(?P<quarter>[1-4])|(?P<m>[a-z]{3,}))"
_FINANCIAL = [
    re.compile(pattern, re.ASCII)
    for pattern in (rf"{_TWO_YEARS}[-/,: ]*{_PART_OF_YEAR}", rf"{_PART_OF_YEAR}[-/,: ]+{_TWO_YEARS}")
]


def iso_week(year: int, week: int) -> dt.datetime | None:
    """The Sunday that ends an ISO week, or None if the year has no such week."""
    with suppress(ValueError):
        return dt.datetime.fromisocalendar(year, week, 7)
    return None


def us_week(year: int, week: int) -> dt.datetime | None:
    """The Saturday that ends an epidemiological (MMWR) week. A week belongs to the year of its Wednesday."""
    with suppress(ValueError, OverflowError):
        new_year = dt.datetime(year, 1, 1)
        wednesday = new_year + dt.timedelta((calendar.WEDNESDAY - new_year.weekday()) % 7, weeks=week - 1)
        return wednesday + dt.timedelta(calendar.SATURDAY - calendar.WEDNESDAY) if wednesday.year == year else None
    return None


def financial_period(text: str, starts: int = FINANCIAL_YEAR_STARTS) -> dt.datetime | None:
    """The date of a quarter or a month in a year such as 2020-21, which begins in the month `starts`."""
    match = next(filter(None, (shape.fullmatch(text) for shape in _FINANCIAL)), None)
    if not match or (int(match["next"]) - int(match["y"])) % 100 != 1 or match["m"] not in (None, *_MONTHS):
        return None
    months_in = 3 * int(match["quarter"]) - 1 if match["quarter"] else (_MONTHS[match["m"]] - starts) % 12
    year, month = divmod(12 * _year(match["y"]) + starts - 1 + months_in, 12)
    with suppress(ValueError):
        return _last_day(year, month + 1) if match["quarter"] else dt.datetime(year, month + 1, 1)
    return None


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) > 2 else year + (2000 if year < _CENTURY_PIVOT else 1900)


def _last_day(year: int, month: int) -> dt.datetime:
    return dt.datetime(year, month, calendar.monthrange(year, month)[1])


def _day(parts: dict[str, Any], order: str) -> dt.datetime:
    """A week or a quarter is labelled by its last day, and a month by its first."""
    year = _year(parts["y"])
    if "week" in parts:
        week = int(parts["week"])
        only_in_us = None if parts["weekday"] or iso_week(year, week) else us_week(year, week)
        return only_in_us or dt.datetime.fromisocalendar(year, week, int(parts["weekday"] or 7))
    if "quarter" in parts:
        return _last_day(year, 3 * int(parts["quarter"]))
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
    if isinstance(cell, str) and _ISO.fullmatch(cell):  # by far the commonest form, and quick
        with suppress(ValueError):
            return dt.datetime.fromisoformat(cell)
    if isinstance(cell, pd.Period):
        is_quarter = cell.freqstr.startswith("Q")  # its label counts in a financial year, which may end in any month
        return moment(cell.end_time.date() if is_quarter else str(cell).split("/")[-1])
    if isinstance(cell, dt.date | np.datetime64):
        return pd.Timestamp(cell).to_pydatetime(warn=False).replace(microsecond=0)
    text = as_text(cell)[:_LONGEST]
    return None if _NO_DATE.fullmatch(text) else _written_moment(text, order)


@lru_cache(maxsize=2**15)
def _written_moment(text: str, order: str) -> dt.datetime | None:
    text = unicodedata.normalize("NFKC", bare_date(text)).lower().replace("–", "-")
    clock = _CLOCK.search(text)
    text = _WEEKDAY.sub("", text[: clock.start()] if clock else text)
    for shape in _SHAPES:
        if match := shape.fullmatch(text):
            try:
                day = _day(match.groupdict(), order)
                return _with_clock(day, clock) if clock else day
            except (ValueError, OverflowError):
                continue
    return financial_period(text)


def is_date(cell: Any) -> bool:
    return bool(moment(cell) or moment(cell, "mdy"))


def swappable(cell: Any) -> bool:
    """Whether a cell is like 01/02/2024, whose day and month could change places."""
    return isinstance(cell, str) and bool(cell[:4].strip("0123456789")) and bool(_EITHER_ORDER.search(cell))


def serial(cell: Any, epoch: dt.datetime = EPOCH_1900) -> dt.datetime | None:
    """The moment that a spreadsheet's count of days stands for, or None."""
    written = isinstance(cell, str) and re.fullmatch(r"[0-9]{5}([.,][0-9]+)?", cell)
    if not (written or isinstance(cell, Real)):
        return None
    days = float(cell.replace(",", ".") if written else cell)
    if not _SERIAL_DAYS[0] < days < _SERIAL_DAYS[1]:
        return None
    return epoch + dt.timedelta(seconds=round(dt.timedelta(days).total_seconds()))
