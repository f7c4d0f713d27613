"""What a fit is asked to do, and all that can be refused before any training starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.protocol import Priors
from bayesbed.core.errors import InputError
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.options import option
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.members.neural.windows.examples import HORIZONS_TO_TRAIN, Spans
from bayesbed.members.neural.windows.groups import too_sparse
from bayesbed.members.outside.forecasts import Forecasts
from bayesbed.members.pool import Pool, refuse_taken
from bayesbed.members.series import UserModel
from bayesbed.past.holidays import check_code


@dataclass(frozen=True, eq=False)
class Task:
    """Data, and a specification whose "auto" horizon and lookback have been resolved for it."""

    panel: Panel
    spec: Spec
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    members: Sequence[UserModel] = ()
    priors: Priors = field(default_factory=dict)
    forecasts: Forecasts | None = None  # other people's, to join the average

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
    pool = Pool.of(task.spec, task.members)
    if not pool.averaged:
        raise InputError("The pool is empty. Name a member in networks.kinds, pool.members or baselines.members.")
    outside = task.forecasts.names if task.forecasts else ()
    for name in outside:
        refuse_taken(name, pool.members)
    if outside and task.spec.combiner == "dropout":
        raise InputError(f"MC dropout issues one network's forecast, so it cannot use {option('forecasts')}.")
    if task.priors and average.meta != "pymc":
        raise InputError(f"The closed form has its own priors. Use {option('meta', 'pymc')} to change them.")
    if average.meta == "pymc" and task.spec.combiner == "probabilities":
        from bayesbed.bma.gprior.sampled import check_size

        check_size(len(pool.averaged) + len(outside), Prior(average.g, average.space), "normal")
    return task
