"""The search against a PyTorch loop, on the weekly study's trials and the simulated hospital.

    python benchmarks/search_speed.py [--quick] [--peer-python PYTHON] [--json FILE]

Both sides train the same trials for the same epochs, on every core that this process may use. `speedup` is the
peer's time over ours with compilation included, and `warm_speedup` without. `cpu_speedup` counts CPU seconds instead,
for a busy machine. The peer (torch_peer.py) times --sample trials of each shape, and the rest count at their mean.

    --quick          two shapes of each network, 36 trials a shape, 5 epochs
    (default)        the 1,944 settings with ten seeds, 20 epochs
    --grid-once      no race: the 1,944 settings once, with early stopping and compilation
    --halving        no race: the epochs that successive halving runs, and its winners' losses, over the grid's
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

import bayesbed
from bayesbed.cli.options import given
from bayesbed.core.panel import Panel
from bayesbed.members.neural.networks.device import cores, devices
from bayesbed.members.neural.search.checkpoint import Checkpoint
from bayesbed.members.neural.search.executors import Local
from bayesbed.members.neural.search.program import Data
from bayesbed.members.neural.search.trials import Trial, grid, repeats
from bayesbed.members.neural.search.tune import Tuner
from bayesbed.members.neural.windows.examples import Spans, cut
from bayesbed.members.neural.windows.scaled import ScaledWindows
from bayesbed.past.history import History

QUICK_SHAPES = ((32, 16), (64, 32))  # units and batch size
SHAPE = ["kind", "units", "batch_size"]

type Result = dict[str, Any]


def examples(spec: bayesbed.Spec) -> Data:
    panel = Panel.from_frame(bayesbed.example())
    spans = Spans.split(panel, spec)
    scaler = ScaledWindows.learn(History(panel.head(spans.training), screen=False), panel.sites, spec)
    windows = ScaledWindows(History(panel, screen=False), scaler, spec)
    train = cut(windows, 0, spans.training, len(panel))
    return Data(train, len(train.weight), cut(windows, spans.training, spans.validation, len(panel)))


def ours(spec: bayesbed.Spec, trials: list[Trial], passes: tuple[str, ...]) -> Result:
    """The first pass starts with nothing compiled."""
    tuner = Tuner(spec, Local(), Checkpoint(None))
    data = examples(spec)
    compilations = []

    def note(event: str, duration: float, **_: Any) -> None:
        if event.endswith("backend_compile_duration"):
            compilations.append(duration)

    jax.monitoring.register_event_duration_secs_listener(note)
    device = devices()[0]
    result = {"device": device.device_kind, "platform": device.platform, "devices": len(devices())}
    for name in passes:
        wall, cpu = time.perf_counter(), time.process_time()
        outcomes = tuner.train(trials, data, "")
        result |= {f"{name}_seconds": time.perf_counter() - wall, f"{name}_cpu_seconds": time.process_time() - cpu}
    return result | {
        "compilations": len(compilations),
        "compile_seconds": sum(compilations),
        "peak_host_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "peak_device_mb": (device.memory_stats() or {}).get("peak_bytes_in_use", 0) / 2**20,
        "losses": [outcome.loss for outcome in outcomes],
    }


def isolated(function: Callable[..., Result], *arguments: Any) -> Result:
    """In a new process, with an empty compilation cache."""
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = cache
        return pool.submit(function, *arguments).result()


def peer(spec: bayesbed.Spec, trials: list[Trial], sample: int, python: str) -> Result:
    """Its time assumes that the trials divide evenly among its processes."""
    table = pd.DataFrame([trial.setting._asdict() | {"seed": trial.seed} for trial in trials]).reset_index()
    # Its recurrent cells know only tanh, so those are the trials whose losses can be compared.
    shuffled = table.sample(frac=1, random_state=0).sort_values("activation", key=lambda names: names != "tanh")
    shapes = [shape.head(sample).to_dict("records") for _, shape in shuffled.groupby(SHAPE)]
    train, _, check = examples(spec)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        arrays = {"x": train.inputs.sequence, "y": train.target, "check_x": check.inputs.sequence}
        np.savez(folder / "examples.npz", **arrays, check_y=check.target)
        task = {"shapes": shapes, "epochs": spec.training.epochs, "cores": cores()}
        (folder / "task.json").write_text(json.dumps(task))
        if subprocess.run([python, Path(__file__).with_name("torch_peer.py"), folder]).returncode:
            sys.exit("The peer failed. It needs PyTorch: install it, or name a Python that has it with --peer-python.")
        result = json.loads((folder / "result.json").read_text())
    timed = pd.DataFrame(result.pop("trials"))
    totals = timed.groupby(SHAPE)[["seconds", "cpu_seconds"]].mean().mul(table.groupby(SHAPE).size(), axis=0).sum()
    return result | {
        "seconds": totals["seconds"] / result["processes"],
        "cpu_seconds": totals["cpu_seconds"],
        "trials_timed": len(timed),
        "losses": dict(zip(timed["index"], timed["loss"], strict=True)),
    }


def race(spec: bayesbed.Spec, trials: list[Trial], arguments: argparse.Namespace) -> Result:
    other = {} if arguments.only == "bayesbed" else peer(spec, trials, arguments.sample, arguments.peer_python)
    passes = ("cold",) if arguments.only else ("cold", "warm")
    bayesbed_side = {} if arguments.only == "pytorch" else isolated(ours, spec, trials, passes)
    our_losses = bayesbed_side.pop("losses", [])
    their_losses = other.pop("losses", {})
    result = {"trials": len(trials), "epochs": spec.training.epochs, "cores": cores()}
    result |= {"bayesbed": bayesbed_side, "pytorch": other}
    if arguments.only:
        return result
    if (bayesbed_side["platform"] == "cpu") != (other["device"] == "cpu"):
        sys.exit(f"No race: bayesbed ran on {bayesbed_side['platform']} and PyTorch on {other['device']}.")
    return {
        "speedup": other["seconds"] / bayesbed_side["cold_seconds"],
        "warm_speedup": other["seconds"] / bayesbed_side["warm_seconds"],
        "cpu_speedup": other["cpu_seconds"] / bayesbed_side["cold_cpu_seconds"],
        "warm_cpu_speedup": other["cpu_seconds"] / bayesbed_side["warm_cpu_seconds"],
        "median_loss_ratio": float(np.nanmedian([our_losses[i] / loss for i, loss in their_losses.items()])),
    } | result


def halving(spec: bayesbed.Spec) -> Result:
    tuner = Tuner(spec, Local(), Checkpoint(None))
    epochs, losses = {}, {}
    for method in ("grid", "halving"):
        table = tuner.search(method, examples(spec), "")[1]
        epochs[method] = int(table["epochs"].sum())
        losses[method] = table[table["chosen"]].groupby("kind")["validation_loss"].mean()
    ratios = losses["halving"] / losses["grid"]
    return {"share_of_epochs": epochs["halving"] / epochs["grid"], "validation_loss_ratio": ratios.to_dict()}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--grid-once", action="store_true")
    parser.add_argument("--halving", action="store_true")
    parser.add_argument("--only", choices=["bayesbed", "pytorch"], help="time one side")
    parser.add_argument("--repeats", type=int, help="10 by default, and 1 with --quick or --grid-once")
    parser.add_argument("--epochs", type=int, help="of the race")
    parser.add_argument("--sample", type=int, default=6)
    parser.add_argument("--peer-python", default=sys.executable, metavar="PYTHON", help="one that has PyTorch")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="change the weekly-study specification")
    parser.add_argument("--json", type=Path)
    return parser.parse_args()


def main() -> None:
    arguments = parse()
    changes = {"search.repeats": arguments.repeats or (1 if arguments.quick or arguments.grid_once else 10)}
    if not (arguments.grid_once or arguments.halving):
        epochs = arguments.epochs or (5 if arguments.quick else 20)
        changes |= {"training.epochs": epochs, "training.patience": epochs}
    spec = bayesbed.Spec.load("weekly-study").changed(changes | given({"settings": arguments.set}).get("settings", {}))
    settings = [setting for kind in spec.networks.kinds for setting in grid(spec, kind)]
    settings = [
        setting for setting in settings if not arguments.quick or (setting.units, setting.batch_size) in QUICK_SHAPES
    ]
    trials = [
        trial for setting in settings for trial in repeats(spec, setting, spec.training.epochs, spec.search.repeats)
    ]
    if arguments.halving:
        result = halving(spec)
    elif arguments.grid_once:
        result = {"trials": len(trials), "bayesbed": isolated(ours, spec, trials, ("cold",))}
        del result["bayesbed"]["losses"]
    else:
        result = race(spec, trials, arguments)
    for name, value in pd.json_normalize(result, sep=" ").to_dict("records")[0].items():
        print(f"{name:32}{round(value, 3) if isinstance(value, float) else value:>16}")
    if arguments.json:
        arguments.json.write_text(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
