from bayesbed.reading.cells.dates import *  # noqa: F403
