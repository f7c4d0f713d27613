"""The manual's recipe for a hub, from simulated daily admissions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(("last_day", "round_"), [("2025-02-25", "2025-03-01"), ("2025-02-28", "2025-03-08")])
def test_daily_admissions_go_to_the_first_round_that_had_not_closed(cli, last_day, round_):
    days = pd.date_range(end=last_day, periods=200)
    admissions = np.random.default_rng(0).poisson(100, len(days))
    pd.DataFrame({"date": days, "site": "US", "admissions": admissions}).to_csv("admissions.csv", index=False)
    saturdays = [str(day.date()) for day in pd.date_range("2025-01-04", periods=20, freq="W-SAT")]
    ids = {"reference_date": {"optional": saturdays}, "horizon": {"optional": [0, 1]}, "location": {"optional": ["US"]}}
    task = {"task_ids": ids, "output_type": {"quantile": {"output_type_id": {"required": [0.5]}, "value": {}}}}
    due = {"relative_to": "reference_date", "start": -6, "end": -3}
    Path("tasks.json").write_text(json.dumps({"rounds": [{"model_tasks": [task], "submissions_due": due}]}))

    weeks = ["--weekly", "sum", "--week-ends", "saturday"]
    code, output, said = cli("forecast", "admissions.csv", *weeks, "--hubverse", "hub.csv", "--tasks", "tasks.json")
    assert code == 0 and "beds" not in output + said
    hub = pd.read_csv("hub.csv")
    assert set(hub["reference_date"]) == {round_}
    np.testing.assert_allclose(hub["value"], 700, atol=40)
