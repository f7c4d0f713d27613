"""Which row of a forecast lies within which: wards in hospitals, and hospitals in regions."""

from collections import defaultdict
from collections.abc import Sequence

from bayesbed.core.hierarchy import Hierarchy


def parents(rows: Sequence[str], hierarchy: Hierarchy) -> dict[str, str | None]:
    """For each site or group, the smallest group that holds it all. A part's parent is its whole."""
    members = {name: set(sites) for name, sites in hierarchy.groups.items()}
    holders: dict[str, list[str]] = defaultdict(list)  # of each site, the smallest first
    for name in sorted(members, key=lambda name: len(members[name])):
        for site in members[name]:
            holders[site].append(name)

    def parent(row: str) -> str | None:
        if row in hierarchy.parts:
            return hierarchy.parts[row]
        if row not in members:
            return next(iter(holders[row]), None)
        groups = holders[hierarchy.groups[row][0]]
        return next((name for name in groups[groups.index(row) + 1 :] if members[row] <= members[name]), None)

    return {row: parent(row) for row in rows}


def kind_of(row: str, hierarchy: Hierarchy) -> str:
    """Only a "site" has patients who are counted in no other site's row."""
    if row in hierarchy.groups:
        return "group"
    if row in hierarchy.parts:
        return "part"
    return "total" if row in hierarchy.overlapping else "site"
