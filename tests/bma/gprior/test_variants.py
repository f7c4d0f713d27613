"""What the reference values lack, against integration that shares no algebra with either engine."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bayesbed
from bayesbed import InputError
from bayesbed.bma.gprior import agreement
from bayesbed.bma.sampling import convergence


def problem(seed, n=14, members=2):
    rng = np.random.default_rng(seed)
    X = 3 + rng.normal(size=(n, 1)) + 0.7 * rng.normal(size=(n, members))
    return X, 0.8 * X[:, 0] + 0.5 * rng.normal(size=n), rng.uniform(0.4, 2.5, n)


def brute_force(X, y, g, intercept, prior_mean, weights, models, df=None):
    """Sums likelihood × prior over a grid of intercept, coefficients and log σ, for each model."""
    X = X - intercept * np.average(X, 0, weights)
    sigma, evidence, moments = np.exp(np.linspace(-2.2, 1.2, 45)), [], []
    level = np.average(y, weights=weights) + np.linspace(-1.5, 1.5, 45) if intercept else np.zeros(1)
    for held in models:
        own, k = X[:, held], len(held)
        precision = (own.T * weights) @ own
        ols = np.linalg.solve(precision, (own.T * weights) @ (y - X @ prior_mean))
        axes = np.linalg.inv(np.linalg.cholesky(precision)).T if k else np.zeros((0, 0))
        shifts = ols * g / (1 + g) + np.array(list(product(np.linspace(-7, 7, 43), repeat=k))) @ axes.T
        residual = (y - X @ prior_mean - shifts @ own.T - level[:, None, None]) * np.sqrt(weights)
        standard = residual[..., None] / sigma
        noise = -0.5 * standard**2 if df is None else -(df + 1) / 2 * np.log1p(standard**2 / df)
        quadratic = ((shifts @ precision) * shifts).sum(1)[:, None] / (g * sigma**2)
        log_joint = noise.sum(2) - len(y) * np.log(sigma) - 0.5 * quadratic - k / 2 * np.log(2 * np.pi * g * sigma**2)
        evidence.append(special.logsumexp(log_joint) + k * np.log(14 / 42))
        mass = special.softmax(log_joint).sum((0, 2))
        coef = np.tile(prior_mean, (len(shifts), 1))
        coef[:, held] += shifts
        moments.append([mass @ coef, mass @ coef**2])
    probability = special.softmax(evidence)
    mean, second = np.tensordot(probability, moments, 1)
    return probability, mean, np.sqrt(second - mean**2)


SUBSETS = [[], [0], [1], [0, 1]]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("space", ["subsets", "single"])
def test_closed_form_with_prior_mean_and_weights(intercept, space):
    X, y, weights = problem(1)
    options = {"intercept": intercept, "prior_mean": np.array([0.5, 0.3]), "weights": weights}
    post = bayesbed.average(X, y, g=3, space=space, **options)
    probability, mean, sd = brute_force(X, y, 3, **options, models=SUBSETS if space == "subsets" else [[0], [1]])
    np.testing.assert_allclose(post.model_probability, probability, atol=2e-4)
    np.testing.assert_allclose([post.coef_mean, post.coef_sd], [mean, sd], atol=5e-4)


@pytest.mark.parametrize(("noise", "intercept"), [("normal", False), ("student-t", True)])
def test_nuts_with_prior_mean_and_weights(noise, intercept):
    import pymc as pm

    X, y, weights = problem(2)
    y[3] += 2.5
    options = {"intercept": intercept, "prior_mean": np.array([0.5, 0.3]), "weights": weights}
    priors = {"nu": lambda name: pm.Normal(name, 4, 1e-3)} if noise == "student-t" else None
    post = bayesbed.average(X, y, g=3, meta="pymc", noise=noise, priors=priors, **options)
    probability, mean, sd = brute_force(X, y, 3, **options, models=SUBSETS, df=4 if priors else None)
    np.testing.assert_allclose(post.model_probability, probability, atol=0.015)
    np.testing.assert_allclose([post.coef_mean, post.coef_sd], [mean, sd], atol=0.025)
    tree = post.to_datatree()
    groups = {"posterior", "sample_stats", "prior", "posterior_predictive", "log_likelihood", "observed_data"}
    assert groups <= set(tree.children)
    assert tree["posterior"]["coef"].dims == ("chain", "draw", "member")
    assert tree["posterior"].sizes["chain"] == 4
    pointwise = special.logsumexp(tree["log_likelihood"]["y"], (0, 1)) - np.log(4000)
    np.testing.assert_allclose(pointwise, post.predict(X, weights).logpdf(y))


def test_agreement_can_say_agree_and_disagree():
    X, y, _ = problem(3, n=30, members=3)
    options = {"space": "single", "effective_rows": 20}
    sampled = bayesbed.average(X, y, g="hyper-g", meta="pymc", **options)

    def table(g):
        exact, comparison = bayesbed.average(X, y, g=g, **options), agreement.Comparison()
        comparison.add_members(sampled.draws, exact.inclusion, exact.coef_mean, exact.coef_sd)
        return comparison.table()

    right, wrong = table("hyper-g"), table(1)
    assert "NUTS agree" in agreement.verdict(right)
    assert "NUTS disagree" in agreement.verdict(wrong)


def test_a_run_that_does_not_converge_is_retried_and_then_fails(monkeypatch):
    X, y, _ = problem(4)
    lengths, judge = [], convergence.Convergence.of
    monkeypatch.setattr(convergence.Convergence, "of", lambda d, s: lengths.append(d.sizes["draw"]) or judge(d, s))
    with pytest.raises(bayesbed.FitError, match="effective sample size"):
        bayesbed.average(X, y, g=1, meta="pymc", draws=10)
    assert lengths == [10, 10, 10]


def test_beta_binomial_prior_reweights_models_by_size():
    X, y, _ = problem(5, members=4)
    flat, sized = (bayesbed.average(X, y, model_prior=prior) for prior in ("uniform", (2, 5)))
    size = flat.space.size
    expected = flat.model_probability * stats.betabinom.pmf(size, 4, 2, 5) / special.comb(4, size)
    np.testing.assert_allclose(sized.model_probability, expected / expected.sum())


def test_effective_rows_undo_duplicated_rows():
    X, y, _ = problem(6)
    once, thrice = bayesbed.average(X, y), bayesbed.average(np.tile(X, (3, 1)), np.tile(y, 3), effective_rows=len(y))
    np.testing.assert_allclose(thrice.predict(X).quantile(0.9), once.predict(X).quantile(0.9))


@given(st.integers(0, 10**6), st.sampled_from([1, "bric", "eb", "hyper-g", "zellner-siow"]), st.floats(1e-3, 1e4))
def test_the_answer_ignores_units_and_the_order_of_members(seed, g, unit):
    X, y, _ = problem(seed, members=4)
    plain, changed = bayesbed.average(X, y, g), bayesbed.average(unit * X[:, ::-1] + 100, unit * y, g)
    np.testing.assert_allclose(changed.inclusion[::-1], plain.inclusion, atol=1e-7)
    np.testing.assert_allclose(changed.coef_mean[::-1], plain.coef_mean, atol=1e-6)


def test_draws_density_and_quantiles_describe_one_distribution():
    X, y, _ = problem(7, members=3)
    post = bayesbed.average(X, y)
    new, sample = post.predict(X[:2]), post.sample(40_000, seed=0)
    draws = new.draws(40_000, seed=0)
    np.testing.assert_allclose((draws < new.quantile(0.9)).mean(0), 0.9, atol=0.006)
    np.testing.assert_allclose(np.exp(new.logpdf(2.0)), (new.cdf(2.001) - new.cdf(1.999)) / 0.002, rtol=1e-4)
    np.testing.assert_allclose(
        [sample["coef"].mean(0), sample["coef"].std(0)], [post.coef_mean, post.coef_sd], atol=0.006
    )
    g = post.g_posterior()
    assert sample["log_g"].mean() == pytest.approx(g["log_g"] @ g["probability"], abs=0.03)


def test_identical_and_constant_members():
    X, y, _ = problem(8, n=40)
    twins = bayesbed.average(np.c_[X[:, 0], X[:, 0], np.full(40, 0.1)], y, g="n")
    alone = bayesbed.average(X[:, :1], y, g="n")
    assert twins.excluded_models == 5
    np.testing.assert_allclose(twins.inclusion, [0.5, 0.5, 0], atol=1e-6)
    np.testing.assert_allclose(twins.coef_mean, [*[alone.coef_mean[0] / 2] * 2, 0], atol=1e-6)


def test_more_members_than_rows_keeps_the_models_that_fit():
    X, y, _ = problem(9, n=6, members=8)
    post = bayesbed.average(X, y)
    assert post.model_probability[post.space.size > 3].sum() == 0
    assert np.isfinite(post.predict(X).quantile([0.1, 0.9])).all()


def test_new_columns_are_matched_by_name():
    X, y, _ = problem(10)
    frame = pd.DataFrame(X, columns=["a", "b"])
    post = bayesbed.average(frame, y)
    np.testing.assert_allclose(post.predict(frame[["b", "a"]]).mean, post.predict(X).mean, rtol=1e-12)


X, Y, _ = problem(11, n=40, members=23)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y), {}, "at most 22 members"),
        ((X[:, :13], Y), {"meta": "pymc"}, "at most 12 members"),
        ((X[:, :2], np.r_[np.nan, Y[1:]]), {}, "missing"),
        ((X[:, :2], Y[1:]), {}, "length 40"),
        ((X[:3, :2], Y[:3]), {}, "at least 4 rows"),
        ((X[:, :2], np.full(40, 0.1)), {}, "constant"),
        ((X[:, :2], X[:, 0]), {}, "exactly"),
        ((X[:, :2], Y), {"g": -1}, "positive number"),
        ((X[:, :2], Y), {"g": "eb", "meta": "pymc"}, "cannot be sampled"),
        ((X[:, :2], Y), {"noise": "student-t"}, "meta='pymc'"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(InputError, match=message):
        bayesbed.average(*arguments, **options)


@pytest.mark.parametrize("meta", ["analytic", "pymc"])
def test_the_model_is_an_ordinary_one(meta):
    import pymc as pm

    X, y, weights = problem(12, members=3)
    post = bayesbed.average(X, y, meta=meta, weights=weights)
    tree = post.to_datatree().isel(draw=slice(25), missing_dims="ignore").copy()
    options = {"model": post.model, "progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    likelihood = pm.compute_log_likelihood(tree, extend_inferencedata=False, **options)
    np.testing.assert_allclose(likelihood["y"], tree["log_likelihood"]["y"], atol=1e-8)
    prior = pm.stats.compute_log_prior(tree, extend_inferencedata=False, **options)
    np.testing.assert_allclose(prior["g"], stats.lomax.logpdf(tree["posterior"]["g"], 0.5))
    new = {"forecast": X[:2] + 5, "weight": np.ones(2), "outcome": np.zeros(2)}
    pm.set_data(new, model=post.model, coords={"row": [0, 1]})
    drawn = pm.sample_posterior_predictive(tree, random_seed=0, **options)["posterior_predictive"]["y"]
    np.testing.assert_allclose(drawn.mean(["chain", "draw"]), post.predict(X[:2] + 5).mean, atol=0.4)
    assert "sigma" not in [variable.name for variable in pm.do(post.model, {"sigma": 1.0}).free_RVs]
    assert "coef -> y" in pm.model_to_graphviz(post.model).source
