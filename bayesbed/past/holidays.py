"""The effect of public holidays and the turn of the year: one shape for all the sites, and a size for each.

    log occupancy = size[site] · (terms[time] @ effects) + the ward's own course

The ward's own course is close to a random walk, so the regression is on steps. docs/structural.md has the rest.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_WEEK, Calendar
from bayesbed.core.panel import Panel
from bayesbed.core.state import State
from bayesbed.past import days_off
from bayesbed.past.gaps import ratio
from bayesbed.past.history import History
from bayesbed.past.seasons import cycle_deviations

_ITS_DAY = range(1)
_WEEK_COVERS = (range(1 - DAYS_A_WEEK, 1), range(DAYS_A_WEEK), _ITS_DAY)  # a week ending or starting then, or a census
_USUAL_EFFECTS = (0, 0.02, 0.06, 0.2)  # equally likely beforehand, for holidays and for the turn of the year
_OVERLAPS = (0, 0.1, 0.2, 0.3, 0.45, 0.6)  # shares of the dip at the turn of the year that a weekend may already hold
_LEAST_EARNED = 0.5
_SIZE_SPREAD = 0.5  # the standard deviation of the sites' sizes, round 1
_NOISE_HORIZONS = 6  # the width of the window in which a step's noise is measured, in default horizons
_LEAST_STEPS = 8  # in that window
_DRIFT_DAYS = 9 * DAYS_A_WEEK  # a change that goes on for this long is a season or a wave, not a holiday
_LEAST_NOISE = 0.002  # of a log
_OUTLIER = 3  # standard deviations


class _Posterior(NamedTuple):
    effects: Float[ndarray, " term"]
    log_evidence: float


def check_code(code: str) -> None:
    """Refuse a code that names no country, or no part of one."""
    days_off.public_holidays(code)


def learn_holidays(history: History, code: str) -> State:
    """The effects that the history shows. They are near zero if it is short, or if holidays do not matter."""
    check_code(code)
    panel = history.panel
    calendar = panel.calendar
    steps = _steps(np.log(history.observed + history.root.shift), calendar)
    noise = _noise(steps, calendar)
    usable = history.forecastable & np.isfinite(steps + noise)
    precision = np.where(usable, 1 / noise**2, 0)
    steps = np.where(usable, steps, 0)
    mean_step = (precision * steps).sum(0) / np.where(usable.any(0), precision.sum(0), np.nan)

    # A weekly file does not say which days its dates stand for, so the evidence decides.
    designs = {
        covers: _design(_terms(code, panel, len(panel), covers), calendar)
        for covers in (_WEEK_COVERS if calendar.name == "weekly" else [_ITS_DAY])
    }
    posteriors = {covers: _regress(mean_step, [design], calendar)[0] for covers, design in designs.items()}
    covers = max(posteriors, key=lambda covers: posteriors[covers].log_evidence)

    # A ward that has emptied for Christmas may not empty further at the weekend. The evidence says how far.
    quietness = _quietness(history)
    terms = _terms(code, panel, len(panel), covers)
    by_weekday = [1 - overlap * quietness for overlap in _OVERLAPS]
    overlapping = [_design(_overlapped(terms, panel, factors), calendar) for factors in by_weekday]
    candidates = _regress(mean_step, overlapping, calendar)
    best = int(np.argmax([candidate.log_evidence for candidate in candidates]))
    posterior = candidates[best]

    fitted = posterior.effects @ overlapping[best]
    sizes = _sizes(steps, precision, fitted, calendar)
    sizes[history.steady_for[:, -1] >= calendar.frequency.stuck_after] = 0
    settings: dict[str, object] = {"code": code, "covers": [covers.start, covers.stop]}
    misses = (steps - np.outer(sizes, fitted)) * np.sqrt(precision)
    settings["turn_of_year"] = _earned_share(misses, terms[:, days_off.TURN_OF_YEAR].any(1))
    arrays = {"effects": posterior.effects, "sizes": sizes, "by_weekday": by_weekday[best]}
    return State("holidays", 2, settings=settings, arrays=arrays, sites=panel.sites)


def holiday_effect(state: State, panel: Panel, length: int) -> Float[ndarray, "site time"]:
    """The log of the factor on occupancy in the first `length` periods. A site that the state lacks has size 1."""
    terms = _terms(state.settings["code"], panel, length, range(*state.settings["covers"]))
    if state.version >= 2:
        left_in = (1 - state.settings["turn_of_year"]) * terms[:, days_off.TURN_OF_YEAR].sum(1, keepdims=True)
        terms = _overlapped(terms, panel, state.arrays["by_weekday"]) * (1 - left_in)
    sizes = pd.Series(state.arrays["sizes"], state.sites).reindex(panel.sites, fill_value=1.0)
    return np.outer(sizes, terms @ state.arrays["effects"])


def _terms(code: str, panel: Panel, length: int, covers: range) -> Float[ndarray, "time term"]:
    """A month or a quarter holds much the same holidays each year, so it has none."""
    if panel.calendar.name in ("monthly", "quarterly"):
        return np.zeros((length, len(days_off.TERMS)))
    return days_off.terms(code, panel.calendar, panel.start + np.arange(length), covers)


def _earned_share(misses: Float[ndarray, "site time"], turn_of_year: Bool[ndarray, " time"]) -> float:
    """The share of the effect round New Year that is taken out: the usual squared miss over that of those weeks.

    Where each Christmas has been different, a member would take the misses for changes of level. So up to half of
    the dip is left in, for the members to recognise and to learn from earlier years as they do without holidays.
    """
    reporting = (misses != 0).sum(0)
    squares = ratio(misses.sum(0), reporting) ** 2
    inside, outside = (squares[(reporting > 0) & weeks] for weeks in (turn_of_year, ~turn_of_year))
    if not (inside.any() and outside.any()):
        return 1.0
    return float(np.clip(outside.mean() / inside.mean(), _LEAST_EARNED, 1))


def _quietness(history: History) -> Float[ndarray, " weekday"]:
    """Of daily data: 1 on the weekday with the fewest patients, and 0 on those with the median number or more."""
    if history.panel.calendar.name != "daily":
        return np.zeros(DAYS_A_WEEK)
    deviations = cycle_deviations(history.rooted, DAYS_A_WEEK, fewest=DAYS_A_WEEK)
    totals = np.bincount(history.panel.dates().day_of_week, np.nansum(deviations, axis=0), DAYS_A_WEEK)
    dips = np.maximum(np.median(totals) - totals, 0)
    return ratio(dips, dips.max(), otherwise=0)


def _overlapped(
    terms: Float[ndarray, "time term"], panel: Panel, by_weekday: Float[ndarray, " weekday"]
) -> Float[ndarray, "time term"]:
    """With the terms of the turn of the year multiplied by their weekday's factor."""
    factors = by_weekday[panel.dates(np.arange(len(terms))).day_of_week]
    return terms * np.where(days_off.TURN_OF_YEAR, factors[:, None], 1)


