"""Add your own PyMC model to the average, on the simulated intensive care units.

python examples/pymc_member.py
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayesbed

DRAWS = 200


class PooledAutoregression:
    """Each unit returns to its own level on the square-root scale. How fast it does so is pooled over the units."""

    name = "pooled autoregression"

    def fit(self, history: pd.DataFrame) -> dict[str, np.ndarray]:
        roots = np.sqrt(history.pivot(index="date", columns="site", values="occupied")).ffill().dropna()
        before, after = roots.to_numpy()[:-1], roots.to_numpy()[1:]
        with pm.Model(coords={"site": roots.columns}):
            level = pm.Normal("level", roots.mean().to_numpy(), 1, dims="site")
            usual = pm.Normal("usual", 2, 1)
            kept = pm.Deterministic("kept", pm.math.sigmoid(pm.Normal("logit", usual, 0.5, dims="site")), dims="site")
            noise = pm.HalfNormal("noise", 1, dims="site")
            pm.Normal("root", level + kept * (before - level), noise, observed=after)
            tree = pm.sample(DRAWS, tune=300, chains=1, random_seed=0, quiet=True)
        draws = {name: tree["posterior"][name].to_numpy()[0] for name in ("level", "kept", "noise")}
        return draws | {"sites": np.array(roots.columns, str)}

    def forecast(self, parameters: dict[str, np.ndarray], history: pd.DataFrame, future: pd.DataFrame) -> pd.DataFrame:
        """Samples of the posterior predictive, one for each draw."""
        level, kept, noise, sites = (parameters[name] for name in ("level", "kept", "noise", "sites"))
        root = np.sqrt(history.groupby("site")["occupied"].last().reindex(sites).to_numpy())
        rng = np.random.default_rng(len(history))
        dates = future["date"].unique()
        paths = []
        for _ in dates:
            root = rng.normal(level + kept * (root - level), noise)
            paths.append(root.clip(0) ** 2)
        keys = pd.MultiIndex.from_product([dates, range(DRAWS), sites], names=["date", "sample", "site"])
        return keys.to_frame(index=False).assign(value=np.ravel(paths))


with bayesbed.show_progress():
    run = bayesbed.fit(example="icu", spec="instant", members=[PooledAutoregression()])
print(run.tables["weights"])
print(run.tables["scores"][["model", "relative_wis"]])
