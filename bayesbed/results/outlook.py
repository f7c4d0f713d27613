"""From what the members expect to be counted, to the patients who want a bed and those who will have one.

    demand    = share · (counted + turned away) + extra
    occupancy = counted + Erlang(demand, beds ahead) − Erlang(counted + turned away, beds lately)

Those who were turned away have gone, so their part of the demand builds up only as new patients arrive.
`share` and `extra` are 1 and 0 but for bookings and scenarios. So while neither they nor the beds change, occupancy is
what the members forecast. A site that turns nobody away has occupancy = demand.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.core.beds import Beds
from bayesbed.core.distribution import Distribution, EvenedErrors, Jump
from bayesbed.core.shut import Shut
from bayesbed.core.turned_away import Queue, count_of, full_share

type Grid = Float[ndarray, "#site #horizon"] | float

_OFTEN_FULL = 0.25  # of the time; below it, the paths of the members are left as they are
_NOBODY = 0.05  # patients; fewer who are turned away do not count


class TurnedAway(NamedTuple):
    """Lately: how many more patients would have been in, had the site had more than these beds."""

    patients: Float[ndarray, " site"]
    beds: Float[ndarray, " site"]
    refuses: Float[ndarray, " site"]  # the chance that it turns a patient away when full, and does not open a bed
    mean_count: Float[ndarray, " site"]
    just_opened: Float[ndarray, " site"]  # beds, beyond those

    def given(self, expected: Float[ndarray, " site"]) -> Self:
        """As far as the members expect the beds that have just opened to fill, their patients are no longer hidden."""
        filled = np.nan_to_num(np.clip(expected - self.mean_count, 0, self.just_opened))
        return self._replace(patients=np.maximum(self.patients - filled, 0), beds=self.beds + filled)


@dataclass(frozen=True, eq=False)
class Outlook:
    counted: Distribution
    beds: Beds
    turned_away: TurnedAway
    mean_stay: Grid  # in periods; it sets how fast those who are turned away today would fill further beds
    share: Grid = 1.0
    extra: Grid = 0.0

    @cached_property
    def occupancy(self) -> Distribution:
        return replace(self._within(self.beds.planned), beds=self.beds, queue=self._queue())

    @cached_property
    def demand(self) -> Distribution:
        """As if no site turned patients away."""
        return self._within(None)

    @property
    def planned_beds(self) -> Float[ndarray, "site horizon"]:
        """Today's beds, or those stated for each date. A day on which a site is shut has that day's usual ones."""
        return self._shut.planned(self.beds) if self._shut else self.beds.planned

    @cached_property
    def _shut(self) -> Shut | None:
        """The patients whom bookings or a scenario add do not go home with the rest."""
        if not (shut := self.counted.shut):
            return None
        return shut._replace(added=np.broadcast_to(self.extra, self.counted.location.shape)[shut.rows].clip(0))

    def at_the_higher_reading(self) -> Self:
        """As if every doubted rise of a count were real, and every doubted fall or closure a slip.

        A capacity that is doubted with a count goes with it.
        """
        jumps = tuple(jump._replace(share=(jump.size > 0).any(1).astype(float)) for jump in self.counted.jumps)
        start = self.beds.start
        is_real = start.doubt_is_real
        for jump in jumps:
            is_real = np.where(jump.size.any(1), jump.share, is_real)
        beds = replace(self.beds, start=start._replace(doubt_is_real=is_real))
        shut = self.counted.shut.only_if_sure() if self.counted.shut else None
        return replace(self, counted=replace(self.counted, jumps=jumps, shut=shut), beds=beds)

    def changed(self, share: Grid = 1.0, extra: Grid = 0.0, beds: Grid = 0.0) -> Self:
        """With demand multiplied and then added to, and with beds added."""
        more_beds = replace(self.beds, added=self.beds.added + beds)
        return replace(self, beds=more_beds, share=self.share * share, extra=self.extra * share + extra)

    def _within(self, beds: Float[ndarray, "site horizon"] | None) -> Distribution:
        counted = self.counted
        hidden = self.turned_away.patients > _NOBODY
        if beds is not None:
            beds = np.where(beds > 0, beds, self.turned_away.beds[:, None])  # a closed ward's patients still show
            hidden &= self._changes(beds)
        if not (hidden.any() or self._asks_more()):
            return counted
        location, widening = self._moved(counted.location, hidden, beds)
        jumps = tuple(
            Jump(self._moved(counted.location + jump.size, hidden, beds)[0] - location, jump.share)
            for jump in counted.jumps
        )
        # The counts lean downward because of the ceiling. As far as that is lifted, so is their skew.
        lifted = np.maximum(1 - widening**-2, 0)
        errors = EvenedErrors(counted.errors, lifted) if lifted.any() else counted.errors
        stretch = counted.stretch * widening * self._thinning()
        return replace(counted, location=location, errors=errors, stretch=stretch, jumps=jumps, shut=self._shut)

    def _changes(self, beds: Float[ndarray, "site horizon"]) -> Bool[ndarray, " site"]:
        """Where these beds, or the demand, are not as they have lately been."""
        demand_moves = np.broadcast_to((self.share != 1) | (self.extra != 0), beds.shape)
        return (demand_moves | (beds != self.turned_away.beds[:, None])).any(1)

    def _asks_more(self) -> bool:
        return bool(np.any(self.share != 1) or np.any(self.extra != 0))

    def _moved(self, location: ndarray, hidden: ndarray, beds: ndarray | None) -> tuple[ndarray, ndarray]:
        """A location on the root scale after the change, and the factor on the spread round it."""
        root, factor = self.counted.transform, self.counted.factor
        usual = factor * root.inverse(location)
        load = usual + (self.turned_away.patients * hidden)[:, None]
        demand = np.maximum(self.share * load + self.extra, 0)
        median, widening = demand.copy(), np.ones(demand.shape)
        if hidden.any():
            mean_lately, variance_lately = count_of(load[hidden], self.turned_away.beds[hidden, None])
            mean, variance = (demand[hidden],) * 2 if beds is None else count_of(demand[hidden], beds[hidden])
            never_came = (self.turned_away.patients[:, None] * np.minimum(self.share, self._still_in))[hidden]
            median[hidden] = np.clip(usual[hidden] + mean - mean_lately, 0, (demand[hidden] - never_came).clip(0))
            dispersion = (variance + 0.5) / (mean + 0.5) * (mean_lately + 0.5) / (variance_lately + 0.5)
            widening[hidden] = dispersion ** (self.turned_away.refuses[:, None] * (1 - self._still_in) / 2)[hidden]
        return np.where(median == usual, location, root.forward(median / factor)), widening

    @cached_property
    def _still_in(self) -> Float[ndarray, "site horizon"]:
        """The share of today's patients. Of those who were turned away by today, that share will be missing."""
        steps = np.arange(1, self.counted.location.shape[1] + 1)
        return np.broadcast_to(np.exp(-steps / self.mean_stay), self.counted.location.shape)

    def _queue(self) -> Queue | None:
        """Erlang's share of the time that a ward with a queue is full, where that is often."""
        queue = self.turned_away.patients[:, None]
        if (queue <= _NOBODY).all():
            return None
        load = np.maximum(self.share * (self.counted.transform.inverse(self.counted.location) + queue) + self.extra, 0)
        full = np.where(queue > _NOBODY, full_share(load, self.beds.planned), 0)
        return Queue(np.where(full > _OFTEN_FULL, full, 0), self._changes(self.beds.planned) & (queue[:, 0] > _NOBODY))

    def _thinning(self) -> Grid:
        """Doubt about the level scales with the share. Poisson noise, of variance 1 on the root scale, does not."""
        if np.all(self.share == 1):
            return 1.0
        poisson = 1 / np.fmax(self.counted.error_variance(), 1)
        return np.sqrt(poisson + self.share * (1 - poisson))
