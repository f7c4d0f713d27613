"""A panel's hierarchy, from the groups, sums and renamings in its description and the parts that the user declares."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.core.hierarchy import TOTAL, Hierarchy
from bayesbed.core.options import option
from bayesbed.core.panel import Panel
from bayesbed.reading.description import ALL_OTHERS, Description
from bayesbed.reading.result import Groups

_FEWEST_PERIODS = 8  # with fewer, a sum may be a coincidence,
_NO_COINCIDENCE = 50  # unless it is right to the patient, for this many in all
_EXACT = 0.002  # of the total, which allows for rounded means
_NEAR = 0.03  # a total may also hold suppressed cells and small sites that are not listed
_SAME_STEPS = 0.3  # a near total's steps differ from the sum's by less than this share of their size
_PART_ABOVE = 0.05  # of the periods; a part that is above its whole more often is no part of it


def hierarchy_of(
    panel: Panel, description: Description, labels: Groups, total: bool = False, parts: Sequence[str] = ()
) -> Hierarchy:
    """A total is among the groups while its figures are those of its parts, and is otherwise a series of its own."""
    if (total or description.group) and panel.unit != "beds":
        raise InputError(f"Occupancy in {panel.unit} does not add up over sites. Groups and totals need beds.")
    declared = _declared(parts, panel)
    totals = {site: members for site, members in description.totals.items() if site in panel.sites}
    counted = [site for site in panel.sites if site not in totals and site not in declared]
    named = {
        (column, name): members
        for column in description.group
        for name, members in members_of(labels.get(column, {}), counted).items()
    }
    totals |= {name: members for (_, name), members in named.items() if name in totals}  # a group may gain sites

    def innermost(site: str, outer: tuple[str, ...] = ()) -> set[str]:
        if site == ALL_OTHERS:
            return set(counted)
        inner = [member for member in totals.get(site, ()) if member not in outer]
        return {site}.union(*(innermost(member, (*outer, site)) for member in inner))

    sums = {site: tuple(sorted(innermost(site).intersection(counted))) for site in totals}
    sums = {site: members for site, members in sums.items() if panel.unit == "beds" and _adds_up(panel, site, members)}
    groups = {}
    for (column, name), members in named.items():
        is_taken = name in panel.sites or name in groups or name == TOTAL
        groups[f"{name} ({column})" if is_taken and sums.get(name) != members else name] = members
    subtotals = sorted((site for site in sums if len(sums[site]) < len(counted)), key=lambda site: len(sums[site]))
    hierarchy = Hierarchy(
        groups={site: sums[site] for site in subtotals if site not in groups} | groups | sums,
        overlapping=frozenset(totals.keys() - sums.keys()),
        successors=description.successors,
        may_be_percent=description.unit is None and panel.unit == "beds",
    )
    if description.group:
        hierarchy.refuse_if_unit_is_open()
    if total:
        hierarchy = hierarchy.with_total([site for site in panel.sites if site not in hierarchy.groups])
    return replace(hierarchy, parts=_wholes(declared, panel, hierarchy))


def members_of(labels: Mapping[str, str], sites: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """For each label, the sites that have it."""
    by_label = pd.Series(sites, dtype=object).groupby(pd.Series([labels.get(site) for site in sites], dtype=object))
    return {str(name): tuple(members) for name, members in by_label}


def agreement(total: Float[ndarray, " time"], sites: Float[ndarray, "site time"]) -> Literal["exact", "near"] | None:
    """How well one series is the sum of others, on nine dates in ten. It must move, and two or more must add to it."""
    if (np.nansum(sites, 1) > 0).sum() < 2:
        return None
    reported = total > 0
    total, sites = total[reported], sites[:, reported]
    gap = total - np.nansum(sites, 0)
    distance = np.abs(gap) / total
    holds_blanks = np.isnan(sites).any(0) & (gap > _NEAR * total)  # the total may count what a site left blank
    compared = ~holds_blanks
    if compared.sum() < _FEWEST_PERIODS:
        return "near" if not gap[compared].any() and total[compared].sum() >= _NO_COINCIDENCE else None
    usual = np.quantile(distance[compared], 0.9)
    same_steps = np.median(np.abs(np.diff(gap[compared]))) < _SAME_STEPS * np.abs(np.diff(total[compared])).mean()
    if not same_steps or usual > _NEAR:
        return None
    return "exact" if max(usual, *distance[-3:]) <= _EXACT else "near"


def _adds_up(panel: Panel, total: str, sites: Sequence[str]) -> bool:
    """Whether a total says no more than its sites do, in its patients, its latest capacity and any plan."""
    together = panel.select([total, *sites])
    if agreement(together.values[0], together.values[1:]) != "exact":
        return False
    stated = np.flatnonzero(np.isfinite(together.extras.get("capacity", np.empty((1, 0)))[0]))
    if not len(stated):
        return True
    judged = stated[stated >= min(len(panel) - 1, stated[-1])]
    capacity = together.capacity(stated[-1] + 1)[:, judged]
    return bool(np.allclose(capacity[1:].sum(0), capacity[0], _EXACT))


def _declared(parts: Sequence[str], panel: Panel) -> dict[str, str]:
    """From texts written PART=WHOLE: for each part, the name of its whole as it was typed."""
    sites = {site.casefold(): site for site in panel.sites}
    declared = {}
    for text in parts:
        part, _, whole = (name.strip() for name in text.partition("="))
        if part.casefold() not in sites or not whole:
            raise InputError(f"{option('part', text)} must be PART=WHOLE. The sites are {listing(panel.sites, 20)}.")
        declared[sites[part.casefold()]] = whole
    return declared


def _wholes(declared: Mapping[str, str], panel: Panel, hierarchy: Hierarchy) -> dict[str, str]:
    names = {name.casefold(): name for name in (*panel.sites, *hierarchy.groups)}
    parts: dict[str, str] = {}
    for part, typed in declared.items():
        if typed.casefold() not in names:
            raise InputError(
                f"{option('part')} names {typed!r}, which is no site or group. There are {listing(names.values(), 20)}."
            )
        outer = whole = names[typed.casefold()]
        while outer in parts:
            outer = parts[outer]
        if outer == part:
            raise InputError(f"{option('part')} makes {part!r} a part of itself.")
        if whole in panel.sites:
            inner, around = panel.select([part, whole]).values
            if (inner > around).sum() > _PART_ABOVE * np.isfinite(inner + around).sum():
                raise InputError(f"{part!r} has often been above {whole!r}, so it is no part of it. Write PART=WHOLE.")
        parts[part] = whole
    return parts
