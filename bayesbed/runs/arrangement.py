"""How a run's sites add up, as its data and its specification say."""

from dataclasses import replace

from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.panel import Panel
from bayesbed.core.spec import DataSpec
from bayesbed.reading.totals import hierarchy_of
from bayesbed.runs.ledger.ledger import Ledger


def arrangement(ledger: Ledger, data: DataSpec) -> Hierarchy:
    """Under today's names, and without retired totals."""
    names = {old.casefold(): new for old, new in ledger.former_names.items()}
    parts = ["=".join(names.get(site.strip().casefold(), site) for site in text.split("=")) for text in data.parts]
    hierarchy = hierarchy_of(ledger.panel, ledger.groups, data.total, parts, _totals_of_readings(ledger))
    groups = {name: sites for name, sites in hierarchy.groups.items() if name not in ledger.retired}
    return replace(hierarchy, groups=groups)


def _totals_of_readings(ledger: Ledger) -> set[str]:
    """Peaks do not add up, so a total shows only in the readings that they were taken from."""
    panel = ledger.panel
    if "peak" not in (ledger.reading.weekly, ledger.reading.daily) or len(panel.sites) == 1:
        return set()
    rows = ledger.rows(panel.dates()[-panel.calendar.frequency.lookback :][0])
    values = rows.pivot(index="site", columns="date", values="occupied").reindex(panel.sites).to_numpy()
    found = hierarchy_of(Panel(panel.sites, panel.calendar, 0, values, unit=panel.unit), ledger.groups)
    return {*found.groups, *found.overlapping}.intersection(panel.sites)
