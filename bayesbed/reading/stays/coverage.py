"""When a stay list holds every patient, judged from the list alone.

An extract can miss patients at either end: those admitted before it begins, and those not yet discharged. How far
that reaches follows from the lengths of stay: of the patients in on a day, the share who have already stayed longer
than x, like the share who will stay longer than x yet, is  Σ max(length − x, 0) / Σ length.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped
from numpy import ndarray

from bayesbed.reading.cells.clocks import DAY
from bayesbed.reading.stays.rows import Stays, refuse_rows

ENOUGH_STAYS = 20  # fewer say nothing about lengths of stay, and are taken as they are
THIN = 0.6  # of the patients expected: a list with fewer at its first discharge began with empty wards

# The share of patients that a count may lack. The end is held tighter, since the forecast starts from it.
_MISSING_AT_START = 0.05
_MISSING_AT_END = 0.01
_MISSING_IN_A_WARD = 0.05
_LAST_FEW = 3  # patients: in 19 of 20 whole lists, the last discharge is later than the third last is expected
_LAST_FEW_SHARE = 0.25
_FEW_STILL_IN = 0.25  # of those expected: so few blank discharges are slips in a list of finished stays
_PLAUSIBLY_EMPTY = 3  # with fewer patients expected, the wards are empty one time in twenty or more
_SOON_AFTER = (1, 1.33, 1.67, 2)  # times the time that wards take to fill; several, since one day may be odd
_LONG_IN = 0.4  # of the longest stay so far, as it is on later days

_RECENT_DISCHARGES = 200
_ENOUGH_DISCHARGES = 10
_LULL = 6  # mean gaps between discharges; by chance, one gap in 400 is longer
_STOPPED = 2 * _LULL
_PLANNED = 2 * DAY  # after the last admission: a later discharge is a plan, for a patient who is still in
_STRAY_SHARE = 0.1  # of discharges, that may be planned or mistyped
_FROZEN_PATIENTS = 5
_STRAY_ADMISSIONS = 2
_ENOUGH_DAYS = 5
_STRAY_DAYS = 20
_STRAY_GAPS = 10


class Start(NamedTuple):
    """`complete` is None if no count is. `ramp` is whether the list lacks the patients who were in as it began."""

    complete: np.datetime64 | None
    ramp: bool


def extracted_at(stays: Stays) -> np.datetime64:
    """The last admission that has happened. Any later ones are bookings."""
    last = stays.admitted.max()
    frozen = _last_real_discharge(stays, last)
    if frozen is not None:
        return frozen
    _refuse_stray_admission(stays)
    return last


def _last_real_discharge(stays: Stays, last_admission: np.datetime64) -> np.datetime64 | None:
    """The discharge after which admissions go on, but for far longer than ever before nobody leaves."""
    discharges = stays.only(stays.discharged <= last_admission).discharges
    gaps = pd.Series(np.diff(np.append(discharges, last_admission)) / DAY)
    before = gaps.shift().rolling(_RECENT_DISCHARGES, min_periods=_ENOUGH_DISCHARGES)
    lulls = np.flatnonzero((gaps > before.max()) & (gaps > _LULL * before.mean()))
    lulls = lulls[(lulls >= (1 - _STRAY_SHARE) * len(gaps)) | (lulls == len(gaps) - 1)]
    gone = np.searchsorted(discharges, discharges[lulls], "right")

    def in_at_lulls(admitted: Shaped[ndarray, " stay"]) -> Int[ndarray, " lull"]:
        return np.searchsorted(np.sort(admitted), discharges[lulls], "right") - gone

    present = in_at_lulls(stays.admitted)
    left_later = in_at_lulls(stays.admitted[stays.discharged <= last_admission])
    frozen = (present >= _FROZEN_PATIENTS) & (left_later <= _STRAY_SHARE * present)
    final = (lulls == len(gaps) - 1) & (present > 0)
    return next(iter(discharges[lulls[frozen | final]]), None)


def _refuse_stray_admission(stays: Stays) -> None:
    """The last admission dates the extract, so a mistyped one would invent months of census."""
    days = np.unique(stays.admitted.astype("datetime64[D]"))
    gaps = np.diff(days) / DAY
    for i in range(max(len(gaps) - _STRAY_ADMISSIONS, _ENOUGH_DAYS), len(gaps)):
        if gaps[i] > max(_STRAY_DAYS, _STRAY_GAPS * np.median(gaps)):
            reason = f"the admission is {gaps[i]:.0f} days after all others (if that is right, give --extract-date)"
            refuse_rows(stays.rows[stays.admitted >= days[i + 1]], reason)


def finished_only(stays: Stays, dated: bool) -> bool:
    """Whether the list lacks the patients who are still in. If the user `dated` it, small wards may just be empty."""
    discharges = stays.discharges
    if len(discharges) < ENOUGH_STAYS:
        return False
    lengths = np.sort((stays.discharged - stays.admitted)[~np.isnat(stays.discharged)])
    expected = np.sum(1 - np.searchsorted(lengths, discharges[-1] - stays.admitted, "right") / len(lengths))
    still_in = np.isnat(stays.discharged).sum()
    if still_in:
        return bool(still_in < _FEW_STILL_IN * (expected - _PLAUSIBLY_EMPTY))
    usual_census = lengths.sum() / max(discharges[-1] - stays.admitted.min(), DAY)
    return not (dated and usual_census < _PLAUSIBLY_EMPTY)


def complete_until(stays: Stays) -> np.datetime64 | None:
    """The last moment at which a list of finished stays holds nearly everyone, or None if it is too short to tell."""
    end = stays.discharges[-1]
    finished = stays.only(~np.isnat(stays.discharged))
    # A list may follow its admissions to their end. Then its last discharge is about as late as one would expect.
    last_admission = stays.admitted.max()
    last_few = min(_LAST_FEW / stays.present(last_admission).sum().clip(1), _LAST_FEW_SHARE)
    followed = _reach(finished, end, max(last_few, _MISSING_AT_END))
    if followed is not None and end - followed >= last_admission:
        return last_admission
    reach = _reach(finished, end, _MISSING_AT_END)
    return None if reach is None else end - reach


def finished_wards(stays: Stays, busy: Collection[str], extracted: np.datetime64) -> dict[str, np.datetime64 | None]:
    """Those of the `busy` wards that list only finished stays while others list everyone, with `complete_until`.

    A ward that has closed is told from them by its discharges having stopped, or its admissions long before.
    """
    ends = {}
    for ward in sorted(set(busy).difference(stays.wards[np.isnat(stays.discharged)].unique())):
        own = stays.only(np.asarray(stays.wards == ward))
        discharges = own.discharges
        if len(discharges) < 2 or discharges[-1] > extracted + _PLANNED:
            continue
        usual_gap = (discharges[-1] - discharges[0]) / (len(discharges) - 1)
        stopped = extracted - discharges[-1] > _STOPPED * usual_gap
        if not stopped and (end := complete_until(own)) != own.admitted.max():
            ends[ward] = end
    return ends


def complete_from(stays: Stays, end: np.datetime64) -> Start:
    """A list of everyone in during a period is complete from its first discharge. A list of admissions fills slowly."""
    if len(stays.admitted) < ENOUGH_STAYS:
        return Start(stays.admitted.min(), ramp=False)
    if not len(stays.discharges) or stays.discharges[0] >= end:
        return Start(None, ramp=True)
    first = stays.discharges[0]
    reach = _reach(stays, end, _MISSING_AT_START)
    filled = first + ((end - first) / 2 if reach is None else reach)
    if not (_few_patients(stays, first, filled) or _new_patients(stays, first, filled)):
        return Start(first, ramp=False)
    return Start(None if reach is None else filled, ramp=True)


def _few_patients(stays: Stays, first: np.datetime64, filled: np.datetime64) -> bool:
    """Whether far fewer patients are in at the first discharge than once the wards have had time to fill."""
    later = np.mean([stays.present(first + (filled - first) * part).sum() for part in _SOON_AFTER])
    present = stays.present(first).sum() + 1
    # A running ward lists only the few long stays from before its period. An empty one lists every arrival.
    arrivals_since = ((stays.admitted > first) & (stays.admitted <= filled)).sum()
    every_arrival = present * (filled - first) > THIN * arrivals_since * (first - stays.admitted.min())
    return bool(present < (1 if every_arrival else THIN) * later - np.sqrt(later))


def _new_patients(stays: Stays, first: np.datetime64, filled: np.datetime64) -> bool:
    """Whether nobody has been in for long at the first discharge, as somebody would in a ward already running."""

    def longest_in(time: np.datetime64) -> float:
        return ((time - stays.admitted[(stays.admitted <= time) & ~(stays.discharged < time)]) / DAY).max(initial=0)

    later = np.mean([longest_in(first + (filled - first) * part) for part in _SOON_AFTER])
    return bool(longest_in(first) < _LONG_IN * later)


def _lengths(stays: Stays, end: np.datetime64) -> Float[ndarray, " stay"]:
    """In days, up to `end`."""
    return (np.fmin(stays.discharged, end) - stays.admitted) / DAY


def _reach(stays: Stays, end: np.datetime64, share: float) -> np.timedelta64 | None:
    """The length of stay that all but a `share` of the patients in on a day are within, and nearly so in each ward.

    It is measured on the first half of the list, whose stays have had time to end. None if that is too little time.
    """
    half = (end - stays.discharges[0]) / 2
    early = stays.only(stays.admitted <= end - half)
    lengths = pd.Series(_lengths(early, end))
    wards = [own for _, own in lengths.groupby(early.wards.codes) if len(own) >= ENOUGH_STAYS]
    in_a_ward = max(share, _MISSING_IN_A_WARD)
    days = max([_cut(lengths.to_numpy(), share), *(_cut(own.to_numpy(), in_a_ward) for own in wards)])
    return None if days > half / DAY else days * DAY


def _cut(lengths: Float[ndarray, " stay"], share: float) -> float:
    """The x at which Σ max(length − x, 0) is a `share` of Σ length."""
    longest_first = np.append(np.sort(lengths)[::-1], 0)
    beyond = np.cumsum(longest_first) - longest_first * np.arange(1, len(longest_first) + 1)
    return float(np.interp(share * lengths.sum(), beyond, longest_first))
