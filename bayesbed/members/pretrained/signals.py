"""What the network reads of a site's own occupancy: its latest values, its habits, its cycles and its breaks."""

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.members.pretrained.series import Signals, View, at, correlation, known
from bayesbed.past.gaps import Running, lagged, ratio, smooth

WINDOW = 28  # periods that are read one by one
STRIDES = 40  # of a week or so, in the long course
_NEAR_EDGES = (1, 2, 3, 4, 5, 6, 7, 10, 14, 21, WINDOW)  # lags that bound the spans whose means are moves
_FAR_EDGES = (WINDOW, 42, 63, 98, 182, 364, 728)
_HALF_LIVES = (2, 8, 32, 128)  # in reports, so that they reach across any gap
_SPANS = (24, 120, 1200)  # habits are measured lately, over a while, and over all that still matters
_LAGS = (1, 2, 4, 7, 14, 28, 56)
_BREAK_SPAN = 56


def latest_values(view: View) -> Signals:
    """The last few weeks in detail, and ever longer means before them."""
    series, origins = view.series, view.origins
    times = origins[:, None] - np.arange(WINDOW + 1)
    raw = at(series.rooted, times)
    window = raw - view.cycles(times) - view.anchor
    seen = ~np.isnan(window[..., :WINDOW])
    filled = known(window[..., :WINDOW])
    counts = np.add.reduceat(seen.astype(np.float32), _NEAR_EDGES[:-1], -1)
    near = ratio(np.add.reduceat(filled, _NEAR_EDGES[:-1], -1), counts)
    edges = origins[:, None] - np.array(_FAR_EDGES)
    far = series.running.mean(edges[:, 1:] + 1, edges[:, :-1]) - view.anchor
    running = np.stack([smooth(series.adjusted, life)[:, origins] for life in _HALF_LIVES], -1) - view.anchor
    medians = np.stack([np.median(filled[..., :span], -1) for span in (3, 7, 15)], -1)
    highest, lowest = (bound.reduce(raw, -1, keepdims=True) - view.latest for bound in (np.fmax, np.fmin))
    record = np.fmax.accumulate(series.rooted, axis=1)[:, origins, None] - view.latest

    steps = np.arcsinh(-np.diff(window, axis=-1) / view.scale)
    coverage = [~seen[..., :1], counts / np.diff(_NEAR_EDGES) - 1, np.isnan(far)]
    repeats = np.diff(raw, axis=-1) == 0
    at_top = (raw - view.latest >= highest - 1e-4).mean(-1, keepdims=True)
    stuck = [repeats[..., :2], 2 * repeats.mean(-1, keepdims=True), 3 * at_top]

    # The two latest periods at the target's phase of the shortest season.
    season = series.history.panel.calendar.season
    back = -view.horizons % season
    alike = np.stack([origins[:, None] - back - turn * season for turn in range(2)], -1)
    alike_values = at(series.rooted, alike) - (view.anchor + view.cycles(view.targets))[..., None]
    return Signals(
        [near, far, running, medians, highest, lowest, record], [steps, *coverage, *stuck], [alike_values], []
    )


def habits(view: View) -> Signals:
    """How far the site moves over various lags, whether its moves go on or turn back, and how large it is."""
    series, origins = view.series, view.origins
    history, adjusted = series.history, series.adjusted
    facts = []
    for lag in _LAGS:
        sizes = Running.of(np.sqrt(np.abs(adjusted - lagged(adjusted, lag)))).recent(origins, _SPANS)
        facts.append(np.log(1.2 * sizes**2 / view.scale + 0.1) - 0.3 * np.log(lag))
    for lag in (1, 3, 7):
        change = series.standardised(adjusted - lagged(adjusted, lag), lag)
        facts.append(correlation(change, lagged(change, lag), origins, _SPANS[1:]))
    sizes = np.abs(series.steps)
    facts.append(np.log(Running.of(sizes).recent(origins, (3, 8, *_SPANS)) / view.scale + 0.1))
    facts.append(np.log(Running.of(sizes**2).recent(origins, _SPANS[1:]) / view.scale**2 + 0.1) / 2)

    now = (slice(None), origins, None)
    facts += [
        np.log(view.scale) + 1,
        np.log(view.height) - 3,
        np.log(view.height / view.scale) - 3.5,
        3 * np.exp((series.root(np.zeros(1)) - view.latest) / view.scale / 3),
        history.whole[now],
        np.log1p(history.count[now]) / 2 - 2.5,
        4 / np.sqrt(history.count[now] + 1),
        np.log1p(origins - view.last_seen)[..., None],
        np.log1p(history.steady_for[now]) - 0.7,
    ]
    return Signals([], facts, [], [])


