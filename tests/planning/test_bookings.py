"""Bookings and scenarios in patients, against a simulated surgical ward whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed.planning.plan import Costs, plan_for
from benchmarks.bookings import SurgicalWard

WARD = SurgicalWard(seed=0)


@pytest.fixture(scope="module")
def run():
    return bayesbed.fit(WARD.counts(), spec="instant", admissions="admissions", planned="planned")


def mean(forecast):
    return forecast.samples[0].mean(0)


@pytest.mark.parametrize("share_of_usual", [0, 1, 2])
def test_bookings_replace_the_usual_planned_arrivals(run, share_of_usual):
    bookings = WARD.usual_schedule(share_of_usual)
    truth = WARD.futures(bookings).mean(0)
    assert np.abs(mean(run.forecast(bookings=bookings)) - truth).mean() < 3
    assert share_of_usual == 1 or np.abs(mean(run.forecast()) - truth).mean() > 10


def test_twelve_more_for_three_days_are_twelve_more_for_three_days(run):
    usual = WARD.usual_schedule(1)
    more = pd.concat([usual, usual.iloc[[2]].assign(admissions=12, stay=3)])
    rise = mean(run.forecast(bookings=more, cancelled=0)) - mean(run.forecast(bookings=usual, cancelled=0))
    np.testing.assert_allclose(rise, [0, 0, 12, 12, 12, *[0] * 9], atol=1.6)


def test_a_run_keeps_its_latest_bookings_until_they_are_undone(run, tmp_path):
    run.save(folder := tmp_path / "run")
    plain = bayesbed.forecast(folder).quantiles
    booked = bayesbed.forecast(folder, bookings=WARD.usual_schedule(2), mean_stay=6, cancelled=0.2).quantiles
    bayesbed.forecast(folder, bookings=WARD.usual_schedule(2), mean_stay=6, cancelled=0.2)
    np.testing.assert_array_equal(bayesbed.forecast(folder).quantiles, booked)
    bayesbed.undo(folder)
    np.testing.assert_array_equal(bayesbed.forecast(folder).quantiles, plain)
    with pytest.raises(bayesbed.InputError, match="names 'Theatre'"):
        run.forecast(bookings=WARD.usual_schedule(1).assign(site="Theatre"))


def test_a_stay_lists_future_rows_are_bookings():
    stays = WARD.stays()
    last = WARD.days[-1]
    dates = (last + pd.Timedelta(days=2, hours=9), pd.NaT)
    booked = pd.DataFrame([dates] * 40, columns=["admitted", "discharged"]).assign(
        kind="planned", ward=stays["ward"][0]
    )
    options = {"planned": "kind=planned", "extract_date": str(last.date())}
    rise = mean(bayesbed.forecast(pd.concat([stays, booked]), **options)) - mean(bayesbed.forecast(stays, **options))
    assert abs(rise[0]) < 1  # the extract's own day is under way
    assert rise[1] < -4 and 15 < rise[2] < 32  # the list has nobody for the next day, and then 40 for the usual 10


def test_a_known_covariate_has_its_whole_effect_with_no_training():
    rng = np.random.default_rng(0)
    booked = np.repeat(rng.integers(6, 13, 138) * (rng.random(138) < 0.25), 3).astype(float)
    table = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=414), "booked": booked, "noise": rng.random(414)})
    table["occupied"] = (rng.poisson(30, 414) + booked) * np.where(table.index < 400, 1, np.nan)

    def median(beds, name):
        table.loc[400:, name] = [0, 0, beds, beds, beds, *[0] * 9]
        return bayesbed.fit(table, spec="instant", known=name).forecast().summary()["median"][2:5].mean()

    assert median(12, "booked") - median(0, "booked") == pytest.approx(12, abs=1.5)


def test_cancelling_electives_from_monday_to_thursday(run):
    forecast = run.forecast(
        scenario=["fewer: admissions=-8 from Monday to Thursday", "beds: capacity=+20 for February"]
    )
    usual = WARD.usual_schedule(1)
    first_week = (usual["date"] < usual["date"][0] + pd.Timedelta(days=4)) & (usual["date"].dt.day_of_week < 4)
    fewer = usual.assign(admissions=usual["admissions"] - 8 * first_week)
    truth = (WARD.futures(fewer, cancelled=0) - WARD.futures(usual, cancelled=0)).mean(0)
    np.testing.assert_allclose(mean(forecast.scenarios["fewer"]) - mean(forecast), truth, atol=2.5)
    assert "Admissions are 8 a day lower at every site, from 2025-01-27 to 2025-01-30." in forecast.assumptions[0]
    assert (forecast.scenarios["beds"].capacity - forecast.capacity).tolist() == [[0] * 5 + [20] * 9]
    assert list(forecast.to_frame())[-2:] == ["scenario: fewer", "scenario: beds"]


def test_more_discharges_are_shorter_stays(run):
    faster, shorter = (run.forecast(scenario=text).scenario for text in ("discharges=+25%", "stay=-20%"))
    np.testing.assert_allclose(mean(faster), mean(shorter), rtol=0.03)


def test_a_scenario_moves_a_doubted_jump_too():
    counts = np.append(np.random.default_rng(0).poisson(25, 200), 75)
    table = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=201), "occupied": counts})
    scenario = bayesbed.forecast(table, scenario="admissions=-100%", mean_stay=3).scenario
    assert np.quantile(scenario.samples[0, :, -1], 0.975) <= 5 and np.quantile(scenario.samples[0, :, 0], 0.9) > 45


TODAY = pd.Timestamp("2025-01-22")  # a Wednesday
COMING_WEEKDAYS = pd.bdate_range(TODAY + pd.Timedelta(days=1), periods=9)


def daytime_stays(last_day):
    """Ten planned patients come at 09:00 on each weekday, and six others at 15:00 on every day."""
    days = pd.date_range(TODAY - pd.Timedelta(days=140), last_day)
    planned = days[days.day_of_week < 5].repeat(10) + pd.Timedelta(hours=9)
    others = days[days < TODAY].repeat(6) + pd.Timedelta(hours=15)
    stays = pd.DataFrame({"admitted": others.append(planned), "ward": "Surgical"})
    stays["kind"] = ["emergency"] * len(others) + ["planned"] * len(planned)
    lengths = pd.to_timedelta(np.random.default_rng(0).exponential(4, len(stays)), unit="D").ceil("min")
    leaving = stays["admitted"] + lengths
    return stays.assign(discharged=leaving.where(leaving <= TODAY))


@pytest.fixture(scope="module")
def midnight_run():
    return bayesbed.fit(daytime_stays(TODAY), spec="instant", planned="kind=planned", extract_date=TODAY)


def test_the_usual_future_rows_of_a_stay_list_move_nothing():
    without, booked = (
        bayesbed.forecast(daytime_stays(last_day), extract_date=TODAY) for last_day in (TODAY, COMING_WEEKDAYS[-1])
    )
    np.testing.assert_allclose(mean(booked), mean(without), atol=0.5)


def test_a_days_admissions_first_show_in_the_next_midnights_count(midnight_run):
    plain = mean(midnight_run.forecast())
    usual = pd.DataFrame({"date": COMING_WEEKDAYS, "admissions": 10})
    np.testing.assert_allclose(mean(midnight_run.forecast(bookings=usual, cancelled=0)), plain, atol=0.5)

    fewer = usual.assign(admissions=np.where(usual["date"].between("2025-01-27", "2025-01-30"), 2, 10))
    scenario = midnight_run.forecast(scenario="admissions=-8 from Monday to Thursday").scenario
    np.testing.assert_allclose(mean(scenario), mean(midnight_run.forecast(bookings=fewer, cancelled=0)), atol=0.5)
    assert scenario.dates[(mean(scenario) < plain - 1).argmax()].day_name() == "Tuesday"
    assert "from 2025-01-27 to 2025-01-30" in scenario.assumptions[0]


def test_the_number_that_is_taken_as_usual_is_told():
    bookings = pd.DataFrame({"date": WARD.ahead[:3], "admissions": 6, "stay": 3})
    forecast = bayesbed.forecast(WARD.counts()[["date", "occupied"]], bookings=bookings)
    assert "up to 6 a day" in next(notice.text for notice in forecast.notices if notice.kind == "usual bookings")


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("beds=+20 for 2025-02", "capacity=+20 for February"),
        ("capacity=+20 for February 2025", "capacity=+20 for February"),
        ("capacity=+20 for 2025-01", "capacity=+20 for January"),
        ("admissions=-8 a day from Monday to Thursday", "admissions=-8 from Monday to Thursday"),
        ("admissions=-14 per week", "admissions=-2"),
        ("admissions=-8 from Mon to Thu at Surgical (simulated)", "admissions=-8 from Mon to Thu"),
    ],
)
def test_other_ways_to_write_a_scenario(run, text, same):
    first, second = run.forecast(scenario=[f"first: {text}", f"second: {same}"]).scenarios.values()
    np.testing.assert_array_equal(first.capacity, second.capacity)
    np.testing.assert_allclose(mean(first), mean(second))


def test_no_more_beds_close_than_there_are(run):
    assert (run.forecast(scenario="capacity=-90").scenario.capacity == 0).all()
    with pytest.raises(bayesbed.InputError, match="more beds than there are at"):
        run.forecast(scenario="capacity=-91")


def test_a_plan_says_whose_beds_it_starts_from(run):
    costs = Costs(bed_cost=1, shortfall_cost=8)
    for text, choice, beds in (("capacity=+20", "the scenario's beds", 110), ("stay=-10%", "today's beds", 90)):
        summary = plan_for(run.forecast(scenario=text), costs).summary.set_index("choice")
        assert summary.loc[choice, "beds"] == 14 * beds
