"""What the beds have done up to an origin, as the observations of the model in `core/beds.py`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.beds import Before, Start, headroom
from bayesbed.core.panel import Panel
from bayesbed.past.doubt import chance_of_real
from bayesbed.past.gaps import carry
from bayesbed.past.history import History

_PERIODS = 400  # the latest with a report are looked at
_HALF_LIFE = 2.0  # of a period's say, as a multiple of the calendar's `error_half_life`
_USUAL = 0.5  # the half-life of the usual beds and headroom, as a multiple of its `step_half_life`
_SAME = 1e-9  # relative


@dataclass(frozen=True, eq=False)
class BedRecord:
    """Periods in which no site reported are left out, so last winter is as fresh as if it had just ended."""

    weight: Float[ndarray, "site time"]  # falls with age, and is zero where a period or the one before was not seen
    situation: Int[ndarray, "site time"]
    moved: Bool[ndarray, "site time"]
    pulls: Float[ndarray, "site time habit"]
    kept: Float[ndarray, "site time"]  # the headroom that keeping the beds would have given
    change: Float[ndarray, "site time"]  # of the headroom, from that
    full: Bool[ndarray, "site time"]  # exactly
    above: Bool[ndarray, "site time"]
    free_lately: Float[ndarray, " site"]  # the mean number of free beds
    start: Start
    pace: float

    @classmethod
    def of(cls, panel: Panel, history: History, origin: int) -> Self:
        """`history` says which of the panel's values are doubted."""
        past = panel.head(origin + 1)
        frequency = past.calendar.frequency
        cycle = frequency.cycles[0] if frequency.cycles else 1
        reported = np.isfinite(past.values).any(0)
        reported[-frequency.lookback :] = True
        has_beds = "capacity" in panel.extras or panel.unit != "beds"
        columns = np.flatnonzero(~_in_long_gap(~reported, cycle))[-(_PERIODS if has_beds else cycle + 1) :]
        patients = np.where(history.doubted[:, columns], np.nan, past.values[:, columns])
        stated = past.capacity(len(past))[:, columns]
        doubted = history.doubted_beds[:, columns]
        beds = carry(np.where(doubted, np.nan, stated))
        room = np.where(doubted, np.nan, headroom(beds - patients))
        moved = np.abs(beds - _lagged(beds, 1)) > _SAME * beds

        half_life = _USUAL * frequency.step_half_life
        usual_beds, usual_room = (_running_mean(values, half_life) for values in (beds, room))
        before = Before(
            beds=_lagged(beds, 1),
            beds_a_cycle_ago=_lagged(beds, cycle),
            room=_lagged(room, 1),
            usual_beds=_lagged(usual_beds, 1),
            usual_room=_lagged(usual_room, 1),
            just_moved=_lagged(moved, 1) == 1,
            moved_a_cycle_ago=_lagged(moved, cycle) == 1,
        )
        kept, pulls = before.habits(patients)
        seen = np.isfinite(room + sum(pulls))
        age = np.arange(len(columns))[::-1] / (_HALF_LIFE * frequency.error_half_life)

        real = chance_of_real(np.sqrt(stated), np.sqrt(beds), doubted)[(stated[:, -1] > beds[:, -1]).astype(int)]
        if (with_count := doubted[:, -1] & history.doubted[:, origin]).any():
            real = np.where(with_count, history.chance_of_real(origin), real)
        latest_beds = pd.DataFrame(np.pad(beds, ((0, 0), (cycle, 0)), "edge")[:, -cycle:]).bfill(axis=1).to_numpy()
        start = Start(
            beds=latest_beds,
            moved=np.pad(moved, ((0, 0), (cycle, 0)))[:, -cycle:],
            room=np.nan_to_num(carry(room)[:, -1]),
            usual_beds=usual_beds[:, -1],
            usual_room=np.nan_to_num(usual_room[:, -1]),
            is_empty=carry(past.values[:, columns])[:, -1] == 0,
            doubted_beds=np.where(doubted[:, -1], stated[:, -1], np.nan),
            doubt_is_real=real,
        )
        return cls(
            weight=seen * 0.5**age,
            situation=before.situation(patients),
            moved=moved,
            pulls=np.nan_to_num(np.stack(pulls, axis=-1)),
            kept=np.nan_to_num(kept),
            change=np.nan_to_num(room - kept),
            full=(np.abs(patients - beds) <= _SAME * beds) & (beds > 0) & ~doubted,
            above=(patients > beds * (1 + _SAME)) & ~doubted,
            free_lately=_free_lately(np.where(doubted, np.nan, beds - patients)[:, -2 * frequency.lookback :]),
            start=start,
            pace=1 - 0.5 ** (1 / half_life),
        )


def _in_long_gap(missing: Bool[ndarray, " time"], cycle: int) -> Bool[ndarray, " time"]:
    """Whole cycles without a report. Leaving them out keeps the weekdays in step."""
    blocks = np.pad(missing, (-len(missing) % cycle, 0)).reshape(-1, cycle)
    return blocks.all(1).repeat(cycle)[-len(missing) :]


def _free_lately(free: Float[ndarray, "site time"]) -> Float[ndarray, " site"]:
    """With one period of one free bed added, as a ward that was always full would imply an endless queue."""
    return (np.nansum(free.clip(0), axis=1) + 1) / (np.isfinite(free).sum(1) + 1)


def _lagged(values: ndarray, lag: int) -> Float[ndarray, "site time"]:
    return np.pad(values.astype(float), ((0, 0), (lag, 0)), constant_values=np.nan)[:, :-lag]


def _running_mean(values: Float[ndarray, "site time"], half_life: float) -> Float[ndarray, "site time"]:
    return pd.DataFrame(values.T).ewm(halflife=half_life, ignore_na=True).mean().to_numpy().T
