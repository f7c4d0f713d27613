"""What a reader should know about a site's forecast: odd data, stand-ins, and errors that have drifted."""

import numpy as np

from bayesbed.features.history import MIN_HISTORY, History
from bayesbed.pipeline.evidence import Evidence
from bayesbed.pipeline.pool import Pool
from bayesbed.scoring.tables import mean

_RECENT, _ENOUGH = 8, 4  # one-step errors examined for drift
_DRIFT = 2.5


def site_notes(pool: Pool, evidence: Evidence, origin: int) -> dict[str, str]:
    history, place, fitted = evidence.history, origin - evidence.origins[0], set(pool.sites)
    used = pool.averaged[:1] if pool.spec.intervals.method == "dropout" else pool.averaged
    silent = np.isnan(evidence.record.opinions.change[:, place, 0][:, [pool.names.index(name) for name in used]])
    capacity, notes = history.panel.extra("capacity", origin + 1), {}
    for row in np.flatnonzero(history.count[:, origin]).tolist():
        site = history.panel.sites[row]
        own = [_oddity(history, row, origin), "first seen after the fit" * (site not in fitted), _jump(capacity[row])]
        if silent[row].all() or not evidence.served[row, place]:
            own.append("the last value stands in for the models")
        elif silent[row].any():
            own.append(f"the other members stand in for {', '.join(np.array(used)[silent[row]])}")
        if any(own):
            notes[site] = "; ".join(filter(None, own))
    return notes


def _oddity(history: History, site: int, origin: int) -> str:
    at = site, origin
    if history.wild[at]:
        return f"the latest value, {history.panel.values[at]:g}, looks like an entry error and was left out"
    if history.age[at]:
        return f"stale data: the last report was on {history.panel.dates(history.last_seen[at][None])[0].date()}"
    if history.closed[at]:
        return "the site seems to have closed"
    if history.count[at] < MIN_HISTORY:
        return f"only {history.count[at]} reported so far"
    return "" if history.lively[at] else f"the last {history.steady_for[at]} values are all {history.last[at]:g}"


def _jump(capacity: np.ndarray) -> str:
    beds = capacity[capacity > 0][-2:]
    wild = len(beds) == 2 and beds.max() > 4 * beds.min()
    return f"the capacity went from {beds[0]:g} to {beds[1]:g}: check it" if wild else ""


def drift_notes(evidence: Evidence, fitted_end: int) -> dict[str, str]:
    """Sites whose latest one-step errors, since the fit, dwarf the earlier ones or all lean one way."""
    error = np.where(evidence.served, (evidence.y - evidence.X.mean(-1))[..., 0] * evidence.frame.unit[..., 0], np.nan)
    since = evidence.targets[:, 0] >= fitted_end
    latest, usual = error[:, since][:, :-1][:, -_RECENT:], mean(np.abs(error[:, ~since]), 1)
    count, ratio = np.isfinite(latest).sum(1), mean(np.abs(latest), 1) / np.where(usual > 0, usual, np.nan)
    one_sided = (count >= _RECENT) & (np.abs(mean(np.sign(latest), 1)) == 1) & (ratio > 1.5)
    return {
        evidence.history.panel.sites[row]: f"errors have drifted to {ratio[row]:.1f} times their earlier size: refit"
        for row in np.flatnonzero((count >= _ENOUGH) & ((ratio > _DRIFT) | one_sided))
    }
