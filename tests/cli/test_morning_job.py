"""A week of mornings: one configuration reads SQLite, updates a run, and writes everything. The data is simulated."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import bayesbed

QUERY = "select day as date, ward as site, occupied, capacity from census"
CONFIG = f"""
run = "run"
data = "sqlite:///beds.db"
query = "{QUERY}"
threshold = ["Amber=85", "Red=95"]
alert = 0.5
alert_within = 3
report = "today/beds.html"
summary = "today/summary.txt"
tables = "today/tables"
json = "today/risks.json"
"""
DAYS = pd.date_range(end=pd.Timestamp.today().normalize() - pd.Timedelta(days=1), periods=120)
COUNTS = np.random.default_rng(0).integers([[18], [58]], [[23], [63]], (2, len(DAYS)))
COUNTS[0, -2:] = 60, 62


def fill_database(days_behind):
    """Elm has about 20 patients in 40 beds until a surge on the last two days, and Süd about 60 in 100."""
    wards = [
        pd.DataFrame({"day": DAYS.strftime("%Y-%m-%d"), "ward": ward, "occupied": counts, "capacity": beds})
        for ward, counts, beds in zip(("Elm", "Süd"), COUNTS, (40, 100), strict=True)
    ]
    with closing(sqlite3.connect("beds.db")) as database:
        table = pd.concat(ward[: len(DAYS) - days_behind] for ward in wards)
        table.to_sql("census", database, index=False, if_exists="replace")


def test_the_morning_job(cli):
    def morning():
        exit_code = cli("forecast", "--config", "morning.toml")[0]
        risks = json.loads(Path("today/risks.json").read_text(encoding="utf-8"))
        return exit_code, pd.Timestamp(risks["origin"]), risks["alerts"], risks["new_alerts"], risks["stale"]

    Path("morning.toml").write_text(CONFIG)
    fill_database(days_behind=7)
    assert cli("fit", "sqlite:///beds.db", "--query", QUERY, "--spec", "instant")[0] == 0
    assert morning() == (4, DAYS[-8], [], [], True)

    fill_database(days_behind=2)
    assert morning() == (0, DAYS[-3], [], [], True)  # the feed has moved on, but still lags

    fill_database(days_behind=1)
    assert morning() == (3, DAYS[-2], ["Elm"], ["Elm"], True)

    fill_database(days_behind=0)
    assert morning() == (3, DAYS[-1], ["Elm"], [], False)
    assert "Elm" in Path("today/summary.txt").read_text(encoding="utf-8")
    assert "Süd" in Path("today/beds.html").read_text(encoding="utf-8")
    tomorrow = pd.read_csv("today/tables/forecast.csv", parse_dates=["date"]).query("horizon == 1").set_index("site")
    assert (tomorrow["date"] == DAYS[-1] + pd.Timedelta(days=1)).all()
    assert 57 <= tomorrow.loc["Süd", "median"] <= 63

    Path("beds.db").unlink()
    assert morning()[:2] == (2, DAYS[-1])
    np.testing.assert_array_equal(bayesbed.load("run").panel.values, COUNTS)
