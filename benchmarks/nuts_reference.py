"""NUTS against the exact reference values, on every data set under a fixed and two hierarchical priors.

python benchmarks/nuts_reference.py [FOLDER]
"""

import json
import sys
from pathlib import Path

import arviz_stats as azs
import numpy as np
import pandas as pd

import bayesbed

CASES = {"g1": 1, "hyper_g": "hyper-g", "zellner_siow": "zellner-siow"}

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "shared" / "reference"
    rows = []
    for path in sorted(folder.glob("bma_*.json")) or sys.exit(f"Skipped: the reference values are not in {folder}."):
        data = json.loads(path.read_text())
        for case, g in CASES.items():
            post, exact = (
                bayesbed.average(data["inputs"]["X"], data["inputs"]["y"], g, "pymc"),
                data["cases"][case]["exact"],
            )
            gaps = {"inclusion_gap": np.abs(post.inclusion - exact["inclusion_prob"]).max()}
            gaps["coef_gap_in_mcse"] = float(
                (np.abs(post.coef_mean - exact["coef_mean"]) / azs.mcse(post.draws["coef"])).max()
            )
            rows.append(
                {"data": path.stem, "g": g, "draws": post.draws.sizes["draw"], **vars(post.convergence), **gaps}
            )
    print(pd.DataFrame(rows).round(4).to_string(index=False))
