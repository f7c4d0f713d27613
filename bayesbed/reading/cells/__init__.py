"""What one cell or column says: a date, a time, a number or the name of a site."""

from bayesbed.reading.cells.column import as_text  # noqa: F401
