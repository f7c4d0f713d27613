"""A hospital's escalation levels, and the event that its headline and its alerts are about."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import FULL, THRESHOLDS, Paths, headline, percentages

type GivenLevels = float | str | Sequence[float | str] | Mapping[str, float]

_COLOURS = ("green", "yellow", "amber", "orange", "red", "purple", "black")
_RAMPS = {1: ("red",), 2: ("amber", "red"), 3: ("yellow", "orange", "red"), 4: ("yellow", "orange", "red", "black")}


@dataclass(frozen=True)
class Levels:
    """Percentages of the open beds, in rising order. The highest makes the headline."""

    thresholds: tuple[float, ...] = THRESHOLDS
    names: Mapping[float, str] = field(default_factory=dict)  # of those that the user has named

    @classmethod
    def of(cls, given: GivenLevels) -> Self:
        """From percentages, each of which may have a name, as in "Red=95"."""
        if isinstance(given, Mapping):
            given = [f"{name}={percent}" for name, percent in given.items()]
        names = {}
        for entry in [given] if isinstance(given, str | int | float) else given:
            name, _, percent = str(entry).rpartition("=")
            try:
                names[float(percent.strip().removesuffix("%"))] = name.strip()
            except ValueError:
                example = option("threshold", "Red=95")
                raise InputError(f"A threshold is a percentage, with or without a name, as in {example}.") from None
        return cls(percentages(list(names)), {percent: name for percent, name in names.items() if name})

    @property
    def event(self) -> str:
        """The headline's event, as a column is called."""
        highest = headline(self.thresholds)
        return FULL if highest is None else f"above_{highest:g}"

    @property
    def state(self) -> str:
        """The headline's event, in words that can follow "to be"."""
        highest = headline(self.thresholds)
        if highest is None:
            return "full"
        name = self.names.get(highest)
        return f"over {highest:g}% full" + (f" ({name})" if name else "")

    @property
    def colours(self) -> list[str]:
        """From yellow to black, unless a level's name has a colour in it."""
        count = len(self.thresholds)
        ramp = _RAMPS.get(count) or ("yellow",) * (count - len(_RAMPS)) + _RAMPS[len(_RAMPS)]
        names = (re.findall(r"\w+", self.names.get(percent, "").lower()) for percent in self.thresholds)
        named = (next((word for word in name if word in _COLOURS), None) for name in names)
        return [colour or usual for colour, usual in zip(named, ramp, strict=True)]

    def reached(self, in_use: float) -> int:
        """How many of the levels a percentage in use has passed. Being full reaches 100."""
        return sum(in_use > percent or in_use == percent == 100 for percent in self.thresholds)

    def label(self, reached: int) -> str:
        """Of the highest of so many levels."""
        if not reached:
            return ""
        percent = self.thresholds[reached - 1]
        return self.names.get(percent) or ("full" if percent == 100 else f"over {percent:g}%")

    def chance(self, forecast: Forecast, periods: Bool[ndarray, " horizon"] | None = None) -> Float[ndarray, " site"]:
        """Of the headline's event at any time, given how the beds usually move.

        As for an alert, being full is enough at a site that cannot pass its capacity.
        """
        paths = forecast.joint
        if periods is not None:
            paths = Paths(paths.values[:, periods], paths.capacity[:, periods], forecast.scheduled[:, periods])
        highest = headline(self.thresholds)
        if highest is None or highest < 100:
            return paths.chance(highest)
        return np.fmax(paths.chance(highest), paths.chance(None) * forecast.capped)
