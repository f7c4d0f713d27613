"""What a reader should know about a site's forecast: odd data, stand-ins, and errors that have drifted."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress

import numpy as np
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.bma.record import Record
from bayesbed.core.beds import Start
from bayesbed.core.errors import listing
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.notices import Notice
from bayesbed.core.panel import Panel
from bayesbed.past.history import MIN_HISTORY, History
from bayesbed.past.shut_days import ShutDays
from bayesbed.scoring.tables import mean

_RECENT = 8  # one-step errors that are examined for drift
_ENOUGH = 4
_DRIFT = 2.5  # times the errors' size at the fit
_ONE_SIDED_DRIFT = 1.5  # enough, if all the recent errors lean one way
_ONLY_INFORMS = ("new site", "no report due", "stand-in")


def site_notices(
    panel: Panel,
    record: Record,
    origin: int,
    fitted_end: int,
    fitted_sites: Collection[str],
    used: Sequence[str],
    silent: Bool[ndarray, " site"],
    scheduled: Bool[ndarray, "site horizon"],
) -> list[Notice]:
    """`used` are the members with a weight."""
    history = record.history
    place = origin - record.first
    absent = np.isnan(record.change[:, place, 0][:, [record.names.index(name) for name in used]])
    drift = _drift(record, place, fitted_end)
    fitted = set(fitted_sites)
    reported = panel.last_report(origin)
    notices = []
    for row in np.flatnonzero(history.count[:, origin]).tolist():
        site = panel.sites[row]
        if silent[row]:
            text = f"not reporting since {_dated(panel, reported[row])}, so it has no forecast"
            notices.append(Notice("not reporting", text, site=site))
            continue
        texts = {"doubted value": _doubt(panel, history, row, reported[row])}
        if reported[row] < origin:
            texts["stale data"] = f"stale data: the last report was on {_dated(panel, reported[row])}"
        texts["odd data"] = _oddity(panel, history, row, origin)
        if site not in fitted:
            texts["new site"] = "first seen after the fit"
        if not scheduled[row].all():
            texts["no report due"] = f"{panel.calendar.period}s on which it never reports are left out"
        texts["stand-in"] = _stand_ins(absent[row], used, bool(record.served[row, place]))
        if drift[row] > 0:
            texts["drift"] = f"errors have drifted to {drift[row]:.1f} times their earlier size: refit"
        notices += [
            Notice(kind, text, "info" if kind in _ONLY_INFORMS else "warning", site)
            for kind, text in texts.items()
            if text
        ]
    return notices


def capacity_notices(sites: Sequence[str], start: Start) -> list[Notice]:
    text = "the latest capacity, {:g} after {:g}, may be real or an entry error, and the forecast allows for both"
    return [
        Notice("doubted capacity", text.format(start.doubted_beds[row], start.beds[row, -1]), site=sites[row])
        for row in np.flatnonzero(np.isfinite(start.doubted_beds)).tolist()
    ]


def closure_notices(sites: Sequence[str], shut_days: ShutDays | None, origin: int) -> list[Notice]:
    text = "it is all but empty on a day when it usually is not: it may be shut, or that may be an entry error"
    rows = shut_days.rows[shut_days.unusually_shut(origin) > 0].tolist() if shut_days else []
    return [Notice("doubted value", text, site=sites[row]) for row in rows]


def group_notices(hierarchy: Hierarchy, forecast: Panel) -> list[Notice]:
    """For sums that lack a site or rest on an old report, and for totals that are no sum."""
    apart = "it is a total of other sites, so it is forecast as a series of its own and added to no group"
    notices = [Notice("total", apart, "info", site) for site in forecast.sites if site in hierarchy.overlapping]
    stale = set(compress(forecast.sites, np.isnan(forecast.values[:, -1])))
    for name, sites in hierarchy.groups.items():
        counted = set(hierarchy.counted(sites))
        lacking = counted.difference(forecast.sites)
        if lacking == counted:
            continue
        remarks = {
            "it leaves out the patients and beds of {}": lacking,
            "it does not count {}, as renamed or long silent": hierarchy.former.intersection(sites),
            "it includes {} from earlier reports": counted & stale,
        }
        for text, concerned in remarks.items():
            if concerned:
                notices.append(Notice("incomplete group", text.format(listing(sorted(concerned))), site=name))
    return notices


def succession_notices(successors: Mapping[str, Sequence[str]]) -> list[Notice]:
    text = "its reports end where those of {} begin, so no total counts it: rename or retire it"
    return [Notice("succeeded", text.format(listing(new)), site=site) for site, new in successors.items()]


def untested_notices(tested: int, horizon: int, period: str) -> list[Notice]:
    """`tested` is the longest horizon at which a forecast of this data has met its outcome."""
    if tested >= horizon:
        return []
    which = f"Forecasts more than {tested} {period}(s) ahead" if tested else "Forecasts"
    return [Notice("untested", f"{which} have never been tested on this data, because its history is too short.")]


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
