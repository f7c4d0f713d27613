"""What a scenario assumes, in words, and the sites that each sentence is about."""

from typing import NamedTuple

UNNAMED = "scenario"  # the name of one that was given none


class Assumption(NamedTuple):
    """One sentence of a scenario."""

    words: str
    changes: frozenset[str] = frozenset()  # the sites, if it states a change
    reveals: frozenset[str] = frozenset()  # the sites whose figures it quotes
