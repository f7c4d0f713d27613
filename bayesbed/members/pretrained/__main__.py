"""Rebuild the shipped weights from a seed.

    python -m bayesbed.members.pretrained CHECKPOINTS [--out FILE.npz] [--seed N] [--steps N] ...

Run it again with the same folder to resume. Empty the folder after changing the simulator or the inputs.
"""

import argparse
from dataclasses import asdict
from functools import partial
from pathlib import Path

from bayesbed.members.neural.networks.device import single_precision
from bayesbed.members.pretrained.forecast import WEIGHTS, write_weights
from bayesbed.members.pretrained.training import Recipe, pretrain


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoints", type=Path)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    for name, default in asdict(Recipe()).items():
        parser.add_argument("--" + name.replace("_", "-"), type=type(default), default=default)
    options = vars(parser.parse_args(words))
    folder = options.pop("checkpoints")
    out = options.pop("out")
    recipe = Recipe(**options)
    with single_precision():
        weights = pretrain(recipe, folder, partial(print, flush=True))
    write_weights(out, weights, {"network": recipe.sizes, "recipe": asdict(recipe)})


if __name__ == "__main__":
    main()
