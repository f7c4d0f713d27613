"""Backtests of the accuracy tasks, scored by the tasks' own scorer, beside Chronos-2.

    python -m benchmarks.accuracy [--spec instant] [--informed] [--development] [--only TASK ...] [--keep FILE.csv]

Develop with --development, whose cut-offs lie inside the training spans. --keep saves each task's row as it comes,
and a second run takes up from there.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesbed
from bayesbed.cli.options import given
from bayesbed.scoring.tables import BEST_MEMBER, FORECAST, PLAIN_MEAN
from benchmarks import tasks

PEER = "Chronos-2 joint"
PATHS = 500


def measure(task: tasks.Task, informed: bool, **options: Any) -> dict[str, float]:
    began = time.process_time()
    result = bayesbed.backtest(
        task.table(informed),
        train_end=task.train_end,
        every=task.every,
        horizon=task.horizon,
        **(task.options if informed else {}),
        **options,
    )
    seconds = time.process_time() - began
    panel = task.panel()
    origins = panel.dates(task.origins)
    issued = [forecast for forecast in result.issued if forecast.origin in origins]
    assert all(forecast.sites == panel.sites for forecast in issued)
    paths = np.stack([forecast.distribution.paths(PATHS) for forecast in issued], axis=1)
    relative = result.summary.set_index("model")["relative_wis"]
    return {
        **task.score(np.stack([forecast.quantiles for forecast in issued], axis=1)),
        **tasks.scorer(task.folder).score_paths(task.for_scorer(), paths),
        "over_plain_mean": relative[FORECAST] / relative[PLAIN_MEAN],
        "over_best_member": relative[FORECAST] / relative[BEST_MEMBER],
        **{name: relative[name] for name in issued[0].weights.index},
        "cpu_seconds": seconds,
    }


def with_means(table: pd.DataFrame) -> pd.DataFrame:
    """Geometric for scores and their ratios."""
    plain = table.columns.str.contains("coverage|risk|impossible|seconds")
    means = table.mean().where(plain, np.exp(np.log(table.loc[:, ~plain]).mean()))
    return pd.concat([table, means.to_frame("mean").T])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=Path, default=tasks.FOLDER)
    parser.add_argument("--only", nargs="+", default=())
    parser.add_argument("--spec", default="default")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    parser.add_argument("--informed", action="store_true", help="with all the columns, and the task's options")
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    kept = arguments.keep and arguments.keep.exists()
    rows = pd.read_csv(arguments.keep, index_col=0).to_dict("index") if kept else {}
    for task in (tasks.development if arguments.development else tasks.load)(arguments.tasks, arguments.only):
        if task.name not in rows:
            rows[task.name] = measure(
                task, arguments.informed, spec=arguments.spec, **given({"settings": arguments.set})
            )
        if arguments.keep:
            pd.DataFrame(rows).T.to_csv(arguments.keep)
    table = pd.DataFrame(rows).T
    if not arguments.development:
        peers = pd.read_csv(arguments.tasks / "peers.csv", index_col="task").query("peer == @PEER")
        table.insert(1, "over_chronos", table["relative_wis"] / peers["relative_wis"])
    print(with_means(table).round(3).to_string())


if __name__ == "__main__":
    main()
