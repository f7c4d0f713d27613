"""Add Chronos-2 to the average. It is no dependency of bayesbed, and downloads its weights when first used.

pip install chronos-forecasting
python examples/chronos_member.py [DATA]

Without DATA it uses the simulated psychiatric hospital.
"""

import sys

import numpy as np
import pandas as pd
from chronos import Chronos2Pipeline

import bayesbed

LEVELS = [0.1, 0.5, 0.9]
CONTEXT = 512  # periods


class Chronos:
    """Zero-shot, with all the sites as one multivariate series."""

    name = "Chronos-2"

    def __init__(self) -> None:
        self.pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2")

    def fit(self, history: pd.DataFrame) -> None:
        """There is nothing to learn."""

    def forecast(self, parameters: dict[str, np.ndarray], history: pd.DataFrame, future: pd.DataFrame) -> pd.DataFrame:
        table = history.pivot(index="site", columns="date", values="occupied").iloc[:, -CONTEXT:]
        dates = future["date"].unique()
        (quantiles,), _ = self.pipeline.predict_quantiles([table.to_numpy(copy=True)], len(dates), LEVELS)
        keys = pd.MultiIndex.from_product([table.index, dates, LEVELS], names=["site", "date", "quantile"])
        return keys.to_frame(index=False).assign(value=quantiles.numpy().ravel())


with bayesbed.show_progress():
    run = bayesbed.fit(*sys.argv[1:2], spec="instant", members=[Chronos()])
print(run.tables["weights"])
print(run.tables["scores"][["model", "relative_wis"]])
