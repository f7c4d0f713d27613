"""`bayesbed.fit` and `bayesbed.refit`: from a table of occupancy, or from a run's own, to a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bayesbed.core import progress
from bayesbed.core.errors import InputError, listing
from bayesbed.core.spec import Spec
from bayesbed.forecasting.covariates import require_known_covariates
from bayesbed.forecasting.forecaster import require_own_members
from bayesbed.forecasting.learn import learn
from bayesbed.forecasting.task import Task, checked, resolved
from bayesbed.members.protocol import Resources
from bayesbed.members.series import SeriesModel
from bayesbed.reading import dates
from bayesbed.reading.read import Source
from bayesbed.runs.arrangement import arrangement
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.prepare import SHORTCUTS, prepare, specified
from bayesbed.runs.resume import resumable
from bayesbed.runs.run import Run
from bayesbed.runs.store import saving as store
from bayesbed.runs.store.opening import Contents
from bayesbed.runs.updates import enter as updates

_OF_THE_DATA = ("observed", "known", "holidays", "total", "parts")


def fit(
    data: Source | None = None,
    *,
    example: str | None = None,
    spec: Spec | str | Path = "default",
    settings: Mapping[str, Any] | None = None,
    members: Sequence[SeriesModel] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    discard: bool = False,
    restart: bool = False,
    scheduler: str | None = None,
    **options: Any,
) -> Run:
    """Fit the members, average them, and score the result on the latest span.

    Args:
        data: A file or a DataFrame. Without it, the built-in simulated hospital.
        example: The name of another simulated example, in place of `data`.
        spec: A built-in specification's name, a TOML file, or a `Spec`.
        settings: Changes to it, such as `{"search.repeats": 3}`.
        members: Your own models, to join the average.
        out: A folder to save the run in. With it, an interrupted search resumes.
        overwrite: Replace an earlier run at `out`, and carry its track record over.
        discard: Replace it even if it has newer data or forecasts that would be lost.
        restart: Discard an interrupted search instead of resuming it.
        scheduler: The address of a Dask scheduler to train on.
        **options: `horizon`, `meta`, `g`, `seed`, `holidays`, `observed`, `known`, `total`, `part`, `until`,
            and the options of `bayesbed.read`.
            With meta="pymc", `priors` such as `{"nu": lambda name: pm.Gamma(name, 2, 0.1)}`.
    """
    if out is not None:
        store.check_destination(Path(out), overwrite or discard)
    task, ledger = prepare(_data_or_example(data, example), spec, settings, members, options)
    require_known_covariates(task.panel, task.spec)
    if out is None:
        return _trained(task, ledger, Resources(scheduler))
    if not discard:
        store.inherit(Path(out), ledger)  # refuses before the training, not after it
    with resumable(Path(out), task, restart) as checkpoints:
        return _trained(task, ledger, Resources(scheduler, checkpoints)).save(out, overwrite, discard)


def _data_or_example(data: Source | None, name: str | None) -> Source:
    if data is not None:
        if name:
            raise InputError("Give either DATA or --example, not both.")
        return data
    from bayesbed.members.simulation.examples import example

    table = example(name or "psychiatric")
    progress.say(f"No data was given, so this uses the built-in simulated example {name or 'psychiatric'!r}.")
    return table


def instant(data: Source, scored: bool, **options: Any) -> Run:
    """A run of the members that need no training. Unless `scored`, it has no scores on its test span."""
    return _trained(*prepare(data, "instant", None, (), options), Resources(), scored)


def refit(
    path: str | Path,
    *,
    spec: Spec | str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    members: Sequence[SeriesModel] = (),
    until: Any = None,
    restart: bool = False,
    scheduler: str | None = None,
    **options: Any,
) -> Run:
    """Train a saved run anew on its own data, and keep its history and track record.

    The arguments are those of `fit`, without the options of `read`. By default the specification is the run's own.
    With `until`, the data after that date is first taken back.
    """
    folder = Path(path)
    contents = store.read(folder)
    store.check_destination(folder, overwrite=True)
    if unknown := sorted(options.keys() - {*SHORTCUTS, "priors"}):
        flag = unknown[0].replace("_", "-")
        raise InputError(f"A refit reads no file, so it cannot take --{flag}. Use `bayesbed fit` for that.")
    require_own_members(contents.states, members)
    chosen = specified(contents.spec if spec is None else _for_the_run(spec, contents.spec), settings, options)
    ledger = contents.ledger
    if until is not None:
        ledger = updates.back_to(ledger, dates.last_moment(until, "--until"), chosen.data.known)
    panel = ledger.without(ledger.retired)
    covariates = chosen.data.observed + chosen.data.known
    if absent := [name for name in covariates if name not in panel.extras]:
        raise InputError(f"The run's data has no column {listing(absent)}. Use `bayesbed fit` on a file that has.")
    summary = f"trained anew on {len(panel.sites):,} site(s), up to {panel.calendar.label(panel.dates()[-1])}"
    ledger = ledger.entered("refit", summary, reading=ledger.reading.given(covariates=covariates))
    task = checked(
        Task(panel, resolved(chosen, panel), arrangement(ledger, chosen.data), members, options.get("priors") or {})
    )
    require_known_covariates(task.panel, task.spec)
    with resumable(folder, task, restart) as checkpoints:
        return _trained(task, ledger, Resources(scheduler, checkpoints)).save(folder, overwrite=True)


def _for_the_run(spec: Spec | str | Path, own: Spec) -> Spec:
    """Another specification, with the run's horizon, covariates and holidays where it names none."""
    other = specified(spec, None, {})
    kept = {f"data.{name}": getattr(own.data, name) for name in _OF_THE_DATA if not getattr(other.data, name)}
    return other.changed(kept | ({"horizon": own.horizon} if other.horizon == "auto" else {}))


def _trained(task: Task, ledger: Ledger, resources: Resources, scored: bool = True) -> Run:
    fitted = learn(task, resources, scored)
    forecaster = fitted.forecaster
    contents = Contents(forecaster.spec, dict(forecaster.states), fitted.tables, fitted.draws, ledger)
    return Run(contents, task.members, task.priors)
