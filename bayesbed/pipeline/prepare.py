"""Everything that is settled, and can be refused, before any training starts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bayesbed.averaging.priors import Prior
from bayesbed.averaging.spaces import MAX_SUBSET_MEMBERS
from bayesbed.core import progress
from bayesbed.core.errors import InputError
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.features.examples import HORIZONS_TO_TRAIN, Spans
from bayesbed.features.groups import too_sparse
from bayesbed.features.holidays import check_code
from bayesbed.members.pool import Pool
from bayesbed.members.series import SeriesModel
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.read import Source, read_like
from bayesbed.storage.ledger import Ledger

# The options that stand for one setting each.
SHORTCUTS = {
    "horizon": "horizon",
    "seed": "seed",
    "meta": "average.meta",
    "g": "average.g",
    "observed": "data.observed",
    "known": "data.known",
    "holidays": "data.holidays",
}


@dataclass(frozen=True, eq=False)
class Task:
    """Data, and a specification whose "auto" horizon and lookback have been resolved for it."""

    panel: Panel
    ledger: Ledger
    spec: Spec
    members: Sequence[SeriesModel]
    priors: Mapping[str, Callable[[str], Any]] = field(default_factory=dict)

    def spans(self) -> tuple[Panel, Spans, dict[str, str]]:
        """The sites that are kept, the split, and why the others are not."""
        spans = Spans.split(self.panel, self.spec)
        excluded = too_sparse(self.panel, spans.training, self.spec.data.max_missing)
        if len(excluded) == len(self.panel.sites):
            raise InputError(
                f"Every site is excluded; for the first, {next(iter(excluded.values()))}. Raise data.max_missing."
            )
        return self.panel.select([site for site in self.panel.sites if site not in excluded]), spans, excluded


def prepare(
    data: Source | None,
    spec: Spec | str | Path,
    settings: Mapping[str, Any] | None,
    members: Sequence[SeriesModel],
    options: dict[str, Any],
) -> Task:
    """`options` holds the SHORTCUTS, `priors`, and the options of `read`."""
    spec = specified(spec, settings, options)
    if data is None:
        from bayesbed.simulation.examples import example

        progress.say("No data was given, so this uses the built-in simulated hospital.")
        data = example()
    reading = {name: value for name, value in options.items() if name not in (*SHORTCUTS, "priors")}
    if covariates := spec.data.observed + spec.data.known:
        reading["covariates"] = covariates
    found = read_like(data, ReadOptions(), reading)
    panel = Panel.from_frame(found.periods(), unit=found.unit)
    ledger = Ledger.start(panel, found, str(data) if isinstance(data, str | Path) else "")
    return checked(Task(panel, ledger, resolved(spec, panel), members, options.get("priors") or {}))


def specified(spec: Spec | str | Path, settings: Mapping[str, Any] | None, options: Mapping[str, Any]) -> Spec:
    """With the settings and the SHORTCUTS laid over it."""
    given = {key: options[name] for name, key in SHORTCUTS.items() if options.get(name) is not None}
    given |= {key: [given[key]] for key in ("data.observed", "data.known") if isinstance(given.get(key), str)}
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
