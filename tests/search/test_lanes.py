import jax
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict

from bayesbed.search import lanes, program
from bayesbed.search.trials import Setting, Trial

TRIALS = [
    Trial(Setting("gru", 4, 1, 16, rate, dropout, activation), seed, 20)
    for seed, (rate, dropout, activation) in enumerate(
        [(0.03, 0.0, "tanh"), (0.1, 0.2, "relu"), (0.001, 0.3, "leaky-relu"), (0.2, 0.1, "tanh"), (0.05, 0, "relu")]
    )
]


def assert_same(first, second):
    assert (first.best_epoch, len(first.curve)) == (second.best_epoch, len(second.curve))
    np.testing.assert_allclose(first.curve, second.curve, rtol=2e-3)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-3), first.weights, second.weights)


@pytest.fixture(scope="module")
def alone(spec, data):
    return [lanes.train(trial.setting.program(spec), [trial], data, 1)[0] for trial in TRIALS]


def test_a_trial_in_a_batch_matches_the_same_trial_alone(spec, data, alone):
    """Five trials through four lanes: they stop at different epochs, one waits for a lane, and the batch narrows."""
    assert len({len(outcome.curve) for outcome in alone}) > 2
    for together, single in zip(lanes.train(TRIALS[0].setting.program(spec), TRIALS, data, 4), alone, strict=True):
        assert_same(together, single)


def test_a_diverging_trial_fails_and_harms_no_other(spec, data, alone):
    wild = Trial(Setting("gru", 4, 1, 16, 1e30, 0.0, "relu"), 0, 20)
    failed, *others = lanes.train(wild.setting.program(spec), [wild, *TRIALS[:3]], data, 4)
    assert failed.failed and not failed.weights
    for outcome, single in zip(others, alone, strict=False):
        assert_same(outcome, single)


def test_early_stopping_restores_the_best_weights(spec, data, alone):
    trial, outcome = next(pair for pair in zip(TRIALS, alone, strict=True) if len(pair[1].curve) < 20)
    assert len(outcome.curve) == outcome.best_epoch + 2
    dials = jax.tree.map(lambda part: part[0], lanes._dials([trial]))
    restored = program.loss(
        trial.setting.program(spec), unflatten_dict(outcome.weights, sep="."), data.check, dials, None
    )
    assert restored == pytest.approx(outcome.curve[:, 1].min(), rel=1e-3)


def test_other_settings_of_a_shape_compile_nothing(spec, data, alone, caplog):
    other = Trial(Setting("gru", 4, 1, 16, 0.007, 0.15, "leaky-relu"), 99, 3)
    with jax.log_compiles():
        lanes.train(other.setting.program(spec), [other], data, 1)
    assert not [record for record in caplog.records if "ompil" in record.message]


def test_a_batch_that_does_not_fit_is_halved(spec, data, alone, monkeypatch):
    def small_card(shape, states, fresh, *rest):
        if len(fresh) > 1:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: out of memory")
        return program.advance(shape, states, fresh, *rest)

    monkeypatch.setattr(lanes, "advance", small_card)
    assert_same(lanes.train(TRIALS[0].setting.program(spec), TRIALS, data, 5)[2], alone[2])


def test_lanes_follow_the_free_memory(spec, data, monkeypatch):
    counts = []
    for free in (0, 2**30, 2**33):
        monkeypatch.setattr(lanes, "memory_bytes", lambda free=free: free)
        counts.append(lanes.lanes_that_fit(TRIALS[0].setting.program(spec), data, 4))
    assert counts[0] == 1
    assert counts[2] == pytest.approx(8 * counts[1], rel=0.01)
