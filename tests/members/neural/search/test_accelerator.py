"""The path that a GPU takes, as far as it can be followed without one."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import bayesbed
from bayesbed.bma.sampling.environment import sampler_environment
from bayesbed.members.neural.networks.device import compiler_options, single_precision
from bayesbed.members.neural.search.checkpoint import Checkpoint
from bayesbed.members.neural.search.executors import Local
from bayesbed.members.neural.search.jobs import plan
from bayesbed.members.neural.search.program import blank_settings, traceable
from bayesbed.members.neural.search.trials import Setting, draw, grid, repeats
from bayesbed.members.neural.search.tune import Tuner

ON_TWO_DEVICES = """
import pickle, sys, jax
from bayesbed.members.neural.search import executors
from bayesbed.members.neural.search import lanes
from bayesbed.members.neural.search import program
from bayesbed.members.neural.search.checkpoint import Checkpoint
from bayesbed.members.neural.search.tune import Tuner

executors.platform, executors.devices = lambda: "gpu", jax.local_devices
used, compiled = set(), lanes.compiled
lanes.compiled = lambda *arguments: used.add(arguments[2:]) or compiled(*arguments)
spec, data = pickle.load(sys.stdin.buffer)
tuner = Tuner(spec, executors.Local(), Checkpoint(None))
table = tuner.search("grid", data, "")[1]
tuner.search("halving", data, "")
places = {(count, device.id) for count, device in used}
pickle.dump((table, places, program._compiled.cache_info().misses), sys.stdout.buffer)
"""


def test_two_devices_share_a_search_and_compile_each_shape_once(spec, data):
    spec = spec.changed({"networks.kinds": ["rnn", "mlp"], "search.activation": ["tanh"], "training.epochs": 4})
    wide = spec.changed({"search.lanes": "auto"})
    flags = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    child = subprocess.run(
        [sys.executable, "-c", ON_TWO_DEVICES],
        input=pickle.dumps((wide, data)),
        stdout=subprocess.PIPE,
        env=os.environ | flags,
        cwd=Path(bayesbed.__file__).parents[1],
        check=True,
    )
    table, places, compilations = pickle.loads(child.stdout)
    assert places == {(8, 0), (8, 1)}
    assert compilations == 2
    here = Tuner(spec, Local(), Checkpoint(None)).search("grid", data, "")[1]
    np.testing.assert_allclose(table["validation_loss"], here["validation_loss"], rtol=1e-2)


def test_the_weekly_study_is_one_program_for_each_shape():
    study = bayesbed.Spec.load("weekly-study")
    programs = set()
    for choose in (draw, grid):
        settings = [setting for kind in study.networks.kinds for setting in choose(study, kind)]
        trials = [trial for setting in settings for trial in repeats(study, setting, 200, 10)]
        programs |= {(job.program, job.lanes) for job in plan(trials, study, "gpu")}
    assert len(programs) == 54
    assert {lanes for _, lanes in programs} == {120}


@pytest.mark.parametrize("kind", ["tdnn", "rnn", "bigru", "lstm", "mlp"])
def test_it_lowers_for_cuda_with_no_loop_but_that_over_the_steps(spec, data, kind):
    program = Setting(kind, 4, 2, 16, 0.01, 0.1, "tanh").program(spec, "gpu")
    with single_precision():
        epoch = traceable(program, blank_settings(program, data.count, 3), data.train, data.check)
        text = jax.export.export(epoch.function, platforms=["cuda"])(*epoch.arguments).mlir_module()
    assert len(re.findall(r"stablehlo\.while", text)) == 1
    assert not re.search(r"stablehlo\.(sort|scatter)|f64>", text)


def test_xla_knows_the_options_for_a_gpu():
    assert jax.jit(lambda x: x + 1, compiler_options=compiler_options("gpu"))(1) == 2


def test_the_sampler_does_not_ask_for_a_cpu_that_is_ruled_out(monkeypatch):
    devices = jax.devices()

    def without_cpu(backend=None):
        if backend == "cpu":
            raise RuntimeError("Unknown backend cpu")
        return devices

    monkeypatch.setattr(jax, "devices", without_cpu)
    monkeypatch.setattr(type(jax.config), "jax_platforms", "cuda")
    with sampler_environment():
        assert jax.numpy.zeros(1).dtype == np.float64
