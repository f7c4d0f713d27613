"""Sites that are the sums of others, whose patients must not be counted twice."""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.errors import listing
from bayesbed.core.options import option
from bayesbed.reading.description import ALL_OTHERS, equation
from bayesbed.reading.propose.proposal import Proposal
from bayesbed.reading.result import Groups
from bayesbed.reading.totals import agreement, members_of

type Candidate = tuple[str, list[str]]  # a site, and the sites that may add up to it

_CALLED_TOTAL = r"(?i)(.* / )?\W*((grand |sub ?)?totale?s?|all( (sites|wards|units|hospitals))?|(ins)?gesamt|sum)\W*"
_MOST_CELLS = 5_000_000  # the latest are enough to find a sum
_MOST_REGRESSED = 500  # sites, as the work grows with the cube of their number


class _Series(NamedTuple):
    """Occupancy, with the sites in the file's order."""

    rows: dict[str, int]
    values: Float[ndarray, "site time"]

    @classmethod
    def of_rows(cls, rows: pd.DataFrame) -> Self:
        counted = rows["occupied"].notna().to_numpy()
        site, names = pd.factorize(rows["site"][counted])
        time, dates = pd.factorize(rows["date"].to_numpy()[counted].astype("datetime64[h]").view(np.int64), sort=True)
        time -= max(len(dates) - _MOST_CELLS // max(len(names), 1), 0)
        values = np.full((len(names), time.max(initial=0) + 1), np.nan)
        values[site[time >= 0], time[time >= 0]] = rows["occupied"].to_numpy()[counted][time >= 0]
        return cls({str(name): row for row, name in enumerate(names)}, values)

    def at(self, sites: Collection[str]) -> Float[ndarray, "chosen time"]:
        return self.values[[self.rows[site] for site in sites]]

    def largest(self, sites: list[str]) -> str:
        values = self.at(sites)
        return sites[np.argmax(np.nansum(values, 1) / np.isfinite(values).sum(1).clip(1))]


def propose(rows: pd.DataFrame, groups: Groups, proposal: Proposal, new: Collection[str] | None = None) -> None:
    """In an update, only sums that involve one of the `new` sites are sought."""
    description = proposal.description
    series = _Series.of_rows(rows)
    totals = description.totals
    sites = [site for site in series.rows if site not in totals]
    found = _sums(series, sites, groups, description.separate) if len(sites) > 2 else {}
    named = [site for site in series.rows if re.fullmatch(_CALLED_TOTAL, site)]
    if len(named) < len(series.rows):
        found |= {site: [] for site in named if site not in (*found, *totals, *description.separate)}
    rest = [site for site in sites if site not in found]
    for site, parts in found.items():
        if new is None or not {site, *parts}.isdisjoint(new):
            entry = equation(site, [ALL_OTHERS] if set(parts) == set(rest) and not description.sum_to else parts)
            finding = f"{site!r} seems to be a total: " + ("others add up to it." if parts else "it is called one.")
            proposal.suspect("sums", entry, finding, f"If not, add {option('separate', site)}.")
    if proposal.adds_up and new is None:
        _ask_about_hidden_totals(series, rest, proposal)


def _sums(series: _Series, sites: list[str], groups: Groups, separate: Collection[str]) -> dict[str, list[str]]:
    """For each total, the sites that add up to it and are no totals. Subtotals may have to go before it shows."""
    found: dict[str, list[str]] = {}

    def innermost(parts: list[str]) -> list[str]:
        nested = (innermost(found[part]) if part in found else [part] for part in parts)
        return list(dict.fromkeys(chain(*nested)))

    rest: list[str] = []
    while len(rest) != len(sites) - len(found):
        rest = [site for site in sites if site not in found]
        candidates = chain(_within_groups(series, rest, groups), _by_regression(series, rest), _adjacent(series, rest))
        for site, parts in candidates:
            parts = innermost(parts)
            if site not in (*found, *separate, *parts) and agreement(series.at([site])[0], series.at(parts)):
                found[site] = parts
    firsts: dict[bytes, str] = {}
    for site, values in zip(rest, series.at(rest), strict=True):  # among subtotals, an area of one site repeats it
        if found and site not in separate and len(np.unique(values)) > 3:
            twin = firsts.setdefault(values.tobytes(), site)
            found |= {} if twin == site else {site: [twin]}
    return {site: innermost(parts) for site, parts in found.items()}


def _within_groups(series: _Series, sites: list[str], groups: Groups) -> Iterator[Candidate]:
    """In each group, and then among all the sites, the one with the group's name or else the largest."""
    named = [pair for labels in groups.values() for pair in members_of(labels, sites).items() if len(pair[1]) > 1]
    for name, members in [*named, ("", tuple(sites))]:
        total = name if name in sites and name not in members else series.largest(list(members))
        yield total, [site for site in members if site != total and not re.fullmatch(_CALLED_TOTAL, site)]


def _by_regression(series: _Series, sites: list[str]) -> Iterator[Candidate]:
    """Regress each site on all the smaller ones. A total's coefficients are all 0 or 1.

    With XX' = LL', row j of L⁻¹, scaled to end in 1, holds the negated coefficients of site j. A total may or may not
    count what a site left blank, and may start late, so three sets of dates are tried.
    """
    if len(sites) > _MOST_REGRESSED:
        return
    values = series.at(sites)
    reported = np.isfinite(values)
    begun = np.logical_or.accumulate(reported, 1)
    ended = ~np.logical_or.accumulate(reported[:, ::-1], 1)[:, ::-1]
    whole = (reported | ~begun | ended).all(0)
    for dates in {dates.sum(): dates for dates in (whole, whole & begun.all(0), np.ones_like(whole))}.values():
        design = np.nan_to_num(values[:, dates])
        order = np.argsort(design.sum(1), kind="stable")
        order = order[design[order].any(1)]
        if len(order) < 3 or dates.sum() < len(order) + 4:
            continue
        sizes = design[order].sum(1)
        gram = design[order] @ design[order].T
        inverse = np.linalg.inv(np.linalg.cholesky(gram + 1e-10 * np.diag(gram.diagonal())))
        coefficients = -np.tril(inverse / inverse.diagonal()[:, None], -1)
        is_part = coefficients > 0.5
        unexplained = np.abs(coefficients - is_part) @ sizes / sizes
        for j in np.flatnonzero((is_part.sum(1) > 1) & (unexplained < 0.1)):
            yield sites[order[j]], [sites[row] for row in sorted(order[is_part[j]])]


def _adjacent(series: _Series, sites: list[str]) -> Iterator[Candidate]:
    """A subtotal stands just above or below its parts. This finds it where there are too few dates to regress on."""
    for in_order in (sites, sites[::-1]):
        sizes = np.nansum(series.at(in_order), 1)
        running = sizes.cumsum()
        rounding = 1e-4 * sizes
        ends = np.searchsorted(running, running + sizes - rounding).clip(max=len(sizes) - 1)
        matches = (np.abs(running[ends] - running - sizes) <= rounding) & (ends > np.arange(len(sizes)) + 1)
        for j in np.flatnonzero(matches):
            yield in_order[j], in_order[j + 1 : ends[j] + 1]


def _ask_about_hidden_totals(series: _Series, rest: list[str], proposal: Proposal) -> None:
    """Nothing is added up while there are signs of totals whose parts were not found."""
    separate = proposal.description.separate
    suspects = [site for site in rest if re.search(r"(?i)(\b|sub)totals?\b|gesamt", site) and site not in separate]
    for site in suspects if len(suspects) < len(rest) else ():
        remedy = f"If so, add {option('sums', site)}; if not, {option('separate', site)}"
        proposal.ask(f"{site!r} may be a total, though no sites add up to it. {remedy}.", sums=equation(site, []))
    if len(rest) < 4 or suspects or (top := series.largest(list(series.rows))) in separate:
        return
    total, others = series.at([top])[0], series.at([site for site in rest if site != top])
    stands_out = np.nansum(total) > 1.05 * np.nansum(others, 1).max()
    if stands_out and any(agreement(times * total, others) == "exact" for times in (2, 3, 4)):
        proposal.ask(
            f"The other sites add up to a multiple of {top!r}, so there are subtotals among {listing(rest)}. "
            f"Name each with {option('sums')}, or give the column of their areas with {option('group')}."
        )
