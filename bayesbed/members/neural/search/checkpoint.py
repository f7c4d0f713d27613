"""Finished jobs on disk, so that an interrupted search resumes where it stopped."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bayesbed.core.files import read_arrays, write_arrays
from bayesbed.members.neural.search.trials import Outcome


@dataclass(frozen=True)
class Checkpoint:
    """A job's key covers its trials, program and data, so a result can never be taken for another's."""

    folder: Path | None

    def get(self, key: str) -> list[Outcome] | None:
        if self.folder is None:
            return None
        try:
            arrays = read_arrays(self.folder / f"{key}.npz")
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):  # absent or damaged: the job is run again
            return None
        curves = np.split(arrays["curves"], np.cumsum(arrays["epochs"])[:-1])
        weights: list[dict[str, np.ndarray]] = [{} for _ in curves]
        for name, values in arrays.items():
            if "/" in name:
                weights[int(name.split("/")[0])][name.split("/")[1]] = values
        loss, best_epoch, seconds = (arrays[name].tolist() for name in ("loss", "best_epoch", "seconds"))
        return list(map(Outcome, loss, best_epoch, curves, weights, seconds))

    def put(self, key: str, outcomes: list[Outcome]) -> None:
        if self.folder is None:
            return
        arrays: dict[str, Any] = {
            "loss": [o.loss for o in outcomes],
            "best_epoch": [o.best_epoch for o in outcomes],
            "seconds": [o.seconds for o in outcomes],
            "epochs": [len(o.curve) for o in outcomes],
            "curves": np.concatenate([o.curve for o in outcomes]),
        }
        arrays |= {f"{i}/{name}": values for i, o in enumerate(outcomes) for name, values in o.weights.items()}
        write_arrays(self.folder / f"{key}.npz", arrays)
