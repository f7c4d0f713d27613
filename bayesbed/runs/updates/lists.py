"""The lists that a run keeps beside its counts: bookings, and other people's forecasts."""

import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.notices import Notice
from bayesbed.core.options import option
from bayesbed.members.outside.forecasts import Forecasts
from bayesbed.members.outside.reading import read_forecasts
from bayesbed.reading.bookings import read_bookings
from bayesbed.reading.read import Source
from bayesbed.reading.stays.extract import count_lag
from bayesbed.runs.ledger import rows as reported
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.ledger.rows import ENTRY
from bayesbed.runs.updates.conform import site_names
from bayesbed.runs.updates.update import Update

BOOKINGS = "bookings"
FORECASTS = "forecasts"
_BOOKING_COLUMNS = {"date": "datetime64[s]", "site": str} | dict.fromkeys(
    ("admissions", "stay", "mean_stay", "cancelled"), float
)
_FORECAST_KEYS = ["model", "site", "origin", "step"]


def bookings_of(ledger: Ledger) -> pd.DataFrame | None:
    """Each is dated by the first count that it is in. The latest list replaces the earlier ones whole."""
    rows = ledger.listed(BOOKINGS)
    if rows is None:
        return None
    latest = rows[rows[ENTRY] == rows[ENTRY].max()].drop(columns=ENTRY).dropna(subset="admissions")
    return latest.astype({"site": str}).reset_index(drop=True) if len(latest) else None


def forecasts_of(ledger: Ledger) -> Forecasts | None:
    """Those given since the latest fit, which has the earlier ones."""
    rows = ledger.listed(FORECASTS)
    if rows is None or (rows := rows[rows[ENTRY] > ledger.last_fit]).empty:
        return None
    rows = rows.drop(columns=ENTRY).drop_duplicates(_FORECAST_KEYS, keep="last")
    sites = pd.Categorical(rows["site"])
    return Forecasts(rows.assign(site=sites.codes), tuple(sites.categories))


def with_bookings_file(ledger: Ledger, update: Update, joins_entry: bool) -> Ledger:
    """The list keeps the mean stay and the share cancelled that came with it, for the forecasts that follow."""
    assert update.bookings is not None
    if ledger.base.unit != "beds":
        raise InputError(f"Bookings need counts of beds, and the data is in {ledger.base.unit}.")
    sites = ledger.panel.sites
    rows = read_bookings(update.bookings, sites, ledger.reading.date_order)
    rows = reported.renamed(rows, site_names(list(rows["site"].unique()), ledger))
    if unknown := sorted(set(rows["site"]) - set(sites)):
        raise InputError(f"{option('bookings')} names {listing(unknown)}, but the sites are {listing(sites, 20)}.")
    rows = rows.assign(date=rows["date"] + count_lag(ledger.reading))
    return with_booked(ledger, rows.assign(mean_stay=update.mean_stay, cancelled=update.cancelled), joins_entry)


def with_booked(ledger: Ledger, rows: pd.DataFrame | None, joins_entry: bool) -> Ledger:
    """An empty list is kept as one blank row, which says that nothing is booked any more."""
    before = bookings_of(ledger)
    if rows is None or (before is None and rows.empty):
        return ledger
    rows = rows.reindex(columns=list(_BOOKING_COLUMNS)).astype(_BOOKING_COLUMNS).reset_index(drop=True)
    if before is not None and rows.equals(before):
        return ledger
    summary = f"listed {rows['admissions'].sum():,.0f} booking(s)"
    blank = pd.DataFrame({"date": [ledger.end], "site": ledger.panel.sites[0]}).reindex(columns=rows.columns)
    return _entered(ledger, summary, joins_entry).with_list(BOOKINGS, rows if len(rows) else blank)


def with_forecasts_file(
    ledger: Ledger, source: Source, known: Forecasts | None, joins_entry: bool
) -> tuple[Ledger, tuple[Notice, ...]]:
    """Only the forecasts that are not `known` already are kept, so the whole file may be given each time."""
    given = read_forecasts(source, ledger.panel)
    rows = _named(given)
    if known is not None:
        had = _named(known)
        rows = pd.concat([had, rows]).drop_duplicates()[len(had) :]
    if rows.empty:
        return ledger, given.notices
    summary = f"brought {len(rows):,} forecast(s) by {listing(rows['model'].unique(), 3)}"
    return _entered(ledger, summary, joins_entry).with_list(FORECASTS, rows), given.notices


def _named(forecasts: Forecasts) -> pd.DataFrame:
    rows = forecasts.rows.assign(site=pd.Index(forecasts.sites)[forecasts.rows["site"]])
    kinds = dict.fromkeys(rows, "float32") | {"model": str, "site": str, "origin": "int32", "step": "int32"}
    return rows.astype(kinds)


def _entered(ledger: Ledger, summary: str, joins_entry: bool) -> Ledger:
    """What comes in one command is one entry, so that one `undo` takes it back."""
    if joins_entry:
        return ledger.summarised(f"{ledger.entries[-1].summary}; {summary}")
    return ledger.entered("update", summary)
