import numpy as np
import pytest

import bayesbed


@pytest.fixture(scope="session")
def fitted(steady, untrained):
    return bayesbed.fit(steady, spec=untrained)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
