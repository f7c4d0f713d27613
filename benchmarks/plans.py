"""What a plan would have cost, beside three rules of thumb: `python -m benchmarks.plans [--spec instant]`.

An open bed costs 1 a day, and a missing one RATIO. Each figure is the cost above that of perfect foresight, by site and
day. The patients are those that were counted, so demand that was turned away is not seen.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import bayesbed
from bayesbed.core.distribution import level
from bayesbed.planning.plan import Costs, plan_for
from benchmarks import tasks
from benchmarks.beds import informed_forecasts

NAMES = ("castile-wards", "england-winter-beds")
RATIOS = (3, 10)
MARGINS = np.arange(0, 0.3, 0.0025)  # as shares of the median
YEAR = 365


def regret(beds: np.ndarray, patients: np.ndarray, ratio: float) -> float:
    return float(np.nanmean(beds + ratio * np.maximum(patients - beds, 0) - patients))


def medians(forecasts: list[bayesbed.Forecast]) -> np.ndarray:
    return np.stack([level(forecast.quantiles, 0.5) for forecast in forecasts], axis=1)


def measure(name: str, spec: str) -> list[dict[str, object]]:
    (task,), (earlier,) = tasks.load(tasks.FOLDER, [name]), tasks.development(tasks.FOLDER, [name])
    forecasts, trial_medians = informed_forecasts(task, spec), medians(informed_forecasts(earlier, spec))
    values = task.panel().values
    patients, trial_patients = values[:, task.targets], earlier.panel().values[:, earlier.targets]
    last_year = [np.nanmax(values[:, max(origin - YEAR, 0) : origin + 1], axis=1) for origin in task.origins]
    rows = []
    for ratio in RATIOS:
        margin = min(MARGINS, key=lambda margin: regret(trial_medians * (1 + margin), trial_patients, ratio))
        costs = Costs(bed_cost=1, shortfall_cost=ratio)
        plans = [plan_for(replace(forecast, drawn={}), costs).table["beds"].to_numpy() for forecast in forecasts]
        choices = {
            "plan": np.stack([beds.reshape(len(values), -1) for beds in plans], axis=1),
            "today's beds": np.stack([forecast.capacity for forecast in forecasts], axis=1),
            "last year's peak": np.stack(last_year, axis=1)[..., None],
            "median and margin": medians(forecasts) * (1 + margin),
        }
        rows.append({"task": name, "ratio": ratio} | {key: regret(choices[key], patients, ratio) for key in choices})
    return rows


def main() -> None:
    warnings.simplefilter("ignore", bayesbed.BayesbedWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spec", default="default")
    spec = parser.parse_args().spec
    print(pd.DataFrame([row for name in NAMES for row in measure(name, spec)]).round(1).to_string(index=False))


if __name__ == "__main__":
    main()
