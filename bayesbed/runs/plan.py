"""`bayesbed.plan`: the beds to open, from a saved run or straight from data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from bayesbed.core.errors import InputError
from bayesbed.core.files import TABLE_SUFFIXES, check_outputs, check_suffix, write_table
from bayesbed.core.keywords import Name, public
from bayesbed.core.options import option
from bayesbed.members.series import UserModel
from bayesbed.planning.plan import Costs, Plan, plan_for
from bayesbed.reading.read import Source
from bayesbed.runs.forecast import Asked, issued
from bayesbed.runs.keywords import PlanKeywords


@public
def plan(
    source: Source,
    data: Source | None = None,
    *,
    out: Name | None = None,
    members: Sequence[UserModel] = (),
    config: Name | None = None,
    **keywords: Unpack[PlanKeywords],
) -> Plan:
    """The beds for each site and period that have the least expected cost. A run is not changed.

    Args:
        source: A run's folder, or else data.
        data: For a run, newer observations.
        out: A file for the plan's table.
        members: Your own models, if the run has any.
        config: A TOML file of further keywords.
        **keywords: `bed_cost` and `shortfall_cost`, for one bed in one period, and the other options of the command.

    Example:
        `bayesbed.plan("run", bed_cost=300, shortfall_cost=2000, block=6).table`
    """
    costs = Costs.of(keywords)
    costs.checked()
    if keywords.get("total"):
        raise InputError(f"A plan is for the sites, and its summary is their total. Leave out {option('total')}.")
    if out is not None:
        check_outputs(Path(out), checked_later=[Path(out)])
        check_suffix(Path(out), TABLE_SUFFIXES)
    found = plan_for(issued(source, Asked.among(data, keywords), members, keep=False).forecast, costs)
    if out is not None:
        write_table(Path(out), found.table)
    return found
