"""No count is taken from a date that has not come. Plans for such dates, such as the capacity, are kept."""

import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.reading.description import FLOWS, Description
from bayesbed.reading.result import Known, Notes

_LONGEST_UNFILLED = pd.Timedelta(days=31)  # a ward that is empty for longer, while others report, has closed


def without_future_counts(
    rows: pd.DataFrame, now: pd.Timestamp, description: Description, known: Known | None, notes: Notes
) -> pd.DataFrame:
    """Blank the counts that are dated after `now`, and the placeholders that lead up to them."""
    ahead = (rows["date"] > now).to_numpy()
    counts = [name for name in ("occupied", *FLOWS) if name in rows and name not in description.covariates]
    if not rows.loc[ahead, counts].notna().any(axis=None):
        return rows
    if known is None and rows["occupied"][~ahead].isna().all():
        raise InputError(
            f"Every count is dated after today, {now.date()}. Check the years, and move them back if they were shifted."
        )
    unfilled = _placeholders(rows, now, known).to_numpy()
    left_out = ahead | unfilled
    text = f"left out the counts in {rows.loc[ahead, counts].notna().any(axis=1).sum():,} row(s) dated after today"
    if unfilled.any():
        text += (
            f", and {unfilled.sum():,} like them from {rows['date'][unfilled].min().date()} on, as not yet filled in"
        )
    if not description.timezone:
        text += f" (if the data's clock is ahead of this computer's, give {option('timezone')})"
    notes.warn("future dates", text)
    blanked = {name: rows[name].mask(left_out) for name in counts}
    if "capacity" in rows:  # a template may have zeros there too, which are no plan to close
        zeros = (rows["capacity"] == 0) & (rows["occupied"] == 0)
        all_zeros = (zeros | ~ahead).groupby(rows["site"], observed=True).transform("all")
        blanked["capacity"] = rows["capacity"].mask(left_out & (zeros & all_zeros).to_numpy())
    return rows.assign(**blanked)


def _placeholders(rows: pd.DataFrame, now: pd.Timestamp, known: Known | None) -> pd.Series:
    """Whether each row up to `now` only has what a template holds for all of its site's later dates.

    That is a zero, or a copy of the last real count.
    """
    counted = rows.dropna(subset="occupied").sort_values("date").astype({"site": str})
    site, count = counted["site"], counted["occupied"]
    ahead = counted["date"] > now
    filler = count.where(ahead).groupby(site).transform("last")
    last_other = counted["date"].where(count != filler).groupby(site).transform("max")
    in_last_run = (count == filler) & ~(counted["date"] <= last_other)
    run_begins = counted["date"].where(in_last_run).groupby(site).transform("min")
    is_copy = (counted["date"] > run_begins) & (ahead.groupby(site).transform("sum") > 1)
    closed = run_begins < last_other.max() - _LONGEST_UNFILLED
    if known:
        latest = known.rows.sort_values("date").groupby("site")["occupied"].last()
        closed |= last_other.isna() & (site.map(latest) == 0)
    unfilled = in_last_run & ~ahead & ~closed & ((filler == 0) | is_copy)
    return unfilled.reindex(rows.index, fill_value=False)
