"""When a stay list holds every patient.

An extract can miss patients at either end: those admitted before it begins, and those not yet discharged. How far
that reaches follows from the lengths of stay: of the patients in on a day, the share who have already stayed longer
than x, like the share who will stay longer than x yet, is  Σ max(length − x, 0) / Σ length.
"""

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.reading.cells.clocks import DAY
from bayesbed.reading.stays.rows import Stays

ENOUGH_STAYS = 20  # fewer say nothing about lengths of stay, and are taken as they are
THIN = 0.6  # of the patients expected: a list with fewer at its first discharge began with empty wards

# The share of patients that a count may lack. The end is held tighter, since the forecast starts from it.
_MISSING_AT_START = 0.05
_MISSING_AT_END = 0.01
_MISSING_IN_A_WARD = 0.05
_LAST_FEW = 3  # patients: in 19 of 20 whole lists, the last discharge is later than the third last is expected


def complete_from(stays: Stays, end: np.datetime64, began_empty: bool) -> np.datetime64 | None:
    """A list of everyone in during a period is complete from its first discharge. A list of admissions fills slowly."""
    if not len(stays.discharges) or stays.discharges[0] >= end:
        return None if began_empty else stays.admitted.min()
    if began_empty:
        return filled_by(stays, end)
    return stays.admitted.min() if len(stays.admitted) < ENOUGH_STAYS else stays.discharges[0]


def filled_by(stays: Stays, end: np.datetime64) -> np.datetime64 | None:
    """When a list of admissions holds nearly everyone, or None if it is too short to tell."""
    reach = _reach(stays, end, _MISSING_AT_START)
    return None if reach is None else stays.discharges[0] + reach


def complete_until(stays: Stays) -> np.datetime64 | None:
    """The last moment at which a list of finished stays holds nearly everyone, or None if it is too short to tell."""
    if not len(stays.discharges):
        return None
    end = stays.discharges[-1]
    finished = stays.only(~np.isnat(stays.discharged))
    # A list may follow its admissions to their end. Then its last discharge is about as late as one would expect.
    last_admission = stays.admitted.max()
    last_few = min(_LAST_FEW / stays.present(last_admission).sum().clip(1), 0.25)
    followed = _reach(finished, end, max(last_few, _MISSING_AT_END))
    if followed is not None and end - followed >= last_admission:
        return last_admission
    reach = _reach(finished, end, _MISSING_AT_END)
    return None if reach is None else end - reach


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
    wards = [ward for _, ward in lengths.groupby(early.wards.codes) if len(ward) >= ENOUGH_STAYS]
    in_a_ward = max(share, _MISSING_IN_A_WARD)
    days = max([_cut(lengths.to_numpy(), share), *(_cut(ward.to_numpy(), in_a_ward) for ward in wards)])
    return None if days > half / DAY else days * DAY


def _cut(lengths: Float[ndarray, " stay"], share: float) -> float:
    """The x at which Σ max(length − x, 0) is a `share` of Σ length."""
    longest_first = np.append(np.sort(lengths)[::-1], 0)
    beyond = np.cumsum(longest_first) - longest_first * np.arange(1, len(longest_first) + 1)
    return float(np.interp(share * lengths.sum(), beyond, longest_first))
