"""Reading a first file and an update, without fitting a run."""

from bayesbed.reading.description import Description
from bayesbed.reading.read import read_first, read_next
from bayesbed.reading.result import Known


def first_reading(source, adds_up=False, **keywords):
    return read_first(source, Description().given(**keywords), adds_up=adds_up)


def next_reading(source, earlier, rows=None, **keywords):
    known = Known(earlier.rows if rows is None else rows, earlier.unit, earlier.description)
    return read_next(source, Description().given(**keywords), known)


def told(reading):
    return " ".join(map(str, reading.notices))
