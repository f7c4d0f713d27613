"""`bayesbed.describe`: what a series looks like before any model sees it."""

from dataclasses import replace
from typing import Unpack

from bayesbed.core.keywords import Name, public
from bayesbed.core.panel import Panel
from bayesbed.outputs.description import describe_panel
from bayesbed.outputs.findings import Findings, saved_in
from bayesbed.reading.keywords import ReadingKeywords
from bayesbed.reading.read import Source, read_to_show
from bayesbed.runs.prepare import described


@public
def describe(
    data: Source, *, out: Name | None = None, config: Name | None = None, **keywords: Unpack[ReadingKeywords]
) -> Findings:
    """Statistics, tests of stationarity and normality, and the PACF, for each site. The keywords are `read`'s."""

    def findings() -> Findings:
        reading = read_to_show(data, described(keywords))
        return replace(describe_panel(Panel.from_frame(reading.periods(), unit=reading.unit)), notices=reading.notices)

    return saved_in(out, findings)
