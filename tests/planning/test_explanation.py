"""On simulated wards with one known cause, that cause gets most of the move, and the parts add up."""

import holidays
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import bayesbed

DAYS = pd.date_range(end="2024-12-17", periods=1100)
AGE = np.arange(len(DAYS))[::-1]


def wards(effect, sites=1, days=DAYS):
    noise = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(0, 1.5, (sites, len(DAYS))))
    occupied = (200 + effect + noise).round()
    names = np.repeat([f"Ward {number}" for number in range(sites)], len(DAYS))
    return pd.DataFrame({"date": np.tile(days, sites), "site": names, "occupied": occupied.ravel()})


def jumpy():
    shocks = np.random.default_rng(1).normal(0, 6, len(DAYS))
    shocks[-3:] = 12
    return lfilter([1], [1, -0.8], shocks)


DAYS_OFF = DAYS.isin(pd.to_datetime(list(holidays.country_holidays("GB", "ENG", range(2021, 2025)))))
WAVES = 60 * np.sin(np.cumsum(np.random.default_rng(2).uniform(0.02, 0.14, 22).repeat(50)))
CAUSES = {
    "weekday": (wards(-30 * (DAYS.day_of_week > 4)), 4, {}),
    "return to the usual level": (wards(jumpy()), 14, {}),
    "trend": (wards(4 * np.maximum(90 - AGE, 0)), 14, {}),
    "time of year": (
        wards(-60 * np.exp(-(((DAYS.day_of_year - 215) / 12) ** 2)).to_numpy()).query("date < '2024-07-17'"),
        14,
        {},
    ),
    "holidays": (wards(-40 * DAYS_OFF), 8, {"holidays": "GB-ENG"}),
    "other sites": (wards(WAVES, sites=8), 7, {}),
    "bookings": (
        wards(0),
        3,
        {"bookings": pd.DataFrame({"date": ["2024-12-19"], "admissions": 20, "stay": 5})},
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_the_cause_gets_most_of_the_move(cause):
    table, step, options = CAUSES[cause]
    issue = bayesbed.issue(table, total=True, **options)
    sums = issue.explanation.groupby(["site", "date"], sort=False)["value"].sum()
    np.testing.assert_allclose(sums, issue.forecast.summary()["median"], atol=1e-6)
    on_the_day = issue.explanation[issue.explanation["date"] == issue.forecast.dates[step - 1]]
    parts = on_the_day.query("site == 'Total'").set_index("part")["value"].drop("today")
    assert parts[cause] / parts.sum() > 0.5 and abs(parts.sum()) > 5


def test_a_ceiling_is_the_beds_part():
    table = wards(0).assign(capacity=201).eval("occupied = occupied.clip(upper=201)", engine="python")
    closure = pd.DataFrame({"date": [DAYS[-1] + pd.Timedelta(days=2)], "site": "Ward 0", "capacity": 150})
    parts = bayesbed.issue(pd.concat([table, closure])).explanation.groupby("part")["value"].last()
    assert parts["beds"] < -45


@pytest.mark.parametrize("cause", ["capacity", "new counts", "revisions", "calendar"])
def test_what_changed_since_the_last_forecast(cause, tmp_path):
    table = wards(jumpy() * (cause != "calendar") / 2).tail(300).head(296).assign(capacity=215.0).reset_index(drop=True)
    bayesbed.fit(table[:-1], spec="instant", horizon=4, out=tmp_path / "run")
    newer = table.assign(occupied=table["occupied"].shift().where(table.index == 295, table["occupied"]))
    if cause == "calendar":  # a closure that was always planned comes into view
        closure = table.tail(1).assign(
            date=lambda row: row["date"] + pd.Timedelta(days=4), occupied=np.nan, capacity=150
        )
        bayesbed.issue(tmp_path / "run", closure)
        newer = newer.drop(columns="capacity")
    elif cause == "capacity":
        newer.loc[295, "capacity"] = 190
    else:
        newer.loc[295 if cause == "new counts" else 280 :, "occupied"] += 20
    bayesbed.issue(tmp_path / "run")
    issue = bayesbed.issue(tmp_path / "run", newer)
    parts = issue.changes.query("figure == 'full'").set_index("part")["value"]
    assert parts.sum() == pytest.approx(issue.forecast.risk()["full"].item())
    assert parts[cause] > 0.6 * parts.drop("before").sum() > 0.1
