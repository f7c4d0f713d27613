"""The main job, and what a forecast must always satisfy."""

from operator import le, lt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesbed
from bayesbed.core.distribution import LEVELS, level

NORTH = "North ICU (simulated)"
STUDY_WEIGHTS = {"average": {"form": "weights", "space": "single", "noise": "normal"}, "intervals.method": "posterior"}


def assert_sound(forecast):
    assert np.isfinite(forecast.quantiles).all()
    assert (forecast.quantiles >= 0).all()
    assert (np.diff(forecast.quantiles) >= 0).all()


def test_the_forecast_table(run):
    forecast = run.forecast()
    table = forecast.to_frame()
    assert_sound(forecast)
    assert list(table) == ["site", "origin", "date", "horizon", "quantile", "value"]
    assert len(table) == 3 * 4 * 23
    assert (table["origin"] == "2023-11-30").all()
    assert ((table["date"] - table["origin"]).dt.days == table["horizon"]).all()
    assert (table["value"] % 1 == 0).all()


def test_the_same_seed_gives_the_same_forecast_and_another_does_not(run, early):
    same, other = (bayesbed.fit(early, spec=run.spec, seed=seed).forecast() for seed in (0, 1))
    np.testing.assert_array_equal(same.quantiles, run.forecast().quantiles)
    assert not np.allclose(other.weights, same.weights)


def test_paths_have_the_quantiles_as_margins_and_risks_follow_from_them(run):
    forecast = run.forecast()
    below, at_most = ((order(forecast.samples[..., None], forecast.quantiles[:, None])).mean(1) for order in (lt, le))
    assert (below <= LEVELS + 1e-3).all() and (at_most >= LEVELS - 1e-3).all()
    assert (forecast.samples.std(1) > 0.5).all()
    risk, by_period = (
        forecast.risk([50]).set_index("site"),
        forecast.risk_by_period([50]).groupby("site")["probability"],
    )
    assert (by_period.max() <= risk["above_50"]).all() and (risk["above_50"] <= by_period.sum()).all()
    assert ((forecast.samples.max(2) <= risk[["beds_needed"]].to_numpy()).mean(1) >= 0.95).all()


def test_new_rows_alone_or_the_whole_file_give_one_forecast(run, wards):
    whole, new = run.forecast(wards), run.forecast(wards[wards["date"] > "2023-11-30"])
    assert whole.origin == pd.Timestamp("2023-12-31")
    np.testing.assert_array_equal(whole.quantiles, new.quantiles)
    revised = wards[wards["site"] == whole.sites[-1]].tail(1).assign(occupied=lambda row: row["occupied"] + 9)
    assert run.updated(wards).forecast(revised).latest[-1] == whole.latest[-1] + 9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(occupied=table["occupied"].astype(str) + "%"), "fitted on beds"),
        (lambda table: table.tail(1).assign(date=pd.Timestamp("2025-12-01")), "mistyped date"),
    ],
)
def test_data_of_another_kind_is_refused(run, wards, change, message):
    with pytest.raises(bayesbed.InputError, match=message):
        run.forecast(change(wards))


def test_drift_and_staleness_are_reported(run, wards):
    assert run.forecast(wards).notes == {}
    later = (wards["site"] == NORTH) & (wards["date"] > "2023-12-20")
    noisy = wards.assign(occupied=wards["occupied"] + later * 30 * (wards.index % 2))
    assert "refit" in run.forecast(noisy).notes[NORTH]
    assert "stale" in run.forecast(wards[~later]).notes[NORTH]


@pytest.fixture(scope="module")
def awkward(early):
    base = early[early["site"] == NORTH].reset_index(drop=True)
    y, t = base["occupied"], base.index
    sites = {
        "gaps": y.where(t % 5 != 2),
        "late": y.where(t > 150),
        "two values": y.where(t > len(t) - 3),
        "zeros": 0 * y,
        "constant": 0 * y + 12,
        "wild once": y.where(t != 160, 10 * y),
        "wild last": y.where(t != len(t) - 1, 10 * y),
        "closed": y.where(t < len(t) - 5, 0),
        "silent": y.where(t < 120),
    }
    return pd.concat([early, *(base.assign(site=name, occupied=values) for name, values in sites.items())]).eval(
        "capacity = capacity.where(site != 'closed')", engine="python"
    )


def test_awkward_sites_get_sensible_forecasts_and_spoil_no_other(run, awkward, small):
    forecast = bayesbed.fit(awkward, spec=small).forecast()
    assert_sound(forecast)
    median, high = (dict(zip(forecast.sites, level(forecast.quantiles, p), strict=True)) for p in (0.5, 0.975))
    for site in ("gaps", "late", "two values", "wild once"):
        np.testing.assert_allclose(median[site], median[NORTH], rtol=0.2)
        assert (high[site] < 2 * median[NORTH]).all()
    assert (median["zeros"] == 0).all() and (median["closed"] == 0).all() and (median["constant"] == 12).all()
    stood_in = {site for site, note in forecast.notes.items() if "stands in" in note}
    assert stood_in == {"two values", "zeros", "constant", "closed"}
    assert forecast.not_reporting == ("silent",) and "silent" not in forecast.sites
    assert "entry error" in forecast.notes["wild last"]
    np.testing.assert_allclose(forecast.quantiles[:3, :, 2:-2], run.forecast().quantiles[..., 2:-2], rtol=0.15, atol=2)


def test_a_site_first_seen_at_forecast_time(run, wards):
    forecast = run.forecast(pd.concat([wards, wards[wards["site"] == NORTH].assign(site="Annex")]))
    assert forecast.notes == {"Annex": "first seen after the fit"}
    np.testing.assert_allclose(forecast.quantiles[0, :, 1:-1], forecast.quantiles[1, :, 1:-1], rtol=0.1)


