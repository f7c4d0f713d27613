"""The cells of the page's two coloured tables, as text. A country has thousands, so no template works them out."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from bayesbed.outputs.levels import Levels
from bayesbed.outputs.page import words
from bayesbed.outputs.page.grid import Grid
from bayesbed.outputs.page.meeting import Expected, beds_now, percent_in_use
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import AT_RISK


class Level(NamedTuple):
    """The level that a cell has reached. The script works it out again from `in_use` for a reader's own levels."""

    in_use: float
    colour: str
    label: str


class Count(NamedTuple):
    """Such as "54", "patients", "50 to 58"."""

    number: str
    word: str
    spread: str


class Cells:
    def __init__(self, forecast: Forecast, levels: Levels) -> None:
        self._forecast = forecast
        self._levels = levels
        self._colours = ("", *levels.colours)
        self._amount = cache(partial(words.amount, forecast.unit))

    def meeting(self, expected: Sequence[Expected]) -> list[list[tuple[list[Count], Level | None]]]:
        """For each site: now, and then each time."""
        latest, beds = self._forecast.latest, beds_now(self._forecast)
        times = [(latest[:, None], (beds - latest)[:, None], percent_in_use(latest, beds))]
        times += [(time.patients, time.free, time.in_use) for time in expected]
        columns = [zip(*(values.tolist() for values in time), strict=True) for time in times]
        return [
            [(self._counts(patients, free), self._level(in_use)) for patients, free, in_use in row]
            for row in zip(*columns, strict=True)
        ]

    def grid(self, grid: Grid) -> list[list[tuple[str, str, Level | None]]]:
        """For each site and column: the patients, the chance if it is worth showing, and the level."""
        return [
            [
                (self._amount(patients), words.percent(chance) if chance >= AT_RISK else "", self._level(in_use))
                for patients, chance, in_use in zip(*row, strict=True)
            ]
            for row in zip(grid.patients.tolist(), grid.chance.tolist(), grid.in_use.tolist(), strict=True)
        ]

    def _counts(self, patients: list[float], free: list[float]) -> list[Count]:
        """Each is one figure, or a low, a middle and a high one."""
        if math.isnan(patients[0]):
            return []
        counts = [self._count(patients, "patients" if self._forecast.unit == "beds" else "in use")]
        if math.isnan(free[0]):
            return counts
        is_short = free[len(free) // 2] < 0
        beds = self._count([-value for value in reversed(free)], "short") if is_short else self._count(free, "free")
        if free[0] < 0 and (free[-1] > 0 or not is_short):
            beds = beds._replace(spread=f"{self._amount(-free[0])} short to {self._amount(free[-1])} free")
        return [*counts, beds]

    def _count(self, values: list[float], word: str) -> Count:
        texts = [self._amount(value) for value in values]
        return Count(texts[len(texts) // 2], word, f"{texts[0]} to {texts[2]}" if texts[1:] else "")

    def _level(self, in_use: float) -> Level | None:
        if math.isnan(in_use):
            return None
        in_use = round(in_use, 2)
        reached = self._levels.reached(in_use)
        return Level(in_use, self._colours[reached], self._levels.label(reached))
