"""How sites add up: groups that are sums of sites, and counts that lie within others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.core.panel import Panel

TOTAL = "Total"


@dataclass(frozen=True)
class Hierarchy:
    """Arrays have a row for each site, and then one for each group."""

    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the sites of each, innermost groups first
    parts: Mapping[str, str] = field(default_factory=dict)  # for each, the site or group that it is part of
    overlapping: frozenset[str] = frozenset()  # reported totals that are not quite the sum of their sites
    former: frozenset[str] = frozenset()  # sites whose patients are now reported under other names, or long silent
    successors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # for each renamed site, its new names
    may_be_percent: bool = False  # the numbers were taken for beds, though they look like percentages

    def succeeded(self, past: Panel) -> dict[str, tuple[str, ...]]:
        """The renamed sites whose successors had taken over by the end of `past`. One that reports again is back."""

        def last_report(sites: Sequence[str]) -> int:
            rows = past.rows(sites)
            return int(np.flatnonzero(np.isfinite(past.values[rows[rows >= 0]]).any(0)).max(initial=-1))

        return {old: new for old, new in self.successors.items() if 0 <= last_report([old]) < last_report(new)}

    def refuse_if_unit_is_open(self) -> None:
        if self.may_be_percent:
            raise InputError(
                "The numbers look like percentages, which cannot be added up. "
                f"If they are beds, give the data again with {option('unit', 'beds')}."
            )

    def counted(self, sites: Sequence[str]) -> tuple[str, ...]:
        """The sites whose patients are counted at no other."""
        elsewhere = {*self.parts, *self.overlapping, *self.former}
        return tuple(site for site in sites if site not in elsewhere)

    def with_total(self, sites: Sequence[str]) -> Self:
        self.refuse_if_unit_is_open()
        name = f"{TOTAL} (sum)" if TOTAL in sites else TOTAL
        return self if name in self.groups else replace(self, groups={**self.groups, name: tuple(sites)})

    def among(self, sites: Sequence[str]) -> Self:
        """For some of the sites. A group with none of them goes."""
        counted = set(self.counted(sites))
        groups = {name: tuple(site for site in members if site in counted) for name, members in self.groups.items()}
        groups = {name: members for name, members in groups.items() if members}
        rows = {*sites, *groups}
        parts = {part: whole for part, whole in self.parts.items() if part in rows and whole in rows}
        overlapping = frozenset(sites) - counted - parts.keys() - self.former
        return replace(self, groups=groups, parts=parts, overlapping=overlapping)

    def summed(self, sites: Sequence[str], values: Shaped[ndarray, "site ..."]) -> Shaped[ndarray, "row ..."]:
        """With the groups' rows. A sum is NaN where any of its sites is."""
        if not self.groups:
            return values
        index = pd.Index(sites)
        sums = [values[index.get_indexer(members)].sum(0, values.dtype) for members in self.groups.values()]
        return np.concatenate([values, sums])

    def with_groups(self, panel: Panel) -> Panel:
        """Occupancy and capacity, with the groups as further sites."""
        capacity = panel.capacity(len(panel))
        return replace(
            panel,
            sites=(*panel.sites, *self.groups),
            values=self.summed(panel.sites, panel.values),
            extras={"capacity": self.summed(panel.sites, capacity)},
        )

    def joint(
        self, sites: Sequence[str], paths: Float[ndarray, "site horizon path"]
    ) -> Float[ndarray, "row horizon path"]:
        """Paths that add up, and in which no part exceeds its whole. `paths` is used up.

        In each period a part's highest value goes with the whole's highest, and so on, so that few need cutting.
        """
        paths = self.summed(sites, paths)
        rows = [*sites, *self.groups]
        for part in sorted(self.parts, key=self._depth):
            inner = paths[rows.index(part)]
            whole = paths[rows.index(self.parts[part])]
            np.put_along_axis(inner, whole.argsort(kind="stable"), np.sort(inner), axis=1)
            np.minimum(inner, whole, out=inner)
        return paths

    def _depth(self, site: str) -> int:
        return 1 + self._depth(self.parts[site]) if site in self.parts else 0
