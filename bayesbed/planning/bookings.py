"""Patients who are already booked take the place of the planned arrivals that the forecast expects as usual.

extra[h] = Σ over periods t up to the list's last: ((1 − cancelled) · booked[t] − usual[t]) · P(still in after h − t)
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.calendar import SATURDAY
from bayesbed.core.errors import listing
from bayesbed.core.notices import Notice
from bayesbed.core.options import option
from bayesbed.core.panel import Panel
from bayesbed.past.history import History
from bayesbed.planning.patient_flow import latest_flow, still_in
from bayesbed.results.forecast import Forecast
from bayesbed.scoring.tables import mean

type Grid = Float[ndarray, "site horizon"]

CANCELLED = 0.05  # the share of bookings that are not admitted, unless the user gives it
_CYCLES = 8  # that say what is usual


def with_bookings(
    forecast: Forecast,
    history: History,
    bookings: pd.DataFrame,
    mean_stay: float | None,
    cancelled: float,
    lag: pd.Timedelta,
) -> Forecast:
    """`bookings` has date, site, admissions and stay in days. Its earlier dates show what is usually booked.

    Each is dated by the first count that it is in, which comes `lag` after the day of admission.
    """
    panel = history.panel
    horizon = len(forecast.dates)
    rows = bookings.assign(
        row=panel.rows(bookings["site"]),
        step=panel.calendar.number(pd.DatetimeIndex(bookings["date"])) - panel.start - len(panel),
        coming=bookings["admissions"] * (1 - cancelled),
    ).query("row >= 0")
    ahead = rows[rows["step"].between(0, horizon - 1)]
    if ahead.empty:
        return forecast
    listed = np.isin(np.arange(len(panel.sites)), rows["row"])
    covered = np.outer(listed, np.arange(horizon) <= rows["step"].max())

    booked = _grid(ahead, covered.shape)
    usual, guessed = _usual(panel, rows, booked, covered, forecast.dates - lag)
    if lag:  # the first day is under way, and those whom it has admitted already are no longer bookings
        usual[:, 0] = np.minimum(usual[:, 0], booked[:, 0])
    timed = ahead.dropna(subset="stay")
    periods = timed["stay"].to_numpy()[:, None] / panel.calendar.period_days
    extra = _staying(timed, np.clip(periods - np.arange(horizon), 0, 1), covered.shape)

    # Those who usually come stay as the booked do: for the stated times, or as the ward's own patients.
    stays = np.zeros(covered.shape)
    np.add.at(stays, timed["row"], timed["coming"].to_numpy()[:, None] * np.clip(periods - np.arange(horizon), 0, 1))
    untimed = _grid(ahead[ahead["stay"].isna()], covered.shape)
    total = booked.sum(1, keepdims=True)
    untimed_share = np.where(total > 0, untimed.sum(1, keepdims=True) / total.clip(1e-9), 1)
    extra -= np.array([np.convolve(*pair)[:horizon] for pair in zip(usual, stays / total.clip(1e-9), strict=True)])
    if (by_ward := untimed - usual * untimed_share).any():
        extra += still_in(latest_flow(history, horizon, mean_stay, by_ward.any(1)), by_ward)

    notices = [Notice("bookings", f"The forecast allows for {ahead['admissions'].sum():,.0f} booking(s).", "info")]
    if guessed.any():
        most = usual[guessed].max() / (1 - cancelled)
        text = (
            f"Nothing shows how many admissions are usually planned at {listing(np.array(panel.sites)[guessed])}, so "
            f"the list's own median, up to {most:.3g} a {panel.calendar.period}, is taken as usual. Only what differs "
            f"from that moves the forecast. Add the list's past dates, or give {option('planned')}."
        )
        notices.append(Notice("usual bookings", text))
    return replace(forecast, outlook=forecast.outlook.changed(extra=extra)).with_notices(*notices)


def _grid(rows: pd.DataFrame, shape: tuple[int, ...]) -> Grid:
    grid = np.zeros(shape)
    np.add.at(grid, (rows["row"], rows["step"]), rows["coming"])
    return grid


def _staying(rows: pd.DataFrame, in_after: Float[ndarray, "booking horizon"], shape: tuple[int, ...]) -> Grid:
    steps = rows["step"].to_numpy()[:, None] + np.arange(shape[1])
    grid = np.zeros((shape[0], 2 * shape[1]))
    np.add.at(grid, (rows["row"].to_numpy()[:, None], steps), rows["coming"].to_numpy()[:, None] * in_after)
    return grid[:, : shape[1]]


def _usual(
    panel: Panel, rows: pd.DataFrame, booked: Grid, covered: ndarray, admitted_on: pd.DatetimeIndex
) -> tuple[Grid, ndarray]:
    """The planned arrivals that the forecast holds already, and the sites at which only the list itself shows them."""
    cycle = max(panel.calendar.frequency.cycles, default=1)
    span = _CYCLES * cycle
    earlier = rows[rows["step"].between(-span, -1)]
    listed = _grid(earlier.assign(step=earlier["step"] + span), (len(booked), span))
    listed[:, : max(rows["step"].min() + span, 0)] = np.nan
    planned = np.pad(panel.extra("planned", len(panel)), ((0, 0), (span, 0)), constant_values=np.nan)[:, -span:]
    past = np.where(np.isfinite(planned).any(1, keepdims=True), planned, listed)
    usual = mean(past.reshape(len(past), _CYCLES, cycle), 1)[:, np.arange(booked.shape[1]) % cycle]

    shown = np.arange(booked.shape[1]) < max(int(covered.any(0).sum()), cycle)
    kind = admitted_on.hour + 24 * (admitted_on.day_of_week >= SATURDAY) if cycle > 1 else np.zeros(len(admitted_on))
    middling = (
        pd.DataFrame(np.where(shown, booked, np.nan).T).groupby(np.asarray(kind)).transform("median").to_numpy().T
    )
    guessed = np.isnan(usual) & covered
    return np.nan_to_num(np.where(guessed, middling, usual)) * covered, guessed.any(1)
