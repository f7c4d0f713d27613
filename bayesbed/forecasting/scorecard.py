"""Scoring the forecast, its members and their plain mean over a range of origins."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.bma.protocol import Prediction
from bayesbed.bma.record import Record
from bayesbed.core import progress
from bayesbed.core.distribution import Distribution
from bayesbed.core.panel import Panel
from bayesbed.core.state import State
from bayesbed.forecasting.finishing import Finishing
from bayesbed.forecasting.forecaster import Forecaster
from bayesbed.scoring.reference import last_value_quantiles
from bayesbed.scoring.tables import BEST_MEMBER, FORECAST, PLAIN_MEAN, REFERENCE, SCORED_LEVELS, Scorecard

type Stretch = tuple[Forecaster, Int[ndarray, " origin"]]
type Witness = Callable[[Forecaster, int, Prediction], None]


def averages_by_method(forecaster: Forecaster) -> dict[str, tuple[Record, State]]:
    """For each search method but the last: the record of its winners, and the combiner fitted to that."""
    records = {
        f"{FORECAST} ({method})": forecaster.record_of(names) for method, names in forecaster.pool.by_method.items()
    }
    return {
        name: (record, forecaster.combiner.fit_state(record, forecaster.learnt, sample=False))
        for name, record in records.items()
    }


class _Contest:
    """Every model that a forecaster can put forward.

    A member, or the plain mean, borrows the forecast's spread, stretched by the relative size of its errors so far.
    """

    def __init__(self, forecaster: Forecaster) -> None:
        self._forecaster = forecaster
        self._finishing = Finishing(forecaster)
        self._averages = averages_by_method(forecaster)
        self._record = record = forecaster.held_out_record
        self._changes = dict(zip(record.names, np.moveaxis(record.X, -1, 0), strict=True))
        if others := [name for name in forecaster.pool.members if name not in record.names]:
            self._changes |= dict(
                zip(others, np.moveaxis(forecaster.record_of(others).starting_at(record.first).X, -1, 0), strict=True)
            )
        self._changes.pop(REFERENCE, None)
        self._changes[PLAIN_MEAN] = record.X.mean(-1)
        usual = self._errors_so_far(record.X @ record.shares)
        self._stretch = {name: self._errors_so_far(change) / usual for name, change in self._changes.items()}
        validated = {
            name: sizes[forecaster.learnt - 1] for name, sizes in self._stretch.items() if name in record.names
        }
        if len(validated) > 1:
            best = min(validated, key=lambda name: validated[name])
            self._changes[BEST_MEMBER] = self._changes[best]
            self._stretch[BEST_MEMBER] = self._stretch[best]

    def _errors_so_far(self, change: Float[ndarray, "site origin horizon"]) -> Float[ndarray, " time"]:
        """The summed root of the errors' size, squared: a measure that one slip does not sway."""
        record = self._record
        sizes = np.nansum(np.sqrt(np.abs(record.y - change) / record.pooled_width), axis=0)
        return (1 + np.bincount(record.targets.ravel(), sizes.ravel()).cumsum()) ** 2

    def at(self, origin: int, prediction: Prediction) -> Iterator[tuple[str, Distribution]]:
        forecaster = self._forecaster
        known = forecaster.known(origin)
        yield FORECAST, self._finishing.finished(prediction.distribution, origin)
        lender = self._finishing.finished(prediction.for_members, origin, held=True)
        frame = self._record.frame
        place = origin - self._record.first
        for name, change in self._changes.items():
            occupancy = frame.transform.inverse(frame.anchor[:, place] + frame.unit[:, place] * change[:, place])
            stretch = float(self._stretch[name][known - 1])
            yield name, replace(lender, location=lender.transform.forward(occupancy), stretch=stretch)
        variants = dict(prediction.variants)
        for label, (record, state) in self._averages.items():
            variants[label] = forecaster.combiner.predict(state, record, origin, known).for_members
        for name, variant in variants.items():
            yield name, self._finishing.finished(variant, origin, held=True)


def score(
    stretches: Sequence[Stretch], panel: Panel, trained_on: int, every: int, witness: Witness | None = None
) -> Scorecard:
    """Score forecasters, each over its own origins, against the values of `panel` as they were reported.

    `witness` is shown each prediction as it is made.
    """
    origins = np.concatenate([some for _, some in stretches])
    horizon = stretches[0][0].spec.steps_ahead
    card = Scorecard.blank(panel, origins, horizon, trained_on, every)
    with progress.step(f"Scoring {len(origins)} origins", len(origins)) as advance:
        for forecaster, some in stretches:
            contest = _Contest(forecaster)
            rows = panel.rows(forecaster.panel.sites)
            for origin in some.tolist():
                prediction = forecaster.predict(origin)
                if witness:
                    witness(forecaster, origin, prediction)
                for name, distribution in contest.at(origin, prediction):
                    card.enter(name, origin, rows, distribution.quantiles(SCORED_LEVELS))
                past = forecaster.panel.values[:, : origin + 1]
                card.enter(REFERENCE, origin, rows, last_value_quantiles(past, horizon, SCORED_LEVELS))
                advance(1)
    return card
