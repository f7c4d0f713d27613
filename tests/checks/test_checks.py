"""A sampled run, `diagnose`, `compare` and `describe`."""

import subprocess
import sys

import arviz
import jax
import numpy as np
import pandas as pd
import pytest

import bayesbed


@pytest.fixture(scope="module")
def sampled(early, small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sampled") / "run"
    bayesbed.fit(early, spec=small, meta="pymc", out=folder)
    return folder


def test_sampling_leaves_the_networks_alone_and_supplies_the_weights(sampled, run):
    loaded = bayesbed.load(sampled)
    assert not jax.config.jax_enable_x64
    np.testing.assert_array_equal(loaded.record.opinions.change, run.record.opinions.change)
    with arviz.from_netcdf(sampled / "posterior.nc") as tree:
        np.testing.assert_allclose(loaded.forecast().weights, tree["posterior"]["coef"].mean(["chain", "draw"]))
    np.testing.assert_allclose(loaded.forecast().weights, run.forecast().weights, atol=0.03)


def test_forecasting_imports_neither_pymc_nor_the_trainer(sampled, wards, tmp_path):
    wards.to_csv(tmp_path / "new.csv", index=False)
    command = ["-X", "importtime", "-m", "bayesbed", "forecast", sampled, tmp_path / "new.csv", "--no-keep"]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "jax" in imported
    assert not imported & {"pymc", "pytensor", "numpyro", "optax", "arviz", "statsmodels"}


def test_diagnose_a_sampled_run(sampled, cli):
    code, output, _ = cli("diagnose", sampled)
    assert code == 0 and "NUTS converged" in output and "Verdict:" in output and "simulated" in output
    assert {path.stem for path in (sampled / "diagnose").glob("*.png")} == {
        "rank",
        "forest",
        "energy",
        "predictive",
        "loo_pit",
    }


def test_diagnose_a_closed_form_run(run):
    found = bayesbed.diagnose(run)
    np.testing.assert_allclose(found.tables["summary"]["mean"][:3], run.fitted.mean, atol=0.03)
    assert found.tables["sensitivity"].set_index("g")["mean_shift"]["0.3"] == 0


def test_compare(saved, cli):
    code, output, _ = cli("compare", saved)
    assert code == 0 and "The closed form and NUTS agree" in output
    scores = pd.read_csv(saved / "compare" / "scores.csv", index_col="method")
    assert {"best single network", "plain mean", "stacking"} < set(scores.index)
    np.testing.assert_allclose(scores.loc["NUTS"], scores.loc["closed form"], rtol=0.04, atol=0.03)
    assert scores["coverage_95"]["MC dropout, no noise"] < 0.7 < 0.85 < scores["coverage_95"]["MC dropout"]
    with arviz.from_netcdf(saved / "compare" / "mc_dropout.nc") as tree:
        assert (
            tree["constant_data"]["origin"].min()
            >= bayesbed.load(saved).panel.dates()[bayesbed.load(saved).spans.validation - 1]
        )
        assert {"noise_sd", "dropout_sd"} < set(tree["constant_data"])


def test_describe_reads_its_tests_the_right_way_round():
    rng = np.random.default_rng(0)
    noise, echo = rng.normal(size=(2, 400))
    for t in range(12, 400):
        echo[t] += 0.7 * echo[t - 12]
    table = pd.DataFrame({"calm": 50 + noise, "walk": 90 + noise.cumsum(), "echo": 50 + echo, "flat": 3.0})
    found = bayesbed.describe(table.set_axis(pd.date_range("1990", periods=400, freq="MS")))
    reading = found.tables["tests"].set_index(["site", "test"])["reading"]
    assert reading["calm", "ADF"].startswith("stationary") and reading["walk", "KPSS"].startswith("not stationary")
    statistics = found.tables["statistics"].set_index("site")
    assert statistics["suggested_lag"]["echo"] == 12
    assert statistics["sd"]["calm"] == pytest.approx(noise.std(ddof=1))
