import numpy as np
import pytest

import bayesbed
from bayesbed.members.neural.search.program import Data
from bayesbed.members.neural.windows.cut import Inputs
from bayesbed.members.neural.windows.examples import Examples


@pytest.fixture(scope="session")
def spec():
    search = {"units": [4], "batch_size": [16], "learning_rate": [1e-4, 0.03], "dropout": [0.0, 0.2], "draws": 3}
    return bayesbed.Spec.load("weekly-study").changed(
        {
            "search": search | {"repeats": 2, "lanes": 1},
            "training": {"epochs": 20, "patience": 2},
            "networks.kinds": ["rnn"],
        }
    )


@pytest.fixture(scope="session")
def data():
    rng = np.random.default_rng(0)

    def examples(count):
        sequence = rng.normal(size=(count, 6, 1)).astype("f")
        target = (0.8 * sequence[:, -1] + 0.3 * rng.normal(size=(count, 1))).astype("f")
        inputs = Inputs(sequence, np.zeros((count, 0), "f"), np.zeros((count, 1, 0), "f"))
        return Examples(inputs, target, np.ones(count, "f"))

    return Data(examples(70).padded(80), 70, examples(32))
