"""The development tasks, which need the benchmark's folder."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import tasks

pytestmark = pytest.mark.skipif(not tasks.FOLDER.exists(), reason="the benchmark tasks are not here")


def test_development_never_sees_a_test_span():
    for whole in tasks.load():
        task = whole.development()
        assert task.table(informed=True)["date"].max() <= whole.train_end
        assert task.origins[0] == task.cut_off
        assert 4 <= len(task.origins) <= 60
        assert np.isfinite(task.truth).any((1, 2)).all()


def test_the_quick_scorer_agrees_with_the_tasks_own(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (task,) = tasks.development(only=["ni-mental"])
    module = tasks.scorer()
    theirs = module.Task(pd.DataFrame(task.panel().values.T), task.origins, task.horizon, 4)
    quantiles = 1.1 * task.reference
    expected = module.score(theirs, quantiles)
    for name, value in task.score(quantiles).items():
        assert value == pytest.approx(expected[name], abs=5e-4)
