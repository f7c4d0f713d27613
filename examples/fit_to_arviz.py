"""From a fit to ArviZ plots, on the simulated hospital.

python examples/fit_to_arviz.py
"""

import arviz as az
import pymc as pm

import bayesbed

with bayesbed.show_progress():
    run = bayesbed.fit(meta="pymc")

tree = run.posterior
print(az.summary(tree, var_names=["coef", "sigma"]))
az.plot_forest(tree, var_names=["coef"], combined=True).savefig("weights-simulated.png")
az.plot_loo_pit(tree).savefig("loo-pit-simulated.png")

# The same regression with another prior on g. `changed.model` is an ordinary PyMC model.
problem = run.problem
changed = bayesbed.average(
    problem.X,
    problem.y,
    meta="pymc",
    intercept=False,
    prior_mean=problem.prior_mean,
    weights=problem.weights,
    effective_rows=problem.n,
    priors={"g": lambda name: pm.Gamma(name, 2, 4)},
)
print(changed.summary().set_axis(problem.names))
print(changed.model.free_RVs)
