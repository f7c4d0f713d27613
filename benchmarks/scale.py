"""Time and memory of the commands on simulated data, each as a whole process.

    python benchmarks/scale.py [SITESxYEARS ...]      default: 50x3 50x30 500x3 5000x3 20000x1

First it times `forecast` on one site, from a file and from a saved run, against importing the libraries that it needs.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

BAYESBED = (sys.executable, "-m", "bayesbed")


def measure(*command: object) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    began = time.perf_counter()
    process = subprocess.Popen([str(part) for part in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"Failed: {command}")
    return time.perf_counter() - began, usage.ru_maxrss / 2**20


def write_panel(path: Path, sites: int, years: int) -> None:
    rng, days = np.random.default_rng(0), pd.date_range(end="2025-12-31", periods=365 * years).strftime("%Y-%m-%d")
    with path.open("w") as file:
        file.write("date,site,occupied\n")
        for site in range(sites):
            wander = np.convolve(rng.normal(0, 0.03, len(days)), 0.95 ** np.arange(100), "same")
            beds = rng.poisson(rng.uniform(10, 400) * np.exp(wander))
            file.writelines(f"{day},{site} (simulated),{count}\n" for day, count in zip(days, beds, strict=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        data, run, out = (Path(scratch) / name for name in ("beds.csv", "run", "forecast.csv"))
        write_panel(data, 1, 3)
        measure(*BAYESBED, "fit", data, "--out", run)
        commands = [(*BAYESBED, "forecast", source, "--out", out) for source in (data, run)]
        commands.append((sys.executable, "-c", "import jax, flax, pandas"))
        seconds = np.median([[measure(*command)[0] for command in commands] for _ in range(5)], axis=0)
        print("forecast from a file {:.2f} s, from a run {:.2f} s; imports {:.2f} s".format(*seconds), flush=True)
        for size in sys.argv[1:] or ("50x3", "50x30", "500x3", "5000x3", "20000x1"):
            write_panel(data, *map(int, size.split("x")))
            fitted = measure(*BAYESBED, "fit", data, "--out", run, "--discard")
            issued = measure(*BAYESBED, "forecast", run, "--out", out)
            print(
                "{}: fit {:.0f} s, {:.1f} GB; forecast {:.1f} s, {:.1f} GB".format(size, *fitted, *issued), flush=True
            )
