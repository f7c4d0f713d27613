import jax
import numpy as np
import pytest

from bayesbed import FitError
from bayesbed.members.neural.networks.device import platform
from bayesbed.members.neural.networks.predict import Trained
from bayesbed.members.neural.search import lanes
from bayesbed.members.neural.search.program import compiled
from bayesbed.members.neural.search.trials import Setting, Trial

TRIALS = [
    Trial(Setting("gru", 4, 1, 16, rate, dropout, activation), seed, 20)
    for seed, (rate, dropout, activation) in enumerate(
        [(0.03, 0.0, "tanh"), (0.1, 0.2, "relu"), (0.001, 0.3, "leaky-relu"), (0.2, 0.1, "tanh"), (0.05, 0, "relu")]
    )
]


def assert_same(outcomes, expected):
    for first, second in zip(outcomes, expected, strict=True):
        assert (first.best_epoch, len(first.curve)) == (second.best_epoch, len(second.curve))
        np.testing.assert_allclose(first.curve, second.curve, rtol=2e-3)
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-3), first.weights, second.weights)


@pytest.fixture(scope="module")
def train(spec, data):
    return lambda trials, count: lanes.train(
        trials[0].setting.program(spec, platform()), trials, data, count, lanes.Place()
    )


@pytest.fixture(scope="module")
def alone(train):
    return [train([trial], 1)[0] for trial in TRIALS]


def test_a_trial_in_a_batch_matches_the_same_trial_alone(train, alone):
    """Five trials through two lanes: they stop at different epochs, three wait, and a lane idles at the end."""
    assert len({len(outcome.curve) for outcome in alone}) > 2
    assert_same(train(TRIALS, 2), alone)


def test_a_diverging_trial_harms_neither_its_neighbour_nor_the_next_in_its_lane(train, alone):
    wild = Trial(Setting("gru", 4, 1, 16, 1e30, 0.0, "relu"), 0, 20)
    failed, *others = train([wild, *TRIALS], 2)
    assert failed.failed and not failed.weights
    assert_same(others, alone)


def test_early_stopping_restores_the_best_weights(data, alone):
    trial, outcome = next(pair for pair in zip(TRIALS, alone, strict=True) if len(pair[1].curve) < 20)
    assert len(outcome.curve) == outcome.best_epoch + 2
    network = Trained("gru", 4, 1, trial.setting.activation, 0, False, (), (outcome.weights,))
    restored = np.mean((network.predict(data.check.inputs, 1)[0] - data.check.target) ** 2)
    assert restored == pytest.approx(outcome.curve[:, 1].min(), rel=1e-3)


def test_other_settings_of_a_shape_compile_nothing(train, alone, caplog):
    with jax.log_compiles():
        train([Trial(Setting("gru", 4, 1, 16, 0.007, 0.15, "leaky-relu"), 99, 3)], 1)
    assert not [record for record in caplog.records if "ompil" in record.message]


def crowd(monkeypatch, error, epochs, fitting):
    """After some epochs, only `fitting` lanes fit. Returns the lane count of each epoch that ran."""
    ran = []

    def crowded(*arguments):
        epoch = compiled(*arguments)

        def function(*own):
            if len(ran) >= epochs and epoch.lanes > fitting:
                raise error("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1 bytes.")
            ran.append(epoch.lanes)
            return epoch.function(*own)

        function.memory_analysis = epoch.function.memory_analysis
        return epoch._replace(function=function)

    monkeypatch.setattr(lanes, "compiled", crowded)
    return ran


@pytest.mark.parametrize("error", [jax.errors.JaxRuntimeError, ValueError])
def test_finished_trials_outlive_running_out_of_memory(train, alone, monkeypatch, error):
    lengths = [len(outcome.curve) for outcome in alone]
    assert lengths[0] != lengths[1]
    first_to_finish = min(lengths[:2])
    ran = crowd(monkeypatch, error, first_to_finish, fitting=1)
    assert_same(train(TRIALS, 2), alone)
    assert ran.count(1) == sum(lengths) - first_to_finish


def test_a_trial_that_cannot_fit_is_an_error_with_a_remedy(train, monkeypatch):
    crowd(monkeypatch, ValueError, 0, fitting=0)
    with pytest.raises(FitError, match=r"gru of 4 units does not fit.*lower search\.units"):
        train(TRIALS, 2)


@pytest.mark.parametrize(("room", "expected"), [(1.01, 2), (0.99, 1)])
def test_lanes_follow_the_compilers_memory_figure(spec, data, train, monkeypatch, room, expected):
    needed = lanes.needed_bytes(compiled(TRIALS[0].setting.program(spec, platform()), data, 2, lanes.Place().device))
    monkeypatch.setattr(lanes, "memory_bytes", lambda device: room * needed * lanes.JOBS_AT_ONCE / lanes._USABLE_MEMORY)
    ran = crowd(monkeypatch, ValueError, 0, fitting=2)
    train(TRIALS, 2)
    assert set(ran) == {expected}


def test_a_backend_without_a_memory_figure_keeps_its_lanes(train, alone, monkeypatch):
    monkeypatch.setattr(jax.stages.Compiled, "memory_analysis", lambda self: None)
    monkeypatch.setattr(lanes, "memory_bytes", lambda device: 1)
    ran = crowd(monkeypatch, ValueError, 0, fitting=2)
    assert_same(train(TRIALS, 2), alone)
    assert set(ran) == {2}
