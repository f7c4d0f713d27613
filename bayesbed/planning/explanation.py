"""Why the forecast is what it is: the way from today's count to the median, in parts that add up.

Holidays, bookings and beds are steps of the forecast itself, so their parts are exact. The members' average has no
parts of its own. It is split by the seasons and the shared movement that the structural model finds in the data. Of
what is left, all that leads back toward the site's usual level is its return there, and the rest is trend.
"""

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray
from scipy.ndimage import uniform_filter1d

from bayesbed.core.distribution import level
from bayesbed.forecasting.forecaster import Forecaster
from bayesbed.forecasting.known_ahead import missed_effect
from bayesbed.members.structural.seasons import seasonal_effect
from bayesbed.members.structural.shared import shared_movement
from bayesbed.past.history import History
from bayesbed.results.forecast import Forecast

type Grid = Float[ndarray, "site horizon"]

TODAY = "today"
_USUAL_SPAN = 4  # lookbacks, whose median is the usual level
_NOTHING = 1e-9


def explanation(forecast: Forecast, forecaster: Forecaster) -> pd.DataFrame:
    """site, date, part, value. A site and date's values sum to its median. A part that is always zero is left out."""
    known = forecast.known
    median = level(forecast.quantiles, 0.5)
    parts = {name: grid[known.rows] for name, grid in _parts(forecast, forecaster).items()}
    today = np.broadcast_to(known.latest[:, None], known.scheduled.shape)
    believed = parts.pop("believed")
    history = forecaster.context.history
    is_doubted = np.isfinite(history.in_doubt(len(history.panel) - 1))[known.rows, None]
    parts = {TODAY: today, "doubt about today": (believed - today) * is_doubted, **parts}
    parts["weekday"] = parts["weekday"] + (believed - today) * ~is_doubted  # a site that is shut today will open

    # The median of the paths is that of the members' distribution but for shut days, doubt, ceilings and rounding.
    beyond = median[: len(known.rows)] - sum(parts.values())
    doubted = np.abs(parts["doubt about today"]) >= 1
    capped = forecast.outlook.beds.habits.ceiling_chance[known.rows, None] > 0
    may_shut = np.zeros(forecast.outlook.counted.location.shape, bool)
    if shut := forecast.outlook.counted.shut:
        may_shut[shut.rows] = shut.chance > 0
    owners = {"weekday": may_shut[known.rows], "doubt about today": doubted, "beds": capped & (np.abs(beyond) > 1)}
    owner = np.select(list(owners.values()), list(owners), "rounding")
    for name in (*owners, "rounding"):
        parts[name] = parts.get(name, 0) + np.where(owner == name, beyond, 0)

    summed = {name: forecast.hierarchy.summed(known.past.sites, grid) for name, grid in parts.items()}
    summed["rounding"] = summed["rounding"] + median - sum(summed.values())  # medians do not quite add up over sites
    summed = {name: grid for name, grid in summed.items() if name == TODAY or (np.abs(grid) > _NOTHING).any()}
    table = forecast.table(np.stack(list(summed.values()), axis=-1), "part", np.array(list(summed), object))
    return table[["site", "date", "part", "value"]]


def _parts(forecast: Forecast, forecaster: Forecaster) -> dict[str, Grid]:
    history = forecaster.context.history
    origin = len(history.panel) - 1
    counted = forecast.outlook.counted
    with_holidays = counted.factor * counted.transform.inverse(counted.location)
    known_ahead = missed_effect(forecaster, origin)
    members = counted.transform.inverse(counted.location) - known_ahead
    last = history.last[:, -1:]
    holiday_today = last * (forecaster.seen.holiday_factor[:, origin, None] - 1)
    return {
        "believed": np.broadcast_to(last + holiday_today, members.shape),
        **_of_the_members(history, members),
        "holidays": with_holidays - members - known_ahead - holiday_today,
        "bookings": known_ahead + forecast.outlook.extra,
    }


def _of_the_members(history: History, expected: Grid) -> dict[str, Grid]:
    """The split is made on the log of the root scale, where seasons add, and then turned into patients."""
    frequency = history.panel.calendar.frequency
    horizon = expected.shape[1]
    cycle = max(frequency.cycles, default=1)
    origins = np.array([len(history.panel) - 1])
    zero = -1 / history.root.power
    logs = np.log(history.rooted - zero)
    seasons = seasonal_effect(logs, history, origins, horizon + cycle)
    shared, _ = shared_movement(logs - seasons.past, history, origins, horizon)

    def ahead(timeline: ndarray) -> Grid:
        """From a cycle of the past and then the future: the change since the origin."""
        return timeline[:, cycle : cycle + horizon] - timeline[:, cycle - 1, None]

    past = np.pad(seasons.past, ((0, 0), (cycle, 0)), "edge")[:, -cycle:]
    timeline = np.concatenate([past, seasons.future[:, 0]], axis=1)
    yearly = uniform_filter1d(timeline, cycle, axis=1)
    moves = {
        "weekday": ahead(timeline - yearly),
        "time of year": ahead(yearly),
        "other sites": shared.future[:, 0] - shared.past[:, -1:],
    }
    now = np.log(history.anchor[:, -1:] - zero)
    whole = np.log(history.root.forward(expected) - zero) - now
    rest = whole - sum(moves.values())
    if cycle > 1 and horizon >= 2 * cycle:  # what still recurs is the members' own view of the weekdays
        phase = np.arange(horizon) % cycle
        wiggle = pd.DataFrame((rest - uniform_filter1d(rest, cycle, axis=1, mode="nearest")).T).groupby(phase)
        recurring = wiggle.transform("mean").to_numpy().T
        moves["weekday"], rest = moves["weekday"] + recurring, rest - recurring

    plain = (logs - seasons.past - shared.past)[:, -_USUAL_SPAN * frequency.lookback :]
    way_back = pd.DataFrame(plain).median(axis=1).to_numpy()[:, None] - (now - (seasons.past + shared.past)[:, -1:])
    way_back = np.nan_to_num(way_back)
    back = np.clip(rest, np.minimum(way_back, 0), np.maximum(way_back, 0))
    moves = {"return to the usual level": back, "trend": rest - back, **moves}

    change = expected - history.last[:, -1:]
    slope = np.where(np.abs(whole) > _NOTHING, change / np.where(whole == 0, 1, whole), 2 * expected)
    return {name: np.nan_to_num(move * slope) for name, move in moves.items()}
