"""Formats 1 and 2 did not record which sites are totals or were renamed. That is worked out once, on opening."""

from dataclasses import replace

from bayesbed.reading.propose.proposal import Proposal
from bayesbed.reading.steps import propose_overlaps
from bayesbed.runs.ledger.ledger import Ledger


def described(ledger: Ledger) -> Ledger:
    """With the sums and renamings that its data shows in every entry, so that they outlast an undo."""
    if ledger.reading.admitted or len(ledger.panel.sites) == 1:
        return ledger
    proposal = Proposal(ledger.reading, ledger.reading)
    propose_overlaps(ledger.rows(), ledger.groups, proposal)
    found = {name: getattr(proposal.description, name) for name in ("sums", "renamed")}
    if not any(found.values()):
        return ledger
    return replace(
        ledger, entries=tuple(replace(entry, reading=entry.reading.given(**found)) for entry in ledger.entries)
    )
