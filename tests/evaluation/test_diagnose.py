"""`diagnose` names each planted fault, and passes a sound run."""

from dataclasses import replace

import numpy as np
import pytest

import bayesbed
from bayesbed.bma.metamodel.evidence import Evidence
from bayesbed.bma.metamodel.kept import medians
from bayesbed.bma.metamodel.mode import gains_when_free, noise_mode


@pytest.fixture(scope="module")
def sound(steady, untrained):
    return bayesbed.fit(steady, spec=untrained)


def with_state(run, name, **arrays):
    states = run.contents.states
    changed = states | {name: replace(states[name], arrays=states[name].arrays | arrays)}
    return replace(run, contents=replace(run.contents, states=changed))


def test_a_sound_run_passes(sound):
    found = bayesbed.diagnose(sound)
    assert found.verdict[-1] == "Verdict: no check found a problem."
    assert len(found.tables["checks"]) > 10
    np.testing.assert_allclose(found.tables["summary"]["mean"][:2], sound.tables["weights"]["weight"], atol=0.03)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda x: np.random.default_rng(0).permutation(x, axis=1), "ridge carries no information"),
        (lambda x: np.random.default_rng(0).normal(0, 1, x.shape), "ridge carries no information"),
        (lambda x: -x, "ridge points the wrong way"),
        (lambda x: x + 1, "ridge is biased: it forecasts too high"),
    ],
)
def test_a_faulty_member_is_named(sound, fault, words):
    change = sound.contents.states["record"].arrays["change"].copy()
    since = sound.spans.training - 1 - sound.forecaster.record.first
    change[:, since:, :, 1] = fault(change[:, since:, :, 1])
    verdict = bayesbed.diagnose(with_state(sound, "record", change=change)).verdict[-1]
    assert words in verdict and "structural" not in verdict


@pytest.mark.parametrize(("factor", "words"), [(0.5, "too narrow"), (2, "too wide")])
def test_noise_of_the_wrong_size_is_named_and_drawn(sound, factor, words):
    sigma = factor * sound.contents.states["tested combiner"].arrays["sigma"]
    found = bayesbed.diagnose(with_state(sound, "tested combiner", sigma=sigma))
    assert "the noise is wrong" in found.verdict[-1] and words in found.verdict[-1]
    colours = found.figures["calibration"]().axes[0].collections[1].get_facecolors()
    passed = found.tables["checks"].query("check.str.endswith('interval')")["passed"]
    assert list(colours[:, 2] > colours[:, 0]) == list(passed)


def test_a_wrong_sigma_is_named_though_other_parameters_make_up_for_it(steady, untrained):
    forecaster = bayesbed.fit(steady, spec=untrained).forecaster
    evidence = Evidence.of(forecaster.record, forecaster.learnt, forecaster.combiner.prior)
    observations = evidence.observations
    state = forecaster.combiner_state
    wrong = noise_mode(observations, {"sigma": 3.0}, evidence.pilot, medians(state)).parameters
    assert gains_when_free(observations, wrong, evidence.pilot, ["sigma"])["sigma"] > 10


def test_normal_noise_on_heavy_tails_is_named(steady, untrained):
    spikes = np.random.default_rng(0).standard_t(1.5, len(steady)).clip(-15, 15)
    heavy = steady.assign(occupied=steady["occupied"] + 3 * spikes)
    verdicts = {
        noise: bayesbed.diagnose(bayesbed.fit(heavy, spec=untrained, settings={"average.noise": noise})).verdict[-1]
        for noise in ("normal", "student-t")
    }
    assert "the prior of nu conflicts" in verdicts["normal"] and "prior" not in verdicts["student-t"]


def test_a_g_that_the_data_rejects_is_named(steady, untrained):
    class Rash:
        """It moves four times as far as the wards do, so its weight should be a quarter."""

        name = "rash"

        def fit(self, y, season):
            return np.array([np.nanmean(y)])

        def predict(self, parameters, y, origins, horizon):
            return np.tile(y[origins] + (parameters - y[origins]) * 3, (horizon, 1)).T

    settings = {"baselines.members": [], "pool.members": []}
    run = bayesbed.fit(steady, spec=untrained, settings=settings, members=[Rash()], g=1e-6)
    assert "the prior of g conflicts" in bayesbed.diagnose(run).verdict[-1]
