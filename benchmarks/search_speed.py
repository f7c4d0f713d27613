"""The vectorised search against a plain PyTorch loop, on the weekly study's trials and simulated data.

    python benchmarks/search_speed.py [--quick] [--json FILE]

Both sides train the same trials for the same epochs, each in a process of its own, and `speedup` is the
peer's time over ours with compilation included. The peer uses its stock cells (cuDNN on a GPU) and every
core. It times the first --sample trials of each shape, and the rest are counted at their mean.

    --quick          two shapes of each network, 36 trials a shape, 5 epochs
    (default)        the 1,944 settings with --repeats seeds; on a GPU also once each with early stopping
    --halving        instead, successive halving against the full grid
"""

import argparse
import json
import os
import resource
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import bayesbed
from bayesbed.core.panel import Panel
from bayesbed.features.examples import Examples, Spans, cut
from bayesbed.features.history import History
from bayesbed.features.windows import Scaler, Windows

QUICK_SHAPES = ((32, 16), (64, 32))


def examples(spec: bayesbed.Spec) -> list[Examples]:
    """Training, validation and test."""
    panel = Panel.from_frame(bayesbed.example())
    spans = Spans.split(panel, spec)
    windows = Windows(
        History(panel, False), Scaler.fit(History(panel.head(spans.training), False), panel.sites, spec), spec
    )
    ends = (0, spans.training, spans.validation, spans.test)
    return [cut(windows, np.array([0]), ends[i], ends[i + 1], 10**6) for i in range(3)]


def flops(kind: str, units: int, windows: int, checked: int) -> float:
    """Matrix products in one epoch, with a backward pass at twice a forward one."""
    gates = {"rnn": 1, "gru": 3, "lstm": 4, "bigru": 6, "bilstm": 8}.get(kind)
    forward = 2 * 52 * units * (gates * (units + 1) if gates else 7)
    return forward * (3 * windows + checked)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def tuner_and_data(spec: bayesbed.Spec, folder: Path | None = None) -> tuple[Any, Any]:
    from bayesbed.search.checkpoint import Checkpoint
    from bayesbed.search.executors import Local
    from bayesbed.search.lanes import Data
    from bayesbed.search.tune import Tuner

    train, check, _ = examples(spec)
    return Tuner(spec, Local(), Checkpoint(folder)), Data(train, len(train.weight), check)


def ours(spec: bayesbed.Spec, quick: bool) -> dict[str, Any]:
    """Trains every trial twice: with an empty compilation cache, and then with the programs in memory."""
    import jax

    from bayesbed.search.trials import grid, repeats

    settings = [s for kind in spec.networks.kinds for s in grid(spec, kind)]
    settings = [s for s in settings if not quick or (s.units, s.batch_size) in QUICK_SHAPES]
    trials = [trial for s in settings for trial in repeats(spec, s, spec.training.epochs, spec.search.repeats)]
    (tuner, data), seconds, compiling = tuner_and_data(spec), [], []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration, **_: (
            compiling.append(duration) if event.endswith(("backend_compile_duration", "mlir_module_duration")) else None
        )
    )
    for _ in range(2):
        began = time.perf_counter()
        outcomes = tuner.train(trials, data, "")
        seconds.append(time.perf_counter() - began)
    work = sum(
        len(o.curve) * flops(t.setting.kind, t.setting.units, data.count, len(data.check.weight))
        for t, o in zip(trials, outcomes, strict=True)
    )
    device, memory = jax.devices()[0], peak_megabytes()
    result = {
        "device": device.device_kind,
        "platform": device.platform,
        "cold_seconds": seconds[0],
        "warm_seconds": seconds[1],
    }
    result |= {"compile_seconds": sum(compiling), "peak_host_mb": memory}
    result["peak_device_mb"] = (device.memory_stats() or {}).get("peak_bytes_in_use", 0) / 2**20
    result |= {
        "gflops": work / seconds[1] / 1e9,
        "matrix_gflops": matrix_rate(2048 if device.platform == "cpu" else 8192),
    }
    return result | {"trials": [(*trial.setting, trial.seed) for trial in trials], "losses": [o.loss for o in outcomes]}


def matrix_rate(size: int) -> float:
    import jax

    square, multiply, times = jax.numpy.ones((size, size)), jax.jit(lambda a: a @ a), []
    for _ in range(4):
        began = time.perf_counter()
        multiply(square).block_until_ready()
        times.append(time.perf_counter() - began)
    return 2 * size**3 / min(times) / 1e9


