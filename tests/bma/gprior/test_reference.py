"""Both engines against values computed at 40 digits."""

import arviz_stats as azs
import numpy as np
import pytest

import bayesbed

DATA = ["bma_hald", "bma_combo_n15", "bma_combo_n120", "bma_combo_n800"]
CASES = {
    "g1": 1,
    "uip": "n",
    "ric": "k2",
    "bric": "bric",
    "eb_local": "eb",
    "hyper_g": "hyper-g",
    "hyper_g_n": "hyper-g/n",
    "zellner_siow": "zellner-siow",
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", DATA)
def test_closed_form_meets_every_tolerance(reference, name, case):
    data = reference(name)
    inputs = data["inputs"]
    post = bayesbed.average(inputs["X"], inputs["y"], g=CASES[case])
    new = post.predict(inputs["X_new"])
    got = {
        "r2": 1 - post.space.unexplained,
        "log_bf": post.log_bf,
        "post_prob": post.model_probability,
        "inclusion_prob": post.inclusion,
        "pred_mean": new.mean,
        "pred_sd": new.sd,
        "fit_sd": new.fit_sd,
        "pred_q025": new.quantile(0.025),
        "pred_q975": new.quantile(0.975),
        "pred_log_density": new.logpdf(inputs["y_new"]),
    }
    wanted = data["cases"][case]["exact"] | {"r2": data["models"]["r2"]}
    for field, tolerance in data["tolerances"].items():
        value = got[field] if field in got else getattr(post, field)
        np.testing.assert_allclose(value, np.array(wanted[field], float), **tolerance, err_msg=field)


@pytest.mark.parametrize(("name", "case"), list(zip(DATA, ["hyper_g", "zellner_siow", "g1", "hyper_g_n"], strict=True)))
def test_nuts_agrees_within_monte_carlo_error(reference, name, case):
    """One prior on each data set; benchmarks/nuts_reference.py runs every pair."""
    data = reference(name)
    inputs, exact = data["inputs"], data["cases"][case]["exact"]
    post = bayesbed.average(inputs["X"], inputs["y"], g=CASES[case], meta="pymc")
    assert post.convergence.divergences == 0
    assert post.convergence.rhat < 1.01
    assert post.convergence.ess > 1000
    assert (np.abs(post.coef_mean - exact["coef_mean"]) < 4 * azs.mcse(post.draws["coef"])).all()
    np.testing.assert_allclose(post.inclusion, exact["inclusion_prob"], atol=0.01)
    new = post.predict(inputs["X_new"])
    assert (np.abs(new.quantile(0.975) - exact["pred_q975"]) < 0.2 * np.array(exact["pred_sd"])).all()
    np.testing.assert_allclose(new.sd, exact["pred_sd"], rtol=0.08)
