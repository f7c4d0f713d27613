"""A page for each hospital, or whatever else a column labels the sites by, that holds nothing of the others."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from bayesbed.core.errors import InputError, listing
from bayesbed.core.files import check_outputs, write_text
from bayesbed.core.notices import Notice
from bayesbed.core.options import option
from bayesbed.outputs.levels import Levels
from bayesbed.results.forecast import Forecast
from bayesbed.runs.issue import Issue
from bayesbed.runs.page import Pages

_FOR_EVERYONE = ("overdue", "old data", "untested")  # other notices about the whole run name or count all its sites
_LONGEST_NAME = 50  # letters; each may take four bytes
_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\w")  # Windows cannot have files of these names


def hospitals(issue: Issue, column: str) -> dict[str, frozenset[str]]:
    """The sites of each label. Sites without one are under ""."""
    ledger = issue.run.ledger
    sites = [site for site in ledger.panel.sites if issue.selected is None or site in issue.selected]
    names = dict(zip(sites, sites, strict=True))
    columns = {"site": names, ledger.reading.site or "site": names} | ledger.labels
    labels = {name.casefold(): labels for name, labels in columns.items()}.get(column.casefold())
    if labels is None:
        raise InputError(f"{option('by', column)} names no column that labels the sites. There are {listing(columns)}.")
    found = defaultdict(set)
    for site in sites:
        if site in labels or site not in issue.forecast.hierarchy.groups:
            found[labels.get(site, "")].add(site)
    return {label: frozenset(held) for label, held in found.items()}


def file_names(labels: Collection[str]) -> dict[str, str]:
    """Names that any system allows. Those that would be alike each get a mark of their label, so none is mistaken.

    >>> file_names(["St Mary's / West", "Aux", "../.."])
    {"St Mary's / West": 'st-mary-s-west.html', 'Aux': 'aux-6e1fde7a.html', '../..': 'page-0cfd1c96.html'}
    """
    stems = {label: re.sub(r"\W+", "-", label.casefold()).strip("-")[:_LONGEST_NAME] for label in labels}
    times = Counter(stems.values())
    for label, stem in stems.items():
        if not stem or times[stem] > 1 or _DEVICES.fullmatch(stem):
            stems[label] = f"{stem or 'page'}-{hashlib.sha256(label.encode()).hexdigest()[:8]}"
    return {label: f"{stem}.html" for label, stem in stems.items()}


def write_hospital_pages(pages: Pages, folder: Path, column: str, levels: Levels, title: str | None) -> list[Notice]:
    issue = pages.issue
    sites = hospitals(issue, column)
    unlabelled = sites.pop("", frozenset()).intersection(issue.forecast.sites)
    files = {label: folder / name for label, name in file_names(sites).items()}
    check_outputs(*files.values())
    forecast_sites = set(issue.forecast.known.past.sites)
    silent = [label for label, held in sites.items() if not held & forecast_sites]
    for label, held in sites.items():
        if label not in silent:
            forecast = _private(issue.forecast, held, others=set(sites) - {label})
            write_text(files[label], pages.page(levels, f"{title}: {label}" if title else label, forecast))
    notices = []
    if unlabelled:
        notices.append(Notice("no page", f"No page has {listing(sorted(unlabelled))}, for want of a {column!r}."))
    if silent:
        notices.append(Notice("no page", f"No new page for {listing(silent)}, as none of the sites has a forecast."))
    return notices


def _private(whole: Forecast, sites: frozenset[str], others: set[str]) -> Forecast:
    """The forecast of some sites, without any sentence about the rest. `others` are the rest's labels."""
    forecast = whole.only(sites)
    shown = {*sites, *forecast.sites}
    strangers = {*whole.sites, *whole.notes, *others} - shown

    def is_ours(notice: Notice) -> bool:
        if notice.site is None:
            return notice.kind in _FOR_EVERYONE
        return not any(repr(name) in notice.text for name in strangers)

    scenarios = {
        f"Scenario ({number})" if any(label.casefold() in name.casefold() for label in others) else name: scenario
        for number, (name, scenario) in enumerate(forecast.scenarios.items(), 1)
    }
    return replace(forecast, notices=tuple(filter(is_ours, forecast.notices)), scenarios=scenarios)
