"""What a fit is asked to do, and all that can be refused before any training starts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.spaces import MAX_SUBSET_MEMBERS
from bayesbed.core.errors import InputError
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.members.neural.windows.examples import HORIZONS_TO_TRAIN, Spans
from bayesbed.members.neural.windows.groups import too_sparse
from bayesbed.members.pool import Pool
from bayesbed.members.series import SeriesModel
from bayesbed.past.holidays import check_code

type Priors = Mapping[str, Callable[[str], Any]]  # each makes the PyMC variable of that name


@dataclass(frozen=True, eq=False)
class Task:
    """Data, and a specification whose "auto" horizon and lookback have been resolved for it."""

    panel: Panel
    spec: Spec
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    members: Sequence[SeriesModel] = ()
    priors: Priors = field(default_factory=dict)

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
        from bayesbed.bma.gprior.sampled import check_size

        check_size(count, Prior(average.g, average.space), "normal")
    return task
