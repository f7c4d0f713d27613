"""Sites that were renamed, split or merged within a file, whose patients a total must not count twice."""

from itertools import product

import numpy as np
from jaxtyping import Int
from numpy import ndarray

from bayesbed.core.panel import Panel

_LONGEST_GAP = 2  # periods between the old reports and the new: a missed report, or a week that each has a part of
_PATIENTS_SHARE = 0.25  # the counts on both sides of a change may differ by this share,
_PATIENTS = 2  # and by this many more
_LATE = 2  # periods for which a site may only be late, so that it needs the same capacity to count as succeeded


def succeeded(panel: Panel) -> dict[str, tuple[str, ...]]:
    """For each such site, those that now count its patients.

    Its reports end just as theirs begin, with about as many patients.
    """
    reported = np.isfinite(panel.values)
    periods = np.flatnonzero(reported.any(0))
    first = reported[:, periods].argmax(1)
    last = len(periods) - 1 - reported[:, periods[::-1]].argmax(1)
    rows = np.arange(len(panel.sites))
    patients_at_first, patients_at_last = (panel.values[rows, periods[end]] for end in (first, last))
    beds = panel.capacity(len(panel))[:, -1]

    def follow(old: Int[ndarray, " old"], new: Int[ndarray, " new"]) -> bool:
        before, after = patients_at_last[old].sum(), patients_at_first[new].sum()
        maybe_late = last[old].max() >= len(periods) - 1 - _LATE
        other_beds = np.isfinite(beds[old].sum() + beds[new].sum()) and beds[old].sum() != beds[new].sum()
        return abs(after - before) <= _PATIENTS_SHARE * before + _PATIENTS and not (maybe_late and other_beds)

    successors: dict[str, tuple[str, ...]] = {}
    taken = np.zeros(len(rows), bool)
    for start in np.unique(first[first > 0]):
        ended = np.flatnonzero((last < start) & (last >= start - 1 - _LONGEST_GAP))
        begun = np.flatnonzero(first == start)
        replaced: set[int] = set()
        for old, new in product([ended, *ended[:, None]], [begun, *begun[:, None]]) if len(ended) else ():
            if not taken[old].any() and replaced.isdisjoint(new) and follow(old, new):
                successors |= {panel.sites[row]: tuple(panel.sites[other] for other in new) for row in old}
                taken[old] = True
                replaced.update(new)
    return successors
