"""A site that opens or closes many beds, and whose patients follow, is the same site at another size.

    occupancy = size · (occupancy at today's size),        size = 1 since the latest resizing

The members see the second factor. So the step is not taken for a swing that will come back, nor for a lively spell.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.panel import STAYS_SO_FAR, Panel
from bayesbed.past.history import History

_USUAL_STEPS = 4  # the patients are taken to have moved as the beds did, to within so many of their usual steps
_IN_PATIENTS = ("admissions", "discharges", *STAYS_SO_FAR)


class Size(NamedTuple):
    """In each period, as a share of today's."""

    patients: Float[ndarray, "site time"]
    beds: Float[ndarray, "site time"]

    @classmethod
    def of(cls, history: History) -> "Size":
        """A resizing counts from its second report. The first is doubted, as it was on the day."""
        panel = history.panel
        site, time = np.nonzero(history.doubted_beds[:, :-1])
        if not len(site):
            return cls(*np.broadcast_to(1.0, (2, *panel.values.shape)))
        capacity = panel.capacity(len(panel))
        before = history.last[site, time - 1], capacity[site, time - 1]
        after = panel.values[site, time + 1], capacity[site, time + 1]
        with np.errstate(divide="ignore", invalid="ignore"):
            patients, beds = steps = np.log(np.divide(after, before))
            first_report = np.log(capacity[site, time] / capacity[site, time - 1])
            resized = np.isfinite(steps).all(0) & (beds / first_report > 0.5) & (patients / beds > 0.5)
            leeway = _USUAL_STEPS * history.scale[site, time - 1] / np.sqrt(before[0])
        steps[0] = beds.clip(patients - leeway, patients + leeway)
        resized &= ~history.doubted_beds[site, time + 1]
        log_steps = np.zeros((2, *panel.values.shape))
        log_steps[:, site[resized], time[resized]] = steps[:, resized]
        return cls(*np.exp(-log_steps[..., ::-1].cumsum(-1)[..., ::-1]))

    def taken_out_of(self, panel: Panel) -> Panel:
        """The panel at today's size."""
        if (self.beds == 1).all():
            return panel
        sizes = {"capacity": self.beds} | dict.fromkeys(_IN_PATIENTS, self.patients)
        extras = {**panel.extras, "capacity": panel.capacity(max(panel.extras["capacity"].shape[1], len(panel)))}
        for name in sizes.keys() & extras.keys():
            ahead = max(extras[name].shape[1] - len(panel), 0)
            size = np.pad(sizes[name], ((0, 0), (0, ahead)), constant_values=1)
            extras[name] = extras[name] / size[:, : extras[name].shape[1]]
        return replace(panel, values=panel.values / self.patients, extras=extras)
