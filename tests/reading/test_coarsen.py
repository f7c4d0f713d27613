"""Days become weeks and hours become days, whatever the order and slicing of the rows."""

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed.reading.coarsen import coarsen
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.read import read_like
from bayesbed.reading.result import Known

PEAK = ReadOptions(weekly="peak")


def reports(first, periods, freq, start=0.0):
    dates = pd.date_range(first, periods=periods, freq=freq, unit="s")
    return pd.DataFrame({"date": dates, "site": "A", "occupied": start + np.arange(periods)})


def test_weekly_reports_are_their_weeks_before_or_after_days():
    rows = pd.concat(
        [reports("2024-01-07", 3, "7D", 100), reports("2024-01-22", 14, "D"), reports("2024-02-11", 2, "7D", 200)]
    )
    weeks = coarsen(rows.sample(frac=1, random_state=0), ReadOptions(weekly="mean"))
    assert weeks["occupied"].tolist() == [100, 101, 102, 3, 10, 200, 201]
    assert weeks["date"].tolist() == list(pd.date_range("2024-01-07", periods=7, freq="7D"))


@pytest.mark.parametrize("days", range(1, 7))
def test_an_open_week_is_no_weekly_report(days):
    rows = pd.concat([reports("2024-01-07", 3, "7D", 100), reports("2024-01-22", days, "D")])
    assert coarsen(rows, PEAK)["occupied"].tolist() == [100, 101, 102]


def test_a_weekly_value_survives_part_of_its_week():
    known = reports("2024-01-07", 3, "7D", 100)
    update = read_like(reports("2024-01-18", 11, "D"), PEAK.given(unit="beds"), {}, Known(known, "beds"))
    merged = pd.concat([known, update.rows]).drop_duplicates(["site", "date"], keep="last")
    assert coarsen(merged, PEAK)["occupied"].tolist() == [100, 101, 102, 10]


def test_a_unit_survives_a_second_reading():
    table = bayesbed.read(reports("2024-01-01", 9, "D", 80), unit="percent")
    pd.testing.assert_frame_equal(bayesbed.read(table), table)
    assert set(table["unit"]) == {"percent"}
