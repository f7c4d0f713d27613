"""Forecasts straight from a file, at every frequency, with nothing trained or saved."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed.core.distribution import level
from bayesbed.core.panel import Panel
from bayesbed.members import catalogue
from bayesbed.members.lookahead import refuse_look_ahead
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.pool import Pool
from bayesbed.members.protocol import Resources
from bayesbed.past.context import Context


def test_three_weeks_give_a_forecast_and_a_page(cli, steady):
    steady[steady["date"] < "2022-01-24"].to_csv("beds.csv", index=False)
    assert cli("forecast", "beds.csv", "--out", "forecast.csv", "--horizon", 7)[0] == 0
    medians = pd.read_csv("forecast.csv", parse_dates=["date"]).query("quantile == 0.5")
    by_day = medians.groupby(medians["date"].dt.day_of_week >= 5)["value"].mean()
    assert by_day[False] == pytest.approx(181.5, abs=5) and by_day[False] - by_day[True] > 6
    assert cli("report", "beds.csv", "--title", "Monday <meeting>")[0] == 0
    assert "<h1>Monday &lt;meeting&gt;</h1>" in Path("report.html").read_text()
    assert {path.name for path in Path().iterdir()} == {"beds.csv", "forecast.csv", "report.html"}


def test_a_run_refuses_what_its_fit_settled_and_data_refuses_an_update(cli, saved, steady):
    steady.to_csv("beds.csv", index=False)
    assert "bayesbed refit" in cli("forecast", saved, "--horizon", 3)[2]
    assert "has no newer data" in cli("forecast", "beds.csv", "beds.csv")[2]
    assert "not a bayesbed run" in cli("forecast", "nowhere")[2]
    assert f"no run in the folder {Path.cwd() / 'nowhere'}." in cli("forecast", "nowhere", "beds.csv")[2]


def test_hourly_data_goes_from_file_to_page_through_a_clock_change(cli):
    hours = pd.date_range(end="2024-04-03 11:00", periods=800, freq="h", tz="Europe/London")
    counts = np.random.default_rng(0).poisson(50 + 20 * np.cos((hours.hour - 15) / 24 * 2 * np.pi))
    pd.DataFrame({"time": hours.tz_convert("UTC"), "patients": counts}).to_csv("hours.csv", index=False)
    options = ["hours.csv", "--timezone", "Europe/London", "--capacity", 75]
    code, output, _ = cli("forecast", *options, "--json", "-")
    risk = json.loads(output)
    assert code == 0 and risk["origin"] == "2024-04-03 11:00" and len(risk["dates"]) == 24
    assert risk["sites"][0]["peak_date"][-5:] in ("14:00", "15:00", "16:00")
    evening = json.loads(cli("forecast", *options, "--window", "2024-04-03 18:00..2024-04-03 22:00", "--json", "-")[1])
    assert evening["when"] == "from 2024-04-03 18:00 to 2024-04-03 22:00"
    assert cli("report", *options)[0] == 0 and "Wed 3 Apr 2024, 15:00" in Path("report.html").read_text()


@pytest.mark.parametrize("moment", ["2024-02-01 17:00", "2024-02-01 5:00 PM", pd.Timestamp("2024-02-01 17:00")])
def test_an_option_keeps_its_time_of_day(moment):
    hours = pd.date_range("2024-01-01", periods=800, freq="h")
    counts = pd.Series(np.random.default_rng(0).poisson(50, len(hours)), hours, name="occupied")
    backtest = bayesbed.backtest(counts, spec="instant", train_end=moment, every=100)
    run = bayesbed.fit(counts, spec="instant", until=moment)
    assert backtest.issued[0].origin == run.forecast().origin == pd.Timestamp("2024-02-01 17:00")


def test_a_holiday_is_taken_out_and_put_back(quick, steady):
    import holidays

    off = steady["date"].dt.date.isin(list(holidays.Germany(years=[2022, 2023]))) & (steady["date"].dt.day_of_week < 5)
    table = steady.assign(occupied=steady["occupied"] * np.where(off, 0.8, 1))
    plain, informed = (quick(table, until="2023-05-16", **own).forecast() for own in ({}, {"holidays": "DE"}))
    ratio = (level(informed.quantiles, 0.5) / level(plain.quantiles, 0.5)).mean(0)
    np.testing.assert_allclose(ratio, [1, 0.8, 1, 1], atol=0.05)  # Ascension Day


def test_no_kind_of_member_looks_ahead(small, early):
    names = [name for name in catalogue.BUILT_IN if name != "sarima"]
    spec = small.changed({"pool.members": names})
    table = early.assign(admissions=np.random.default_rng(0).poisson(4, len(early)))
    context = Context(Panel.from_frame(table[table["date"] > "2023-09-01"]))
    spans = Spans.split(context.panel, spec)
    for member in Pool.of(spec).members.values():
        state = member.fit(context, spans, Resources()).final
        refuse_look_ahead(member, state, context)
        assert np.isfinite(member.predict(state, context, np.array([80])).location).all(), member.name

    class Peeking(catalogue.Structural):
        def predict(self, state, context, origins):
            return super().predict(state, context, np.minimum(origins + 1, len(context.panel) - 1))

    with pytest.raises(bayesbed.InputError, match="after its origin"):
        refuse_look_ahead(Peeking("peeking", spec), state, context)