def peer(spec: bayesbed.Spec, trials: list[tuple[Any, ...]], sample: int) -> dict[str, Any]:
    from torch_peer import DEVICE, train

    data, shapes, losses, seconds = examples(spec)[:2], defaultdict(list), {}, 0.0
    for i, trial in enumerate(trials):
        shapes[trial[:4]].append(i)
    for own in shapes.values():
        # Its recurrent cells know only tanh, so those are the trials whose losses can be compared.
        chosen = sorted(np.random.default_rng(0).permutation(own), key=lambda i: trials[i][6] != "tanh")[:sample]
        train(*data, trials[chosen[0]], 1)  # its start-up is not counted
        began = time.perf_counter()
        losses |= {int(i): train(*data, trials[i], spec.training.epochs) for i in chosen}
        seconds += (time.perf_counter() - began) * len(own) / len(chosen)
    return {
        "device": DEVICE,
        "seconds": seconds,
        "trials_timed": len(losses),
        "peak_host_mb": peak_megabytes(),
        "losses": losses,
    }


def halving(spec: bayesbed.Spec, folder: Path | None) -> dict[str, Any]:
    """Work is counted in FLOPs. The test error is the mean RMSE of the winner's repeats."""
    from bayesbed.networks.predict import Trained

    (tuner, data), test, work, errors = tuner_and_data(spec, folder), examples(spec)[2], {}, {}
    for method in ("grid", "halving"):
        winners, table = tuner.search(method, data, "")
        work[method] = sum(
            row.epochs * flops(row.kind, row.units, data.count, len(data.check.weight)) for row in table.itertuples()
        )
        for kind, winner in winners.items():
            s = winner.setting
            networks = [
                Trained(kind, s.units, s.depth, s.activation, 0, False, (), (o.weights,)) for o in winner.outcomes
            ]
            rmse = [np.sqrt(np.mean((network.predict(test.inputs, 1)[0] - test.target) ** 2)) for network in networks]
            errors.setdefault(kind, {})[method] = float(np.mean(rmse))
    ratios = {kind: own["halving"] / own["grid"] for kind, own in errors.items()}
    overall = float(np.exp(np.mean(np.log(list(ratios.values())))))
    return {"share_of_work": work["halving"] / work["grid"], "test_error_ratio": overall, "by_network": ratios}


def isolated(function: Any, *arguments: Any) -> dict[str, Any]:
    """In a new process, with an empty compilation cache."""
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = cache
        return pool.submit(function, *arguments).result()


def race(study: bayesbed.Spec, arguments: argparse.Namespace) -> dict[str, Any]:
    epochs = arguments.epochs or (5 if arguments.quick else 20)
    spec = study.changed({"training.epochs": epochs, "training.patience": epochs})
    own = isolated(ours, spec, arguments.quick)
    trials, losses = own.pop("trials"), own.pop("losses")
    other = isolated(peer, spec, trials, arguments.sample)
    ratios = [losses[i] / loss for i, loss in other.pop("losses").items() if np.isfinite(losses[i] + loss)]
    result = {"speedup": other["seconds"] / own["cold_seconds"], "warm_speedup": other["seconds"] / own["warm_seconds"]}
    result |= {
        "trials": len(trials),
        "epochs": epochs,
        "cores": os.cpu_count(),
        "median_loss_ratio": float(np.median(ratios)),
    }
    if own["platform"] != "cpu" and not arguments.quick:
        result["grid_once_seconds"] = isolated(ours, study.changed({"search.repeats": 1}), False)["cold_seconds"]
    return result | {"bayesbed": own, "pytorch": other}


def main() -> None:
    from bayesbed.cli.options import given

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--halving", action="store_true")
    parser.add_argument("--repeats", type=int, help="10 by default, and 1 with --quick")
    parser.add_argument("--epochs", type=int, help="20 by default, and 5 with --quick")
    parser.add_argument("--sample", type=int, default=6)
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="change the weekly-study specification")
    parser.add_argument("--resume", type=Path, metavar="FOLDER", help="with --halving, keep finished trials here")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    changes = {"search.repeats": arguments.repeats or (1 if arguments.quick else 10)}
    study = bayesbed.Spec.load("weekly-study").changed(changes | given({"set": arguments.set}).get("settings", {}))
    result = halving(study, arguments.resume) if arguments.halving else race(study, arguments)
    for name, value in result.items():
        for part, figure in value.items() if isinstance(value, dict) else [("", value)]:
            print(
                f"{name + ' ' + part:32}{figure:>12.3f}"
                if isinstance(figure, float)
                else f"{name + ' ' + part:32}{figure:>12}"
            )
    if arguments.json:
        arguments.json.write_text(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