def cycles(view: View) -> Signals:
    """The slow and fast profiles of up to two short cycles, and how well they have served."""
    series, origins = view.series, view.origins
    times = np.concatenate([origins[:, None], view.targets], axis=1)
    effects = np.zeros((*view.anchor.shape[:2], times.shape[1], 4), np.float32)
    facts = np.zeros((*view.anchor.shape[:2], 2, 5), np.float32)
    left = series.standardised(series.steps)
    for slot, (slow, fast) in enumerate(series.profiles):
        effects[..., 2 * slot] = view.effect(slow, times)
        effects[..., 2 * slot + 1] = view.effect(fast, times) - effects[..., 2 * slot]
        usual, lately = (np.diff(p.expected, axis=1, prepend=np.float32(0)) / series.scale for p in (slow, fast))
        spans = (4 * slow.cycle, 40 * slow.cycle)
        facts[:, :, slot, :2] = correlation(left, usual.clip(-5, 5), origins, spans)
        facts[:, :, slot, 2:4] = correlation(left, (lately - usual).clip(-5, 5), origins, spans)
        facts[:, :, slot, 4:] = np.log1p(Running.of(np.abs(usual)).recent(origins, (slow.cycle,)))
    now = effects[:, :, 0]
    ahead = effects[:, :, 1:]
    return Signals([now], [facts.reshape(*facts.shape[:2], -1)], [ahead], [])


def latest_break(view: View) -> Signals:
    """The largest step of the last eight weeks or so, and the levels on either side, in case it was a lasting one."""
    series, origins = view.series, view.origins
    times = origins[:, None] - np.arange(_BREAK_SPAN)
    values = at(series.adjusted, times) - view.anchor
    steps = known(at(series.steps, times))
    age = np.abs(steps).argmax(-1, keepdims=True)
    step = np.take_along_axis(steps, age, -1)
    lags = np.arange(_BREAK_SPAN)

    def mean(terms: ndarray, wanted: ndarray) -> ndarray:
        counted = wanted & ~np.isnan(terms)
        return ratio(np.where(counted, terms, 0).sum(-1, keepdims=True), counted.sum(-1, keepdims=True))

    since = mean(values, lags <= age)
    before = mean(values, (lags > age) & (lags <= age + 7))
    other_steps = mean(np.abs(steps), lags != age) + 0.1 * view.scale
    facts = [
        np.log1p(np.abs(step) / other_steps) - 1.5,
        np.log1p(age) - 2.5,
        2 * ratio(since - before, np.abs(step)).clip(-2, 2) * np.sign(step),  # the share of the step that has held
        np.log(mean(np.abs(values - since), lags <= age) / view.scale + 0.1),
        3 * (step / (view.height + np.abs(step))),
    ]
    return Signals([since, before], facts, [], [])


def long_course(view: View) -> Float[ndarray, "site origin stride"]:
    """The site's changes over many months, to be set beside the other sites'."""
    series = view.series
    cycles = series.history.panel.calendar.frequency.cycles
    stride = cycles[0] if cycles else 2
    edges = view.origins[:, None] - stride * np.arange(STRIDES + 2)
    means = series.running.mean(edges[:, 1:] + 1, edges[:, :-1])
    return np.arcsinh(-np.diff(means, axis=-1) / view.scale / stride**0.4)
