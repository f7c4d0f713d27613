"""Everything that needs a GPU, in stages that each end within eight minutes and can be run apart.

    python benchmarks/gpu_check.py [STAGE ...] [--out results/gpu] [--peer-python PYTHON] [--rehearse]

Without names it runs the stages that have not yet passed. Each writes OUT/STAGE.log and OUT/STAGE.json as it ends,
and OUT/summary.json sets all results so far beside their targets. The exit code is 1 if a stage fails, runs out of
time or is not on the GPU. `study` resumes when it is run again. All data is simulated.

--rehearse runs the same stages on the CPU at a toy size, to try the check itself. Its figures mean nothing.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(__file__).parents[1]
LIMIT_SECONDS = 460
TARGET_SPEEDUP = 50
TARGET_GRID_SECONDS = 120
TOY = ("networks.kinds=[tdnn]", "search.units=[4]", "search.batch_size=[64]", "search.learning_rate=[0.01]")
TOY += ("search.repeats=1", "training.epochs=2", "windows.most=1024", "baselines.compare=[]", "pool.members=[]")


class Stage(NamedTuple):
    arguments: list[Any]  # of Python
    environment: dict[str, str]


def stages(out: Path, peer_python: str, rehearse: bool) -> dict[str, Stage]:
    """With JAX_PLATFORMS=cuda, JAX fails where it would fall back to the CPU."""
    gpu = {"JAX_PLATFORMS": "cpu" if rehearse else "cuda"}
    size = [f"--set={setting}" for setting in TOY if rehearse]
    tests = ["tests/search/test_lanes.py"] + ["tests/search/test_tune.py", "tests/networks"] * (not rehearse)

    def fit(name: str, *options: str) -> list[Any]:
        return ["-m", "bayesbed", "fit", *options, *size, "--out", out / name, "--overwrite"]

    def speed(name: str, *options: str) -> list[Any]:
        return ["benchmarks/search_speed.py", *options, *size, "--json", out / f"{name}-figures.json"]

    peer = ("--only=pytorch", "--sample=2", f"--peer-python={peer_python}")
    return {
        "tests": Stage(["-m", "pytest", "-q", *tests], gpu | {"JAX_DEFAULT_MATMUL_PRECISION": "highest"}),
        "fit": Stage(fit("fit"), gpu),
        "fit-again": Stage(fit("fit-again"), gpu),
        "fit-on-cpu": Stage(fit("fit-on-cpu"), {"JAX_PLATFORMS": "cpu"}),
        "sampled": Stage(fit("sampled", "--meta=pymc"), gpu),
        "grid-once": Stage(speed("grid-once", "--grid-once"), gpu),
        "race-pytorch": Stage(speed("race-pytorch", *peer), {}),
        "race-bayesbed": Stage(speed("race-bayesbed", "--only=bayesbed"), gpu),
        "study": Stage(fit("study", "--spec=weekly-study"), gpu),
    }


def require_gpu() -> None:
    """Asked of another process, so that this one holds none of the card's memory."""
    if subprocess.run([sys.executable, "-c", "import jax, sys; sys.exit(jax.default_backend() != 'gpu')"]).returncode:
        sys.exit("JAX finds no GPU. Install it with pip install '.[cuda]', or try the check itself with --rehearse.")


def execute(stage: Stage, log: Path) -> str:
    """With an empty compilation cache. At the limit, the stage and the processes that it started are ended."""
    with tempfile.TemporaryDirectory() as cache, log.open("w") as output:
        environment = os.environ | stage.environment | {"JAX_COMPILATION_CACHE_DIR": cache, "PYTHONPATH": search_path()}
        options = {"cwd": ROOT, "env": environment, "stdout": output, "stderr": output, "start_new_session": True}
        with subprocess.Popen([sys.executable, *stage.arguments], **options) as process:
            try:
                return "failed" if process.wait(LIMIT_SECONDS) else "passed"
            except subprocess.TimeoutExpired:
                return "out of time"
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)


def search_path() -> str:
    """This checkout comes first, so it need not be installed."""
    return os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))


