"""Stays become a census, on the days for which the list is complete."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_YEAR
from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.core.panel import STAYS_SO_FAR, check_size
from bayesbed.reading.cells import clocks
from bayesbed.reading.cells.clocks import DAY, HOUR
from bayesbed.reading.description import FLOWS, Description, sides
from bayesbed.reading.result import Known, Notes
from bayesbed.reading.stays import completeness, overlap
from bayesbed.reading.stays.extract import EPOCH, Extract, Rounds, day_of
from bayesbed.reading.stays.rows import Stays

_EXPORT_ALL = (
    "Export every patient who was in hospital during the period, whenever they were admitted, "
    "and leave the discharge blank for those who are still in."
)


def counted(extract: Extract, description: Description, known: Known | None, notes: Notes) -> pd.DataFrame:
    """Each ward's patients and flows, without the days on which the list lacks some."""
    if others := set(description.covariates) - set(FLOWS):
        raise InputError(f"A stay list gives only admissions and discharges as covariates, not {listing(others)}.")
    stays, rounds = extract.stays, extract.rounds
    when = "every hour" if rounds.step == HOUR else f"at {description.census_at or '00:00'} each day"
    notes.tell(f"{len(stays.rows):,} stays, counted {when}")
    if not (description.site or description.sum_to):
        notes.tell(f"as one site ({option('site')} can name a ward column)")
    only_finished = "current" in description.lacks
    last = _end_of_finished(extract, notes) if only_finished else extract.time
    counts = _count(stays, rounds, last, known if not description.where else None)
    if not description.planned:
        counts = counts.drop(columns="planned")
    if description.daily or description.weekly:  # a mean or a peak is no count of patients by their time so far
        counts = counts.drop(columns=list(STAYS_SO_FAR))
    counts = _from_first_complete(counts, extract, description, known, notes)
    for ward in (ward for entry in description.lacks for ward in sides(entry)[1] if ward in stays.wards):
        end = completeness.complete_until(stays.only(np.asarray(stays.wards == ward)))
        counts = counts[(counts["site"] != ward) | (end is not None and counts["date"] <= end)]
        kept = "its counts are left out" if end is None else f"it ends on {day_of(end)}"
        notes.warn("incomplete list", f"{ward!r} lists only finished stays, so {kept}")
    if only_finished and known:  # nearly complete is good enough for a new day, but not to lower a known one
        counts = counts[~(counts["occupied"] < overlap.beside_known(counts, known.rows))]
    if rounds.step == HOUR:
        counts = counts[~clocks.in_skipped_hour(counts["date"].to_numpy(), description.timezone)]
    if counts.empty:
        raise InputError(f"No day of this list is both complete and new. {_EXPORT_ALL}")
    return counts


def _end_of_finished(extract: Extract, notes: Notes) -> np.datetime64:
    complete = completeness.complete_until(extract.stays)
    if complete is None:
        raise InputError(
            f"The list holds only finished stays, and is too short for any day to be complete. {_EXPORT_ALL} "
            f"If a small ward really was empty at the end, give {option('extract_date')}."
        )
    if complete < extract.time:
        notes.warn(
            "incomplete list",
            f"the list holds only finished stays, so it ends on {day_of(complete)}, its last complete day",
        )
    return min(complete, extract.time)


def _count(stays: Stays, rounds: Rounds, last: np.datetime64, known: Known | None) -> pd.DataFrame:
    """Patients with admission ≤ t < discharge at each round up to `last`, and the flows since the round before."""
    begin = stays.admitted.min()
    if known:  # from the run's last count at the latest, to be compared with it
        begin = min(begin, known.rows["date"][known.rows["occupied"].notna()].max().to_datetime64())
    first = int(rounds.following(begin))
    length = int((last - rounds.offset - EPOCH) // rounds.step) - first + 1
    if length < 1:
        raise InputError(
            f"No census falls between the first admission and the extract. Check {option('extract_date')}."
        )
    wards = list(stays.wards.categories)
    wards += overlap.empty_wards(wards, known.rows) if known else []
    check_size(len(wards), length, DAYS_A_YEAR * (DAY / rounds.step), f"{day_of(begin)} to {day_of(last)}")

    def per_round(times: Shaped[ndarray, " stay"]) -> Shaped[ndarray, "ward round"]:
        happened = times <= last
        position = (rounds.following(times[happened]) - first).clip(max=length)
        events = np.zeros((len(wards), length + 1))
        np.add.at(events, (stays.wards.codes[happened], position), 1)
        return events[:, :length]

    admissions = per_round(stays.admitted)
    discharges = per_round(stays.discharged)
    columns = {
        "date": np.tile(EPOCH + rounds.step * (first + np.arange(length)), len(wards)),
        "site": pd.Index(wards).repeat(length),
        "occupied": (admissions - discharges).cumsum(1).ravel(),
        "admissions": admissions.ravel(),
        "discharges": discharges.ravel(),
        "planned": per_round(np.where(stays.planned, stays.admitted, np.datetime64("NaT", "s"))).ravel(),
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
    counts: pd.DataFrame, extract: Extract, description: Description, known: Known | None, notes: Notes
) -> pd.DataFrame:
    """Without the early counts, which lack the patients who had left before the extract's period began."""
    stays, rounds = extract.stays, extract.rounds
    began_empty = "earlier" in description.lacks
    complete = completeness.complete_from(stays, extract.time, began_empty)
    first_discharge = stays.discharges[0] if len(stays.discharges) else extract.time + DAY
    opening = overlap.Opening(rounds.date_from(first_discharge), int(stays.present(first_discharge).sum()) + 1)
    joined = overlap.join(counts, known.rows, opening, complete, notes) if known else None
    if joined is None:
        first = rounds.date_from(_start_alone(stays, complete, description, notes))
        joined = overlap.Join(first, whole_flows=first != opening.date or began_empty)
    counts = counts[counts["date"] >= joined.first].copy()
    if not joined.whole_flows:
        counts.loc[counts["date"] == joined.first, counts.columns.intersection(FLOWS)] = np.nan
    return counts


def _start_alone(stays: Stays, complete: np.datetime64 | None, description: Description, notes: Notes) -> np.datetime64:
    began_empty = "earlier" in description.lacks
    begin = stays.admitted.min()
    from_empty = option("from_empty", True)
    if began_empty and not len(stays.discharges):
        raise InputError(f"The list holds only current patients, so it gives no history. {_EXPORT_ALL}")
    if began_empty and description.from_empty:
        counts = "counts" if complete is None else f"counts up to {day_of(complete)}"
        notes.warn(
            "incomplete list",
            f"{counts} are right only if the wards were empty on {day_of(begin)}, "
            f"and a fit leaves them out without {from_empty}",
        )
        return begin
    if complete is None:
        raise InputError(
            f"The list lacks the patients admitted before {day_of(begin)}, and is too short for any day "
            f"to be complete. {_EXPORT_ALL} If the wards really were empty then, add {from_empty}."
        )
    if complete > begin:
        notes.tell(f"counted from {day_of(complete)}, since earlier days lack patients who are not listed")
    return complete
