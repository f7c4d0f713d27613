"""What the network reads of a site's own occupancy: its latest values, its habits, its cycles and its earlier years."""

import numpy as np
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_WEEK, days_from_easter
from bayesbed.members.pretrained.series import Signals, View, at, correlation, known
from bayesbed.past.gaps import Running, lagged, ratio, smooth

WINDOW = 28  # periods that are read one by one
_NEAR_EDGES = (1, 2, 3, 4, 5, 6, 7, 10, 14, 21, WINDOW)  # lags that bound the spans whose means are moves
_FAR_EDGES = (WINDOW, 42, 63, 98, 182, 364, 728)
_HALF_LIVES = (2, 8, 32, 128)  # in reports, so that they reach across any gap
_SPANS = (24, 120, 1200)  # habits are measured lately, over a while, and over all that still matters
_LAGS = (1, 2, 4, 7, 14, 28, 56)
_YEARS = 6
_YEAR_DISCOUNT = 0.8
_EASTER_FEASTS = ((-9, 9), (38, 41), (49, 51))  # in days from Easter: Holy Week and the next, Ascension, Whitsun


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


def earlier_years(view: View) -> Signals:
    """What happened around the same time in earlier years; or in earlier weeks, for hourly data.

    Each year is split into a sharp part, a bump of a few weeks, and the season, so that each can earn its own trust.
    """
    series, origins = view.series, view.origins
    calendar = series.history.panel.calendar
    short = calendar.frequency.cycles
    year = short[1] if len(short) > 1 else calendar.per_year
    narrow, wide, half = round(year / 50), round(year / 14), round(year) // 2

    horizons = np.pad(view.horizons, ((0, 0), (1, 0)))  # the origin itself comes first
    years_back = np.maximum(np.ceil(horizons / year - 0.01), 1)[..., None] + np.arange(_YEARS)
    now = origins[:, None, None]
    shift = np.round(years_back * year).astype(int)
    then = np.minimum(now + horizons[..., None] - shift, now)

    def around(times: ndarray, reach: int) -> ndarray:
        return series.running.mean(times - reach, np.minimum(times + reach, now))

    same_date = at(series.adjusted, then)
    movable = _movable(view, now + horizons[..., None], then)
    fortnight, months = around(then, narrow), around(then, wide)
    season = months - series.running.mean(then - half, np.minimum(then - half + round(year) - 1, now))
    surprise = same_date - months
    by_feast = at(series.adjusted, np.minimum(movable, now)) - months
    move = months - around(now - shift, wide)
    direct = same_date - at(series.adjusted, now - shift)
    parts = [surprise, by_feast, fortnight - months, season, move, direct, months - view.anchor[..., None]]

    weights = _YEAR_DISCOUNT ** np.arange(_YEARS, dtype=np.float32)
    counts = [~np.isnan(part) @ weights for part in parts]
    means = [ratio(known(part) @ weights, count) for part, count in zip(parts, counts, strict=True)]
    moves = np.stack([*means, *(part[..., 0] for part in (surprise, by_feast, season, move))], -1)
    spreads = [ratio(known(np.abs(parts[i] - means[i][..., None])) @ weights, counts[i]) for i in (0, 1, 3, 4)]
    facts = np.stack([*(np.arcsinh(s / view.scale) for s in spreads), counts[0] / 2, counts[4] / 2], -1)

    spans = tuple(max(round(share * year), 1) for share in (0.25, 1, 2))
    levels = series.running.recent(origins, spans)
    year_ago = series.running.recent(origins - round(year), (wide + 1, spans[0]))
    current = series.running.recent(origins, (wide + 1, spans[0]))
    repeated = []
    for lag in (1, max(round(year / 26), 2), max(round(year / 6), 3)):
        change = series.standardised(series.adjusted - lagged(series.adjusted, lag), lag)
        repeated.append(correlation(change, lagged(change, round(year)), origins, (round(year), round(5 * year))))
    at_origin = moves[:, :, 0][..., [0, 1, 2, 3, 6, 7, 9]]  # the other parts are changes since the origin
    return Signals(
        [at_origin, levels - view.anchor, current - year_ago],
        [facts[:, :, 0], *repeated],
        [moves[:, :, 1:]],
        [facts[:, :, 1:]],
    )


def _movable(view: View, targets: ndarray, same_date: ndarray) -> ndarray:
    """The period that matches each target by Easter if it is near a feast, and otherwise by weekday; or −1."""
    panel = view.series.history.panel
    if panel.calendar.frequency.tick != "D":
        return same_date
    stride = panel.calendar.frequency.stride

    def from_easter(times: ndarray) -> ndarray:
        first = times.min()
        return days_from_easter(panel.dates(np.arange(first, times.max() + 1)))[times - first]

    def festive(days: ndarray) -> ndarray:
        return np.any([(first <= days) & (days <= last) for first, last in _EASTER_FEASTS], axis=0)

    week = DAYS_A_WEEK // stride
    same_weekday = same_date + (targets - same_date + week // 2) % week - week // 2
    wanted, found = from_easter(targets), from_easter(same_weekday)
    by_easter = same_weekday + (wanted - found) // stride
    return np.where(festive(wanted), by_easter, np.where(festive(found), -1, same_weekday))
