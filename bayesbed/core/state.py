"""What a fitted member or combiner keeps, in a form that storage can save without knowing what it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from numpy import ndarray


@dataclass(frozen=True, eq=False)
class State:
    """`version` rises when the meaning of a kind's settings or arrays changes.

    `settings` holds JSON values. `sites` names the rows of the arrays that have one row for each site.
    """

    kind: str
    version: int = 1
    settings: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, ndarray] = field(default_factory=dict)
    sites: tuple[str, ...] = ()

    def under(self, prefix: str) -> dict[str, ndarray]:
        """The arrays whose names start with a prefix, without it."""
        return {name.removeprefix(prefix): values for name, values in self.arrays.items() if name.startswith(prefix)}

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With some sites called by new names."""
        return replace(self, sites=tuple(names.get(site, site) for site in self.sites))
