"""CPU time of `bayesbed tidy` on simulated stays, against pandas merely parsing them. Each is a whole process.

python benchmarks/reading_speed.py [--stays N] [--repeats N] [--folder DIR] [FORM ...]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

TIMES = ["admitted", "discharged"]
DAY_FIRST = "%d/%m/%Y %H:%M"
# pandas is told the columns and the format of the times, and uses its quickest workbook reader.
PANDAS = {
    "iso.csv": f"read_csv(sys.argv[1], parse_dates={TIMES}, date_format='ISO8601')",
    "day-first.csv": f"read_csv(sys.argv[1], parse_dates={TIMES}, date_format='{DAY_FIRST}')",
    "workbook.xlsx": "read_excel(sys.argv[1], engine='calamine')",
}


def simulated_stays(count: int) -> pd.DataFrame:
    """Five years of admissions to 20 wards, timed to the second."""
    rng = np.random.default_rng(0)
    admitted = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 5 * 365 * 86400, count)), "s")
    discharged = admitted + pd.to_timedelta(rng.exponential(5 * 86400, count).astype(int), "s")
    columns = {
        "patient id": np.arange(count),
        "ward": rng.choice([f"Ward {number} (simulated)" for number in range(20)], count),
        "admitted": admitted,
        "discharged": discharged.where(discharged < admitted.max()),
    }
    return pd.DataFrame(columns)


def write(stays: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".xlsx":
        stays.to_excel(path, index=False)
    else:
        stays.to_csv(path, index=False, date_format=DAY_FIRST if path.name.endswith("day-first.csv") else None)


def cpu_seconds(*arguments: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", metavar="FORM", default=list(PANDAS), help=", ".join(PANDAS))
    parser.add_argument("--stays", type=int, default=500_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="Keep the files here, to use them again.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for form in given.forms:
            file = (given.folder or Path(scratch)) / f"{given.stays}-{form}"
            if not file.exists():
                write(simulated_stays(given.stays), file)
            commands = (("-m", "bayesbed", "tidy"), ("-c", f"import sys, pandas; pandas.{PANDAS[form]}"))
            seconds = [[cpu_seconds(*command, file) for command in commands] for _ in range(given.repeats)]
            ours, theirs = np.median(seconds, axis=0)
            print(f"{given.stays:,} stays, {form}: tidy {ours:.2f} s, pandas {theirs:.2f} s, ratio {ours / theirs:.2f}")
