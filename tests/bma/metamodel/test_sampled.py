"""A sampled run: an ordinary PyMC model, its saved draws, and the checks that set its engines side by side."""

import subprocess
import sys
from dataclasses import replace

import arviz as az
import jax
import numpy as np
import pymc as pm
import pytest
import xarray as xr

import bayesbed
from bayesbed.bma.metamodel.evidence import Evidence
from bayesbed.bma.metamodel.kept import medians
from bayesbed.bma.metamodel.parameters import USUAL
from bayesbed.core.distribution import level
from bayesbed.evaluation.holdout import Holdout
from bayesbed.evaluation.methods import Methods
from bayesbed.forecasting.finishing import Finishing

QUICK = {"compile_kwargs": {"mode": "FAST_COMPILE"}}
QUIET = QUICK | {"progressbar": False}


@pytest.fixture(scope="module")
def nuts(sampled):
    return bayesbed.load(sampled)


@pytest.fixture
def few(nuts):
    return nuts.posterior.isel(draw=slice(5), missing_dims="ignore").copy()


def test_the_draws_supply_the_weights_and_agree_with_the_closed_form(nuts, steady, untrained):
    assert not jax.config.jax_enable_x64
    coef = nuts.posterior["posterior"]["coef"]
    np.testing.assert_allclose(nuts.forecast().weights, coef.mean(["chain", "draw"]))
    analytic = bayesbed.fit(steady[steady["date"] < "2023-08-01"], spec=untrained)
    np.testing.assert_allclose(nuts.forecast().weights, analytic.forecast().weights, atol=0.04)
    np.testing.assert_allclose(nuts.forecast().quantiles, analytic.forecast().quantiles, rtol=0.02)
    assert medians(nuts.forecaster.combiner_state)["sigma"] == pytest.approx(
        medians(analytic.forecaster.combiner_state)["sigma"], rel=0.05
    )


def test_the_saved_tree_is_small_labelled_and_fit_for_arviz(sampled):
    assert (sampled / "posterior.nc").stat().st_size < 6e6
    with az.from_netcdf(sampled / "posterior.nc") as tree:
        assert tree["log_likelihood"]["y"].dims == ("chain", "draw", "origin")
        beds = tree["posterior_predictive"]["occupancy"]
        assert beds["date"].dt.year.max() == 2023
        assert np.abs(beds.mean(["chain", "draw"]) - tree["observed_data"]["occupancy"]).mean() < 7 < 80 < beds.mean()
        assert list(tree["posterior"]["member"]) == ["structural", "ridge"]
        assert 2 < az.loo(tree).p < 15
        with np.errstate(invalid="ignore"):  # a member that every draw includes has a constant
            sensitivity = az.psense_summary(tree).drop("g")  # it has no variance, so `log_g` is judged
        assert (sensitivity["diagnosis"] == "✓").all() and sensitivity["likelihood"]["sigma"] > 0.02


def test_pymc_computes_the_saved_log_densities_and_so_does_numpy(nuts, few):
    assert [variable.name for variable in nuts.model.observed_RVs] == ["y"]
    options = QUIET | {"model": nuts.model, "extend_inferencedata": False}
    np.testing.assert_allclose(pm.compute_log_likelihood(few, **options)["y"], few["log_likelihood"]["y"], atol=1e-4)
    np.testing.assert_allclose(pm.stats.compute_log_prior(few, **options)["sigma"], few["log_prior"]["sigma"])
    draw = {name: values.to_numpy() for name, values in few["posterior"].to_dataset().isel(chain=0, draw=0).items()}
    observations = Evidence.of(nuts.forecaster.record, len(nuts.panel), nuts.forecaster.combiner.prior).observations
    found = observations.noise(USUAL | draw).log_density(observations.errors(draw["coef"]))
    np.testing.assert_allclose(found, few["log_likelihood"]["y"][0, 0], atol=1e-4)


def test_pymc_draws_from_the_model_and_intervenes_in_it(nuts, few):
    def drawn(model, **options):
        found = pm.sample_posterior_predictive(few, model=model, random_seed=0, **options, **QUIET)
        return found["posterior_predictive"]["y"]

    def spread(model, **options):
        return float(drawn(model, **options).std(["chain", "draw"]).median())

    model = nuts.model.copy()
    prior = pm.sample_prior_predictive(5, model=model, **QUICK)["prior_predictive"]["y"]
    assert prior.dims[2:] == ("origin", "site", "horizon")
    usual = spread(model)
    errors = drawn(model).mean(["chain", "draw"]) - few["observed_data"]["y"]
    assert usual == pytest.approx(float(errors.std()), rel=0.2)
    assert spread(pm.do(model, {"sigma": 10.0})) > 5 * usual
    pm.set_data({"width": 3 * model["width"].get_value()}, model=model)
    assert spread(model) > 2.5 * usual
    pm.set_data({"forecast": 1 + 0 * model["forecast"].get_value(), "width": 1e-9 * model["width"].get_value()}, model)
    np.testing.assert_allclose(drawn(model)[..., 1, 0, 0], few["posterior"]["coef"].sum("member"), atol=1e-6)
    assert "coef -> y" in pm.model_to_graphviz(model).source


