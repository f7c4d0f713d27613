"""Sites that are the sums of others, whose patients must not be counted twice."""

import re
from collections.abc import Collection, Iterator
from itertools import chain

import numpy as np
import pandas as pd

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


def propose(rows: pd.DataFrame, groups: Groups, proposal: Proposal, new: Collection[str] | None = None) -> None:
    """In an update, only sums that involve one of the `new` sites are sought."""
    grid = _grid(rows)
    settled = {*proposal.description.totals, *proposal.description.separate}
    counted = grid.drop(columns=list(proposal.description.totals), errors="ignore")
    found = _sums(counted, groups, proposal.description.separate) if counted.shape[1] > 2 else {}
    named = [site for site in grid if re.fullmatch(_CALLED_TOTAL, site)]
    found |= {site: [] for site in named if site not in found and len(named) < grid.shape[1]}
    rest = [site for site in counted if site not in found]
    for site, parts in found.items():
        if site not in settled and (new is None or not {site, *parts}.isdisjoint(new)):
            entry = equation(
                site, [ALL_OTHERS] if set(parts) == set(rest) and not proposal.description.sum_to else parts
            )
            finding = f"{site!r} seems to be a total: " + ("others add up to it." if parts else "it is called one.")
            proposal.suspect("sums", entry, finding, f"If not, add {option('separate', site)}.")
    if proposal.adds_up and new is None:
        _ask_about_hidden_totals(grid, rest, proposal)


def _grid(rows: pd.DataFrame) -> pd.DataFrame:
    """Occupancy by date and site, with the sites in the file's order."""
    counted = rows["occupied"].notna().to_numpy()
    column, sites = pd.factorize(rows["site"][counted])
    row, dates = pd.factorize(rows["date"][counted].to_numpy().astype("datetime64[h]"), sort=True)
    first = max(len(dates) - _MOST_CELLS // max(len(sites), 1), 0)
    values = np.full((len(dates) - first, len(sites)), np.nan)
    values[row[row >= first] - first, column[row >= first]] = rows["occupied"].to_numpy()[counted][row >= first]
    return pd.DataFrame(values, columns=pd.Index(list(sites), dtype=str))


def _sums(grid: pd.DataFrame, groups: Groups, separate: Collection[str]) -> dict[str, list[str]]:
    """For each total, the sites that add up to it and are no totals. Subtotals may have to go before it shows."""
    found: dict[str, list[str]] = {}

    def innermost(sites: list[str]) -> list[str]:
        return [inner for site in sites for inner in (innermost(found[site]) if site in found else [site])]

    while True:
        before = len(found)
        rest = grid.drop(columns=list(found))
        for site, parts in chain(_within_groups(rest, groups), _by_regression(rest), _adjacent(rest)):
            parts = list(dict.fromkeys(innermost(parts)))
            if site not in (*found, *separate, *parts) and agreement(grid[site].to_numpy(), grid[parts].to_numpy().T):
                found[site] = parts
        if len(found) == before:
            break
    if found:  # among subtotals, an area of one site repeats that site
        rest = grid.drop(columns=list(found))
        sizes = rest.sum()[rest.nunique() > 2]
        for site in sizes.index[sizes.duplicated()].difference(list(separate)):
            if (twin := sizes.index[sizes == sizes[site]][0]) not in found and rest[twin].equals(rest[site]):
                found[site] = [twin]
    return {site: list(dict.fromkeys(innermost(parts))) for site, parts in found.items()}


def _within_groups(grid: pd.DataFrame, groups: Groups) -> Iterator[Candidate]:
    """In each group, and then among all the sites, the one with the group's name or else the largest."""
    means = grid.mean().fillna(0)
    named = [pair for labels in groups.values() for pair in members_of(labels, list(grid.columns)).items()]
    for name, members in [*named, ("", tuple(grid.columns))]:
        total = name if name in grid and name not in members else means[list(members)].idxmax()
        yield total, [site for site in members if site != total and not re.fullmatch(_CALLED_TOTAL, site)]


def _by_regression(grid: pd.DataFrame) -> Iterator[Candidate]:
    """Regress each site on all the smaller ones. A total's coefficients are all 0 or 1.

    With X'X = LL', row j of L⁻¹, scaled to end in 1, holds the negated coefficients of site j.
    """
    if grid.shape[1] > _MOST_REGRESSED:
        return
    reported = grid.notna()
    begun = reported.cummax()
    whole = (reported | ~begun | ~reported[::-1].cummax()).all(axis=1)
    for periods in {tuple(whole), tuple(whole & begun.all(axis=1)), (True,) * len(grid)}:
        values = grid[list(periods)].fillna(0)
        sizes = values.sum().sort_values(kind="stable").loc[lambda size: size > 0]
        if len(sizes) < 3 or len(values) < len(sizes) + 4:
            continue
        design = values[sizes.index].to_numpy()
        gram = design.T @ design
        inverse = np.linalg.inv(np.linalg.cholesky(gram + 1e-10 * np.diag(gram.diagonal())))
        coefficients = -np.tril(inverse / inverse.diagonal()[:, None], -1)
        is_part = coefficients > 0.5
        misfit = np.abs(coefficients - is_part) @ sizes.to_numpy() / sizes.to_numpy()
        for j in np.flatnonzero((is_part.sum(1) > 1) & (misfit < 0.1)):
            yield sizes.index[j], [site for site in grid if site in sizes.index[is_part[j]]]


def _adjacent(grid: pd.DataFrame) -> Iterator[Candidate]:
    """A subtotal stands just above or below its parts. This finds it where there are too few dates to regress on."""
    for sizes in (grid.sum(), grid.sum()[::-1]):
        running = sizes.cumsum().to_numpy()
        sought = running + sizes.to_numpy()
        ends = np.searchsorted(running, sought - 1e-4 * sizes.to_numpy()).clip(max=len(sizes) - 1)
        matches = (np.abs(running[ends] - sought) <= 1e-4 * sizes.to_numpy()) & (ends > np.arange(len(sizes)) + 1)
        for j in np.flatnonzero(matches):
            yield sizes.index[j], list(sizes.index[j + 1 : ends[j] + 1])


def _ask_about_hidden_totals(grid: pd.DataFrame, rest: list[str], proposal: Proposal) -> None:
    """Nothing is added up while there are signs of totals whose parts were not found."""
    separate = proposal.description.separate
    suspects = [site for site in rest if re.search(r"(?i)(\b|sub)totals?\b|gesamt", site) and site not in separate]
    for site in suspects if len(suspects) < len(rest) else ():
        remedy = f"If so, add {option('sums', site)}; if not, {option('separate', site)}"
        proposal.ask(f"{site!r} may be a total, though no sites add up to it. {remedy}.", sums=equation(site, []))
    means = grid.mean().sort_values()
    if len(rest) > 3 and not suspects and means.index[-1] not in separate and means.iloc[-1] > 1.05 * means.iloc[-2]:
        top = means.index[-1]
        others = grid[[site for site in rest if site != top]].to_numpy().T
        if any(agreement(times * grid[top].to_numpy(), others) == "exact" for times in (2, 3, 4)):
            proposal.ask(
                f"The other sites add up to a multiple of {top!r}, so there are subtotals among {listing(rest)}. "
                f"Name each with {option('sums')}, or give the column of their areas with {option('group')}."
            )
