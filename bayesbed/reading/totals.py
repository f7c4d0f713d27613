"""A panel's hierarchy: the groups that the user names, the totals that the file already holds, and declared parts."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.core.hierarchy import TOTAL, Hierarchy
from bayesbed.core.panel import Panel

type Columns = Mapping[str, Mapping[str, str]]  # for each column of groups, innermost first, each site's group

_NAMED_TOTAL = re.compile(
    r"(?i)(.* / )?\W*((grand |sub ?)?totale?s?|all( (sites|wards|units|hospitals))?|(ins)?gesamt|sum)\W*"
)
_FEWEST_PERIODS = 8  # with fewer, a sum may be a coincidence,
_NO_COINCIDENCE = 50  # unless it is right to the patient, for this many in all
_AGREEING = 0.9  # of the periods; the rest may hold slips, or lack a site
_EXACT = 0.002  # of the total, which allows for rounded means
_LATEST = 3  # periods, which must all agree before a total's own figures are set aside
_NEAR = 0.03  # a total may also hold suppressed cells and small sites that are not listed
_SAME_STEPS = 0.3  # a near total's steps differ from the sum's by less than this share of their size
_PART_ABOVE = 0.05  # of the periods; a part that is above its whole more often is no part of it


def hierarchy_of(
    panel: Panel, columns: Columns, total: bool = False, parts: Sequence[str] = (), known_totals: Collection[str] = ()
) -> Hierarchy:
    """A site that is the sum of others is among the groups, and should be left out of the panel."""
    if (total or columns) and panel.unit != "beds":
        raise InputError(
            f"Occupancy in {panel.unit} does not add up over sites. Groups and totals need numbers of beds."
        )
    declared = _declared(parts, panel)
    overlapping = {site for site in panel.sites if _NAMED_TOTAL.fullmatch(site) and len(panel.sites) > 1}
    overlapping.update(known_totals)
    hierarchy = Hierarchy(overlapping=frozenset(overlapping))
    if panel.unit == "beds":
        hierarchy = _with_sums(
            panel.select([site for site in panel.sites if site not in declared]), columns, overlapping
        )
    if total:
        hierarchy = hierarchy.with_total([site for site in panel.sites if site not in hierarchy.groups])
    return replace(hierarchy, parts=_wholes(declared, panel, hierarchy))


def _with_sums(panel: Panel, columns: Columns, overlapping: set[str]) -> Hierarchy:
    """Each group in turn, and then all the sites, may hold a site that is the total of its others."""
    groups: dict[str, tuple[str, ...]] = {}
    named = [(column, *group) for column, own in columns.items() for group in _groups(own, panel.sites).items()]
    means = pd.DataFrame(panel.values, panel.sites).mean(axis=1)
    for column, name, members in [*named, ("", "", panel.sites)]:
        sites = [site for site in members if site not in groups]
        if not sites:
            continue
        suspect = name if name in panel.sites and name not in members else means[sites].idxmax()
        others = tuple(site for site in sites if site != suspect and site not in overlapping)
        likeness = _likeness(panel.select([suspect]).values[0], panel.select(others).values)
        if likeness == "exact" and _capacity_adds_up(panel, suspect, others):
            groups[suspect] = others
        elif likeness:
            overlapping = overlapping | {suspect}
        if name and not (name == suspect and name in groups):
            taken = name in panel.sites or name in groups or name == TOTAL
            groups[f"{name} ({column})" if taken else name] = tuple(site for site in sites if site not in groups)
    return Hierarchy(groups, overlapping=frozenset(overlapping.difference(groups)))


def _declared(parts: Sequence[str], panel: Panel) -> dict[str, str]:
    """From texts written PART=WHOLE: for each part, the name of its whole as it was typed."""
    sites = {site.casefold(): site for site in panel.sites}
    declared = {}
    for text in parts:
        part, _, whole = (name.strip() for name in text.partition("="))
        if part.casefold() not in sites or not whole:
            raise InputError(f"--part {text!r} must be PART=WHOLE. The sites are {listing(panel.sites, 20)}.")
        declared[sites[part.casefold()]] = whole
    return declared


def _wholes(declared: Mapping[str, str], panel: Panel, hierarchy: Hierarchy) -> dict[str, str]:
    names = {name.casefold(): name for name in (*panel.sites, *hierarchy.groups)}
    parts: dict[str, str] = {}
    for part, typed in declared.items():
        if typed.casefold() not in names:
            raise InputError(
                f"--part names {typed!r}, which is no site or group. There are {listing(names.values(), 20)}."
            )
        outer = whole = names[typed.casefold()]
        while outer in parts:
            outer = parts[outer]
        if outer == part:
            raise InputError(f"--part makes {part!r} a part of itself.")
        if whole in panel.sites:
            inner, around = panel.select([part, whole]).values
            if (inner > around).sum() > _PART_ABOVE * np.isfinite(inner + around).sum():
                raise InputError(f"{part!r} has often been above {whole!r}, so it is no part of it. Write PART=WHOLE.")
        parts[part] = whole
    return parts


def _groups(of_site: Mapping[str, str], sites: Sequence[str]) -> dict[str, tuple[str, ...]]:
    members = pd.Series(sites).groupby([of_site.get(site) for site in sites])
    return {str(name): tuple(own) for name, own in members}


def _likeness(total: Float[ndarray, " time"], sites: Float[ndarray, "site time"]) -> Literal["exact", "near"] | None:
    """Whether one series is the sum of others. It must move, and at least two of them must add to it."""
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
    usual = np.quantile(distance[compared], _AGREEING)
    same_steps = np.median(np.abs(np.diff(gap[compared]))) < _SAME_STEPS * np.abs(np.diff(total[compared])).mean()
    if not same_steps or usual > _NEAR:
        return None
    return "exact" if max(usual, *distance[-_LATEST:]) <= _EXACT else "near"


def _capacity_adds_up(panel: Panel, total: str, sites: Sequence[str]) -> bool:
    """Otherwise its risk cannot come from theirs, so it stays a series of its own."""
    own = panel.select([total, *sites])
    stated = np.flatnonzero(np.isfinite(own.extras.get("capacity", np.empty((1, 0)))[0]))
    if not len(stated):
        return True
    judged = stated[stated >= min(len(panel) - 1, stated[-1])]  # its latest figure, and any plan of its own
    capacity = own.capacity(stated[-1] + 1)[:, judged]
    return bool(np.allclose(capacity[1:].sum(0), capacity[0], _EXACT))
