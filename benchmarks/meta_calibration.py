"""Simulation-based calibration of the meta-model (Talts et al. 2018). All data here is simulated.

    python -m benchmarks.meta_calibration [--replicates 150]

Every parameter is drawn from its prior, and outcomes from them, in NumPy and straight from the model's definition.
If a posterior is right, the rank of each true value among its draws is uniform.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import softmax

import bayesbed
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.shares import Shares, leeway, log_model_prior, prior_shares
from bayesbed.bma.metamodel.evidence import Evidence
from bayesbed.bma.metamodel.mode import whitened
from bayesbed.bma.metamodel.observations import Observations
from bayesbed.bma.metamodel.parameters import NORMAL, PRIORS, SHARED, STATED, USUAL, FractionPrior, NormalPrior
from bayesbed.bma.metamodel.replicas import simulate
from bayesbed.bma.record import Record
from bayesbed.bma.sampling.environment import sampler_environment
from benchmarks.calibration import DRAWS, ranks, uniformity

WARM_UP, THIN = 100, 2
HYPER_G = Prior("hyper-g")
EXACT = USUAL | NORMAL | {"skew": 0.0} | dict.fromkeys(SHARED, 0.0)  # where the closed form is exact


def from_prior(prior: NormalPrior | FractionPrior, rng: np.random.Generator) -> float:
    return prior.value(rng.normal()) if isinstance(prior, NormalPrior) else prior.of_fraction(rng.beta(1, prior.b))


@dataclass(frozen=True)
class Design:
    """Three members' forecasts of six wards, from a fit."""

    record: Record
    observations: Observations

    @classmethod
    def simulated(cls) -> "Design":
        members = {"pool.members": ["structural", "ridge", "seasonal-last-value"]}
        run = bayesbed.fit(bayesbed.example("icu"), spec="instant", settings=members, horizon=3, until="2022-03-31")
        record = run.forecaster.held_out_record
        return cls(record, Evidence.of(record, len(run.panel), HYPER_G).observations)

    def problem(self, y: np.ndarray, noise: dict[str, float] = EXACT) -> Problem:
        return whitened(replace(self.observations, y=y), noise, self.record.names, self.record.shares[None])

    def draw(self, rng: np.random.Generator, fixed: dict[str, float]) -> tuple[np.ndarray, dict[str, float]]:
        """Outcomes, and the true parameters."""
        noise = {name: from_prior(prior, rng) for name, prior in PRIORS.items()} | fixed
        families = self.record.families
        subsets = (np.arange(1, 2 ** len(families))[:, None] >> np.arange(len(families))) & 1 == 1
        held = rng.choice(subsets, p=softmax(log_model_prior(subsets, families, HYPER_G)))
        g = HYPER_G.draw_g(rng, 1, 1)[0]
        gram = self.problem(self.observations.y).gram[:-1, :-1][np.ix_(held, held)]
        coef = prior_shares(held[None], families)[0]
        precision = gram / g + np.diag(leeway(coef[None], families)[0, held] ** -2)
        coef[held] = rng.multivariate_normal(coef[held], np.linalg.inv(precision))
        truth = {name: value for name, value in noise.items() if name not in fixed} | {"shrinkage": g / (1 + g)}
        truth |= {f"coef {member}": weight for member, weight in enumerate(coef)}
        return simulate(self.observations, noise, coef, rng), truth

    def closed_form_ranks(self, replicates: int, assumed: dict[str, float] | None = None) -> pd.DataFrame:
        """Of the weights, given normal noise with known parameters."""
        rng = np.random.default_rng(0)
        rows = []
        for _ in range(replicates):
            y, truth = self.draw(rng, EXACT)
            shares = Shares.solve(self.problem(y, EXACT | (assumed or {})), HYPER_G, self.record.families)
            weights = {name: value for name, value in truth.items() if name.startswith("coef")}
            rows.append(ranks(shares.sample(DRAWS, rng), weights, rng))
        return pd.DataFrame(rows)

    def nuts_ranks(self, replicates: int) -> pd.DataFrame:
        """Of every parameter of the whole model. One model serves all outcomes, so its z is not centred on any."""
        rng = np.random.default_rng(1)
        rows = []
        with sampler_environment():
            import jax

            from bayesbed.bma.metamodel.pymc_model import build_model
            from bayesbed.bma.sampling.nuts import Effort, Length, Sampler

            problem = self.problem(np.tensordot(self.record.shares, self.observations.X, 1))
            model = build_model(self.record, self.observations, problem, HYPER_G, STATED, {})
            sampler = Sampler(model)
            names = [*PRIORS, "shrinkage", "coef"]
            graphs = model.replace_rvs_by_values([model[name] for name in names])
            evaluate = jax.jit(jax.vmap(sampler.function(graphs), (0, 0, None)))
            for seed in range(replicates):
                y, truth = self.draw(rng, STATED)
                data = sampler.data(outcome=y)
                draws = sampler.sample(Length(DRAWS, WARM_UP, 1), Effort(0.93, THIN), seed, data)
                values = jax.device_get(evaluate(draws.points[0], draws.subsets[0], data))
                rows.append(ranks(dict(zip(names, values, strict=True)), truth, rng))
        return pd.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=150, help="for NUTS; the closed form gets ten times as many")
    count = parser.parse_args().replicates
    design = Design.simulated()
    results = {"closed form": design.closed_form_ranks(10 * count), "NUTS": design.nuts_ranks(count)}
    print(pd.DataFrame({name: uniformity(table) for name, table in results.items()}).round(3).to_string())
