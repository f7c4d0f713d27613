"""How a run's description applies to an update. Only what is said here may differ from its first file."""

from bayesbed.reading.description import FLOWS, Description
from bayesbed.reading.propose.proposal import Proposal
from bayesbed.reading.propose.units import unit_columns
from bayesbed.reading.sources.table import Table

ACCUMULATED = ("sums", "renamed", "separate", "ignore", "alias", "missing")  # an update's entries join the run's
_OF_THE_LAYOUT = "where date time site sites_as_columns value free alias sum_to admitted discharged stay_id"


def combined(earlier: Description, given: Description) -> Description:
    """The unit, and whom a stay list lacks, are checked for each update against the run's."""
    earlier = earlier.without("unit", "lacks")
    if given.capacity is not None and earlier.value:
        earlier = earlier.without("free")
    if given.free and earlier.value:
        earlier = earlier.without("capacity")
    joined = {name: tuple(dict.fromkeys(getattr(earlier, name) + getattr(given, name))) for name in ACCUMULATED}
    return earlier.given(**given.chosen | joined)


def allow_tidy_form(tables: list[Table], proposal: Proposal) -> None:
    """Any run takes our own tidy form, whatever export it was fitted on."""
    description = proposal.description
    labels = set(description.group) - {description.sum_to}
    allowed = {"capacity", *FLOWS, *description.covariates, *labels}
    for table in tables:
        extras = set(table.names[3:]) - {table.names[j] for j in unit_columns(table)}
        if table.names[:3] != ["date", "site", "occupied"] or not extras <= allowed:
            return
    flows = {
        name: name for name in FLOWS if tables[0].has(name) and (getattr(description, name) or description.admitted)
    }
    tidy = description.without(*_OF_THE_LAYOUT.split(), *FLOWS).given(
        date="date", site="site", value="occupied", **flows
    )
    proposal.description = tidy.given(
        **{name: getattr(proposal.given, name) for name in proposal.given.chosen if name not in ACCUMULATED}
    )


def allow_absent_columns(table: Table, proposal: Proposal) -> None:
    """An update may lack the groups, the flows and the capacity. The last capacity then holds."""
    description, given = proposal.description, proposal.given.chosen
    optional = [name for name in ("capacity", "free", "stay_id", *FLOWS) if getattr(description, name) is not None]
    columns = {name: str(getattr(description, name)) for name in optional if name not in given}
    if description.admitted and "planned" in columns:
        columns["planned"] = columns["planned"].partition("=")[0].strip()
    description = description.without(*(name for name, column in columns.items() if not table.has(column)))
    proposal.description = description.given(group=given.get("group", tuple(filter(table.has, description.group))))
