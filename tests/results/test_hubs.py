"""A hub's file, by its tasks.json. All data is simulated."""

import json

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed.results.hub_tasks import Round, chosen_round

SATURDAYS = pd.date_range("2024-01-06", periods=60, freq="W-SAT")
TARGET = "wk inc flu hosp"


@pytest.fixture(scope="module")
def weekly(quick):
    counts = np.random.default_rng(0).poisson([[90], [300]], (2, 60)).ravel() + 0.5
    table = pd.DataFrame({"date": np.tile(SATURDAYS, 2), "site": np.repeat(["01", "06"], 60), "occupied": counts})
    return quick(table, horizon=6).forecast()


@pytest.fixture
def tasks(tmp_path):
    """Shaped like FluSight's."""
    saturdays = [str(day.date()) for day in pd.date_range("2025-01-04", periods=20, freq="W-SAT")]
    ids = {
        "reference_date": {"required": None, "optional": saturdays},
        "target": {"required": None, "optional": [TARGET]},
        "horizon": {"required": None, "optional": [-1, 0, 1, 2, 3]},
        "location": {"required": None, "optional": ["US", "01", "06"]},
        "target_end_date": {"required": None, "optional": saturdays},
    }
    value = {"type": "integer", "minimum": 0}
    outputs = {
        "quantile": {"output_type_id": {"required": [0.01, 0.33, 0.5, 0.99]}, "is_required": True, "value": value},
        "sample": {"output_type_id_params": {"min_samples_per_task": 100, "max_samples_per_task": 100}, "value": value},
    }
    metadata = {"target_id": "inc flu hosp", "target_keys": {"target": TARGET}, "time_unit": "week"}
    task = {"task_ids": ids, "output_type": outputs, "target_metadata": [metadata]}
    due = {"relative_to": "reference_date", "start": -6, "end": -3}
    text = json.dumps(
        {"schema": "https://example.org//v5", "rounds": [{"model_tasks": [task], "submissions_due": due}]}
    )
    (tmp_path / "tasks.json").write_text(f"// A hub's own tools allow comments.\n{text} /* of both kinds */")
    return tmp_path / "tasks.json"


def test_a_hubs_file_has_its_horizons_levels_and_samples(weekly, tasks):
    table = weekly.hubverse(reference_date="2025-03-01", samples=100, tasks=tasks)
    assert list(table)[:5] == ["reference_date", "target", "horizon", "location", "target_end_date"]
    assert (
        set(table["horizon"]) == {0, 1, 2, 3} and set(table["target"]) == {TARGET} and (table["value"] % 1 == 0).all()
    )
    assert (table["target_end_date"] == table["reference_date"] + pd.to_timedelta(7 * table["horizon"], "D")).all()
    assert table.groupby("output_type").size().to_dict() == {"quantile": 2 * 4 * 4, "sample": 2 * 4 * 100}
    assert list(weekly.hubverse()["horizon"].unique()) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"reference_date": "2025-03-02"}, "no reference_date '2025-03-02'"),
        ({"reference_date": "02/01/2025"}, "not a clear date"),
        ({"reference_date": "next sat"}, "not a clear date"),
        ({"reference_date": 20250301}, "not a clear date"),
        ({"target": "beds"}, "Choose target= from 'wk inc flu hosp'"),
        ({"samples": 5}, "takes 100 to 100 samples"),
    ],
)
def test_what_the_hub_would_reject_is_refused(weekly, tasks, given, message):
    with pytest.raises(bayesbed.InputError, match=message):
        weekly.hubverse(tasks=tasks, **given)


def test_daily_admissions_make_the_open_rounds_weekly_sums(quick, tasks, cli):
    days = pd.date_range(end="2025-02-25", periods=400)  # to a Tuesday, so that a week is open
    counts = np.random.default_rng(0).poisson(50, len(days))
    table = pd.DataFrame({"date": days, "site": "06", "occupied": counts})
    quick(table, weekly="sum", week_ends="saturday", out="run")
    code, _, said = cli("forecast", "run", "--hubverse", "hub.csv", "--tasks", tasks)
    hub = pd.read_csv("hub.csv")
    assert code == 0 and set(hub["reference_date"]) == {"2025-03-01"} and "closed on 2025-02-26" in said
    assert hub.query("output_type_id == 0.5")["value"].to_numpy() == pytest.approx(350, rel=0.08)
    with pytest.warns(bayesbed.BayesbedWarning):
        assert (bayesbed.load("run").forecast().hubverse(tasks=tasks)["reference_date"] == "2025-03-01").all()
    with pytest.raises(bayesbed.InputError, match="horizons are weeks"):
        quick(table).forecast().hubverse(tasks=tasks)


def test_the_round_that_is_open_today_comes_before_one_that_the_data_would_suggest():
    today = pd.Timestamp.today().normalize()
    weeks = [today + pd.Timedelta(weeks=count) for count in range(-2, 3)]
    days = pd.Timedelta(days=3)
    rounds = [Round(TARGET, date, date - days, date + days, {}, {}, None) for date in weeks]
    assert chosen_round(rounds, None, None, pd.Index(weeks)).reference == today
    assert chosen_round(rounds, None, None, pd.Index(weeks[:2])).reference == weeks[0]
    with pytest.raises(bayesbed.InputError, match="no open round"):
        chosen_round(rounds[:1], None, None, pd.Index(weeks[2:]))
