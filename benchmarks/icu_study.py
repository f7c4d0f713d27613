"""The ICU study on California's counties, one day ahead, beside its variants and the default.

    python benchmarks/icu_study.py [VARIANT ...] [--span validation|test] [--data FILE] [--out results/icu]

FILE has a date, a site and the ICU patients for each county and day. Each span is a backtest from its first origin.
What the paper leaves open is settled on `validation`, which ends where `test` begins. Each variant's scores are
kept in OUT, and are not computed again.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

import bayesbed

SPANS = {"validation": ("2021-01-13", "2021-03-06"), "test": ("2021-03-06", "2021-05-31")}
LSTM = {"networks.kinds": ["lstm"]}
ANCHORED = {"windows": {"scaling": "anchored", "single_site_scaling": "same", "strategy": "direct"}}
NO_REFIT = LSTM | {"split.refit": False}
VARIANTS: dict[str, dict[str, Any]] = {
    "icu-study": {},
    "input-mask": NO_REFIT | {"networks.dropout_on": ["input", "recurrent", "output"]},
    "no-refit": NO_REFIT,
    "anchored": NO_REFIT | ANCHORED,
    "default": {},
}
LARGEST = 4  # errors, whose share of the counties' summed RMSE is shown


def scores(data: pd.DataFrame, span: str, variant: str, folder: Path) -> pd.DataFrame:
    """By model and county."""
    if not (folder / "scores.csv").exists():
        first_origin, end = SPANS[span]
        options = {"spec": "default" if variant == "default" else "icu-study", "settings": VARIANTS[variant]}
        bayesbed.backtest(data[data["date"] <= end], train_end=first_origin, horizon=1, out=folder, **options)
    shown = "^forecast$" if variant == "default" else ", dropout|last-value"
    return pd.read_csv(folder / "scores.csv").query("model.str.contains(@shown)", local_dict={"shown": shown})


def over_counties(table: pd.DataFrame) -> pd.Series:
    rmse = table.set_index("site")["rmse"]
    errors = {"mean_rmse": rmse.mean(), "median_rmse": rmse.median(), "los_angeles": rmse.get("Los Angeles")}
    errors["largest_share"] = rmse.nlargest(LARGEST).sum() / rmse.sum()
    return pd.concat([pd.Series(errors), table[["wis", "coverage_95", "width_95"]].mean()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("variants", nargs="*", choices=VARIANTS, metavar="VARIANT", help=", ".join(VARIANTS))
    parser.add_argument("--span", choices=SPANS, default="test")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/bench/california-icu.csv")
    parser.add_argument("--out", type=Path, default=Path("results/icu"))
    arguments = parser.parse_args()
    if not arguments.data.exists():
        parser.error(f"there is no {arguments.data}; name the counties' file with --data")
    data = bayesbed.read(arguments.data)
    for variant in arguments.variants or VARIANTS:
        with bayesbed.show_progress():
            table = scores(data, arguments.span, variant, arguments.out / arguments.span / variant)
        summary = table.groupby("model", sort=False).apply(over_counties)
        print(f"\n{variant}, {table['site'].nunique()} counties\n{summary.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
