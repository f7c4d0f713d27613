"""What a reader should know about a site's forecast: odd data, stand-ins, and errors that have drifted."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.bma.record import Record
from bayesbed.core.errors import listing
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.panel import Panel
from bayesbed.past.history import MIN_HISTORY, History
from bayesbed.scoring.tables import mean

_RECENT = 8  # one-step errors that are examined for drift
_ENOUGH = 4
_DRIFT = 2.5  # times the errors' size at the fit
_ONE_SIDED_DRIFT = 1.5  # enough, if all the recent errors lean one way
_CAPACITY_JUMP = 4  # times; more likely a slip than building work


def site_notes(
    panel: Panel,
    record: Record,
    origin: int,
    fitted_end: int,
    fitted_sites: Collection[str],
    used: Sequence[str],
    silent: Bool[ndarray, " site"],
    scheduled: Bool[ndarray, "site horizon"],
) -> dict[str, str]:
    """`used` are the members with a weight."""
    history = record.history
    place = origin - record.first
    absent = np.isnan(record.change[:, place, 0][:, [record.names.index(name) for name in used]])
    capacity = panel.extra("capacity", origin + 1)
    drift = _drift(record, place, fitted_end)
    fitted = set(fitted_sites)
    reported = history.last_report(origin)
    notes = {}
    for row in np.flatnonzero(history.count[:, origin]).tolist():
        site = panel.sites[row]
        if silent[row]:
            notes[site] = f"not reporting since {_dated(panel, reported[row])}, so it has no forecast"
            continue
        own = [
            _doubt(panel, history, row, reported[row]),
            f"stale data: the last report was on {_dated(panel, reported[row])}" if reported[row] < origin else "",
            _oddity(panel, history, row, origin),
            "first seen after the fit" * (site not in fitted),
            _capacity_jump(capacity[row]),
            f"{panel.calendar.period}s on which it never reports are left out" * (not scheduled[row].all()),
            _stand_ins(absent[row], used, bool(record.served[row, place])),
            f"errors have drifted to {drift[row]:.1f} times their earlier size: refit" * bool(drift[row] > 0),
        ]
        if any(own):
            notes[site] = "; ".join(filter(None, own))
    return notes


def group_notes(hierarchy: Hierarchy, forecast: Panel) -> dict[str, str]:
    """For sums that lack a site or rest on an old report, and for totals that are no sum."""
    apart = "it is a total of other sites, so it is forecast as a series of its own and added to no group"
    notes = dict.fromkeys(hierarchy.overlapping.intersection(forecast.sites), apart)
    stale = {site for site, latest in zip(forecast.sites, forecast.values[:, -1], strict=True) if np.isnan(latest)}
    for name, sites in hierarchy.groups.items():
        counted = set(hierarchy.counted(sites))
        lacking = sorted(counted.difference(forecast.sites))
        former = sorted(hierarchy.former.intersection(sites))
        own = [
            f"it leaves out the patients and beds of {listing(lacking)}" * bool(lacking),
            f"it does not count {listing(former)}, as renamed or long silent" * bool(former),
            f"it includes {listing(sorted(counted & stale))} from earlier reports" * bool(counted & stale),
        ]
        if any(own) and len(lacking) < len(counted):
            notes[name] = "; ".join(filter(None, own))
    return notes


def succession_notes(successors: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {
        site: f"its reports end where those of {listing(new)} begin, so no total counts it: rename or retire it"
        for site, new in successors.items()
    }


def _dated(panel: Panel, position: np.integer) -> str:
    return panel.calendar.label(panel.dates(np.array([position]))[0])


def _doubt(panel: Panel, history: History, site: int, latest: np.integer) -> str:
    if not history.doubted[site, latest]:
        return ""
    reported, believed = panel.values[site, [latest, history.last_seen[site, latest]]]
    return (
        f"the latest value, {reported:g} after {believed:g}, "
        "may be real or an entry error, and the forecast allows for both"
    )


def _oddity(panel: Panel, history: History, site: int, origin: int) -> str:
    at = site, origin
    if history.age[at]:
        return ""
    if history.closed[at]:
        return "the site seems to have closed"
    if history.count[at] < MIN_HISTORY:
        return f"only {history.count[at]} reported so far"
    return "" if history.active[at] else f"the last {history.steady_for[at]} values are all {panel.values[at]:g}"


def _stand_ins(absent: Bool[ndarray, " member"], used: Sequence[str], served: bool) -> str:
    if not served or absent.all():
        return "the last value stands in for the models"
    return f"the other members stand in for {', '.join(np.array(used)[absent])}" if absent.any() else ""


def _capacity_jump(capacity: Float[ndarray, " time"]) -> str:
    beds = capacity[capacity > 0][-2:]
    jumped = len(beds) == 2 and beds.max() > _CAPACITY_JUMP * beds.min()
    return f"the capacity went from {beds[0]:g} to {beds[1]:g}: check it" if jumped else ""


def _drift(record: Record, place: int, fitted_end: int) -> Float[ndarray, " site"]:
    """How many times their earlier size the latest one-step errors since the fit are, or 0 where that is no concern."""
    error = (record.y[:, :place, 0] - record.X[:, :place, 0] @ record.shares) * record.frame.unit[:, :place, 0]
    error[record.history.doubted[:, record.targets[:place, 0]]] = np.nan  # these have a note of their own
    since = record.targets[:place, 0] >= fitted_end
    latest = error[:, since][:, -_RECENT:]
    usual = mean(np.abs(error[:, ~since]), 1)
    count = np.isfinite(latest).sum(1)
    ratio = mean(np.abs(latest), 1) / np.where(usual > 0, usual, np.nan)
    one_sided = (count == _RECENT) & (np.abs(mean(np.sign(latest), 1)) == 1) & (ratio > _ONE_SIDED_DRIFT)
    return np.where((count >= _ENOUGH) & ((ratio > _DRIFT) | one_sided), ratio, 0)