def test_forecasting_imports_neither_pymc_nor_the_trainer(sampled, steady, tmp_path):
    steady.to_csv(tmp_path / "new.csv", index=False)
    command = ["-X", "importtime", "-m", "bayesbed", "forecast", sampled, tmp_path / "new.csv", "--no-keep"]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"pymc", "pytensor", "numpyro", "optax", "arviz", "statsmodels"}


def test_diagnose_passes_it(sampled, cli):
    code, output, _ = cli("diagnose", sampled)
    assert code == 0 and "NUTS converged" in output and "no check found a problem" in output and "simulated" in output
    figures = {path.stem for path in (sampled / "diagnose").glob("*.png")}
    assert figures == {"rank", "forest", "energy", "predictive", "calibration", "pit"}


def test_a_prior_given_to_fit_is_used_and_a_wrong_one_is_named(steady, untrained, tmp_path):
    priors = {"sigma": lambda name: pm.LogNormal(name, np.log(0.6), 0.005)}
    options = {"spec": untrained, "settings": {"split.refit": False}, "meta": "pymc", "priors": priors}
    run = bayesbed.fit(steady.head(1200), out=tmp_path / "run", **options)
    assert float(run.posterior["posterior"]["sigma"].mean()) == pytest.approx(0.6, rel=0.05)
    assert "the prior of sigma conflicts" in bayesbed.diagnose(run).verdict[-1]
    with pytest.raises(bayesbed.InputError, match="your own priors for 'sigma'"):
        _ = bayesbed.load(tmp_path / "run").model


def test_the_draws_of_the_weights_move_and_widen_the_forecast(nuts):
    def with_draws(**arrays):
        state = nuts.forecaster.combiner_state
        changed = replace(
            nuts.forecaster, states=nuts.forecaster.states | {"combiner": replace(state, arrays=state.arrays | arrays)}
        )
        return Finishing(changed).forecast(len(nuts.panel) - 1)

    coef = nuts.forecaster.combiner_state.arrays["coef"]
    none = with_draws(weights=np.zeros(2), coef=0 * coef)
    np.testing.assert_allclose(level(none.quantiles, 0.5) - none.latest[:, None], 0, atol=0.05)
    assert np.abs(level(nuts.forecast().quantiles, 0.5) - none.latest[:, None]).mean() > 2
    scattered = with_draws(coef=coef + np.random.default_rng(0).normal(0, 2, coef.shape))
    assert scattered.samples.std(1).mean() > 1.3 * nuts.forecast().samples.std(1).mean()


def test_a_forecast_comes_from_a_users_draws_of_her_extended_model(nuts):
    with nuts.model.copy() as model:
        lean = pm.Normal("lean", 1, 0.001, dims="site")
    extended = pm.do(model, {"offset": lean[:, None] * np.ones(3)})
    drawn = pm.sample_prior_predictive(50, model=extended, var_names=["offset"], random_seed=0, **QUICK)["prior"]
    posterior = nuts.posterior["posterior"].to_dataset().isel(chain=[0], draw=slice(50))
    forecaster, origin = nuts.forecaster, len(nuts.panel) - 1

    def location(posterior):
        states = forecaster.states_from(xr.DataTree.from_dict({"posterior": posterior}))
        return replace(forecaster, states=forecaster.states | states).predict(origin).distribution.location

    moved = location(posterior.assign(offset=drawn["offset"])) - location(posterior)
    np.testing.assert_allclose(moved, forecaster.record.frame.unit[:, -1], rtol=0.01)
    with pytest.raises(bayesbed.InputError, match="are for the members"):
        location(posterior.assign_coords(member=["a", "b"]))


def test_after_an_update_the_model_and_weights_move_on_and_the_draws_say_that_they_have_not(nuts, steady):
    before, after = nuts.forecaster, nuts.updated(steady).forecaster
    assert not before.posterior_notices() and after.posterior_notices()[0].kind == "outdated draws"
    assert after.model().coords["origin"][-1] > before.model().coords["origin"][-1]
    np.testing.assert_array_equal(after.weights()["weight"], nuts.forecast(steady).weights)
    assert not after.weights().equals(before.weights())


def test_arviz_ranks_what_compare_saves_by_the_held_out_score(nuts):
    found = bayesbed.compare(nuts)
    assert "NUTS agree" in found.verdict[0]
    ranked = az.compare(found.trees, round_to="none")
    holdout = Holdout.of(nuts.forecaster, nuts.spans.test)
    state = holdout.forecaster.combiner_state
    methods = Methods(holdout, holdout.forecaster.combiner, state)
    log_density = methods.log_density(methods.engine(state, noise=False), state)
    assert ranked["elpd"]["nuts"] == pytest.approx(np.log(np.exp(log_density).mean(1)).sum(), abs=0.5)
    # The wards' errors have an sd of 5 to 7 beds, and a normal's mean log density is −log(sd) − 1.42.
    assert ranked["elpd"].to_numpy() / len(log_density) == pytest.approx([-3.25, -3.25], abs=0.15)
    assert len(found.figures["pit"]().axes[0].patches) == 11  # ten bars and their band
