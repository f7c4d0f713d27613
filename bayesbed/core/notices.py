"""What a reader of a result should know. A notice is made once, and every output shows the same ones."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

type Severity = Literal["info", "warning"]

_PACKAGE = str(Path(__file__).parents[1])
_MOST_WARNINGS = 3  # of one kind; a country's sites would otherwise flood a notebook


@dataclass(frozen=True)
class Notice:
    """A warning affects the result, such as rows that were left out. Information only says what was done."""

    kind: str  # a few words that a program can match, such as "stale data"
    text: str  # a whole sentence; or, about a site, a clause that can follow its name
    severity: Severity = "warning"
    site: str | None = None

    def __str__(self) -> str:
        return self.text if self.site is None else f"Note on {self.site}: {self.text}."


class BayesbedWarning(UserWarning):
    """A notice that affects a result, as Python code meets it."""


def warn_of(notices: Iterable[Notice]) -> None:
    """Raise a Python warning, at the caller's own line, for the notices that affect a result."""
    by_kind: dict[str, list[Notice]] = {}
    for notice in notices:
        if notice.severity == "warning":
            by_kind.setdefault(notice.kind, []).append(notice)
    for alike in by_kind.values():
        sentences = [str(notice) for notice in alike[:_MOST_WARNINGS]]
        if len(alike) > _MOST_WARNINGS:
            sentences.append(f"The result's `notices` has {len(alike) - _MOST_WARNINGS:,} more like these.")
        warnings.warn(" ".join(sentences), BayesbedWarning, skip_file_prefixes=(_PACKAGE,))
