"""What a run knows that its tables for Power BI and Excel hold."""

from pathlib import Path

import pandas as pd

from bayesbed.core.files import write_table
from bayesbed.outputs.tables import table_files, tables
from bayesbed.runs.issue import Issue

_SCORED_FORECASTS = 400  # the latest ones, so that a morning takes no longer as its run grows old


def write_tables(issue: Issue, folder: Path) -> None:
    run = issue.run
    panel = run.ledger.panel
    sums = {*run.hierarchy.groups, *issue.forecast.hierarchy.groups}
    silent_overlaps = {*run.hierarchy.parts, *run.hierarchy.overlapping} - {*issue.forecast.sites}
    left_out = sums | silent_overlaps
    sites = [
        site for site in panel.sites if site not in left_out and (issue.selected is None or site in issue.selected)
    ]
    record = issue.record(_SCORED_FORECASTS)
    scores = pd.concat([table for table in (record.scores, record.of_groups) if len(table)] or [record.scores])
    forecast = issue.forecast
    found = tables(forecast, issue.thresholds, panel.select(sites), scores, record.chances, run.ledger.labels)
    for name, path in table_files(folder).items():
        write_table(path, found[name])
