"""The data as the members see it. What is modelled apart is taken out here, and put back into the forecast."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.past.context import Context
from bayesbed.past.holidays import holiday_effect
from bayesbed.past.resizing import Size
from bayesbed.past.shut_days import ShutDays


def _holiday_factor(holidays: State | None, panel: Panel, spec: Spec) -> Float[ndarray, "site time"]:
    """What public holidays multiply occupancy by, up to the end of the last horizon."""
    length = len(panel) + spec.steps_ahead
    if holidays is None:
        return np.broadcast_to(1.0, (len(panel.sites), length))
    return np.exp(holiday_effect(holidays, panel, length))


@dataclass(frozen=True, eq=False)
class Seen:
    """The data on the days that each site was open, at today's size, without holidays."""

    panel: Panel
    holiday_factor: Float[ndarray, "site time"]
    screen: bool
    holidays: str | None  # the code of their calendar
    # What the members that need no training say from the latest origin. It comes almost free with earlier origins.
    latest: dict[str, StudentT] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, holidays: State | None, panel: Panel, spec: Spec, earlier: "Seen | None" = None) -> "Seen":
        """The `earlier` one if it is of the same data, as its summaries are costly."""
        factor = _holiday_factor(holidays, panel, spec)
        if earlier and earlier.panel.equals(panel) and np.array_equal(earlier.holiday_factor, factor):
            return earlier
        return cls(panel, factor, spec.data.screen, spec.data.holidays)

    @cached_property
    def shut_days(self) -> ShutDays | None:
        return ShutDays.of(self.panel, self.holiday_factor.shape[1], self.holidays) if self.screen else None

    @cached_property
    def when_open(self) -> Panel:
        """The data as it was reported, but for the days on which a site was shut."""
        return self.shut_days.taken_out_of(self.panel) if self.shut_days else self.panel

    @cached_property
    def _size_and_context(self) -> tuple[Size, Context]:
        reported = Context(self.when_open, self.screen)
        size = Size.of(reported.history)
        resized = size.taken_out_of(self.when_open)
        if resized is self.when_open and (self.holiday_factor == 1).all():
            return size, reported
        values = resized.values / self.holiday_factor[:, : len(self.panel)]
        values = np.where(reported.history.whole, values.round(), values)
        return size, Context(replace(resized, values=values), self.screen)

    @property
    def size(self) -> Size:
        return self._size_and_context[0]

    @property
    def context(self) -> Context:
        return self._size_and_context[1]
