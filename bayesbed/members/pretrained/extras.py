"""What the network reads of capacity, admissions and discharges, up to the origin. Each may be absent."""

import numpy as np

from bayesbed.members.pretrained.series import Signals, View, at, correlation
from bayesbed.past.gaps import Running, lagged, ratio

_FLOW_EDGES = np.array([0, 1, 2, 4, 7, 14, 21])  # lags that bound the spans whose flows are moves
_USUAL_SPAN = 56
_EVIDENCE_SPANS = (60, 600)
_FAR_OFF = 20  # usual steps; a ceiling further off than this makes no difference


def capacity(view: View) -> Signals:
    """The room that is left, whether the ceiling has held, and whether occupancy has followed the beds."""
    series, origins = view.series, view.origins
    panel = series.history.panel
    beds = series.root(panel.capacity(len(panel)))
    room = beds - series.rooted
    now = beds[:, origins, None]
    left = now - view.latest
    opened = now - at(beds, origins[:, None] - np.array([1, 3, 14]))
    roomier = left - Running.of(room).recent(origins, (7, _USUAL_SPAN))
    reach = _FAR_OFF * view.scale
    moves = [move.clip(-reach, reach) for move in (left, opened, roomier)]

    over = Running.of(np.sign(room) * (room < 0)).recent(origins, _EVIDENCE_SPANS[:1])
    full = Running.of(np.exp(-np.abs(room) / series.scale * 3)).recent(origins, _EVIDENCE_SPANS[:1])
    changes = series.standardised(beds - lagged(beds, 1))
    followed = correlation(series.standardised(series.steps), changes, origins, _EVIDENCE_SPANS[1:])
    nearness = np.exp(-np.abs(left) / view.scale / 2)
    return Signals(moves, [~np.isnan(now), 3 * np.sqrt(-over), 3 * full, 2 * nearness, followed], [], [])


def flows(view: View) -> Signals:
    """Admissions and discharges against their usual rate, and how well each has explained the steps."""
    series, origins = view.series, view.origins
    panel = series.history.panel
    occupied = Running.of(series.history.observed).recent(origins, (7, _USUAL_SPAN))
    steps = series.standardised(series.steps)
    moves, facts = [], []
    for name in ("admissions", "discharges"):
        patients = panel.extra(name, len(panel)).clip(0).astype(np.float32)
        running = Running.of(patients)
        usual = running.recent(origins, (_USUAL_SPAN,))
        stay = (occupied[..., 1:] + 0.1) / (usual + 0.1 / _USUAL_SPAN)
        edges = origins[:, None] - _FLOW_EDGES
        spans = running.mean(edges[:, 1:] + 1, edges[:, :-1])
        week_before = running.mean(edges[:, 1:4] - 6, edges[:, :3] - 7)
        # Where occupancy would settle at each span's rate, damped to about a week's travel.
        settled = series.root(np.concatenate([spans, week_before, running.recent(origins, (7,))], -1) * stay)
        moves.append((settled - series.root(occupied[..., :1])) / np.sqrt(1 + stay))

        rooted = np.sqrt(patients)
        surprise = rooted - lagged(rooted, 7)
        size = np.sqrt(Running.of(surprise**2).recent(np.arange(len(panel)), (_USUAL_SPAN,))[..., 0])
        surprise = ratio(surprise, size)
        facts += [~np.isnan(spans[..., :1]), np.log(stay) - 1.5, np.log(size[:, origins, None] + 0.1)]
        facts += [correlation(steps, lagged(surprise, lag), origins, _EVIDENCE_SPANS[1:]) for lag in (0, 1, 2)]
    return Signals(moves, facts, [], [])
