"""Ceilings, planned closures, doubted values and the chances that are stated, on simulated wards."""

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed.core.distribution import level
from bayesbed.scoring import risks

DAYS = pd.date_range("2024-01-01", periods=240)
DEMAND = np.random.default_rng(0).poisson(38, 240)


def ward(occupied, capacity=40.0, days=DAYS):
    return pd.DataFrame({"date": days, "site": "Ward", "occupied": occupied, "capacity": capacity})


def next_day(occupied, capacity=40.0):
    return ward([occupied], capacity, DAYS[-1:] + pd.Timedelta(days=1))


@pytest.fixture(scope="module")
def capped(quick):
    return quick(ward(np.minimum(DEMAND, 40)))


def test_a_site_that_never_passes_its_capacity_is_full_and_not_above(capped):
    forecast = capped.forecast()
    risk = forecast.risk().iloc[0]
    assert forecast.samples.max() == 40 == forecast.quantiles.max() and (forecast.samples == 40).mean() > 0.15
    assert risk["above_100"] == 0 and risk["full"] > 0.5 and risk["capacity_binds"] and risk["beds_needed"] > 40
    assert forecast.alerts(100, 0.5) == ["Ward"]


def test_a_site_that_has_passed_it_has_no_ceiling(quick, capped):
    risk = quick(ward(DEMAND)).forecast().risk().iloc[0]
    assert not risk["capacity_binds"] and risk["full"] > risk["above_100"] > 0.5
    assert capped.forecast(next_day(43)).risk()["above_100"].item() > 0.3


def test_a_planned_closure_is_told_with_the_capacity_of_its_date(quick, tmp_path):
    closure = ward([np.nan], 20.0, DAYS[-1:] + pd.Timedelta(days=3))
    run = quick(pd.concat([ward(DEMAND, 90.0), closure]))
    risk = run.forecast().risk().iloc[0]
    assert risk["capacity"] == 20 and risk["capacity_date"] >= closure["date"].item() and risk["above_100"] > 0.99
    bayesbed.write_report(run, tmp_path / "page.html")
    assert "patients for 20 beds" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("usual", "latest"), [(5, 22), (30, 6)])
def test_a_startling_latest_value_may_be_real_or_a_slip(quick, usual, latest):
    steady = usual + np.random.default_rng(0).integers(-1, 2, 240)
    forecast = quick(ward(steady, 20.0)).forecast(next_day(latest, 20.0))
    nearer = np.abs(forecast.samples[0, :, 0] - latest) < np.abs(forecast.samples[0, :, 0] - usual)
    assert 0.3 < nearer.mean() < 0.7 and "may be real" in forecast.notes["Ward"]
    assert forecast.alerts(100, 0.4) == ["Ward"]


def test_weekends_that_are_never_reported_are_not_forecast_or_counted(quick):
    table = ward(DEMAND, 45.0)[DAYS.day_of_week < 5]
    forecast = quick(table, horizon=7).forecast()
    assert set(forecast.to_frame()["date"].dt.day_of_week) == {0, 1, 2, 3, 4}
    weekdays = forecast.samples[0][:, forecast.dates.day_of_week < 5]
    assert forecast.risk()["above_100"].item() == pytest.approx((weekdays > 45).any(1).mean())


def test_a_ward_that_has_always_been_empty_may_yet_get_a_patient(quick):
    forecast = quick(ward(np.zeros(40), 5.0, DAYS[:40]), horizon=14).forecast()
    assert (level(forecast.quantiles, 0.5) == 0).all() and 1 <= forecast.risk()["beds_needed"].item() <= 3


def test_a_covariate_far_outside_its_past_is_refused(small):
    table = ward(DEMAND).assign(admissions=np.random.default_rng(1).poisson(6, 240))
    ahead = ward(np.nan, days=DAYS[-4:] + pd.Timedelta(days=4)).assign(admissions=0)
    with pytest.raises(bayesbed.InputError, match="learnt nothing about such values"):
        bayesbed.fit(pd.concat([table, ahead]), spec=small, known="admissions")


