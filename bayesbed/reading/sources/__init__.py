"""From files, data frames and databases to a table with a header."""

from bayesbed.reading.sources.loading import load  # noqa: F401