def _design(terms: Float[ndarray, "time term"], calendar: Calendar) -> Float[ndarray, "term time"]:
    return np.nan_to_num(_steps(terms.T, calendar))


def _periods_a_step(calendar: Calendar) -> int:
    """Steps are from day to day, or from week to week. Hourly steps overlap, so each counts for a 24th."""
    return max(round(1 / calendar.period_days), 1)


def _steps(values: Float[ndarray, "series time"], calendar: Calendar) -> Float[ndarray, "series time"]:
    """Less the usual step at that time of the week, and the drift of the weeks round it."""
    steps = pd.DataFrame(values.T).diff(_periods_a_step(calendar))
    time_of_week = steps.index % max(calendar.frequency.cycles, default=1)
    steps -= steps.groupby(time_of_week).transform("mean")
    window = max(round(_DRIFT_DAYS / calendar.period_days), 1)
    return (steps - steps.rolling(window, center=True, min_periods=1).mean()).to_numpy().T


def _noise(steps: Float[ndarray, "series time"], calendar: Calendar) -> Float[ndarray, "series time"]:
    """The standard deviation of the steps round each time, from their mean size."""
    window = _NOISE_HORIZONS * calendar.frequency.horizon * _periods_a_step(calendar)
    size = pd.DataFrame(np.abs(steps).T).rolling(window, center=True, min_periods=_LEAST_STEPS).mean()
    return np.sqrt(np.pi / 2) * size.to_numpy().T + _LEAST_NOISE


