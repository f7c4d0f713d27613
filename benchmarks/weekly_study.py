"""The weekly study on the simulated hospital and on one real series, beside the default on the same split.

    python benchmarks/weekly_study.py [--data FILE] [--whole-grid] [--out results/weekly]

A GPU runs the whole grid. A CPU runs PART of it unless --whole-grid is given.
"""

import argparse
from pathlib import Path

import pandas as pd

import bayesbed
from bayesbed.networks.device import platform

PART = {
    "search.units": [32],
    "search.batch_size": [32],
    "search.learning_rate": [0.001, 0.01],
    "search.dropout": [0.0, 0.2],
    "search.draws": 3,
    "search.repeats": 2,
}
COLUMNS = ["rmse", "mae", "mape", "coverage_95", "width_95"]


def default_on_the_same_split(data: pd.DataFrame, study: bayesbed.Run) -> pd.DataFrame:
    """The default is given the training and validation spans, and forecasts one step from the same origins."""
    end = study.panel.dates()[study.spans.validation - 1]
    scores = bayesbed.backtest(data, train_end=end, horizon=1).scores
    return scores[scores["model"] == "forecast"].assign(model="default specification")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/bench/thuringia-icu.csv")
    parser.add_argument("--whole-grid", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("results/weekly"))
    arguments = parser.parse_args()
    series = {"simulated": bayesbed.example()}
    if arguments.data.exists():
        series[arguments.data.stem] = bayesbed.read(arguments.data)
    else:
        print(f"Skipped the real series: there is no {arguments.data}.")
    settings = {} if arguments.whole_grid or platform() != "cpu" else PART
    for name, data in series.items():
        with bayesbed.show_progress():
            run = bayesbed.fit(data, spec="weekly-study", settings=settings, out=arguments.out / name, overwrite=True)
            scores = pd.concat([run.tables["site_scores"], default_on_the_same_split(data, run)]).set_index("model")
        print(f"\n{name}, test span, {len(run.tables['trials'])} trials\n{scores[COLUMNS].round(3).to_string()}")
        for table in ("g_choices", "transforms"):
            print(run.tables[table].round(4).to_string(index=False))
