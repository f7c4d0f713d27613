import numpy as np
import pytest

from bayesbed.past.gaps import carry
from bayesbed.scoring.reference import last_value_quantiles


def test_the_tests_check_the_axes_that_the_source_names():
    with pytest.raises(TypeError, match="site time"):
        carry(np.zeros(3))
    with pytest.raises(TypeError, match="level"):
        last_value_quantiles(np.zeros((2, 5)), 1, np.zeros((3, 3)))
