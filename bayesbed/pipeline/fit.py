"""`bayesbed.fit`: from a table of occupancy to a run."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesbed.averaging.exact import solve
from bayesbed.averaging.posterior import Posterior
from bayesbed.core import progress
from bayesbed.core.spec import Spec
from bayesbed.features.examples import Spans
from bayesbed.features.history import History
from bayesbed.members.member import Member
from bayesbed.pipeline.evaluate import score
from bayesbed.pipeline.evidence import Evidence
from bayesbed.pipeline.forecaster import Forecaster
from bayesbed.pipeline.importance import covariate_importance
from bayesbed.pipeline.prepare import Task, prepare
from bayesbed.pipeline.record import Record
from bayesbed.pipeline.resume import resumable
from bayesbed.pipeline.run import Run, require_known_covariates
from bayesbed.pipeline.training import train_pool
from bayesbed.pipeline.weights import Weights, choose_transform
from bayesbed.reading.read import Source
from bayesbed.scoring.tables import Scorecard
from bayesbed.search.checkpoint import Checkpoint
from bayesbed.search.executors import connect
from bayesbed.search.tune import Tuner
from bayesbed.storage import store

_SCORED_WINDOWS = 1500  # in the test span, where each origin costs an update or MC dropout


def fit(
    data: Source | None = None,
    *,
    spec: Spec | str | Path = "default",
    settings: Mapping[str, Any] | None = None,
    members: Sequence[Member] = (),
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
        **options: `horizon`, `meta`, `g`, `seed`, and the options of `bayesbed.read`.
    """
    if out is not None:
        store.check_destination(Path(out), overwrite)
    task = prepare(data, spec, settings, members, options)
    require_known_covariates(task.panel, task.spec)
    with resumable(Path(out), task, restart) if out is not None else nullcontext(Checkpoint(None)) as checkpoint:
        run = fit_task(task, checkpoint, scheduler)
        if out is not None:
            run.save(out, overwrite)
    return run


def fit_task(task: Task, checkpoint: Checkpoint, scheduler: str | None) -> Run:
    panel, spans, excluded = task.spans()
    for site, reason in excluded.items():
        progress.say(f"Excluded {site}: {reason}.")
    history = History(panel, task.spec.data.screen)
    with connect(scheduler) as executor:
        sized = {"search.draws": 2 if executor.device == "cpu" else 12} if task.spec.search.draws == "auto" else {}
        spec = task.spec.changed(sized)
        training = train_pool(history, spans, Tuner(spec, executor, checkpoint), task.members)

    pool, tables = training.first, dict(training.tables)
    record = Record.of(pool, history, spans.training - 1, spans.test)
    evidence = Evidence(spec.average, history.root, history, record, pool.names, pool.averaged)
    transform, candidates = choose_transform(evidence, spans.validation)
    evidence = replace(evidence, transform=transform)
    early = Weights.exact(evidence, spans.validation)
    untested = Forecaster(pool, evidence, spans.validation, early, early)
    card = _score_test_span(untested, spans)
    posterior = learn(evidence, spans.learnt(spec), spec.average.meta, spec.seed)
    fitted, exact = Weights.of(posterior, evidence), Weights.exact(evidence, spans.learnt(spec))

    weights = pd.DataFrame({"member": pool.averaged, "weight": untested.shares(fitted)})
    tables["weights"] = weights.assign(
        inclusion=posterior.inclusion if posterior and spec.intervals.method != "dropout" else np.nan
    )
    tables |= {"scores": card.summary(), "site_scores": card.by_site_and_horizon()}
    if candidates is not None:
        tables["transforms"] = candidates
    if spec.data.observed or spec.data.known:
        tables["importance"] = covariate_importance(pool, history, spans)
    if spec.study:
        from bayesbed.pipeline.study import study_tables

        tables |= study_tables(untested, spans, card, tables["trials"])
    draws = posterior.to_datatree(spec.seed) if posterior and spec.average.meta == "pymc" else None
    parts = (training.final, record.without_last(), transform, fitted, exact)
    return Run(panel, task.reading, panel.start, spans, *parts, excluded, tables, draws)


def learn(evidence: Evidence, known: int, meta: str, seed: int) -> Posterior | None:
    """The meta-layer's posterior from the first `known` periods, by either engine."""
    problem = evidence.problem(known, evidence.average.noise)
    if problem is None:
        progress.say("The recent history has nothing to learn weights from, so the members count equally.")
        return None
    if meta == "analytic":
        return solve(problem, evidence.prior)
    from bayesbed.averaging.sampled import sample

    return sample(problem, evidence.prior, seed=seed, noise=evidence.average.noise)


def _score_test_span(forecaster: Forecaster, spans: Spans) -> Scorecard:
    spec, panel = forecaster.pool.spec, forecaster.evidence.history.panel
    origins, most = np.arange(spans.validation - 1, spans.test - 1), 2000
    if spec.intervals.method == "dropout":
        passes_each = spec.steps_ahead if spec.windows.strategy == "recursive" else 1
        most = max(2 * _SCORED_WINDOWS // (len(panel.sites) * passes_each), 1)
    elif spec.average.update:
        most = int(np.clip(_SCORED_WINDOWS // len(panel.sites), 8, 60))
    every = -(-len(origins) // most)
    every += every % panel.calendar.season == 0  # or every origin would fall on the same weekday
    return score([(forecaster, origins[::every])], panel, spans.training, every)
