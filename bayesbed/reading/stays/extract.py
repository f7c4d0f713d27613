"""When a stay list was extracted, and so which of its stays have happened and which are only booked."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Int, Shaped
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.reading.cells import clocks, dates
from bayesbed.reading.cells.clocks import DAY, HOUR
from bayesbed.reading.cells.column import row_numbers
from bayesbed.reading.description import Description
from bayesbed.reading.result import Notes
from bayesbed.reading.stays.rows import Stays, refuse_rows

EPOCH = np.datetime64(0, "s")
_NOON = 12 * HOUR
_LULL = 6  # mean gaps between discharges; by chance, one gap in 400 is longer
_STRAY_SHARE = 0.1  # of discharges, that may be planned or mistyped
_STRAY_DAYS = 20  # between the last one or two admissions and all the others


class Rounds(NamedTuple):
    """The moments at which patients are counted, numbered from 1970. A daily one is dated without its time."""

    step: np.timedelta64
    offset: np.timedelta64

    @classmethod
    def of(cls, description: Description) -> Self:
        return cls(HOUR if description.hourly or description.daily else DAY, clocks.census_time(description.census_at))

    def following(self, times: Shaped[ndarray, "*time"] | np.datetime64) -> Int[ndarray, "*time"]:
        """The first round at or after each time."""
        return np.asarray(-((EPOCH + self.offset - times) // self.step)).astype(int).astype(np.int64)

    def date_from(self, time: np.datetime64) -> pd.Timestamp:
        return pd.Timestamp(EPOCH + self.following(time) * self.step)


def count_lag(description: Description) -> pd.Timedelta:
    """From the day of an admission or a discharge to the date of the first count that shows it.

    A stay list that is counted once a day, before noon, shows on each date what happened on the day before.
    """
    rounds = Rounds.of(description)
    is_early = bool(description.admitted) and rounds.step == DAY and rounds.offset < _NOON
    return pd.Timedelta(days=1 if is_early else 0)


class Extract(NamedTuple):
    stays: Stays  # those that have begun
    booked: Stays
    time: np.datetime64
    rounds: Rounds


def day_of(time: np.datetime64 | pd.Timestamp) -> str:
    return str(pd.Timestamp(time).date())


def extract_of(stays: Stays, now: np.datetime64, description: Description, notes: Notes) -> Extract:
    if stays.admitted.min() > now:
        raise InputError("Every admission is dated after today. If the years were shifted, shift them back.")
    closed_at = None
    if description.closed_at_extract and not np.isnat(stays.discharged).any():
        closed_at = stays.discharged.max()
        last = stays.discharged == closed_at
        notes.tell(f"the {last.sum():,} patients who leave at the list's last moment are taken as still in")
        stays = stays._replace(discharged=np.where(last, np.datetime64("NaT", "s"), stays.discharged))
    rounds = Rounds.of(description)
    if description.extract_date:
        time = _given_time(stays, rounds, description.extract_date)
    else:
        time = closed_at or _last_admission(stays.only(stays.admitted <= now))
    if time > now:
        notes.warn("future dates", f"the list is counted only up to now, {day_of(now)}")
        time = now
    if (stays.admitted > time).all():
        raise InputError(f"No admission comes before the extract's date. Check {option('extract_date')}.")
    booked = stays.admitted > min(time + DAY if description.extract_date else time, now)
    if booked.any():
        remedy = f"{option('extract_date')} can set that day"
        notes.warn(
            "bookings",
            f"row {row_numbers(stays.rows[booked])} is booked for after {day_of(time)}, and in no count ({remedy})",
        )
    return Extract(stays.only(~booked), stays.only(booked), time, rounds)


def without_never_closed(extract: Extract, longest_stay: float | None, notes: Notes) -> Extract:
    stays = extract.stays
    never_closed = np.isnat(stays.discharged) & ((extract.time - stays.admitted) / DAY > (longest_stay or np.inf))
    if never_closed.any():
        rows = row_numbers(stays.rows[never_closed])
        notes.warn("never closed", f"left out {never_closed.sum():,} stay(s) as never closed, in row {rows}")
    return extract._replace(stays=stays.only(~never_closed))


def bookings(extract: Extract) -> pd.DataFrame:
    """The admissions to come, by the first count that they are in, their ward, and the days that they will stay."""
    booked, rounds = extract.booked, extract.rounds
    first = rounds.following(booked.admitted)
    is_open = np.isnat(booked.discharged)
    counts_in = rounds.following(np.where(is_open, booked.admitted, booked.discharged)) - first
    stay = np.where(is_open, np.nan, counts_in * (rounds.step / DAY))
    rows = pd.DataFrame({"date": EPOCH + first * rounds.step, "site": booked.wards.astype(str), "stay": stay})
    counts = rows.groupby(["site", "date", "stay"], dropna=False).size().astype(float)
    return counts.reset_index(name="admissions")[["date", "site", "admissions", "stay"]]


def _given_time(stays: Stays, rounds: Rounds, extract_date: str) -> np.datetime64:
    given = np.datetime64(dates.option(extract_date, option("extract_date")), "s")
    if dates.has_time(extract_date, option("extract_date")):
        return given
    if rounds.step == DAY:
        return given + rounds.offset
    events = np.append(stays.admitted, stays.discharges)  # the day's later hours may be yet to come
    return np.append(events[events < given + DAY], given).max()


def _last_admission(stays: Stays) -> np.datetime64:
    """The last that has happened. A mistyped one would invent months of census, so it is refused."""
    last = stays.admitted.max()
    if (frozen := _last_real_discharge(stays, last)) is not None:
        return frozen
    days = np.unique(stays.admitted.astype("datetime64[D]"))
    gaps = np.diff(days) / DAY
    for i in range(max(len(gaps) - 2, 5), len(gaps)):
        if gaps[i] > max(_STRAY_DAYS, 10 * np.median(gaps)):
            reason = f"the admission is {gaps[i]:.0f} days after all others (if so, give {option('extract_date')})"
            refuse_rows(stays.rows[stays.admitted >= days[i + 1]], reason)
    return last


def _last_real_discharge(stays: Stays, last_admission: np.datetime64) -> np.datetime64 | None:
    """The discharge after which admissions go on, but for far longer than ever before nobody leaves."""
    discharges = stays.only(stays.discharged <= last_admission).discharges
    gaps = pd.Series(np.diff(np.append(discharges, last_admission)) / DAY)
    before = gaps.shift().rolling(200, min_periods=10)
    lulls = np.flatnonzero((gaps > before.max()) & (gaps > _LULL * before.mean()))
    lulls = lulls[(lulls >= (1 - _STRAY_SHARE) * len(gaps)) | (lulls == len(gaps) - 1)]
    gone = np.searchsorted(discharges, discharges[lulls], "right")

    def in_at_lulls(admitted: Shaped[ndarray, " stay"]) -> Int[ndarray, " lull"]:
        return np.searchsorted(np.sort(admitted), discharges[lulls], "right") - gone

    present = in_at_lulls(stays.admitted)
    left_later = in_at_lulls(stays.admitted[stays.discharged <= last_admission])
    frozen = (present >= 5) & (left_later <= _STRAY_SHARE * present)
    final = (lulls == len(gaps) - 1) & (present > 0)
    return next(iter(discharges[lulls[frozen | final]]), None)
