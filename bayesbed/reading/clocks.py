from bayesbed.reading.cells.clocks import *  # noqa: F403