def _regress(
    steps: Float[ndarray, " time"], designs: list[Float[ndarray, "term time"]], calendar: Calendar
) -> list[_Posterior]:
    """The posterior under each design. All have the first one's model of the noise, so that their evidence compares.

    The noise is that of the sites' mean step, so a shock that all of them share is not taken for evidence.
    """
    design = designs[0]
    noise = _noise(steps[None], calendar)[0]
    precision = np.nan_to_num(np.isfinite(steps) / noise**2)
    steps = np.nan_to_num(steps)
    lag = _periods_a_step(calendar)
    rough = _averaged_over_priors(steps, design, precision / lag)

    # Noisy counts undo a step with the next, and waves repeat it. Neither makes the two steps separate evidence.
    miss = (steps - rough.effects @ design) * np.sqrt(precision)
    memory = miss[lag:] @ miss[:-lag] / (miss @ miss + 1)

    def news(series: Float[ndarray, "*term time"]) -> Float[ndarray, "*term later"]:
        return series[..., lag:] - memory * series[..., :-lag]

    new_precision = np.minimum(precision[lag:], precision[:-lag])
    weight = _trust(news(steps - rough.effects @ design), new_precision) * new_precision / lag
    return [_averaged_over_priors(news(steps), news(candidate), weight) for candidate in designs]


def _averaged_over_priors(
    steps: Float[ndarray, " time"], design: Float[ndarray, "term time"], weight: Float[ndarray, " time"]
) -> _Posterior:
    """Bayesian regression with known noise, averaged over the usual sizes of effect by their evidence."""
    gram = (design * weight) @ design.T
    moments = (design * weight) @ steps
    priors = np.array([days_off.prior_covariance(*sizes) for sizes in product(_USUAL_EFFECTS, repeat=2)])
    gain = np.eye(len(gram)) + priors @ gram
    means = np.linalg.solve(gain, (priors @ moments)[..., None])[..., 0]
    log_evidence = (means @ moments - np.linalg.slogdet(gain).logabsdet) / 2
    total = np.logaddexp.reduce(log_evidence)
    effects = np.exp(log_evidence - total) @ means
    return _Posterior(effects, float(total))


def _sizes(
    steps: Float[ndarray, "site time"],
    precision: Float[ndarray, "site time"],
    fitted: Float[ndarray, " time"],
    calendar: Calendar,
) -> Float[ndarray, " site"]:
    """The slope of each site's steps on the fitted ones, shrunk towards 1."""

    def slope(weight: Float[ndarray, "site time"]) -> Float[ndarray, " site"]:
        return ((weight * steps) @ fitted + _SIZE_SPREAD**-2) / (weight @ fitted**2 + _SIZE_SPREAD**-2)

    weight = precision / _periods_a_step(calendar)
    return slope(weight * _trust(steps - np.outer(slope(weight), fitted), precision))


def _trust(miss: Float[ndarray, "*shape"], precision: Float[ndarray, "*shape"]) -> Float[ndarray, "*shape"]:
    """Huber's weight, which bounds the pull of an outlier."""
    return _OUTLIER / np.maximum(np.abs(miss) * np.sqrt(precision), _OUTLIER)
