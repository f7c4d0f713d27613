"""Everything that is settled, and can be refused, before any training starts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bayesbed.averaging.priors import Prior
from bayesbed.averaging.spaces import MAX_SUBSET_MEMBERS
from bayesbed.core.errors import InputError
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.features.examples import HORIZONS_TO_TRAIN, Spans
from bayesbed.features.groups import too_sparse
from bayesbed.features.holidays import check_code
from bayesbed.members.pool import Pool
from bayesbed.members.series import SeriesModel
from bayesbed.pipeline.arrangement import arrangement
from bayesbed.reading import dates
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.read import Source, read_like
from bayesbed.reading.result import Reading
from bayesbed.storage.ledger import Ledger
from bayesbed.storage.rows import cut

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


@dataclass(frozen=True, eq=False)
class Task:
    """Data, and a specification whose "auto" horizon and lookback have been resolved for it."""

    panel: Panel
    ledger: Ledger
    spec: Spec
    members: Sequence[SeriesModel]
    priors: Mapping[str, Callable[[str], Any]] = field(default_factory=dict)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return arrangement(self.ledger, self.spec.data)

    def spans(self) -> tuple[Panel, Spans, dict[str, str]]:
        """The sites that are kept, the split, and why others are excluded. A sum of other sites is not kept."""
        spans = Spans.split(self.panel, self.spec)
        excluded = too_sparse(self.panel, spans.training, self.spec.data.max_missing)
        kept = [site for site in self.panel.sites if site not in excluded and site not in self.hierarchy.groups]
        if not kept:
            raise InputError(
                f"Every site is excluded; for the first, {next(iter(excluded.values()))}. Raise data.max_missing."
            )
        return self.panel.select(kept), spans, excluded


def prepare(
    data: Source,
    spec: Spec | str | Path,
    settings: Mapping[str, Any] | None,
    members: Sequence[SeriesModel],
    options: dict[str, Any],
) -> Task:
    """`options` holds the SHORTCUTS, `priors`, `until`, and the options of `read`."""
    spec = specified(spec, settings, options)
    reading = {name: value for name, value in options.items() if name not in (*SHORTCUTS, "priors", "until")}
    if covariates := spec.data.observed + spec.data.known:
        reading["covariates"] = covariates
    found = read_like(data, ReadOptions(), reading)
    if options.get("until") is not None:
        found = _until(found, options["until"], spec)
    panel = Panel.from_frame(found.periods(), unit=found.unit)
    ledger = Ledger.start(panel, found, str(data) if isinstance(data, str | Path) else "")
    return checked(Task(panel, ledger, resolved(spec, panel), members, options.get("priors") or {}))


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


def resolved(spec: Spec, panel: Panel) -> Spec:
    """With the calendar's horizon and lookback for "auto". Networks get a shorter horizon from a short history."""
    frequency = panel.calendar.frequency
    longest = max(len(panel) // HORIZONS_TO_TRAIN, 1) if spec.networks.kinds else frequency.horizon
    horizon = min(frequency.horizon, longest) if spec.horizon == "auto" else spec.horizon
    lookback = frequency.lookback if spec.windows.lookback == "auto" else spec.windows.lookback
    return spec.changed({"horizon": horizon, "windows.lookback": lookback})


def checked(task: Task) -> Task:
    task.spans()
    if task.spec.data.holidays:
        check_code(task.spec.data.holidays)
    average = task.spec.average
    count = len(Pool.of(task.spec, task.members).averaged)
    if not count:
        raise InputError("The pool is empty. Name a member in networks.kinds, pool.members or baselines.members.")
    if average.space == "subsets" and count > MAX_SUBSET_MEMBERS:
        raise InputError(f"The pool has {count} members, and the limit is {MAX_SUBSET_MEMBERS}. Drop some.")
    if task.priors and average.meta != "pymc":
        raise InputError("The closed form has its own priors. Use meta='pymc' to change them.")
    if average.meta == "pymc":
        from bayesbed.averaging.sampled import check_size

        check_size(count, Prior(average.g, average.space), "normal")
    return task
