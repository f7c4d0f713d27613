"""`bayesbed.fit`: from a table of occupancy to a run."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from bayesbed.core.spec import Spec
from bayesbed.members.protocol import Resources
from bayesbed.members.series import SeriesModel
from bayesbed.pipeline.covariates import require_known_covariates
from bayesbed.pipeline.learn import learn
from bayesbed.pipeline.prepare import prepare
from bayesbed.pipeline.resume import resumable
from bayesbed.pipeline.run import Run
from bayesbed.reading.read import Source
from bayesbed.storage import store


def fit(
    data: Source | None = None,
    *,
    spec: Spec | str | Path = "default",
    settings: Mapping[str, Any] | None = None,
    members: Sequence[SeriesModel] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    restart: bool = False,
    scheduler: str | None = None,
    **options: Any,
) -> Run:
    """Train the networks, average them, and score the result on the latest span.

    Args:
        data: A file or a DataFrame. Without it, the built-in simulated hospital.
        spec: A built-in specification's name, a TOML file, or a `Spec`.
        settings: Changes to it, such as `{"search.repeats": 3}`.
        members: Your own models, to join the average.
        out: A folder to save the run in. With it, an interrupted search resumes.
        overwrite: Replace an earlier run at `out`.
        restart: Discard an interrupted search instead of resuming it.
        scheduler: The address of a Dask scheduler to train on.
        **options: `horizon`, `meta`, `g`, `seed`, `holidays`, `observed`, `known`, and the options of
            `bayesbed.read`. With meta="pymc", `priors` such as `{"nu": lambda name: pm.Gamma(name, 2, 0.1)}`.
    """
    if out is not None:
        store.check_destination(Path(out), overwrite)
    task = prepare(data, spec, settings, members, options)
    require_known_covariates(task.panel, task.spec)
    with resumable(Path(out), task, restart) if out is not None else nullcontext() as checkpoints:
        fitted = learn(task, Resources(scheduler, checkpoints))
        run = Run(fitted.forecaster, task.reading, fitted.tables, fitted.draws)
        if out is not None:
            run.save(out, overwrite)
    return run
