"""Whom a stay list lacks, and which of its discharges are not what they seem."""

import math

import numpy as np

from bayesbed.core.options import option
from bayesbed.reading.cells.clocks import DAY
from bayesbed.reading.cells.column import row_numbers
from bayesbed.reading.description import equation
from bayesbed.reading.propose.proposal import Proposal
from bayesbed.reading.stays import completeness
from bayesbed.reading.stays.completeness import ENOUGH_STAYS, THIN
from bayesbed.reading.stays.extract import Extract
from bayesbed.reading.stays.rows import Stays

_PLAUSIBLY_EMPTY = 3  # with fewer patients expected, the wards are empty one time in twenty or more
_SELDOM_EMPTY = 0.03  # of the days; a ward that shuts at weekends is empty far more often
_STOPPED = 12  # mean gaps between a ward's discharges, after which it has closed
_SOON_AFTER = (1, 1.33, 1.67, 2)  # times the time that wards take to fill; several, since one day may be odd


def propose_closed_at_extract(stays: Stays, proposal: Proposal) -> None:
    """Some systems give the patients who are still in the time of the extract as their discharge."""
    if np.isnat(stays.discharged).any() or proposal.description.closed_at_extract is not None:
        return
    moments, leaving = np.unique(stays.discharges, return_counts=True)
    if len(moments) > 1 and leaving[-1] > 1.5 * leaving[:-1].max() + 1 and stays.admitted.max() <= moments[-1]:
        reason = f"Nobody is still in, and {leaving[-1]} patients leave together at the list's last moment."
        proposal.guess("closed_at_extract", True, reason)


def ask_about_never_closed(extract: Extract, proposal: Proposal) -> None:
    """A stay that has been open far longer than any that ended may be a patient who left unrecorded."""
    stays = extract.stays
    is_open = np.isnat(stays.discharged)
    if proposal.description.longest_stay is not None or (~is_open).sum() < 5 * ENOUGH_STAYS:
        return
    longest = max((stays.discharged - stays.admitted)[~is_open].max() / DAY, 7)
    open_for = np.where(is_open, (min(extract.time, stays.discharges[-1]) - stays.admitted) / DAY, 0)
    # One or two real patients may have stayed that long. And in a short list, no long stay has had time to end.
    several_or_far = any((open_for > times * longest).sum() >= count for times, count in ((2, 3), (3, 2), (6, 1)))
    if several_or_far and (extract.time - stays.discharges[0]) / DAY > 2 * longest:
        limit = math.ceil(1.5 * longest)
        proposal.ask(
            f"The {(open_for > limit).sum():,} stay(s) in row {row_numbers(stays.rows[open_for > limit])} seem never "
            f"closed: they have been open for up to {open_for.max():.0f} days, and no finished stay is over "
            f"{longest:.0f}. Correct them, or leave them out with {option('longest_stay', limit)}. "
            "If the patients are still in, give it more days than they have stayed.",
            longest_stay=limit,
        )


def propose(extract: Extract, proposal: Proposal) -> None:
    """Each extract is judged afresh. What the run's lacked, this one lacks too, unless it shows otherwise."""
    stays = extract.stays
    if "nobody" in proposal.description.lacks:
        return
    before = proposal.known.description.lacks if proposal.known and not proposal.description.extract_date else ()

    def guess(entry: str, reason: str) -> None:
        if entry not in proposal.description.lacks:
            proposal.guess("lacks", entry, reason)

    if _began_empty(stays, extract.time):
        guess("earlier", "The wards fill up from empty, so those who were in as the list began are missing.")
    still_in = np.isnat(stays.discharged)
    if _only_finished(stays, bool(proposal.description.extract_date)) or ("current" in before and not still_in.any()):
        guess("current", "Far fewer patients are still in than the lengths of stay imply.")
        return
    for ward in sorted(set(stays.wards.unique()) - set(stays.wards[still_in].unique())):
        entry = equation("current", [ward])
        if entry in before or _ward_only_finished(stays.only(np.asarray(stays.wards == ward)), extract.time, proposal):
            guess(entry, f"{ward!r} is seldom empty, yet lists nobody as still in.")


def _began_empty(stays: Stays, end: np.datetime64) -> bool:
    """A list of everyone who was in during a period is full at its first discharge. A list of admissions is not."""
    if len(stays.admitted) < ENOUGH_STAYS:
        return False
    if not len(stays.discharges) or stays.discharges[0] >= end:
        return True
    first = stays.discharges[0]
    filled = completeness.filled_by(stays, end) or first + (end - first) / 2
    later = [first + (filled - first) * part for part in _SOON_AFTER]
    patients_later = np.mean([stays.present(time).sum() for time in later])
    patients = stays.present(first).sum() + 1
    # A running ward lists only the few long stays from before its period. An empty one lists every arrival.
    arrivals_since = ((stays.admitted > first) & (stays.admitted <= filled)).sum()
    every_arrival = patients * (filled - first) > THIN * arrivals_since * (first - stays.admitted.min())
    if patients < (1 if every_arrival else THIN) * patients_later - np.sqrt(patients_later):
        return True

    def longest_in(time: np.datetime64) -> float:
        return ((time - stays.admitted[(stays.admitted <= time) & ~(stays.discharged < time)]) / DAY).max(initial=0)

    # In a ward that was already running, somebody would have been in for long.
    return bool(longest_in(first) < 0.4 * np.mean([longest_in(time) for time in later]))


def _only_finished(stays: Stays, dated: bool) -> bool:
    """A few blank discharges may be slips. If the user `dated` the list, small wards may just be empty."""
    discharges = stays.discharges
    if len(discharges) < ENOUGH_STAYS:
        return False
    lengths = np.sort((stays.discharged - stays.admitted)[~np.isnat(stays.discharged)])
    expected = np.sum(1 - np.searchsorted(lengths, discharges[-1] - stays.admitted, "right") / len(lengths))
    if still_in := np.isnat(stays.discharged).sum():
        return bool(still_in < (expected - _PLAUSIBLY_EMPTY) / 4)
    usual_census = lengths.sum() / max(discharges[-1] - stays.admitted.min(), DAY)
    return not (dated and usual_census < _PLAUSIBLY_EMPTY)


def _ward_only_finished(stays: Stays, end: np.datetime64, proposal: Proposal) -> bool:
    """For one ward that lists nobody as still in. If it has closed, its discharges or admissions stopped long ago."""
    discharges = stays.discharges
    if len(discharges) < 2 or discharges[-1] > end + 2 * DAY:  # later discharges are plans, for patients who are in
        return False
    if proposal.known:
        counts = proposal.known.rows["occupied"][proposal.known.rows["site"] == stays.wards[0]].dropna().to_numpy()
    else:
        times = np.arange(end, discharges[0], -DAY)
        counts = np.searchsorted(np.sort(stays.admitted), times, "right") - np.searchsorted(discharges, times, "right")
    if not len(counts) or np.mean(counts == 0) > _SELDOM_EMPTY or counts.mean() < _PLAUSIBLY_EMPTY:
        return False
    stopped = end - discharges[-1] > _STOPPED * (discharges[-1] - discharges[0]) / (len(discharges) - 1)
    return not stopped and completeness.complete_until(stays) != stays.admitted.max()
