"""The rows that all of the page's tables share: regions, their hospitals and their wards, the tightest first."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.outputs.tree import kind_of, parents
from bayesbed.results.forecast import Forecast

TOP = -1  # the parent of the outermost rows


@dataclass(eq=False)
class Row:
    number: int  # its place in the forecast's arrays
    name: str
    kind: str
    parent: int
    figures: Mapping[str, Any]
    depth: int = 0
    closes: list[int] = field(default_factory=list)  # the parents whose rows end with this one, the innermost first


def rows(
    forecast: Forecast, figures: Sequence[Mapping[str, Any]], urgency: Sequence[Float[ndarray, " site"]]
) -> list[Row]:
    """Each is followed by those within it. Sums come before sites, and then the first key of `urgency` decides."""
    numbers = {name: number for number, name in enumerate(forecast.sites)}
    within = parents(forecast.sites, forecast.hierarchy)
    is_site = [kind_of(name, forecast.hierarchy) in ("site", "part") for name in forecast.sites]
    worst = np.nan_to_num(urgency[0], nan=-1)  # of a row or, for a group, of any of its sites
    for name, sites in forecast.hierarchy.groups.items():
        worst[numbers[name]] = worst[[numbers[row] for row in (name, *sites)]].max()
    keys = [worst, *(np.nan_to_num(key, nan=-1) for key in urgency[1:])]
    children: dict[int, list[Row]] = defaultdict(list)
    for number in np.lexsort([*(-key for key in reversed(keys)), is_site]).tolist():
        name = forecast.sites[number]
        parent = numbers.get(within[name] or "", TOP)
        children[parent].append(Row(number, name, kind_of(name, forecast.hierarchy), parent, figures[number]))

    def descend(parent: int, depth: int) -> Iterator[Row]:
        inner: list[Row] = []
        for row in children[parent]:
            row.depth = depth
            inner += [row, *descend(row.number, depth + 1)]
        if inner:
            inner[-1].closes.append(parent)
        yield from inner

    return list(descend(TOP, 0))
