"""Time of `bayesbed.average` over all 2^K models, on 120 simulated rows of collinear forecasts.

python benchmarks/closed_form_speed.py
"""

import timeit
from functools import partial

import numpy as np

import bayesbed

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    y = 500 + 80 * rng.normal(size=120)
    for members in (6, 12, 16, 20):
        X = y[:, None] + 10 * rng.normal(size=(120, 1)) + 5 * rng.normal(size=(120, members))
        for g in ("n", "hyper-g"):
            times = timeit.repeat(partial(bayesbed.average, X, y, g), number=1, repeat=3 if members > 12 else 21)
            print(f"K = {members:2}, g = {g:8} {np.median(times):.4f} s")
