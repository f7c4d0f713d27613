"""A forecast hub's season, with its teams as members.

    python -m benchmarks.hub [--hub FOLDER] [--alone]

Each round is forecast from the data as it stood at the deadline, with the teams' rows up to that round. A score is
the summed weighted interval score over the hub baseline's, on the cells that both have. FOLDER holds teams.parquet,
hub-ensembles.parquet, vintages.parquet and truth.parquet.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayesbed

FOLDER = Path(__file__).parents[2] / "shared" / "hub"
BASELINE, OURS = "FluSight-baseline", "bayesbed"
CELL = ["reference_date", "location", "target_end_date"]
HORIZON = 4
DEADLINE = pd.Timedelta(days=3)  # before the reference date
MOST_CELLS = 0.75  # a model with a smaller share of them is not ranked


def our_rows(vintages: pd.DataFrame, teams: pd.DataFrame | None) -> pd.DataFrame:
    rounds = []
    for as_of, rows in vintages.groupby("as_of"):
        reference = as_of + DEADLINE
        filed = None if teams is None else teams[teams["reference_date"] <= reference]
        forecast = bayesbed.forecast(rows.drop(columns="as_of"), horizon=HORIZON, forecasts=filed)
        rounds.append(forecast.hubverse(reference_date=reference))
    return pd.concat(rounds).assign(model_id=OURS)


def scores(rows: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """For each model: its relative score, and the share of the baseline's cells that it has."""
    rows = rows.merge(truth, left_on=["location", "target_end_date"], right_on=["site", "date"])
    error, level = rows["occupied"] - rows["value"], rows["output_type_id"].astype(float)
    pinball = rows.assign(loss=np.maximum(level * error, (level - 1) * error))
    cells = pinball.groupby([*CELL, "model_id"])["loss"].mean().unstack().dropna(subset=BASELINE)
    relative = cells.sum() / cells.notna().mul(cells[BASELINE], axis=0).sum()
    return pd.DataFrame({"score": relative, "share": cells.notna().mean()}).sort_values("score")


def main() -> None:
    warnings.simplefilter("ignore", bayesbed.BayesbedWarning)  # a past season's data is stale by now
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hub", type=Path, default=FOLDER)
    parser.add_argument("--alone", action="store_true", help="without the teams as members")
    arguments = parser.parse_args()
    if not arguments.hub.is_dir():
        sys.exit(f"Skipped: the season is not in {arguments.hub}. Name its folder with --hub.")
    names = ("teams", "hub-ensembles", "vintages", "truth")
    teams, ensembles, vintages, truth = (pd.read_parquet(arguments.hub / f"{name}.parquet") for name in names)
    ours = our_rows(vintages, None if arguments.alone else teams)
    table = scores(pd.concat([ours, ensembles, teams]), truth)
    table = table[table["share"] > MOST_CELLS]
    shown = table.index.isin([OURS, *ensembles["model_id"].unique(), *table.index[:5]])
    print(table[shown].round(3).to_string())


if __name__ == "__main__":
    main()
