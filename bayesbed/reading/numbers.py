from bayesbed.reading.cells.numbers import *  # noqa: F403
