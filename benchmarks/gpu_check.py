"""Everything that needs a GPU, in one command that ends within ten minutes.

    python benchmarks/gpu_check.py --out FOLDER [STAGE ...] [--seconds 540] [--rehearse]

It runs from a checkout that need not be installed. On a host with no network it uses the wheels that gpu_wheels.py
packed. The stages that matter most come first. FOLDER gets summary.json and log.txt, which are kept up to date
throughout, so they hold all that was done however the check ends. All data is simulated.

The exit code is 0 only if every stage passed. --rehearse runs the same stages on the CPU at a toy size, to try the
check itself. Its figures mean nothing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
WHEELS = ROOT / ".whl"
USUAL_STAGES = ("fit", "sampled", "grid", "race-pytorch", "race-bayesbed", "fit-again", "fit-on-cpu")
TARGET_SPEEDUP = 50
TARGET_GRID_SECONDS = 120
TOY_SIZE = (
    *("networks.kinds=[tdnn]", "search.units=[4]", "search.batch_size=[64]", "search.learning_rate=[0.01]"),
    *("search.repeats=1", "training.epochs=2", "windows.most=1024", "baselines.compare=[]"),
)

# Its input closes when the stage is over or the check has died, even by SIGKILL. It then kills the stage's processes.
WATCHDOG = "import os, signal, sys; sys.stdin.read(); os.killpg(0, signal.SIGKILL)"
DESCRIBE_HOST = """
import importlib.metadata, jax, os
print(jax.devices()[0].device_kind, "and", os.cpu_count(), "cores")
print(*sorted({f"{found.name}=={found.version}" for found in importlib.metadata.distributions()}))
"""

type Result = dict[str, Any]


class Stage(NamedTuple):
    arguments: list[str]  # of Python
    platforms: str  # JAX uses the first, and fails if one is missing, so it cannot fall back to the CPU unnoticed
    seconds: float  # at most, so that a stage that hangs leaves time for the next


def known_stages(scratch: Path, peer_python: str, rehearse: bool) -> dict[str, Stage]:
    gpu, gpu_alone = ("cpu", "cpu") if rehearse else ("cuda,cpu", "cuda")
    size = [f"--set={setting}" for setting in TOY_SIZE] if rehearse else []
    tests = ["tests/members/neural/search/test_lanes.py"]
    if not rehearse:
        tests += ["tests/members/neural/search/test_tune.py", "tests/members/neural/networks"]

    def fit(name: str, *options: str) -> list[str]:
        return ["-m", "bayesbed", "fit", *options, *size, f"--out={scratch / name}"]

    def timed(name: str, *options: str) -> list[str]:
        return ["benchmarks/search_speed.py", *options, *size, f"--json={scratch / name}.json"]

    peer = timed("race-pytorch", "--only=pytorch", "--sample=1", f"--peer-python={peer_python}")
    return {
        "fit": Stage(fit("fit"), gpu, 150),
        "sampled": Stage(fit("sampled", "--meta=pymc"), gpu, 200),
        "grid": Stage(timed("grid", "--grid-once"), gpu, 240),
        "race-pytorch": Stage(peer, "cpu", 150),  # JAX leaves the card to PyTorch
        "race-bayesbed": Stage(timed("race-bayesbed", "--only=bayesbed"), gpu, 400),
        "fit-again": Stage(fit("fit-again"), gpu, 150),
        "fit-on-cpu": Stage(fit("fit-on-cpu"), "cpu", 150),
        "sampled-on-gpu": Stage(fit("sampled-on-gpu", "--meta=pymc"), gpu_alone, 300),
        "tests": Stage(["-m", "pytest", "-q", "-p", "no:cacheprovider", *tests], gpu, 300),
        "study": Stage(fit("study", "--spec=weekly-study"), gpu, np.inf),
    }


def preparation(scratch: Path, wheels: Path, platforms: str) -> dict[str, Stage]:
    """Install the packed wheels, if there are any, and see that JAX finds the device."""
    steps = {}
    if packed := sorted(map(str, wheels.glob("*.whl"))):
        pip = ["-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-compile", "--no-cache-dir"]
        steps["wheels"] = Stage([*pip, f"--target={scratch / 'site'}", *packed], platforms, 90)
    return steps | {"device": Stage(["-c", DESCRIBE_HOST], platforms, 90)}


@dataclass
class Check:
    """`out` gets the two files of results, and `scratch` everything else."""

    out: Path
    scratch: Path
    deadline: float
    rehearsal: bool
    results: dict[str, Result] = field(default_factory=dict)

    def run(self, name: str, stage: Stage) -> None:
        began = time.monotonic()
        if began >= self.deadline:
            return
        self.record(name, {"status": "interrupted"})  # which stands if the check itself is killed
        result: Result = {"status": self._execute(name, stage, min(stage.seconds, self.deadline - began))}
        result["seconds"] = time.monotonic() - began
        figures = self.scratch / f"{name}.json"
        if result["status"] == "passed" and figures.exists():
            result |= json.loads(figures.read_text())
            if result.get("pytorch", {}).get("device") == "cpu" and not self.rehearsal:
                result["status"] = "not on the GPU"
        self.record(name, result)
        print(f"{name:16}{result['status']:16}{result['seconds']:5.0f} s", flush=True)

    def record(self, name: str, result: Result) -> None:
        self.results[name] = result
        summary = {"rehearsal": self.rehearsal, "targets": self._targets(), "stages": self.results}
        unfinished = self.out / "summary.part"
        unfinished.write_text(json.dumps(summary, indent=1))
        unfinished.replace(self.out / "summary.json")

    def passed(self, *names: str) -> bool:
        return all(self.results.get(name, {}).get("status") == "passed" for name in names)

    def _execute(self, name: str, stage: Stage, seconds: float) -> str:
        """With an empty compilation cache, in the watchdog's process group."""
        search_path = [str(ROOT), str(self.scratch / "site"), os.environ.get("PYTHONPATH", "")]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
            "PYTHONUNBUFFERED": "1",
            "JAX_PLATFORMS": stage.platforms,
            "JAX_COMPILATION_CACHE_DIR": str(self.scratch / f"{name}-cache"),
        }
        if name == "tests":
            environment["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
        with (
            (self.out / "log.txt").open("a") as log,
            subprocess.Popen([sys.executable, "-c", WATCHDOG], stdin=subprocess.PIPE, process_group=0) as watchdog,
        ):
            print(f"\n=== {name}", file=log, flush=True)
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            command = [sys.executable, *stage.arguments]
            try:
                ended = subprocess.run(
                    command, cwd=ROOT, env=environment, process_group=watchdog.pid, timeout=seconds, **streams
                )
            except subprocess.TimeoutExpired:
                return "out of time"
        return "failed" if ended.returncode else "passed"

    def _targets(self) -> dict[str, Result]:
        """Those whose stages have passed."""
        results = self.results
        found = {}
        if self.passed("race-pytorch", "race-bayesbed"):
            peer_seconds = results["race-pytorch"]["pytorch"]["seconds"]
            speedup = peer_seconds / results["race-bayesbed"]["bayesbed"]["cold_seconds"]
            found["speedup"] = {"value": speedup, "target": TARGET_SPEEDUP, "met": speedup >= TARGET_SPEEDUP}
        if self.passed("grid"):
            found["grid_seconds"] = _at_most(results["grid"]["bayesbed"]["cold_seconds"], TARGET_GRID_SECONDS)
        if self.passed("fit", "fit-on-cpu"):
            found["fit_time_over_cpu"] = _at_most(results["fit"]["seconds"] / results["fit-on-cpu"]["seconds"], 1)
        if self.passed("fit", "fit-again"):
            differing = _differing_arrays(self.scratch / "fit", self.scratch / "fit-again")
            found["arrays_that_differ_with_one_seed"] = _at_most(differing, 0)
        return found


def _at_most(value: float, target: float) -> Result:
    return {"value": value, "target": target, "met": value <= target}


def _differing_arrays(run: Path, other_run: Path) -> int:
    with np.load(run / "arrays.npz") as first, np.load(other_run / "arrays.npz") as second:
        learnt = [name for name in first if name.startswith("state/")]
        return sum(first[name].tobytes() != second[name].tobytes() for name in learnt)


def parse() -> argparse.Namespace:
    names = list(known_stages(ROOT, "", rehearse=False))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(names))
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--seconds", type=float, default=540, help="for the whole check")
    parser.add_argument("--wheels", type=Path, default=WHEELS, metavar="FOLDER")
    parser.add_argument("--peer-python", default=sys.executable, metavar="PYTHON", help="one that has PyTorch")
    parser.add_argument("--rehearse", action="store_true")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.stages if name not in names]:
        parser.error(f"there is no stage {unknown[0]!r}; choose from {', '.join(names)}")
    return arguments


def main() -> None:
    arguments = parse()
    arguments.out.mkdir(parents=True, exist_ok=True)
    log = arguments.out / "log.txt"
    log.write_text("")
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(arguments.out, Path(scratch), time.monotonic() + arguments.seconds, arguments.rehearse)
        known = known_stages(check.scratch, arguments.peer_python, arguments.rehearse)
        prepared = preparation(check.scratch, arguments.wheels.resolve(), known["fit"].platforms)
        chosen = {name: known[name] for name in arguments.stages or USUAL_STAGES}
        for name in prepared | chosen:
            check.record(name, {"status": "not run"})
        for name, stage in (prepared | chosen).items():
            check.run(name, stage)
            if name in prepared and not check.passed(name):
                sys.exit(
                    f"The host is not ready; {log} says why. If JAX finds no GPU, install it with "
                    "pip install '.[cuda]', or try the check itself with --rehearse."
                )
    print((arguments.out / "summary.json").read_text())
    sys.exit(not check.passed(*chosen))


if __name__ == "__main__":
    main()
