"""A forecast in the hubverse's model-output format, fitted to a hub's tasks.json and checked against it."""

import datetime as dt
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core import progress
from bayesbed.core.calendar import DAYS_A_YEAR
from bayesbed.core.distribution import LEVELS
from bayesbed.core.errors import InputError, listing

type Json = dict[str, Any]

_TASK_IDS = ["reference_date", "target", "horizon", "target_end_date", "location"]
_OUTPUTS = ["output_type", "output_type_id", "value"]
_OTHER_NAMES = {"origin_date": "reference_date", "forecast_date": "reference_date", "target_date": "target_end_date"}
_REMEDIES = {
    "reference_date": "Set it with --reference-date.",
    "target_end_date": "Weeks made from days end on the day that --week-ends names.",
    "location": "Sites need the hub's codes as their names: choose that column with --site, or use `bayesbed rename`.",
    "horizon": "Check --reference-date and --horizon.",
}
_UNEVEN_PERIOD = 0.1  # months and quarters differ from their mean length by less than this share


def model_output(
    forecast: Any,
    target: str | None = None,
    reference_date: Any = None,
    samples: int | None = None,
    tasks: str | Path | None = None,
) -> pd.DataFrame:
    """Quantiles, and `samples` joint paths. A horizon counts periods from the reference date, by default the origin.

    With the path of a hub's `tasks`, the table has the hub's columns, levels and horizons, or is refused.
    """
    if samples is not None and samples < 0:
        raise InputError(f"--samples is a number of paths; got {samples}.")
    reference = forecast.origin if reference_date is None else _clear_date(reference_date)
    if tasks is None:
        return _table(forecast, target or "occupancy", reference, LEVELS, samples or 0)
    try:
        task, target = _model_task(json.loads(Path(tasks).read_text(encoding="utf-8-sig")), target, reference)
        outputs = task["output_type"]
        levels = np.array(sorted(_allowed(outputs["quantile"]["output_type_id"])) if "quantile" in outputs else [])
        table = _table(forecast, target, reference, levels, _sample_count(outputs, samples))
        return _checked(_conformed(table, task), task, forecast.calendar.frequency.date_format)
    except InputError as error:
        raise InputError(f"The hub would reject this forecast, by {tasks}. {error}") from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{tasks} cannot be read as a hub's tasks.json: {error!r}.") from None


def _clear_date(given: Any) -> pd.Timestamp:
    """A date object, or ISO text. In other text, such as 02/01/2024, day and month could change places."""
    with suppress(ValueError):
        date = dt.datetime.fromisoformat(given) if isinstance(given, str) else given
        if isinstance(date, dt.date | np.datetime64) and not pd.isna(date):
            return pd.Timestamp(date).tz_localize(None)
    raise InputError(f"--reference-date {str(given)!r} is not a clear date. Write it like 2024-03-31.")


def _table(
    forecast: Any, target: str, reference: pd.Timestamp, levels: Float[ndarray, " level"], samples: int
) -> pd.DataFrame:
    parts = [forecast.table(forecast.at(levels), "output_type_id", levels).assign(output_type="quantile")]
    if samples:
        paths = forecast.paths(samples)
        parts.append(paths.assign(output_type="sample", output_type_id=paths["path"].astype(str)))
    table = pd.concat(parts, ignore_index=True).rename(columns={"date": "target_end_date", "site": "location"})
    period = pd.Timedelta(days=DAYS_A_YEAR / forecast.calendar.per_year)
    ahead = (table["target_end_date"] - reference) / period
    horizon = np.ceil(ahead - _UNEVEN_PERIOD).astype(int)
    return table.assign(reference_date=reference, target=target, horizon=horizon)[_TASK_IDS + _OUTPUTS]


def _allowed(values: Json) -> list[Any]:
    return [*(values.get("required") or []), *(values.get("optional") or [])]


def _model_task(config: Json, target: str | None, reference: pd.Timestamp) -> tuple[Json, str]:
    """The hub's task for a target that is forecast period by period. Of several rounds, the reference date's."""
    found: dict[str, Json] = {}
    for task in (task for round_ in config["rounds"] for task in round_["model_tasks"]):
        ids = {_OTHER_NAMES.get(name, name): _allowed(values) for name, values in task["task_ids"].items()}
        stepwise = ids.get("horizon") or ids.get("target_end_date")
        if stepwise and task["output_type"].keys() & {"quantile", "sample"}:
            for name in ids.get("target") or [target or "occupancy"]:
                if name not in found or str(reference.date()) in ids.get("reference_date", ()):
                    found[name] = task
    if target is None and len(found) == 1:
        (target,) = found
    if target not in found:
        raise InputError(f"Choose --target from {listing(found, 20)}.")
    return found[target], target


def _sample_count(outputs: Json, asked: int | None) -> int:
    """As asked, or else the fewest that the hub requires."""
    if "sample" not in outputs:
        if asked:
            raise InputError("It takes no samples for this target.")
        return 0
    limits = outputs["sample"]["output_type_id_params"]
    fewest, most = limits["min_samples_per_task"], limits["max_samples_per_task"]
    if asked and not fewest <= asked <= most:
        raise InputError(f"It takes {fewest} to {most} samples.")
    required = outputs["sample"].get("is_required") or limits.get("is_required") or "quantile" not in outputs
    return asked or fewest * bool(required)


def _conformed(table: pd.DataFrame, task: Json) -> pd.DataFrame:
    """With the hub's columns and kinds of number, and without horizons that it does not ask for."""
    ids = task["task_ids"]
    if horizons := _allowed(ids.get("horizon", {})):
        wanted = table["horizon"].isin(horizons)
        if wanted.any() and not wanted.all():
            progress.say(
                f"The hub's file leaves out the horizons {listing(table['horizon'][~wanted].unique().tolist())}."
            )
            table = table[wanted]
    for kind, output in task["output_type"].items():
        if output.get("is_required") and kind not in ("quantile", "sample"):
            raise InputError(f"It requires the output type {kind!r}, and bayesbed writes quantiles and samples.")
        if output["value"].get("type") == "integer":
            table = table.assign(value=table["value"].where(table["output_type"] != kind, table["value"].round()))
    columns = {}
    for name, values in ids.items():
        own = _OTHER_NAMES.get(name, name)
        if own not in table and len(_allowed(values)) > 1:
            raise InputError(f"It asks for a column {name!r}, which bayesbed cannot fill.")
        columns[name] = table[own] if own in table else next(iter(_allowed(values)), None)
    return table.assign(**columns)[[*columns, *_OUTPUTS]].reset_index(drop=True)


def _checked(table: pd.DataFrame, task: Json, date_format: str) -> pd.DataFrame:
    for name, values in task["task_ids"].items():
        column = table[name].dt.strftime(date_format) if table[name].dtype.kind == "M" else table[name]
        written = set(map(str, column))
        allowed = list(map(str, _allowed(values)))
        remedy = _REMEDIES.get(_OTHER_NAMES.get(name, name), "")
        if allowed and (unknown := sorted(written - set(allowed))):
            raise InputError(f"It has no {name} {listing(unknown)}, only such as {listing(allowed[-3:])}. {remedy}")
        if missing := sorted(set(map(str, values.get("required") or [])) - written):
            raise InputError(f"It requires the {name} {listing(missing)}. {remedy}")
    for kind, own in table.groupby("output_type")["value"]:
        limits = task["output_type"][kind]["value"]
        if not own.between(limits.get("minimum", -np.inf), limits.get("maximum", np.inf)).all():
            raise InputError(f"Its values must lie within {limits}, and these run from {own.min():g} to {own.max():g}.")
    return table
