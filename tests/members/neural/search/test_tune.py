import re

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed.members.neural.search.checkpoint import Checkpoint
from bayesbed.members.neural.search.executors import Local
from bayesbed.members.neural.search.trials import draw, grid
from bayesbed.members.neural.search.tune import Tuner


def search(spec, data, method="grid", executor=None, folder=None):
    winners, table = Tuner(spec, executor or Local(), Checkpoint(folder)).search(method, data, "")
    return winners["rnn"], table.drop(columns="seconds")


def assert_same(first, second):
    pd.testing.assert_frame_equal(first[1], second[1], check_exact=True)
    np.testing.assert_equal([o.weights for o in first[0].outcomes], [o.weights for o in second[0].outcomes])


@pytest.fixture(scope="module")
def local(spec, data):
    return search(spec, data)


def test_the_study_grid_has_324_settings_and_random_search_draws_from_it():
    study = bayesbed.Spec.load("weekly-study")
    assert len(set(grid(study, "gru"))) == 324
    assert len(set(draw(study, "gru")) & set(grid(study, "gru"))) == 10


def test_the_winner_has_the_lowest_mean_loss(local):
    winner, table = local
    means = table.groupby(list(winner.setting._fields))["validation_loss"].mean()
    assert len(table) == 24
    assert means.idxmin() == winner.setting
    assert all(outcome.weights for outcome in winner.outcomes)


def test_halving_finds_a_good_setting_with_less_work(spec, data, local):
    winner, table = search(spec, data, "halving")
    assert table["epochs"].sum() < 0.4 * local[1]["epochs"].sum()
    assert winner.setting.learning_rate == local[0].setting.learning_rate


def test_an_interrupted_search_resumes_to_the_same_result(spec, data, local, tmp_path):
    class Counting(Local):
        def __init__(self, limit):
            super().__init__()
            self.limit, self.ran = limit, 0

        def run(self, jobs, data):
            for finished in super().run(jobs, data):
                if self.ran == self.limit:
                    raise KeyboardInterrupt
                self.ran += 1
                yield finished

    with pytest.raises(KeyboardInterrupt):
        search(spec, data, executor=Counting(1), folder=tmp_path)
    resumed = Counting(9)
    assert_same(search(spec, data, executor=resumed, folder=tmp_path), local)
    assert resumed.ran == 1


def test_only_a_long_search_is_announced(spec, data, capsys):
    with bayesbed.show_progress():
        for groups in (1, 4):
            Tuner(spec, Local(), Checkpoint(None)).announce(data, groups)
    assert re.findall(r"These (\d+) trials will take about \d+ min", capsys.readouterr().err) == ["120"]
