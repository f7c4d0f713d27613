"""Add your own model to the average, on the simulated hospital.

python examples/own_member.py
"""

import numpy as np
import pandas as pd

import bayesbed


class BackToTheMean:
    """Occupancy closes a fixed share of its distance from the long-run mean in each period."""

    name = "back to the mean"

    def fit(self, y: np.ndarray, season: int) -> np.ndarray:
        series = pd.Series(y)
        return np.array([series.mean(), series.autocorr()])

    def predict(self, parameters: np.ndarray, y: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
        mean, persistence = parameters
        latest = pd.Series(y).ffill().to_numpy()[origins]
        return mean + np.outer(latest - mean, persistence ** np.arange(1, horizon + 1))


with bayesbed.show_progress():
    bayesbed.fit(members=[BackToTheMean()], out="own-member-run", overwrite=True)

# A run holds numbers and no code, so the model is handed back when the run is opened.
run = bayesbed.load("own-member-run", members=[BackToTheMean()])
print(run.tables["weights"])
print(run.forecast().summary())
