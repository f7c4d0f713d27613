"""Who will be full, on the tasks with a capacity, by the tasks' own scorer.

python -m benchmarks.beds [--spec instant] [--development] [--only TASK ...]
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import bayesbed
from benchmarks import tasks

PATHS = 500


def informed_forecasts(task: tasks.Task, spec: str, horizon: int | None = None) -> list[bayesbed.Forecast]:
    when = {"train_end": task.train_end, "every": task.every, "horizon": horizon or task.horizon}
    origins = task.panel().dates(task.origins)
    issued = bayesbed.backtest(task.table(True), spec=spec, **when, **task.options).issued
    return [forecast for forecast in issued if forecast.origin in origins]


def pressure(task: tasks.Task, spec: str) -> dict[str, float]:
    drawn = [
        forecast.distribution.joint(forecast.distribution.path_count) for forecast in informed_forecasts(task, spec)
    ]
    patients = np.stack([joint.patients[..., :PATHS] for joint in drawn], axis=1).astype(float)
    beds = np.stack([np.broadcast_to(joint.beds, joint.patients.shape)[..., :PATHS] for joint in drawn], axis=1)
    scored = task.for_scorer()
    capacity = pd.DataFrame(task.panel(informed=True).extra("capacity", len(scored.panel)).T)
    return tasks.scorer(task.folder).score_pressure(replace(scored, capacity=capacity), patients, beds.astype(float))


def main() -> None:
    warnings.simplefilter("ignore", bayesbed.BayesbedWarning)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", default=())
    parser.add_argument("--spec", default="default")
    parser.add_argument("--development", action="store_true")
    arguments = parser.parse_args()
    rows = {}
    for task in (tasks.development if arguments.development else tasks.load)(tasks.FOLDER, arguments.only):
        if "capacity" in task.table(True):
            rows[task.name] = pressure(task, arguments.spec)
            print(task.name, rows[task.name], flush=True)
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3).to_string())


if __name__ == "__main__":
    main()
