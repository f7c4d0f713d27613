from bayesbed.reading.cells.sites import *  # noqa: F403
