"""The ICU study on California's counties up to May 2021, beside the default on the same split.

    python benchmarks/icu_study.py [--data FILE] [--out results/icu]

County filter: the specification's limit of 10% missing, and a mean of at least one ICU patient in the
training span. Split: 70/15/15 in time order. Errors are means over counties, one day ahead, as in the paper.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from weekly_study import default_on_the_same_split

import bayesbed
from bayesbed.features.history import History
from bayesbed.features.windows import anchored_frame


def training_rmse(run: bayesbed.Run) -> pd.Series:
    history, origins = History(run.panel, False), np.arange(13, run.spans.training - 1)
    frame = anchored_frame(history, np.arange(len(run.panel.sites))[:, None], origins, 1)
    forecasts = frame.occupancy(run.pool.predict(history, origins).change[:, :, 0])
    errors = forecasts - run.panel.values[:, origins + 1, None]
    return pd.Series(np.sqrt(np.nanmean(errors**2, 1)).mean(0), run.pool.names)


def by_model(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.groupby("model", sort=False)[["rmse", "coverage_68", "coverage_95", "coverage_99", "width_95"]].mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data/california-counties.csv")
    parser.add_argument("--out", type=Path, default=Path("results/icu"))
    arguments = parser.parse_args()
    if not arguments.data.exists():
        sys.exit(f"Skipped: there is no {arguments.data}. Name California's county file with --data.")
    data = bayesbed.read(arguments.data, value="icu_covid_confirmed_patients").query("date <= '2021-05-31'")
    training = data[data["date"] <= data["date"].min() + 0.7 * (data["date"].max() - data["date"].min())]
    data = data[data["site"].map(training.groupby("site")["occupied"].mean()) >= 1]
    with bayesbed.show_progress():
        run = bayesbed.fit(data, spec="icu-study", horizon=1, out=arguments.out, overwrite=True)
        default = default_on_the_same_split(data[data["site"].isin(run.panel.sites)], run)
    dates = run.panel.dates()[[run.spans.validation, -1]].date
    print(f"{len(run.panel.sites)} counties in groups of {run.tables['groups'].groupby('group').size().tolist()}")
    print(f"Test span {dates[0]} to {dates[1]}, {run.tables['site_scores']['n'].max()} days")
    table = by_model(pd.concat([run.tables["site_scores"], default])).assign(training_rmse=training_rmse(run))
    print(table.round(3).to_string())
    print(run.tables["trials"].query("chosen").pivot_table("dropout", "kind", "group").to_string())
