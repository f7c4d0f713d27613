"""The ICU study's combiner: one network's MC dropout, with normal intervals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.bma.protocol import Combiner, Learnt, Prediction, origin_seed
from bayesbed.bma.record import Record
from bayesbed.core.distribution import Distribution, NormalErrors
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.core.transforms import IDENTITY
from bayesbed.past.gaps import carry
from bayesbed.scoring.tables import mean

_SD_OVER_MEAN_SIZE = np.sqrt(np.pi / 2)  # of a normal variable

type Passes = Callable[[int], ndarray]  # from an origin to occupancy, (site, horizon, pass), NaN where there is none


class Band(NamedTuple):
    """MC dropout in occupancy, with its two sources of doubt kept apart. Where `absent`, the last value stands in."""

    mean: Float[ndarray, "site horizon"]
    dropout_sd: Float[ndarray, "site horizon"]
    noise_sd: Float[ndarray, "site horizon"]
    absent: Bool[ndarray, "site 1"]


@dataclass(frozen=True, eq=False)
class Dropout(Combiner):
    """The first of `networks` makes the forecast, and all are scored."""

    spec: Spec
    networks: Mapping[str, Passes]

    @property
    def origin_cost(self) -> int:
        return self.spec.steps_ahead if self.spec.windows.strategy == "recursive" else 1

    def fit(self, record: Record, known: int, sample: bool) -> Learnt:
        return Learnt(State("dropout"))

    def predict(self, state: State, record: Record, origin: int, known: int) -> Prediction:
        first = next(iter(self.networks))
        variants = {}
        for name in self.networks:
            band = self.band(name, record, origin, known)
            variants[f"{name}, dropout only"] = self.distribution(band, record, origin, with_noise=False)
            variants[f"{name}, dropout and noise"] = self.distribution(band, record, origin, with_noise=True)
        issued = variants[f"{first}, dropout {'and noise' if self.spec.intervals.noise else 'only'}"]
        weights = np.array([float(name == first) for name in record.names])
        return Prediction(
            issued, variants[f"{first}, dropout and noise"], weights, np.full(len(weights), np.nan), variants
        )

    def band(self, name: str, record: Record, origin: int, known: int) -> Band:
        """The noise is the network's root mean squared error on the record, scaled to each site's steps."""
        place = origin - record.first
        frame = record.frame
        walk_sd = _SD_OVER_MEAN_SIZE * (frame.occupancy(np.ones(1)) - frame.occupancy(-np.ones(1))) / 2
        error = frame.occupancy(record.known_by(known)) - frame.occupancy(record.change[..., record.names.index(name)])
        usual = np.nan_to_num(carry(np.sqrt(mean((error / walk_sd) ** 2, (0, 1)))[None]), nan=1)
        passes = self.networks[name](origin)
        absent = ~np.isfinite(passes).all((1, 2))[:, None]
        return Band(
            mean=np.where(absent, record.history.last[:, origin, None], passes.mean(-1)),
            dropout_sd=np.where(absent, 0, passes.std(-1)),
            noise_sd=walk_sd[:, place] * np.where(absent, 1, usual),
            absent=absent,
        )

    def distribution(self, band: Band, record: Record, origin: int, with_noise: bool) -> Distribution:
        staleness = record.history.staleness(np.array([origin]), record.horizon)[:, 0]
        sd = staleness * np.hypot(band.dropout_sd, band.noise_sd * (with_noise | band.absent))
        errors = NormalErrors(sd, origin_seed(self.spec.seed, record, origin))
        return Distribution(band.mean, errors, IDENTITY, np.zeros(len(sd), bool))
