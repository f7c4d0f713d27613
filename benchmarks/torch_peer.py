"""The PyTorch loop that search_speed.py races against: one trial at a time, with stock layers.

    python benchmarks/torch_peer.py FOLDER

It reads FOLDER/examples.npz and FOLDER/task.json, and writes FOLDER/result.json. It needs only PyTorch and NumPy.
On a CPU each core has its own single-threaded process, which is faster than spreading a trial over the cores.
"""

import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
KERNEL = 5


class Network(nn.Module):
    def __init__(self, kind: str, units: int, dropout: float, activation: str, lookback: int) -> None:
        super().__init__()
        self.kind = kind
        self.positions = lookback - KERNEL + 1
        if kind == "tdnn":
            activate = {"tanh": nn.Tanh(), "relu": nn.ReLU(), "leaky-relu": nn.LeakyReLU(0.2)}[activation]
            self.body = nn.Sequential(nn.Conv1d(1, units, KERNEL), activate, nn.Flatten())
            width = self.positions * units
        else:
            cell = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}[kind.removeprefix("bi")]
            self.body = cell(1, units, batch_first=True, bidirectional=kind.startswith("bi"))
            width = units * (1 + kind.startswith("bi"))
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, 1))
        # Start as our networks do, so that the losses can be compared: Glorot weights, and an open forget gate.
        for name, parameter in self.named_parameters():
            if "weight" in name:
                nn.init.xavier_uniform_(parameter.data.view(len(parameter), -1))
            else:
                parameter.data.zero_()[units : 2 * units] = "lstm" in kind and "bias_ih" in name

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.kind == "tdnn":
            return self.head(self.body(x.transpose(1, 2)) / self.positions**0.5)
        final = self.body(x)[1]
        return self.head(torch.cat(list(final[0] if "lstm" in self.kind else final), 1))


def train(data: dict[str, torch.Tensor], trial: dict[str, Any], epochs: int) -> float:
    """The best validation loss. The data stays on the device, and the host waits for it once an epoch."""
    torch.manual_seed(trial["seed"])
    network = Network(trial["kind"], trial["units"], trial["dropout"], trial["activation"], data["x"].shape[1])
    network.to(DEVICE)
    optimiser = torch.optim.Adam(network.parameters(), trial["learning_rate"], eps=1e-7, fused=True)
    best = float("inf")
    for _ in range(epochs):
        network.train()
        for rows in torch.randperm(len(data["x"]), device=DEVICE).split(trial["batch_size"]):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(data["x"][rows]), data["y"][rows]).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            optimiser.step()
        network.eval()
        with torch.no_grad():
            best = min(best, nn.functional.mse_loss(network(data["check_x"]), data["check_y"]).item())
    return best


def work(folder: Path, shapes: list[list[dict[str, Any]]], epochs: int) -> list[dict[str, Any]]:
    """One process's trials, each with its loss and time. A shape's start-up is not counted."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # as XLA does
    with np.load(folder / "examples.npz") as arrays:
        data = {name: torch.tensor(values, device=DEVICE) for name, values in arrays.items()}
    results = []
    for trials in shapes:
        train(data, trials[0], 1)
        for trial in trials:
            wall, cpu = time.perf_counter(), time.process_time()
            loss = train(data, trial, epochs)
            times = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
            results.append(trial | times | {"loss": loss})
    return results


def main(folder: Path) -> None:
    task = json.loads((folder / "task.json").read_text())
    count = task["cores"] if DEVICE == "cpu" else 1
    # Every process takes trials of every shape, so all are busy from start to end.
    shares = [[shape[i % len(shape) :: count] for shape in task["shapes"]] for i in range(count)]
    with ProcessPoolExecutor(count, get_context("spawn")) as pool:
        results = pool.map(work, [folder] * count, shares, [task["epochs"]] * count)
        trials = [trial for share in results for trial in share]
    result = {"device": DEVICE, "version": torch.__version__, "processes": count, "trials": trials}
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
