"""`bayesbed.describe`: what a series looks like before any model sees it."""

from pathlib import Path
from typing import Any

from bayesbed.core.panel import Panel
from bayesbed.outputs.description import describe_panel
from bayesbed.outputs.findings import Findings, saved_in
from bayesbed.reading.description import Description
from bayesbed.reading.read import Source, read_like


def describe(data: Source, *, out: str | Path | None = None, **options: Any) -> Findings:
    """Statistics, tests of stationarity and normality, and the PACF, for each site. Options are `read`'s."""

    def described() -> Findings:
        reading = read_like(data, Description(), options)
        return describe_panel(Panel.from_frame(reading.periods(), unit=reading.unit))

    return saved_in(out, described)
