"""`bayesbed.fit` and `bayesbed.refit`: from a table of occupancy, or from a run's own, to a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from bayesbed.core.errors import InputError, listing
from bayesbed.core.keywords import Name, public
from bayesbed.core.notices import Notice
from bayesbed.core.options import command, option
from bayesbed.forecasting.covariates import require_known_covariates
from bayesbed.forecasting.learn import learn
from bayesbed.members.protocol import Resources
from bayesbed.members.series import UserModel
from bayesbed.reading.cells import dates
from bayesbed.reading.read import Source
from bayesbed.runs.choices import Choices, refuse_idle_holidays
from bayesbed.runs.keywords import Date, FitKeywords, RefitKeywords
from bayesbed.runs.prepare import Prepared, described, prepare, prepared_for
from bayesbed.runs.resume import resumable
from bayesbed.runs.run import Run
from bayesbed.runs.store import saving
from bayesbed.runs.store.opening import Contents
from bayesbed.runs.updates.enter import back_to


@public
def fit(
    data: Source | None = None,
    *,
    example: str | None = None,
    members: Sequence[UserModel] = (),
    until: Date = None,
    out: Name | None = None,
    overwrite: bool = False,
    discard: bool = False,
    config: Name | None = None,
    **keywords: Unpack[FitKeywords],
) -> Run:
    """Fit the members, average them, and score the result on the latest span.

    Args:
        data: A file or a DataFrame. Without it, the built-in simulated hospital.
        example: The name of another simulated example, in place of `data`.
        members: Your own models, to join the average.
        until: Leave out the data after this date.
        out: A folder to save the run in. With it, an interrupted search resumes.
        overwrite: Replace an earlier run at `out`, and carry its track record over.
        discard: Replace it even if it has newer data or forecasts that would be lost.
        config: A TOML file of further keywords.
        **keywords: The options of the command. `settings` is a mapping such as `{"search.repeats": 3}`, and
            `priors`, with meta="pymc", one such as `{"nu": lambda name: pm.Gamma(name, 2, 0.1)}`.

    Example:
        `bayesbed.fit("beds.csv", holidays="GB-ENG", out="run").forecast().risk()`
    """
    choices = Choices.of(keywords)
    if out is not None:
        saving.check_destination(Path(out), overwrite or discard)
    elif overwrite or discard or choices.restart:
        raise InputError(f"Nothing is saved without {option('out')}, so there is nothing to replace or discard.")
    if data is not None and example:
        raise InputError(f"Give either data or {option('example')}, not both.")
    data, notices = (data, ()) if data is not None else _simulated(example or "psychiatric")
    prepared = prepare(data, described(keywords), choices, members, until)
    prepared = prepared._replace(notices=(*notices, *prepared.notices))
    require_known_covariates(prepared.task.panel, prepared.task.spec)
    if out is None:
        return trained(prepared, Resources(choices.scheduler))
    if not discard:
        saving.inherit(Path(out), prepared.ledger)  # refuses before the training, not after it
    with resumable(Path(out), prepared.task, choices.restart) as checkpoints:
        return trained(prepared, Resources(choices.scheduler, checkpoints)).save(out, overwrite, discard)


@public
def refit(
    path: Name,
    *,
    members: Sequence[UserModel] = (),
    until: Date = None,
    discard: bool = False,
    config: Name | None = None,
    **keywords: Unpack[RefitKeywords],
) -> Run:
    """Train a saved run anew on its own data, and keep its history and track record.

    Args:
        path: The run's folder.
        members: Your own models, if the run has any.
        until: Take back what came after this date, and train without it. `undo` brings it back.
        discard: Give up for good whatever has been taken back.
        config: A TOML file of further keywords.
        **keywords: Those of `fit`, without the options for reading. By default the specification is the run's own.
    """
    folder = Path(path)
    choices = Choices.of(keywords)
    contents = saving.read(folder)
    saving.check_destination(folder, overwrite=True)
    spec = choices.specification(contents.spec)
    ledger, notices = contents.ledger, list[Notice]()
    if until is not None:
        ledger, notices = back_to(ledger, dates.last_moment(until, option("until")), spec.data.known)
    panel = ledger.without(ledger.retired)
    covariates = spec.data.observed + spec.data.known
    if absent := [name for name in covariates if name not in panel.extras]:
        raise InputError(f"The run's data has no column {listing(absent)}. Use {command('fit')} on a file that has.")
    if choices.holidays:
        refuse_idle_holidays(spec, panel)
    summary = f"trained anew on {len(panel.sites):,} site(s), up to {panel.calendar.label(panel.dates()[-1])}"
    reading = ledger.reading.given(covariates=covariates)
    ledger = ledger.entered("refit", summary, reading=reading) if discard else ledger.refitted(summary, reading)
    prepared = prepared_for(ledger, spec, choices, members, Run.opened(contents, members).forecaster.forecasts)
    prepared = prepared._replace(notices=(*notices, *prepared.notices))
    require_known_covariates(prepared.task.panel, prepared.task.spec)
    with resumable(folder, prepared.task, choices.restart) as checkpoints:
        return trained(prepared, Resources(choices.scheduler, checkpoints)).save(folder, True, discard)


def trained(prepared: Prepared, resources: Resources, scored: bool = True) -> Run:
    """Unless `scored`, the run has no scores on its test span."""
    task = prepared.task
    fitted = learn(task, resources, scored)
    forecaster = fitted.forecaster
    contents = Contents(forecaster.spec, dict(forecaster.states), fitted.tables, fitted.draws, prepared.ledger)
    return Run(contents, task.members, task.priors, (*prepared.notices, *fitted.notices), forecaster.seen_before)


def _simulated(name: str) -> tuple[Source, tuple[Notice, ...]]:
    from bayesbed.members.simulation.examples import example

    text = f"No data was given, so this uses the built-in simulated example {name!r}."
    return example(name), (Notice("simulated", text, "info"),)
