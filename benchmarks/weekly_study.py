"""The weekly study's whole grid on one series, with random search and halving, beside the default on the same split.

    python benchmarks/weekly_study.py [--data FILE] [--repeats N] [--set KEY=VALUE] [--out results/weekly]

Without FILE it uses the simulated hospital. An interrupted search resumes, and a finished run is only read again.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import bayesbed
from bayesbed.cli.options import given

METHODS = ["random", "halving", "grid"]
COLUMNS = ["rmse", "mae", "mape", "coverage_95", "width_95"]


def default_on_the_same_split(data: pd.DataFrame, study: bayesbed.Run) -> pd.DataFrame:
    """The default is given the training and validation spans, and forecasts one step from the same origins."""
    end = study.panel.dates()[study.spans.validation - 1]
    scores = bayesbed.backtest(data, train_end=end, horizon=1).scores
    return scores[scores["model"] == "forecast"].assign(model="default specification")


def by_method(run: bayesbed.Run) -> pd.DataFrame:
    """What each search cost, and its winners' RMSE as a geometric mean over the networks."""
    trials = run.tables["trials"]
    table = trials.groupby("method", sort=False).agg(
        trials=("seed", "size"), failed=("failed", "sum"), epochs=("epochs", "sum"), seconds=("seconds", "sum")
    )
    errors = run.tables["errors"].set_index(["span", "model"])["rmse"]
    for method in METHODS:
        suffix = "" if method == METHODS[-1] else f" ({method})"
        winners = [kind + suffix for kind in run.spec.networks.kinds]
        for span in ("validation", "test"):
            table.loc[method, f"winners, {span}"] = np.exp(np.log(errors[span][winners]).mean())
        table.loc[method, "average, test"] = errors["test", "forecast" + suffix]
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="FILE")
    parser.add_argument("--repeats", type=int, default=1, help="the paper has 10")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="change the specification")
    parser.add_argument("--out", type=Path, default=Path("results/weekly"))
    arguments = parser.parse_args()
    data = bayesbed.read(arguments.data) if arguments.data else bayesbed.example()
    settings = {"search.methods": METHODS, "search.repeats": arguments.repeats}
    settings |= given({"settings": arguments.set}).get("settings", {})
    with bayesbed.show_progress():
        if arguments.out.exists():
            print(f"Reading the finished run in {arguments.out}. Give another --out to train anew.")
            run = bayesbed.load(arguments.out)
        else:
            run = bayesbed.fit(data, spec="weekly-study", settings=settings, out=arguments.out)
        scores = pd.concat([run.tables["site_scores"], default_on_the_same_split(data, run)]).set_index("model")
    print(f"Test span{' (simulated data)' * run.panel.simulated}\n{scores[COLUMNS].round(3).to_string()}")
    print(by_method(run).round(3).to_string())
    print(run.tables["dm"].query("first == 'forecast'").round(3).to_string(index=False))
    for table in ("settings", "g_choices", "transforms"):
        print(run.tables[table].round(4).to_string(index=False))


if __name__ == "__main__":
    main()
