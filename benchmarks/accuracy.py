"""The accuracy table, by the tasks' own scorer, with an ablation of the default's parts.

    python benchmarks/accuracy.py [--tasks FOLDER] [--seeds 3] [--no-ablation]

FOLDER holds tasks.csv, a CSV for each task, peers.csv and score.py. Ablations run with the first seed.
"""

import argparse
import importlib.util
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bayesbed.pipeline.weights import Weights

import bayesbed
from bayesbed.core.distribution import LEVELS
from bayesbed.pipeline.forecaster import Forecaster
from bayesbed.scoring.metrics import covered

RETRAINED = {"no simulated wards": {"windows.simulated": 0}}


def variants(run: bayesbed.Run, ablate: bool) -> Iterator[tuple[str, Forecaster, np.ndarray | None]]:
    """Changes that need no new training: a name, a forecaster, and weights to hold fixed, if any."""
    forecaster = run.forecaster
    evidence, members = forecaster.evidence, len(run.pool.averaged)
    validated = run.tables["scores"].set_index("model")["relative_wis"][list(run.pool.averaged)]
    yield "plain mean", forecaster, np.full(members, 1 / members)
    yield "member that validated best", forecaster, np.eye(members)[validated.argmin()]
    if not ablate:
        return
    yield "no refit", replace(run, pool=run.pool.before_refit()).forecaster, None
    for name, changed in {
        "ridge added": replace(evidence, names=(*evidence.names, "ridge")),
        "g = 1": replace(evidence, average=evidence.average.model_copy(update={"g": 1.0})),
        "no updates": replace(evidence, average=evidence.average.model_copy(update={"update": False})),
    }.items():
        weights = Weights.exact(changed, forecaster.learnt)
        yield name, replace(forecaster, evidence=changed, fitted=weights, exact=weights), None
    flat = evidence.record.opinions._replace(width=np.full(evidence.y.shape, np.nan))
    yield (
        "no learnt widths",
        replace(forecaster, evidence=replace(evidence, record=replace(evidence.record, opinions=flat))),
        None,
    )


def joint_coverage(issued: list[bayesbed.Forecast], truth: np.ndarray) -> dict[str, float]:
    """How often the paths' central intervals held the peak and the total over the horizon."""
    result = {}
    for name, reduce in (("peak", np.max), ("total", np.sum)):
        paths = np.stack([reduce(forecast.samples, 2) for forecast in issued], 1)
        for width in (80, 95):
            bounds = np.quantile(paths, [0.5 - width / 200, 0.5 + width / 200], axis=-1)
            result[f"{name}_{width}"] = np.nanmean(covered(reduce(truth, 2), *bounds))
    return result


def measure(scorer: Any, folder: Path, name: str, row: Any, seed: int, ablate: bool) -> Iterator[dict[str, Any]]:
    task, path = scorer.Task.load(name, folder), folder / f"{name}.csv"
    options = {"train_end": row.train_end, "horizon": int(row.horizon), "every": int(row.every), "seed": seed}

    def scored(variant: str, quantiles: list[np.ndarray]) -> dict[str, Any]:
        return {"variant": variant, "task": name, "seed": seed, **scorer.score(task, np.stack(quantiles, 1))}

    began = time.perf_counter()
    result = bayesbed.backtest(path, settings={"baselines.compare": ["ridge"] * ablate}, **options)
    extra = {"seconds": time.perf_counter() - began, **joint_coverage(result.issued, task.truth())}
    assert result.issued[0].sites == tuple(task.panel.columns)
    yield scored("bayesbed", [forecast.quantiles for forecast in result.issued]) | extra
    for variant, forecaster, fixed in variants(result.runs[0].updated(path), ablate):
        own = [forecaster.weights(origin) for origin in task.origins]
        own = own if fixed is None else [replace(weights, mean=fixed) for weights in own]
        yield scored(
            variant, [forecaster.averaged(*pair).quantiles(LEVELS) for pair in zip(task.origins, own, strict=True)]
        )
    for variant, settings in RETRAINED.items() if ablate else ():
        yield scored(variant, [f.quantiles for f in bayesbed.backtest(path, settings=settings, **options).issued])


def wis_table(results: pd.DataFrame) -> str:
    table = results.pivot_table("relative_wis", "variant", "task", sort=False)
    return table.assign(geometric_mean=np.exp(np.log(table).mean(axis=1))).round(4).to_string()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=Path, default=Path(__file__).parents[2] / "shared" / "bench")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-ablation", action="store_true")
    arguments = parser.parse_args()
    folder, rows = arguments.tasks, []
    if not (folder / "score.py").exists():
        sys.exit(f"Skipped: the tasks are not in {folder}. Name their folder with --tasks.")
    source = importlib.util.spec_from_file_location("score", folder / "score.py")
    scorer = sys.modules["score"] = importlib.util.module_from_spec(source)
    source.loader.exec_module(scorer)
    for seed in range(arguments.seeds):
        for name, row in pd.read_csv(folder / "tasks.csv", index_col="task").iterrows():
            for found in measure(scorer, folder, name, row, seed, seed == 0 and not arguments.no_ablation):
                rows.append(found)
                print(found, file=sys.stderr)
    results = pd.DataFrame(rows)
    seeded = results[results["variant"].isin(["bayesbed", "plain mean", "member that validated best"])]
    peers = pd.read_csv(folder / "peers.csv").rename(columns={"peer": "variant"})
    print(f"Relative WIS, mean of {arguments.seeds} seeds\n{wis_table(pd.concat([seeded, peers]))}\n")
    own = results[results["variant"] == "bayesbed"].drop(columns=["variant", "seed"])
    print(f"Coverage and time\n{own.groupby('task', sort=False).mean().T.round(3).to_string()}\n")
    print(f"Ablation, seed 0\n{wis_table(results[results['seed'] == 0])}")


if __name__ == "__main__":
    main()
