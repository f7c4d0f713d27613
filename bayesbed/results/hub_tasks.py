"""A hub's tasks.json: its rounds, and what each asks for."""

import datetime as dt
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option

type Json = dict[str, Any]

OUR_NAMES = {"origin_date": "reference_date", "forecast_date": "reference_date", "target_date": "target_end_date"}
ANY_TARGET = "occupancy"


class Round(NamedTuple):
    """One target in one round. A date is None where the hub states none."""

    target: str
    reference: pd.Timestamp | None
    opens: pd.Timestamp | None
    closes: pd.Timestamp | None
    task: Json
    keys: Json  # the task ids that name the target
    time_unit: str | None


def allowed(values: Json) -> list[Any]:
    return [*(values.get("required") or []), *(values.get("optional") or [])]


def read_rounds(path: Path) -> list[Round]:
    """Those whose target is forecast period by period, as quantiles or samples. The file may hold comments."""
    import pyjson5

    try:
        config = pyjson5.loads(path.read_text(encoding="utf-8-sig"))
    except pyjson5.Json5Exception as error:
        raise ValueError(error.message) from None
    rounds = []
    for listed in config["rounds"]:
        for task in listed["model_tasks"]:
            ids = {OUR_NAMES.get(name, name): allowed(values) for name, values in task["task_ids"].items()}
            stepwise = ids.get("horizon") or ids.get("target_end_date")
            if stepwise and task["output_type"].keys() & {"quantile", "sample"}:
                dates = [pd.Timestamp(date) for date in ids.get("reference_date", ())] or [None]
                rounds += [
                    Round(target, date, *_window(listed.get("submissions_due"), date), task, keys, time_unit)
                    for target, keys, time_unit in _targets(task, ids)
                    for date in dates
                ]
    return rounds


def chosen_round(
    rounds: list[Round],
    target: str | None,
    reference: pd.Timestamp | None,
    dates: pd.Index,
    data_ends: pd.Timestamp | None = None,
) -> Round:
    """That of a reference date, or else the open one. `dates` are the forecast's origin and then its own.

    The open round is the one that takes submissions today, if the forecast reaches it. Otherwise it is the first that
    had not closed when the data could first be known. `data_ends` is after the origin if a week is not yet whole.
    """
    targets = dict.fromkeys(one.target for one in rounds)
    if len(targets) != 1 or (target and ANY_TARGET not in targets):
        rounds = [one for one in rounds if one.target == target]
    if not rounds:
        raise InputError(f"Choose {option('target')} from {listing(targets, 20)}.")
    if reference is not None:
        return next((one for one in rounds if one.reference == reference), rounds[0])._replace(reference=reference)
    dated = sorted((one for one in rounds if one.reference is not None), key=attrgetter("reference"))
    if not dated:
        return rounds[0]._replace(reference=dates[0])
    today = pd.Timestamp.today().normalize()
    open_today = [one for one in dated if one.opens and one.opens <= today <= one.closes]
    known = max(dates[0], data_ends or dates[0])
    ahead = [one for one in dated if (one.closes > known if one.closes else one.reference >= dates[0])]
    for one in (*open_today, *ahead):
        if one.reference <= dates[-1]:
            return one
    raise InputError(
        f"It has no open round for a forecast from {dates[0].date()}. "
        f"Give newer data or a newer tasks.json, or choose a round with {option('reference_date')}."
    )


def _targets(task: Json, ids: dict[str, list[Any]]) -> list[tuple[str, Json, str | None]]:
    """The name, the task ids and the unit of time of each."""
    described = [one for one in task.get("target_metadata") or () if one.get("target_keys")]
    targets = [
        (one["target_keys"].get("target", one["target_id"]), one["target_keys"], one.get("time_unit"))
        for one in described
    ]
    named = {name for name, _, _ in targets}
    targets += [(name, {"target": name}, None) for name in ids.get("target", ()) if name not in named]
    return targets or [(ANY_TARGET, {}, None)]


def _window(due: Json | None, reference: pd.Timestamp | None) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    if not due:
        return None, None
    if "relative_to" not in due:
        return pd.Timestamp(due["start"]), pd.Timestamp(due["end"])
    if reference is None:
        return None, None
    return reference + dt.timedelta(due["start"]), reference + dt.timedelta(due["end"])
