"""Stays become a census, where the list is complete. Only counts leave this module."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_YEAR
from bayesbed.core.errors import InputError, listing
from bayesbed.core.notices import Notice
from bayesbed.core.panel import STAYS_SO_FAR, check_size
from bayesbed.reading.capacity import with_capacity
from bayesbed.reading.cells import clocks, dates
from bayesbed.reading.cells.clocks import DAY, HOUR
from bayesbed.reading.cells.column import row_numbers
from bayesbed.reading.description import FLOWS, Description
from bayesbed.reading.result import Found, Known
from bayesbed.reading.sources.table import Table
from bayesbed.reading.stays import coverage, overlap
from bayesbed.reading.stays.rows import Stays, read_stays

_EPOCH = np.datetime64(0, "s")
_SELDOM = 0.2  # of the counts; a ward that shuts at weekends is empty more often
_FAR_FROM_EMPTY = 5  # patients; a ward that seldom has fewer is empty by chance about once in a thousand counts
_EXPORT_ALL = (
    "Export every patient who was in hospital during the period, whenever they were admitted, "
    "and leave the discharge blank for those who are still in."
)
_REALLY_EMPTY = "If a small ward really was empty at the end, give --extract-date."


class Rounds(NamedTuple):
    """The moments at which patients are counted, numbered from 1970. A daily one is dated without its time."""

    step: np.timedelta64
    offset: np.timedelta64

    @classmethod
    def of(cls, options: Description) -> Self:
        return cls(HOUR if options.hourly or options.daily else DAY, clocks.census_time(options.census_at))

    def following(self, times: Shaped[ndarray, "*time"] | np.datetime64) -> Int[ndarray, "*time"]:
        """The first round at or after each time."""
        return np.asarray(-((_EPOCH + self.offset - times) // self.step)).astype(int).astype(np.int64)

    def date_from(self, time: np.datetime64) -> pd.Timestamp:
        return pd.Timestamp(_EPOCH + self.following(time) * self.step)


def read_census(table: Table, start: int, end: int, options: Description, known: Known | None) -> Found:
    if others := set(options.covariates) - set(FLOWS):
        raise InputError(f"A stay list gives only admissions and discharges as covariates, not {listing(others)}.")
    if options.free:
        raise InputError("A stay list has no free beds to read. Give --capacity a number or a file.")
    notes: list[str] = []
    stays, choices, groups = read_stays(table, start, end, options, notes)
    if known and (names := known.former_names):
        stays = stays._replace(wards=pd.Categorical(stays.wards.map(lambda ward: names.get(ward, ward))))
    rounds = Rounds.of(options)
    ward = options.sum_to or choices["site"]
    wards = f"by {ward!r}" if ward else "as one site (--site can name a ward column)"
    when = "every hour" if rounds.step == HOUR else f"at {options.census_at or '00:00'} each day"
    description = f"{len(stays.rows):,} stays {wards}, counted {when}"

    now = dates.now(dates.zone(options.timezone)).to_datetime64().astype("datetime64[s]")
    if stays.admitted.min() > now:
        raise InputError(
            "Every admission is dated after today. Check the years, and move them back if they were shifted."
        )
    extracted = _extract_time(stays, rounds, options, now)
    notices = (Notice("future dates", f"The list is counted only up to now, {_day(now)}."),) if extracted > now else ()
    extracted = min(extracted, now)
    booked = stays.admitted > extracted + (DAY if options.extract_date else 0 * DAY)
    if booked.any():
        rows = row_numbers(stays.rows[booked])
        notes.append(f"left out row {rows}, as booked for after {_day(extracted)} (--extract-date can set that day)")
    if (stays.admitted > extracted).all():
        raise InputError("No census falls between the first admission and the extract's date. Check --extract-date.")
    happened = stays.only(~booked)
    finished = coverage.finished_only(happened, dated=bool(options.extract_date))
    last = _end_of_finished(happened, extracted, notes) if finished else extracted
    counts = _count(happened, rounds, last, known if not options.where else None)
    if options.daily or options.weekly:  # a mean or a peak is no count of patients by their time so far
        counts = counts.drop(columns=list(STAYS_SO_FAR))
    counts = _from_first_complete(counts, happened, rounds, extracted, options, known, notes)
    if not finished:
        counts = _without_finished_wards(counts, happened, extracted, known, notes)
    if finished and known:  # nearly complete is good enough for a new day, but not to lower a known one
        counts = counts[~(counts["occupied"] < overlap.beside_known(counts, known.rows))]
    if rounds.step == HOUR:
        counts = counts[~clocks.in_skipped_hour(counts["date"].to_numpy(), options.timezone)]
    if counts.empty:
        raise InputError(f"No day of this list is both complete and new. {_EXPORT_ALL} {_REALLY_EMPTY * finished}")
    counts = with_capacity(counts, options, known, notes)
    return Found(counts, "beds", choices, [description, *notes], groups, notices)


def _day(time: np.datetime64 | pd.Timestamp) -> str:
    return str(pd.Timestamp(time).date())


def _extract_time(stays: Stays, rounds: Rounds, options: Description, now: np.datetime64) -> np.datetime64:
    if not options.extract_date:
        return coverage.extracted_at(stays.only(stays.admitted <= now))
    given = np.datetime64(dates.option(options.extract_date, "--extract-date"), "s")
    if dates.has_time(options.extract_date, "--extract-date"):
        return given
    if rounds.step == DAY:
        return given + rounds.offset
    events = np.append(stays.admitted, stays.discharges)  # the day's later hours may be yet to come
    return np.append(events[events < given + DAY], given).max()


def _end_of_finished(stays: Stays, extracted: np.datetime64, notes: list[str]) -> np.datetime64:
    complete = coverage.complete_until(stays)
    if complete is None:
        raise InputError(
            f"The list holds only finished stays, and is too short for any day to be complete. "
            f"{_EXPORT_ALL} {_REALLY_EMPTY}"
        )
    if complete < extracted:
        notes.append(
            f"the list holds only finished stays, so it is complete only up to {_day(complete)}, and ends there"
        )
    return min(complete, extracted)


def _without_finished_wards(
    counts: pd.DataFrame, stays: Stays, extracted: np.datetime64, known: Known | None, notes: list[str]
) -> pd.DataFrame:
    """Without the late counts of a ward that lists nobody as still in, though it is seldom near empty."""
    low = (known.rows if known else counts).groupby("site")["occupied"].quantile(_SELDOM)
    for ward, end in coverage.finished_wards(stays, low.index[low >= _FAR_FROM_EMPTY], extracted).items():
        counts = counts[(counts["site"] != ward) | (end is not None and counts["date"] <= end)]
        kept = "its counts are left out" if end is None else f"it ends on {_day(end)}"
        notes.append(f"{ward!r} lists only finished stays, so {kept}")
    return counts


def _count(stays: Stays, rounds: Rounds, last: np.datetime64, known: Known | None) -> pd.DataFrame:
    """Patients with admission ≤ t < discharge at each round up to `last`, and the flows since the round before."""
    begin = stays.admitted.min()
    if known:  # from the run's last count at the latest, to be compared with it
        begin = min(begin, known.rows["date"][known.rows["occupied"].notna()].max().to_datetime64())
    first = int(rounds.following(begin))
    length = int((last - rounds.offset - _EPOCH) // rounds.step) - first + 1
    if length < 1:
        raise InputError("No census falls between the first admission and the extract's date. Check --extract-date.")
    wards = list(stays.wards.categories)
    wards += overlap.empty_wards(wards, known.rows) if known else []
    check_size(len(wards), length, DAYS_A_YEAR * (DAY / rounds.step), f"{_day(begin)} to {_day(last)}")

    def per_round(times: Shaped[ndarray, " stay"]) -> Shaped[ndarray, "ward round"]:
        counted = times <= last
        position = (rounds.following(times[counted]) - first).clip(max=length)
        events = np.zeros((len(wards), length + 1))
        np.add.at(events, (stays.wards.codes[counted], position), 1)
        return events[:, :length]

    admissions = per_round(stays.admitted)
    discharges = per_round(stays.discharged)
    columns = {
        "date": np.tile(_EPOCH + rounds.step * (first + np.arange(length)), len(wards)),
        "site": pd.Index(wards).repeat(length),
        "occupied": (admissions - discharges).cumsum(1).ravel(),
        "admissions": admissions.ravel(),
        "discharges": discharges.ravel(),
    }
    by_time = _by_time_so_far(stays, rounds, first, (len(wards), length))
    by_time.append(columns["occupied"] - sum(by_time))
    return pd.DataFrame(columns | dict(zip(STAYS_SO_FAR, by_time, strict=True)))


def _by_time_so_far(stays: Stays, rounds: Rounds, first: int, shape: tuple[int, int]) -> list[Float[ndarray, " count"]]:
    """For each ward and round, the patients who had been in at no earlier round, at one, at two, and so on."""
    wards, length = shape
    entered = rounds.following(stays.admitted) - first
    still_in = np.isnat(stays.discharged)
    left = np.where(still_in, length, rounds.following(np.where(still_in, stays.admitted, stays.discharged)) - first)
    cell = stays.wards.codes.astype(int) * length + entered
    counts_ahead = left.clip(max=length) - entered
    earlier = range(len(STAYS_SO_FAR) - 1)
    return [np.bincount(cell[counts_ahead > n] + n, minlength=wards * length).astype(float) for n in earlier]


def _from_first_complete(
    counts: pd.DataFrame,
    stays: Stays,
    rounds: Rounds,
    extracted: np.datetime64,
    options: Description,
    known: Known | None,
    notes: list[str],
) -> pd.DataFrame:
    """Without the early counts, which lack the patients who had left before the extract's period began."""
    alone = coverage.complete_from(stays, extracted)
    first_discharge = stays.discharges[0] if len(stays.discharges) else extracted + DAY
    opening = overlap.Opening(rounds.date_from(first_discharge), int(stays.present(first_discharge).sum()) + 1)
    joined = overlap.join(counts, known.rows, opening, alone, notes) if known else None
    if joined is None:
        first = rounds.date_from(_start_alone(stays, alone, bool(options.from_empty), notes))
        joined = overlap.Join(first, whole_flows=first != opening.date or alone.ramp)
    counts = counts[counts["date"] >= joined.first].copy()
    if not joined.whole_flows:
        counts.loc[counts["date"] == joined.first, list(FLOWS)] = np.nan
    return counts


def _start_alone(stays: Stays, alone: coverage.Start, from_empty: bool, notes: list[str]) -> np.datetime64:
    if not len(stays.discharges) and alone.ramp:
        raise InputError(f"The list holds only current patients, so it gives no history. {_EXPORT_ALL}")
    if alone.ramp and from_empty:
        until = "" if alone.complete is None else f" up to {_day(alone.complete)}"
        notes.append(
            f"counts{until} are right only if the wards were empty on {_day(stays.admitted.min())}, "
            "and a fit leaves them out without --from-empty"
        )
        return stays.admitted.min()
    if alone.complete is None:
        raise InputError(
            f"The list lacks the patients admitted before {_day(stays.admitted.min())}, and is too short for any day "
            f"to be complete. {_EXPORT_ALL} If the wards really were empty then, add --from-empty."
        )
    if alone.complete > stays.admitted.min():
        notes.append(f"counted from {_day(alone.complete)}, since earlier days lack patients who are not listed")
    return alone.complete
