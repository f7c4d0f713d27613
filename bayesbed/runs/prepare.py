"""Everything that is settled, and can be refused, before any training starts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayesbed.core.errors import InputError
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.forecasting.task import Task, checked, resolved
from bayesbed.members.series import SeriesModel
from bayesbed.reading import dates
from bayesbed.reading.description import Description
from bayesbed.reading.read import Source, read_first
from bayesbed.reading.result import Reading
from bayesbed.runs.arrangement import arrangement
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.ledger.rows import cut

# The options that stand for one setting each.
SHORTCUTS = {
    "horizon": "horizon",
    "seed": "seed",
    "meta": "average.meta",
    "g": "average.g",
    "observed": "data.observed",
    "known": "data.known",
    "holidays": "data.holidays",
    "total": "data.total",
    "part": "data.parts",
}


def prepare(
    data: Source,
    spec: Spec | str | Path,
    settings: Mapping[str, Any] | None,
    members: Sequence[SeriesModel],
    options: dict[str, Any],
) -> tuple[Task, Ledger]:
    """`options` holds the SHORTCUTS, `priors`, `until`, and the options of `read`."""
    spec = specified(spec, settings, options)
    reading = {name: value for name, value in options.items() if name not in (*SHORTCUTS, "priors", "until")}
    if covariates := spec.data.observed + spec.data.known:
        reading["covariates"] = covariates
    found = read_first(data, Description().given(**reading), adds_up=spec.data.total)
    if options.get("until") is not None:
        found = _until(found, options["until"], spec)
    panel = Panel.from_frame(found.periods(), unit=found.unit)
    ledger = Ledger.start(panel, found, str(data) if isinstance(data, str | Path) else "")
    return checked(
        Task(panel, resolved(spec, panel), arrangement(ledger, spec.data), members, options.get("priors") or {})
    ), ledger


def _until(reading: Reading, date: Any, spec: Spec) -> Reading:
    rows = cut(reading.rows, dates.last_moment(date, "--until"), spec.data.known)
    if rows["occupied"].isna().all():
        raise InputError(f"--until {date} is before the data's first date, {reading.rows['date'].min().date()}.")
    return replace(reading, rows=rows.reset_index(drop=True))


def specified(spec: Spec | str | Path, settings: Mapping[str, Any] | None, options: Mapping[str, Any]) -> Spec:
    """With the settings and the SHORTCUTS laid over it."""
    given = {key: options[name] for name, key in SHORTCUTS.items() if options.get(name) is not None}
    given |= {
        key: [given[key]] for key in ("data.observed", "data.known", "data.parts") if isinstance(given.get(key), str)
    }
    return (spec if isinstance(spec, Spec) else Spec.load(spec)).changed({**(settings or {}), **given})
