"""A forecast in the hubverse's model-output format, fitted to a hub's tasks.json and checked against it."""

import datetime as dt
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.distribution import LEVELS
from bayesbed.core.errors import InputError, listing
from bayesbed.core.keywords import Name
from bayesbed.core.notices import Notice
from bayesbed.core.options import command, option
from bayesbed.results.hub_tasks import ANY_TARGET, OUR_NAMES, Json, Round, allowed, chosen_round, read_rounds

_TASK_IDS = ["reference_date", "target", "horizon", "target_end_date", "location"]
_OUTPUTS = ["output_type", "output_type_id", "value"]
_UNEVEN_PERIOD = 0.1  # months and quarters differ from their mean length by less than this share


class HubFile(NamedTuple):
    table: pd.DataFrame
    notices: tuple[Notice, ...] = ()


def hub_file(forecast: Any, target: str | None, reference_date: Any, samples: int, tasks: Name | None) -> HubFile:
    """Quantiles, and `samples` joint paths. A horizon counts periods from the reference date.

    With a hub's `tasks`, the table is for its open round and has its columns, levels and horizons, or is refused.
    """
    reference = None if reference_date is None else _clear_date(reference_date)
    if tasks is None:
        return HubFile(_table(forecast, target or ANY_TARGET, reference or forecast.origin, LEVELS, samples))
    try:
        dates = forecast.dates.insert(0, forecast.origin)
        return _for_round(
            forecast, chosen_round(read_rounds(Path(tasks)), target, reference, dates, forecast.data_ends), samples
        )
    except InputError as error:
        raise InputError(f"The hub would reject this forecast, by {tasks}. {error}") from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{tasks} cannot be read as a hub's tasks.json: {error!r}.") from None


def _for_round(forecast: Any, chosen: Round, samples: int) -> HubFile:
    calendar = forecast.calendar
    if chosen.time_unit not in (None, calendar.period):
        raise InputError(
            f"Its horizons are {chosen.time_unit}s, and this forecast is {calendar.name}. "
            f"For weeks of admissions, fit with {option('weekly', 'sum')}."
        )
    outputs = chosen.task["output_type"]
    levels = np.array(sorted(allowed(outputs["quantile"]["output_type_id"])) if "quantile" in outputs else [])
    table = _table(forecast, chosen.target, chosen.reference, levels, _sample_count(outputs, samples))
    notices = [Notice("hub", f"The hub's file is for the round of {calendar.label(chosen.reference)}.", "info")]
    if chosen.closes and chosen.closes < pd.Timestamp.today().normalize():
        notices.append(Notice("closed round", f"That round closed on {chosen.closes.date()}."))
    wanted = table["horizon"].isin(allowed(chosen.task["task_ids"].get("horizon", {})))
    if wanted.any() and not wanted.all():
        left_out = listing(table["horizon"][~wanted].unique().tolist())
        notices.append(Notice("hub", f"The hub's file leaves out the horizons {left_out}.", "info"))
        table = table[wanted]
    table = _conformed(table.assign(**chosen.keys), chosen.task)
    return HubFile(_checked(table, chosen.task, calendar.frequency.date_format), tuple(notices))


def _clear_date(given: Any) -> pd.Timestamp:
    """A date object, or ISO text. In other text, such as 02/01/2024, day and month could change places."""
    with suppress(ValueError):
        date = dt.datetime.fromisoformat(given) if isinstance(given, str) else given
        if isinstance(date, dt.date | np.datetime64) and not pd.isna(date):
            return pd.Timestamp(date).tz_localize(None).normalize()
    raise InputError(f"{option('reference_date', str(given))} is not a clear date. Write it like 2024-03-31.")


def _remedy(column: str) -> str:
    remedies = {
        "reference_date": f"Set it with {option('reference_date')}.",
        "target_end_date": f"Weeks made from days end on the day that {option('week_ends')} names.",
        "location": f"Sites need the hub's codes: choose that column with {option('site')}, or {command('rename')}.",
        "horizon": f"Check {option('reference_date')} and {option('horizon')}.",
    }
    return remedies.get(OUR_NAMES.get(column, column), "")


def _table(
    forecast: Any, target: str, reference: pd.Timestamp, levels: Float[ndarray, " level"], samples: int
) -> pd.DataFrame:
    parts = [forecast.table(forecast.at(levels), "output_type_id", levels).assign(output_type="quantile")]
    if samples:
        paths = forecast.paths(samples)
        parts.append(paths.assign(output_type="sample", output_type_id=paths["path"].astype(str)))
        parts[0] = parts[0].astype({"output_type_id": str})
    table = pd.concat(parts, ignore_index=True).rename(columns={"date": "target_end_date", "site": "location"})
    period = pd.Timedelta(days=forecast.calendar.period_days)
    ahead = (table["target_end_date"] - reference) / period
    horizon = np.ceil(ahead - _UNEVEN_PERIOD).astype(int)
    return table.assign(reference_date=reference, target=target, horizon=horizon)[_TASK_IDS + _OUTPUTS]


def _sample_count(outputs: Json, asked: int) -> int:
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
    return asked or (fewest if required else 0)


def _conformed(table: pd.DataFrame, task: Json) -> pd.DataFrame:
    """With the hub's columns and kinds of number."""
    ids = task["task_ids"]
    for kind, output in task["output_type"].items():
        if output.get("is_required") and kind not in ("quantile", "sample"):
            raise InputError(f"It requires the output type {kind!r}, and bayesbed writes quantiles and samples.")
        if output["value"].get("type") == "integer":
            table = table.assign(value=table["value"].where(table["output_type"] != kind, table["value"].round()))
    columns = {}
    for name, values in ids.items():
        ours = OUR_NAMES.get(name, name)
        if ours not in table and len(allowed(values)) > 1:
            raise InputError(f"It asks for a column {name!r}, which bayesbed cannot fill.")
        columns[name] = table[ours] if ours in table and allowed(values) else next(iter(allowed(values)), None)
    return table.assign(**columns)[[*columns, *_OUTPUTS]].reset_index(drop=True)


def _checked(table: pd.DataFrame, task: Json, date_format: str) -> pd.DataFrame:
    for name, values in task["task_ids"].items():
        column = table[name].dt.strftime(date_format) if table[name].dtype.kind == "M" else table[name]
        written = set(map(str, column))
        permitted = list(map(str, allowed(values)))
        remedy = _remedy(name)
        if permitted and (unknown := sorted(written - set(permitted))):
            raise InputError(f"It has no {name} {listing(unknown)}, only such as {listing(permitted[-3:])}. {remedy}")
        if missing := sorted(set(map(str, values.get("required") or [])) - written):
            raise InputError(f"It requires the {name} {listing(missing)}. {remedy}")
    for kind, cells in table.groupby("output_type")["value"]:
        limits = task["output_type"][kind]["value"]
        if not cells.between(limits.get("minimum", -np.inf), limits.get("maximum", np.inf)).all():
            raise InputError(
                f"Its values must lie within {limits}, and these run from {cells.min():g} to {cells.max():g}."
            )
    return table