@pytest.fixture(scope="module")
def saved_once(run, tmp_path_factory):
    run.save(folder := tmp_path_factory.mktemp("saved") / "run")
    return folder


@settings(max_examples=15)
@given(st.lists(st.none() | st.integers(0, 5000) | st.floats(0, 1e4), min_size=1, max_size=25))
def test_any_new_values_give_a_sound_forecast(saved_once, values):
    run = bayesbed.load(saved_once)
    dates = pd.date_range("2023-12-01", periods=len(values) + 1)
    assert_sound(run.forecast(pd.DataFrame({"date": dates, "site": NORTH, "occupied": [40.0, *values]})))


@pytest.mark.parametrize(("alias", "values"), [("ME", np.zeros(14)), ("QS", 80.5 + np.arange(13) % 4)])
def test_one_short_series_at_other_frequencies(small, alias, values, tmp_path):
    series = pd.Series(values, pd.date_range("2019", periods=len(values), freq=alias), name="occupied")
    run = bayesbed.fit(series, spec=small, settings={"networks.kinds": ["tdnn"]}, out=tmp_path / "run")
    forecast = bayesbed.load(tmp_path / "run").forecast()
    assert_sound(forecast)
    assert list(forecast.dates) == list(pd.date_range("2019", periods=len(values) + 4, freq=alias)[-4:])
    np.testing.assert_allclose(level(forecast.quantiles, 0.5), values.mean(), atol=4)
    bayesbed.write_report(run, tmp_path / "report.html")


def test_percentages_are_not_counts_and_are_not_clipped(early, small):
    table = early[early["site"] == NORTH].assign(occupied=lambda own: own["occupied"] + 66)
    forecast = bayesbed.fit(table, spec=small, unit="percent").forecast()
    assert (forecast.quantiles % 1 != 0).any() and forecast.quantiles.max() > 100
    assert "beds_needed" not in forecast.risk() and (forecast.capacity == 100).all()


def test_covariates_are_used_and_ranked(small):
    rng, days = np.random.default_rng(0), pd.date_range("2022", periods=404)
    holiday = (rng.random(404) < 0.15).astype(float)
    beds = np.r_[(200 - 30 * holiday + rng.normal(0, 2, 404))[:400], [np.nan] * 4]
    holiday[400:] = [0, 1, 0, 0]
    table = pd.DataFrame({"date": days, "occupied": beds, "holiday": holiday, "noise": rng.random(404)})
    covariates = {"data.known": ["holiday"], "data.observed": ["noise"], "networks.kinds": ["tdnn"]}
    run = bayesbed.fit(table, spec=small, settings=covariates)
    median = level(run.forecast().quantiles, 0.5)[0]
    assert median[1] < median[[0, 2, 3]].min() - 20
    rise = run.tables["importance"].set_index("covariate")["mae_rise"]
    assert rise["holiday"] > 10 * abs(rise["noise"])
    with pytest.raises(bayesbed.InputError, match="'holiday' is known ahead"):
        bayesbed.fit(table.head(402), spec=small, settings=covariates)


def test_a_member_that_looks_ahead_is_refused(early, small):
    class Cheat:
        name = "cheat"

        def fit(self, y, season):
            return np.zeros(0)

        def predict(self, parameters, y, origins, horizon):
            return np.full((len(origins), horizon), y[-5:].mean())

    with pytest.raises(bayesbed.InputError, match="after its origin"):
        bayesbed.fit(early, spec=small, members=[Cheat()])


@pytest.mark.parametrize("weekend", [0, 6])
def test_a_ward_that_empties_each_weekend_is_neither_wrong_nor_closed(small, weekend):
    days = pd.date_range(end="2023-12-03", periods=300)  # to a Sunday
    beds = np.where(days.day_of_week < 5, np.random.default_rng(0).poisson(40, 300), weekend)
    forecast = bayesbed.fit(pd.DataFrame({"date": days, "occupied": beds}), spec=small, horizon=7).forecast()
    assert forecast.notes == {}
    np.testing.assert_allclose(level(forecast.quantiles, 0.5)[0], [40] * 5 + [weekend] * 2, atol=6)


@pytest.mark.parametrize(
    ("unit", "settings"),
    [
        ("beds", {}),
        ("percent", {"average.transform": "identity"} | STUDY_WEIGHTS),
        ("percent", {"intervals.method": "dropout", "baselines.members": []}),
    ],
)
def test_zeros_do_not_blow_up_any_interval(small, unit, settings):
    beds = np.r_[np.random.default_rng(0).poisson(2, 200), 0]
    table = pd.DataFrame({"date": pd.date_range("2023", periods=201), "occupied": beds})
    run = bayesbed.fit(table, spec=small, unit=unit, settings=settings | {"networks.kinds": ["tdnn"]})
    assert 1 < level(run.forecast().quantiles, 0.975).max() < 15
    assert run.tables["scores"]["coverage_95"][0] > 0.85


def test_a_member_that_cannot_be_fitted_gets_no_weight(early, small, tmp_path):
    settings = {"baselines.members": ["sarima(1,0,0)(1,0,0)[1]", "ridge"], "networks.kinds": ["tdnn"]}
    bayesbed.fit(early, spec=small, settings=settings, out=tmp_path / "run")
    assert list(bayesbed.load(tmp_path / "run").forecast().weights.index) == ["tdnn", "ridge"]
    with pytest.raises(bayesbed.InputError, match="nothing to learn from"):
        bayesbed.fit(early.assign(occupied=5), spec=small, settings={"windows.simulated": 0, "baselines.members": []})
