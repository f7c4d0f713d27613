"""Next week's file, in the forms that it really comes in."""

import numpy as np
import pandas as pd
import pytest

import bayesbed

NORTH = "North ICU (simulated)"


def rows(dates, **columns):
    return pd.DataFrame({"date": pd.to_datetime(dates), "site": NORTH, **columns})


def test_a_planned_capacity_counts_from_its_date(run):
    forecast = run.forecast(rows(["2023-12-03"], occupied=np.nan, capacity=10))
    assert forecast.origin == run.forecast().origin
    assert forecast.capacity[0].tolist() == [60, 60, 10, 10]
    assert forecast.risk()["full"][0] > 0.99


def test_a_closed_ward_without_beds_is_no_risk(run):
    forecast = run.forecast(rows(pd.date_range("2023-12-01", periods=4), occupied=0, capacity=0))
    assert forecast.quantiles[0].max() == forecast.risk()["above_100"][0] == 0


def test_a_number_of_beds_or_a_filter_does_not_outlast_new_data(saved, wards):
    bayesbed.issue(saved, wards[wards["date"] <= "2023-12-07"], capacity=99, where=f"site={NORTH}")
    forecast = bayesbed.issue(saved, wards).forecast
    assert (forecast.capacity[:, 0].tolist(), forecast.notes) == ([60, 8, 42], {})


def test_a_mistaken_update_can_be_undone(run, saved):
    with pytest.raises(bayesbed.InputError, match="mistyped date"):
        bayesbed.issue(saved, rows(["2023-12-01", "2024-02-02"], occupied=40))
    bayesbed.issue(saved, rows(["2023-12-01", "2023-12-12"], occupied=40))
    bayesbed.issue(saved, until="2023-11-30")
    np.testing.assert_array_equal(bayesbed.load(saved).forecast().quantiles, run.forecast().quantiles)


def test_a_site_spelt_a_little_differently_is_the_same_site(run):
    assert (
        run.forecast(rows(["2023-12-01"], occupied=40).assign(site="NORTH  ICU (simulated)")).sites == run.panel.sites
    )


def test_weekly_updates_may_break_off_in_mid_week(wards, small, tmp_path):
    def between(first, last):
        return wards[wards["date"].between(first, last)]

    bayesbed.fit(between("2023", "2023-12-06"), spec=small, weekly="mean", out=tmp_path / "run")
    for first, last in (("2023-12-07", "2023-12-08"), ("2023-12-09", "2023-12-20"), ("2023-12-21", "2023-12-31")):
        panel = bayesbed.issue(tmp_path / "run", between(first, last)).run.panel
    np.testing.assert_allclose(panel.to_frame().dropna()["occupied"], bayesbed.read(wards, weekly="mean")["occupied"])
    with pytest.raises(bayesbed.InputError, match="weekly='mean'"):
        bayesbed.issue(tmp_path / "run", wards, weekly="peak")


def test_a_partial_stay_list_never_replaces_good_history(small):
    rng = np.random.default_rng(0)
    admitted = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 24 * 120, 900)), "h")
    stays = pd.DataFrame(
        {"admitted": admitted, "discharged": admitted + pd.to_timedelta(rng.integers(1, 300, 900), "h")}
    )
    run = bayesbed.fit(stays[admitted < "2024-04-20"], spec=small, settings={"networks.kinds": ["tdnn"]})
    overlapping = run.updated(stays[stays["discharged"] > "2024-04-18"])
    np.testing.assert_array_equal(overlapping.panel.values, run.updated(stays).panel.values)
    with pytest.raises(bayesbed.InputError, match="whenever they were admitted"):
        run.updated(stays[admitted >= "2024-04-20"])
