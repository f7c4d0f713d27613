"""The record: members' forecasts from origins whose future they had not seen. Weights and widths learn from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesbed.features.history import History
from bayesbed.pipeline.pool import Opinions, Pool


@dataclass(frozen=True, eq=False)
class Record:
    sites: tuple[str, ...]
    first: int  # the period number of the first origin; the others follow without a gap
    opinions: Opinions

    @classmethod
    def of(cls, pool: Pool, history: History, begin: int, end: int) -> Self:
        """From the origins at positions begin ≤ t < end."""
        return cls(history.panel.sites, history.panel.start + begin, pool.predict(history, np.arange(begin, end)))

    def __len__(self) -> int:
        return self.opinions.width.shape[1]

    def without_last(self) -> Self:
        return type(self)(self.sites, self.first, Opinions(*(part[:, :-1] for part in self.opinions)))

    def extended(self, pool: Pool, history: History) -> Self:
        """Up to the end of a later history, which may have more sites."""
        panel = history.panel
        later = self.of(pool, history, self.first + len(self) - panel.start, len(panel)).opinions
        parts = []
        for old, new in zip(self.opinions, later, strict=True):
            placed = np.full((len(new), *old.shape[1:]), np.nan, np.float32)
            placed[panel.rows(self.sites)] = old
            parts.append(np.concatenate([placed, new], axis=1))
        return type(self)(panel.sites, self.first, Opinions(*parts))
