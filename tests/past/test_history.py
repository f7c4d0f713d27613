"""Calendars, cleaning, windows and the simulated examples."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesbed
from bayesbed.core.calendar import Calendar
from bayesbed.core.panel import Panel
from bayesbed.core.transforms import Power
from bayesbed.members.neural.windows.examples import Spans, cut, windows_for
from bayesbed.members.neural.windows.groups import dtw_distances, group_sites, too_sparse
from bayesbed.members.simulation.wards import simulate
from bayesbed.past.history import History


@pytest.mark.parametrize("alias", ["h", "D", "W-SUN", "W-WED", "MS", "ME", "QS", "QE", "QE-FEB"])
def test_the_calendar_is_taken_from_the_dates_and_continues_them(alias):
    dates = pd.date_range("2019-11-01", periods=30, freq=alias)
    panel = Panel.from_frame(pd.DataFrame({"date": dates[:24].delete([3, 4, 9]), "site": "a", "occupied": 1.0}))
    assert list(panel.dates(np.arange(30))) == list(dates)
    assert np.flatnonzero(np.isnan(panel.values)).tolist() == [3, 4, 9]


@pytest.mark.parametrize(
    ("dates", "sites", "message"),
    [
        (pd.date_range("2020", periods=9, freq="14D"), 1, "14 days apart"),
        (pd.DatetimeIndex(["1920-01-01", "2024-01-01", "2024-01-02", "2024-01-03"]), 1, "mistyped year"),
        (pd.date_range("2020", periods=2), 20_001, "limit is 20,000"),
        (pd.DatetimeIndex(["1990-01-01", "2024-01-01", "2024-01-02", "2024-01-03"]), 5000, "limit is 50,000,000"),
    ],
)
def test_limits_are_refused(dates, sites, message):
    table = pd.DataFrame({"date": np.tile(dates, sites), "site": np.arange(sites).repeat(len(dates)), "occupied": 1.0})
    with pytest.raises(bayesbed.InputError, match=message):
        Panel.from_frame(table)


@settings(max_examples=16)
@given(
    st.sampled_from(["hourly", "daily", "weekly", "monthly", "quarterly"]),
    st.sampled_from(["anchored", "min-max", "standard"]),
    st.floats(0.5, 0.98),
    st.integers(0, 1000),
)
def test_a_window_never_sees_the_future(name, scaling, share, seed):
    plain = {"windows.scaling": scaling, "windows.simulated": 0, "baselines.members": []}
    spec = bayesbed.Spec.load().changed({"horizon": 6, "windows.lookback": 10, "data.observed": ["x"], **plain})
    rng, calendar = np.random.default_rng(seed), Calendar(name)
    panel = simulate(rng, calendar, np.array([True]), 3, round(0.75 * calendar.frequency.usual_record))
    values = np.where(rng.random(panel.values.shape) < 0.1, np.nan, panel.values)
    panel, origin = replace(panel, values=values, extras={"x": rng.random(values.shape)}), int(share * len(panel))
    scaler = windows_for(spec).learn(History(panel.head(20)), panel.sites, spec)
    whole, known = (windows_for(spec)(History(own), scaler, spec) for own in (panel, panel.head(origin + 1)))
    np.testing.assert_equal(*(tuple(windows.inputs(np.arange(3), np.full(3, origin))) for windows in (whole, known)))


def test_examples_keep_to_their_span():
    spec = bayesbed.Spec.load("weekly-study").changed({"horizon": 3, "windows.lookback": 5})
    panel = Panel(("a",), Calendar("weekly"), 0, np.arange(100.0)[None])
    assert Spans.split(panel, spec) == Spans(70, 85, 100)
    windows = windows_for(spec)(
        History(panel), windows_for(spec).learn(History(panel.head(70)), panel.sites, spec), spec
    )
    for begin, end, first in ((0, 70, 5), (70, 85, 70)):
        targets = 69 * cut(windows, begin, end, 1000).target
        assert (np.nanmin(targets), np.nanmax(targets)) == pytest.approx((first, end - 1))


@pytest.mark.parametrize(("scaling", "expected"), [("min-max", [0, 0.5, 1]), ("min-mean", [0, 10, 20])])
def test_scalings_and_interpolation(scaling, expected):
    spec = bayesbed.Spec.load("icu-study").changed({"windows.lookback": 3, "windows.single_site_scaling": scaling})
    history = History(Panel(("a",), Calendar("daily"), 0, np.array([[10, np.nan, 30]])), screen=False)
    windows = windows_for(spec)(history, windows_for(spec).learn(history, ("a",), spec), spec)
    np.testing.assert_allclose(windows.inputs(np.array([0]), np.array([2])).sequence.ravel(), expected)


def test_a_startling_value_is_doubted_until_the_next_bears_it_out():
    base = 58.0 + np.arange(30) % 3
    slip, half = (np.where(np.arange(30) == 20, wrong, base) for wrong in (590, 32))
    jump = np.where(np.arange(30) >= 20, 400, base)
    small = np.random.default_rng(0).poisson(0.7, 30)
    history = History(Panel(tuple("abcd"), Calendar("daily"), 0, np.array([slip, half, jump, small])))
    assert [np.flatnonzero(row).tolist() for row in history.doubted] == [[20], [20], [20], []]


@given(st.floats(0, 1e5), st.sampled_from([0, 0.05, 0.5, 1, 2.5]), st.floats(0.01, 5))
def test_transforms_invert_and_have_their_slope(y, power, shift):
    transform, y = Power(power, shift), np.array(y)
    assert transform.inverse(transform.forward(y)) == pytest.approx(y, abs=1e-7)
    step = 1e-5 * (y + shift)
    assert (transform.forward(y + step) - transform.forward(y)) / step == pytest.approx(transform.slope(y), rel=1e-3)


def test_dtw_matches_r(reference):
    for series in reference("dtw")["series"]:
        (case,) = (case for case in series["cases"] if case["window"] is None)
        assert dtw_distances([series["x"], series["y"]])[0] == pytest.approx(case["sqrt_cost"], rel=1e-12)


def test_sites_group_by_shape_and_sparse_ones_are_excluded():
    time = np.arange(80.0)
    values = np.array([time, 9 * np.sin(time / 4) + 20, 5 * time + 3, np.sin(time / 4 + 0.5) + 2])
    values[0, 10:20] = np.nan
    panel = Panel(("a", "b", "c", "d"), Calendar("daily"), 0, values)
    groups = bayesbed.Spec.load("icu-study").changed({"groups.count": 2}).groups
    assert group_sites(panel, 60, groups) == [("a", "c"), ("b", "d")]
    assert list(too_sparse(panel, 60, 0.1)) == ["a"]


def test_the_simulated_hospital_is_like_the_weekly_study():
    table = bayesbed.example()
    beds = table["occupied"]
    assert len(beds) == 867
    assert [beds.mean(), beds.std(), beds.min(), beds.max()] == pytest.approx([496, 82, 143, 607], rel=0.08)
    assert table["date"][beds.idxmin()].year == 2020
    assert all(
        "(simulated)" in site for name in ("psychiatric", "icu") for site in bayesbed.example(name)["site"].unique()
    )
