"""Simulation-based calibration of the meta-model (Talts et al. 2018). All data here is simulated.

    python -m benchmarks.meta_calibration [--replicates 150]

Every parameter is drawn from its prior, and outcomes from them, in NumPy and straight from the model's definition.
If a posterior is right, the rank of each true value among its draws is uniform.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import bayesbed
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.shares import Shares, prior_shares
from bayesbed.bma.metamodel.mode import noise_of, whitened
from bayesbed.bma.metamodel.noise import NORMAL_NU, PRIORS, NormalPrior
from bayesbed.bma.metamodel.observations import Observations
from bayesbed.bma.record import Record
from bayesbed.bma.sampling.environment import sampler_environment
from benchmarks.calibration import DRAWS, ranks, uniformity

WARM_UP, THIN = 60, 2
HYPER_G = Prior("hyper-g")


def from_prior(prior: NormalPrior, rng: np.random.Generator) -> float:
    value = float(prior.value(rng.normal(prior.mean, prior.sd)))
    return value if prior.least is None or value >= prior.least else from_prior(prior, rng)


@dataclass(frozen=True)
class Design:
    """Three members' forecasts of six wards, from a fit."""

    record: Record
    observations: Observations

    @classmethod
    def simulated(cls) -> "Design":
        members = {"pool.members": ["structural", "ridge", "seasonal-last-value"]}
        run = bayesbed.fit(bayesbed.example("icu"), spec="instant", settings=members, horizon=3, until="2022-03-31")
        record = run.forecaster.record
        return cls(record, Observations.of(record, len(run.panel), len(run.panel)))

    def draw(self, rng: np.random.Generator, fixed: dict[str, float]) -> tuple[np.ndarray, dict[str, float]]:
        """Outcomes, and the true parameters."""
        truth = {name: from_prior(prior, rng) for name, prior in PRIORS.items()} | fixed
        noise = noise_of(self.observations, truth)
        members, windows, horizon = self.observations.X.shape
        held = (rng.integers(1, 2**members) >> np.arange(members)) & 1 == 1
        columns = noise.whiten(self.observations.X).reshape(members, -1)
        g = 1 / (1 / HYPER_G.draw_g(rng, windows, 1)[0] + 16 / np.sum((self.record.shares @ columns) ** 2))
        columns = columns[held]
        coef = prior_shares(held[None], self.record.families)[0]
        coef[held] = rng.multivariate_normal(coef[held], g * np.linalg.inv(columns @ columns.T))
        shocks = rng.normal(size=(windows, horizon)) / np.sqrt(rng.chisquare(truth["nu"], (windows, 1)) / truth["nu"])
        truth |= {"shrinkage": g / (1 + g), **{f"coef {member}": own for member, own in enumerate(coef)}}
        return np.tensordot(coef, self.observations.X, 1) + noise.colour(shocks), truth

    def closed_form_ranks(self, replicates: int, assumed: dict[str, float] | None = None) -> pd.DataFrame:
        """Of the weights, given normal noise with known parameters, where the closed form is exact."""
        rng = np.random.default_rng(0)
        rows = []
        for _ in range(replicates):
            y, truth = self.draw(rng, {"nu": NORMAL_NU})
            noise = truth | (assumed or {})
            problem = whitened(replace(self.observations, y=y), noise, self.record.names, self.record.shares)
            draws = Shares.solve(problem, HYPER_G, self.record.families).sample(DRAWS, rng)
            rows.append(ranks(draws, {name: own for name, own in truth.items() if name.startswith("coef")}, rng))
        return pd.DataFrame(rows)

    def nuts_ranks(self, replicates: int) -> pd.DataFrame:
        """Of every parameter of the whole model."""
        rng = np.random.default_rng(1)
        rows = []
        with sampler_environment():
            import jax

            from bayesbed.bma.metamodel.pymc_model import build_model
            from bayesbed.bma.sampling.nuts import Effort, Length, Sampler

            model = build_model(self.record, self.observations, HYPER_G, {}, {})
            sampler = Sampler(model)
            names = [*PRIORS, "shrinkage", "coef"]
            graphs = model.replace_rvs_by_values([model[name] for name in names])
            evaluate = jax.jit(jax.vmap(sampler.function(graphs), (0, 0, None)))
            for seed in range(replicates):
                y, truth = self.draw(rng, {})
                data = sampler.data(outcome=y)
                draws = sampler.sample(Length(DRAWS, WARM_UP, 1), Effort(0.8, THIN), seed, data)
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
