"""What the record says after some number of periods, laid out for either engine.

Widths, stand-ins and volatility depend on the weights. They are taken at pilot weights, which come from a first pass
that needs none of the noise's parameters, and are data from then on.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.shares import Shares
from bayesbed.bma.metamodel.breaks import Break, latest_breaks
from bayesbed.bma.metamodel.mode import rough_sigma, whitened
from bayesbed.bma.metamodel.observations import Cells, Observations
from bayesbed.bma.metamodel.parameters import SHARED, USUAL
from bayesbed.bma.metamodel.volatility import volatility
from bayesbed.bma.record import Record


@dataclass(frozen=True, eq=False)
class Evidence:
    observations: Observations | None  # None while there is next to no record
    pilot: Float[ndarray, " member"]
    breaks: dict[int, Break]  # by member
    since: Int[ndarray, " member"]  # the place in the record from which each member's forecasts count
    volatility: Float[ndarray, "site regressor"]  # the latest

    @classmethod
    def of(cls, record: Record, known: int, prior: Prior) -> Self:
        places = record.remembered(known)
        cells = Cells.of(record, known)
        breaks = latest_breaks(record, cells.sites, places, known) if cells else {}
        since = np.array([breaks[member].place if member in breaks else 0 for member in range(len(record.names))])

        pilot = record.shares
        if cells:
            # Judged by its best member, a period in which another member broke cannot pass for an outlier.
            candidates = np.vstack([pilot, np.eye(len(pilot))])
            stated = Observations.of(record, cells, pilot, since)
            noise = USUAL | dict.fromkeys(SHARED, 0.0) | {"sigma": rough_sigma(stated, candidates)}
            if problem := whitened(stated, noise, record.names, candidates):
                pilot = Shares.solve(problem, prior, record.families).mean

        regressors = volatility(record, places, pilot, since)
        observations = None
        if cells:
            at_cells = regressors[np.ix_(cells.sites, cells.places - places[0])]
            observations = Observations.of(record, cells, pilot, since, at_cells)
        return cls(observations, pilot, breaks, since, regressors[:, -1])