def test_brier_scores_and_reliability_by_hand():
    stated = pd.DataFrame({"site": "a", "event": "full", "probability": [0.9, 0.9, 0.1, 0], "happened": [1, 0, 0, 0.0]})
    row = risks.brier(stated).iloc[0]
    assert (row["n"], row["brier"], row["brier_base_rate"]) == pytest.approx((4, 0.83 / 4, 3 / 16))
    table = risks.reliability(stated)
    assert list(zip(table["stated"], table["n"], table["happened"], strict=True)) == [
        ("0% to 5%", 1, 0),
        ("5% to 20%", 1, 0),
        ("80% to 95%", 2, 0.5),
    ]


def test_a_backtest_scores_its_chances_and_knows_no_later_capacity(untrained):
    later = np.where(np.arange(240) > 200, 30.0, 48.0)
    result = bayesbed.backtest(ward(DEMAND, later), spec=untrained, train_end=DAYS[120], every=4)
    assert [forecast.capacity.min() for forecast in result.issued if forecast.origin == DAYS[200]] == [48]
    stated = result.stated_chances.query("event == 'above_100'").set_index("origin")
    expected = [(DEMAND[t + 1 : t + 5] > later[t + 1 : t + 5]).any() for t in range(120, 236, 4)]
    assert list(stated["happened"]) == expected
    assert result.brier.set_index("event")["brier"]["above_100"] < 0.9 * np.var(expected)


def test_the_track_record_scores_the_chances_that_were_issued(capped, tmp_path):
    capped.save(tmp_path / "run")
    chance = bayesbed.issue(tmp_path / "run").forecast.risk()["full"].item()
    days = DAYS[-4:] + pd.Timedelta(days=4)
    assert bayesbed.issue(tmp_path / "run", ward([35, 36, 37], days=days[:3])).stated_chances.empty
    stated = bayesbed.issue(tmp_path / "run", ward([35, 36, 37, 40], days=days)).stated_chances.set_index("event")
    assert (stated["probability"]["full"], stated["happened"]["full"]) == (chance, 1)
    assert stated["happened"]["above_100"] == 0


def test_a_users_forecasts_are_scored_beside_ours(untrained, tmp_path):
    options = {"spec": untrained, "train_end": DAYS[200], "every": 5}
    ours = bayesbed.backtest(ward(DEMAND), **options)
    ours.forecasts.to_csv(tmp_path / "copy.csv", index=False, sep=";")
    points = pd.DataFrame({"origin": DAYS[200], "horizon": [1, 2], "value": DEMAND[201:203] + np.array([3, -1])})
    result = bayesbed.backtest(ward(DEMAND), against={"copy": tmp_path / "copy.csv", "mine": points}, **options)
    scores = result.summary.set_index("model")
    assert scores["wis"]["copy"] == pytest.approx(scores["wis"]["forecast"])
    assert (scores["n"]["mine"], scores["wis"]["mine"]) == pytest.approx((2, 2))
    assert scores["n"]["forecast, where mine has one"] == 2
    with pytest.raises(bayesbed.InputError, match="None of its sites, origins"):
        bayesbed.backtest(ward(DEMAND), against=points.assign(origin=DAYS[3]), **options)


def test_closing_a_ward_with_patients_in_it_raises_the_alert(capped):
    forecast = capped.forecast(next_day(np.nan, 0.0))
    assert forecast.risk()["full"].item() > 0.99 and forecast.alerts(100, 0.9) == ["Ward"]


