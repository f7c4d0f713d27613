"""Bookings and scenarios in patients, against a simulated surgical ward whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import bayesbed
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
    assert rise[0] < -4 and 8 < rise[2] < 25  # the list has nobody for the first days, and then 40 for the usual 10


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