def run(name: str, stage: Stage, out: Path, rehearse: bool) -> dict[str, Any]:
    began = time.perf_counter()
    result = {"status": execute(stage, out / f"{name}.log"), "seconds": time.perf_counter() - began}
    figures = out / f"{name}-figures.json"
    if result["status"] == "passed" and figures.exists():
        result |= json.loads(figures.read_text())
        device = result["bayesbed"].get("platform") or result["pytorch"]["device"]
        if device == "cpu" and not rehearse:
            result["status"] = "not on the GPU"
    figures.unlink(missing_ok=True)
    return result


def saved(out: Path, names: list[str]) -> dict[str, dict[str, Any]]:
    return {name: json.loads(path.read_text()) for name in names if (path := out / f"{name}.json").exists()}


def targets(out: Path, passed: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Those whose stages have passed."""
    found = {}
    if passed.keys() >= {"race-pytorch", "race-bayesbed"}:
        speedup = passed["race-pytorch"]["pytorch"]["seconds"] / passed["race-bayesbed"]["bayesbed"]["cold_seconds"]
        found["speedup"] = {"value": speedup, "target": TARGET_SPEEDUP, "met": speedup >= TARGET_SPEEDUP}
    if "grid-once" in passed:
        seconds = passed["grid-once"]["bayesbed"]["cold_seconds"]
        found["grid_seconds"] = {"value": seconds, "target": TARGET_GRID_SECONDS, "met": seconds <= TARGET_GRID_SECONDS}
    if passed.keys() >= {"fit", "fit-on-cpu"}:
        ratio = passed["fit"]["seconds"] / passed["fit-on-cpu"]["seconds"]
        found["fit_time_over_cpu"] = {"value": ratio, "target": 1, "met": ratio <= 1}
    if passed.keys() >= {"fit", "fit-again"}:
        with np.load(out / "fit/arrays.npz") as first, np.load(out / "fit-again/arrays.npz") as second:
            learnt = [name for name in first if name != "ledger"]  # which holds the time of the fit
            differing = sum(first[name].tobytes() != second[name].tobytes() for name in learnt)
        found["arrays_that_differ_with_one_seed"] = {"value": differing, "target": 0, "met": not differing}
    return found


def summarise(out: Path, names: list[str], results: dict[str, dict[str, Any]]) -> None:
    passed = {name: own for name, own in results.items() if own["status"] == "passed"}
    statuses = {name: results.get(name, {}).get("status", "not run") for name in names}
    (out / "summary.json").write_text(json.dumps({"stages": statuses, "targets": targets(out, passed)}, indent=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(stages(ROOT, "", False)))
    parser.add_argument("--out", type=Path, default=Path("results/gpu"))
    parser.add_argument("--peer-python", default=sys.executable, metavar="PYTHON", help="one that has PyTorch")
    parser.add_argument("--rehearse", action="store_true", help="results go to OUT/rehearsal")
    arguments = parser.parse_args()
    out = (arguments.out / "rehearsal" if arguments.rehearse else arguments.out).resolve()
    known = stages(out, arguments.peer_python, arguments.rehearse)
    if unknown := [name for name in arguments.stages if name not in known]:
        parser.error(f"there is no stage {unknown[0]!r}; choose from {', '.join(known)}")
    if not arguments.rehearse:
        require_gpu()
    out.mkdir(parents=True, exist_ok=True)
    results = saved(out, list(known))
    chosen = arguments.stages or [name for name in known if results.get(name, {}).get("status") != "passed"]
    for name in chosen:
        results[name] = run(name, known[name], out, arguments.rehearse)
        (out / f"{name}.json").write_text(json.dumps(results[name], indent=1))
        print(f"{name:16}{results[name]['status']:16}{results[name]['seconds']:5.0f} s  {out / name}.log", flush=True)
        summarise(out, list(known), results)
    print((out / "summary.json").read_text())
    sys.exit(any(results[name]["status"] != "passed" for name in chosen))


if __name__ == "__main__":
    main()
