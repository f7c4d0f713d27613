"""How a run's sites add up, as its description and its specification say."""

from collections.abc import Mapping
from dataclasses import replace

from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.spec import DataSpec
from bayesbed.reading.description import Description, equation
from bayesbed.reading.totals import hierarchy_of
from bayesbed.runs.ledger.ledger import Ledger


def arrangement(ledger: Ledger, data: DataSpec) -> Hierarchy:
    """Under today's names, and without retired totals."""
    names = {old.casefold(): new for old, new in ledger.former_names.items()}
    parts = ["=".join(names.get(site.strip().casefold(), site) for site in text.split("=")) for text in data.parts]
    description = with_names(ledger.reading, ledger.former_names)
    hierarchy = hierarchy_of(ledger.panel, description, ledger.groups, data.total, parts)
    groups = {name: sites for name, sites in hierarchy.groups.items() if name not in ledger.retired}
    return replace(hierarchy, groups=groups)


def with_names(description: Description, names: Mapping[str, str]) -> Description:
    """With other names for some sites. A site that the user has joined to its successor has none left."""

    def entries(relation: Mapping[str, tuple[str, ...]]) -> list[str]:
        pairs = [(names.get(site, site), [names.get(one, one) for one in others]) for site, others in relation.items()]
        return [equation(site, others) for site, others in pairs if site not in others]

    separate = [names.get(site, site) for site in description.separate]
    return description.given(
        sums=entries(description.totals), renamed=entries(description.successors), separate=separate
    )
