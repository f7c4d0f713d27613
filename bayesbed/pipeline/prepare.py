"""Everything that is settled, and can be refused, before any training starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayesbed.averaging.priors import Prior
from bayesbed.averaging.spaces import MAX_SUBSET_MEMBERS
from bayesbed.core import progress
from bayesbed.core.errors import InputError, listing
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.features.examples import Spans
from bayesbed.features.groups import too_sparse
from bayesbed.features.history import History
from bayesbed.members.member import Member, refuse_look_ahead
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.read import Source, read_like
from bayesbed.simulation.examples import example

_RESERVED = ("forecast", "plain mean", "last-value")


@dataclass(frozen=True, eq=False)
class Task:
    """Data, and a specification whose "auto" horizon and lookback have been resolved for it."""

    panel: Panel
    reading: ReadOptions
    spec: Spec
    members: Sequence[Member]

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
    members: Sequence[Member],
    options: dict[str, Any],
) -> Task:
    """`options` holds the shortcuts horizon, seed, meta and g, and the options of `read`."""
    shortcuts = {"horizon": "horizon", "seed": "seed", "meta": "average.meta", "g": "average.g"}
    given = {key: options[name] for name, key in shortcuts.items() if options.get(name) is not None}
    spec = (spec if isinstance(spec, Spec) else Spec.load(spec)).changed({**(settings or {}), **given})
    if data is None:
        progress.say("No data was given, so this uses the built-in simulated hospital.")
        data = example()
    reading = {name: value for name, value in options.items() if name not in shortcuts}
    if covariates := spec.data.observed + spec.data.known:
        reading["covariates"] = covariates
    found = read_like(data, ReadOptions(), reading)
    panel = Panel.from_frame(found.periods(), unit=found.unit)
    frequency, longest = panel.calendar.frequency, max(len(panel) // 3, 1)
    resolved = {"horizon": min(frequency.horizon, longest) if spec.horizon == "auto" else spec.horizon}
    resolved["windows.lookback"] = frequency.lookback if spec.windows.lookback == "auto" else spec.windows.lookback
    task = Task(panel, found.options, spec.changed(resolved), members)
    task.spans()
    _check_members(task)
    return task


def _check_members(task: Task) -> None:
    spec, average = task.spec, task.spec.average
    names = [*spec.networks.kinds, *spec.baselines.members, *(member.name for member in task.members)]
    for member in task.members:
        if names.count(member.name) > 1 or member.name in (*_RESERVED, *spec.baselines.compare):
            raise InputError(f"The name {member.name!r} is taken. The pool has {listing(names, 20)}.")
        refuse_look_ahead(member, History(task.panel, spec.data.screen), spec.steps_ahead)
    if average.space == "subsets" and len(names) > MAX_SUBSET_MEMBERS:
        raise InputError(f"The pool has {len(names)} members, and the limit is {MAX_SUBSET_MEMBERS}. Drop some.")
    if average.meta == "pymc":
        from bayesbed.averaging.sampled import check_size

        check_size(len(names), Prior(average.g, average.space), average.noise)