def test_a_calm_page_says_so_and_a_window_without_reports_is_refused(quick, tmp_path):
    run = quick(ward(DEMAND, 90.0)[DAYS.day_of_week < 5], horizon=7)
    bayesbed.write_report(run, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Being full is unlikely" in page and "No count is taken then" in page and "answer safe" in page
    with pytest.raises(bayesbed.InputError, match="No site ever reports"):
        run.forecast(window="2024-08-31..2024-09-01")


def test_a_surge_alerts_though_another_site_is_a_day_ahead(quick):
    run = quick(pd.concat([ward(DEMAND, 90.0), ward(DEMAND, 90.0).assign(site="Other")]))
    ahead = ward([38, 38], 90.0, DAYS[-1] + pd.to_timedelta([1, 2], "D")).assign(site="Other")
    forecast = run.forecast(pd.concat([next_day(130, 90.0), ahead]))
    risk = forecast.risk().set_index("site").loc["Ward"]
    assert risk["latest"] == 130 and 0.3 < risk["full"] < 0.7 and forecast.alerts(100, 0.8) == ["Ward"]
    assert "130 after" in risk["note"] and "2024-08-28" in risk["note"]


def test_the_open_week_peaks_no_lower_than_it_already_has(quick):
    run = quick(ward(DEMAND[:238], 90.0, DAYS[:238]), weekly="peak")
    forecast = run.forecast(ward([60, 95], 90.0, DAYS[238:]))
    assert forecast.origin == DAYS[237] and forecast.alerts(100, 0.99) == ["Ward"]
    assert forecast.samples[0, :, 0].min() == 95 < forecast.samples[0, :, 0].max()
    assert forecast.samples[0, :, 1].min() < 60


def plan(*changes):
    rows = [(90, None), *((beds, DAYS[-1] + pd.Timedelta(days=days)) for days, beds in changes)]
    return pd.DataFrame(rows, columns=["capacity", "from"]).assign(site="Ward")


@pytest.mark.parametrize(
    ("newer", "expected"), [(plan(), [90, 90, 90, 90]), (plan((4, 20)), [90, 90, 90, 20]), (50, [50, 50, 50, 50])]
)
def test_a_newer_capacity_replaces_the_whole_plan(quick, newer, expected):
    run = quick(ward(DEMAND).drop(columns="capacity"), capacity=plan((2, 20)), horizon=4)
    assert run.forecast().capacity[0].tolist() == [90, 20, 20, 20]
    assert run.forecast(capacity=newer).capacity[0].tolist() == expected
    assert run.forecast(ward(DEMAND).drop(columns="capacity"), capacity=newer).capacity[0].tolist() == expected


def test_a_change_of_capacity_holds_at_a_site_that_is_late(quick):
    table = pd.concat([ward(DEMAND, 90.0)[:-4], ward(DEMAND, 90.0).assign(site="Other")])
    as_row = quick(pd.concat([table, ward([np.nan], 20.0, DAYS[-2:-1])]))
    as_table = quick(table.drop(columns="capacity"), capacity=plan((-1, 20)))
    assert as_row.forecast().capacity[1, 0] == as_table.forecast().capacity[1, 0] == 20


@pytest.mark.parametrize("how", ["peak", "mean"])
@pytest.mark.parametrize("other_is_whole", [False, True])
def test_six_days_over_capacity_alert_before_the_week_is_whole(quick, how, other_is_whole):
    surge = ward(np.r_[DEMAND[:231], [100] * 6], 70.0, DAYS[:237])
    other = ward(DEMAND, 90.0)[: 237 + other_is_whole].assign(site="Other")
    new = ward([5, 5], 9.0, DAYS[235:237]).assign(site="New")
    forecast = quick(pd.concat([surge, other, new]), weekly=how).forecast()
    assert forecast.alerts(100, 0.8) == ["Ward"] and forecast.not_reporting == ("New",)


def test_a_postponed_opening_leaves_todays_capacity(quick):
    run = quick(ward(DEMAND), horizon=3).updated(None, capacity=plan((2, 60))[1:])
    assert run.forecast().capacity[0].tolist() == [40, 60, 60]
    assert run.forecast(capacity=plan((30, 60))[1:]).capacity[0].tolist() == [40, 40, 40]


@pytest.mark.parametrize(("how", "closed"), [("peak", 20), ("mean", 40)])
def test_a_closure_within_one_week_is_that_weeks_alone(quick, how, closed):
    table = ward(DEMAND).drop(columns="capacity")[:238]
    run = quick(table, weekly=how, horizon=4, capacity=plan((6, 20), (11, 90)))
    assert run.forecast().capacity[0].tolist() == [90, closed, 90, 90]


def test_a_capacity_reaches_a_run_whose_census_is_not_the_last_reading(quick):
    times = DAYS[:120].repeat(2) + pd.to_timedelta([8, 16] * 120, "h")
    assert (quick(ward(DEMAND, 90.0, times), census_at="8:00").forecast(capacity=20).capacity == 20).all()
