"""Simulation-based calibration of `bayesbed.average`'s two engines (Talts et al. 2018). All data here is simulated.

    python benchmarks/calibration.py [--replicates 400]

Parameters are drawn from the prior and data from them. If the posterior is right, the rank of each true
value among its draws is uniform. The priors on the intercept and σ are improper, so both are held fixed;
the model is invariant to them, which keeps the ranks uniform, σ's included.
"""

import argparse

import jax
import numpy as np
import pandas as pd
from scipy import stats

import bayesbed
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.spaces import Space
from bayesbed.bma.sampling.environment import sampler_environment

ROWS, MEMBERS, DRAWS = 20, 3, 99
WARM_UP, THIN = 400, 5
SIGMA, INTERCEPT = 2.0, 50.0
X = np.random.default_rng(0).normal(size=(ROWS, MEMBERS)) + np.random.default_rng(1).normal(size=(ROWS, 1))


def simulate(g: float | str, rng: np.random.Generator) -> tuple[np.ndarray, dict[str, float]]:
    """An outcome and the true parameters, straight from the definition of the g-prior."""
    value = Prior(g).draw_g(rng, ROWS, 1)[0] if isinstance(g, str) else g
    held, centred, coef = rng.random(MEMBERS) < 0.5, X - X.mean(0), np.zeros(MEMBERS)
    root = np.linalg.cholesky(np.linalg.inv(centred[:, held].T @ centred[:, held]))
    coef[held] = np.sqrt(value) * SIGMA * root @ rng.standard_normal(held.sum())
    truth = {"intercept": INTERCEPT, "sigma": SIGMA, **{f"coef {j}": c for j, c in enumerate(coef)}}
    truth |= {"log_g": np.log(value)} if isinstance(g, str) else {}
    return INTERCEPT + centred @ coef + rng.normal(0, SIGMA, ROWS), truth


def ranks(draws: dict[str, np.ndarray], truth: dict[str, float], rng: np.random.Generator) -> dict[str, float]:
    """On (0, 1), with ties broken at random: an excluded coefficient is exactly zero."""
    draws = draws | {f"coef {j}": column for j, column in enumerate(draws["coef"].T)}
    return {
        name: ((draws[name] < value).sum() + rng.random() * ((draws[name] == value).sum() + 1)) / (len(draws[name]) + 1)
        for name, value in truth.items()
    }


def closed_form_ranks(g: float | str, replicates: int, assumed: float | None = None) -> pd.DataFrame:
    rng, rows = np.random.default_rng(0), []
    for seed in range(replicates):
        y, truth = simulate(g, rng)
        rows.append(ranks(bayesbed.average(X, y, assumed or g).sample(DRAWS, seed), truth, rng))
    return pd.DataFrame(rows)


def nuts_ranks(g: float | str, replicates: int) -> pd.DataFrame:
    """The PyMC model's density is compiled once, with its data as arguments, and sampled for all replicates at once."""
    rng = np.random.default_rng(1)
    outcomes, truths = zip(*(simulate(g, rng) for _ in range(replicates)), strict=True)
    with sampler_environment():
        from numpyro.infer.hmc import hmc
        from pymc.sampling.jax import get_jaxified_graph
        from pytensor.graph import clone_replace

        from bayesbed.bma.gprior.collapsed import collapsed_model

        data = []
        for y in outcomes:
            problem = Problem.build(X, y)
            model = collapsed_model(problem, Prior(g), Space.of(problem, Prior(g)), "normal", {})
            data.append([variable.get_value() for variable in model.data_vars])
        names = [name for name in ("intercept", "sigma", "coef", "log_g") if name in model]
        slots = {variable: variable.type() for variable in model.data_vars}
        graphs = clone_replace([model.logp(), *model.replace_rvs_by_values([model[name] for name in names])], slots)
        evaluate = get_jaxified_graph([*model.value_vars, *slots.values()], graphs)
        start = [np.zeros(MEMBERS if variable.ndim else ()) for variable in model.value_vars]

        def chain(key: jax.Array, values: list[jax.Array]) -> list[jax.Array]:
            begin, advance = hmc(lambda point: -evaluate(*point, *values)[0])
            state = begin(start, WARM_UP, target_accept_prob=0.9, rng_key=key)
            points = jax.lax.scan(lambda now, _: (advance(now), now.z), state, length=WARM_UP + THIN * DRAWS)[1]
            return jax.vmap(lambda point: evaluate(*point, *values)[1:])([part[WARM_UP::THIN] for part in points])

        keys = jax.random.split(jax.random.key(0), replicates)
        draws = jax.device_get(jax.jit(jax.vmap(chain))(keys, [np.array(part) for part in zip(*data, strict=True)]))
    return pd.DataFrame(
        [
            ranks({name: values[i] for name, values in zip(names, draws, strict=True)}, truth, rng)
            for i, truth in enumerate(truths)
        ]
    )


def uniformity(table: pd.DataFrame) -> pd.Series:
    """Kolmogorov-Smirnov p-values."""
    return table.apply(lambda column: stats.kstest(column, "uniform").pvalue)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=400, help="for NUTS; the closed form gets ten times as many")
    count = parser.parse_args().replicates
    results = {}
    for g in (4.0, "hyper-g", "zellner-siow"):
        results["closed form", g] = uniformity(closed_form_ranks(g, 10 * count))
        results["NUTS", g] = uniformity(nuts_ranks(g, count))
    print(pd.DataFrame(results).T.round(3).to_string())
