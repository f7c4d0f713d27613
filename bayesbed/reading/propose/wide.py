"""Which columns or lines of a wide table are sites."""

import re
from collections import Counter
from itertools import dropwhile, takewhile

import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.reading import vocabulary
from bayesbed.reading.apply.layout import site_columns
from bayesbed.reading.cells.column import as_text
from bayesbed.reading.propose.proposal import Proposal
from bayesbed.reading.sources.header import in_percent, plain
from bayesbed.reading.sources.table import NAMES_LISTED, Table

_PLACE = r".*\b(site|ward|hospital|unit|station|clinic|house|trust|county|state|region)s?\b.*"
_TERM_OF_ART = (
    r".*\b(\w*hosp|hospitali[sz]\w+|inpatients?|vent|ventil\w+|intub\w+|beatmet|belegt|betten|\w*cap|adm|new|cases"
    r"|confirmed|suspected|positive|negative|tests?|covid|flu|rsv|waiting|staff|fallecidos|altas|ingresos)\b.*"
)
_COUNTS_UP = 0.8  # of the steps in a column that numbers the days or the rows
_STEADY_ROWS = 14  # a ward's patients change within so many reports, though its beds need not


def propose_side_by_side(table: Table, among: list[int], numeric: list[int], proposal: Proposal) -> bool:
    """Whether a table with one row for each date has been settled as one of several sites, or asked about."""
    spoilt = [j for j in site_columns(table, among) if table.kind(j) == "text"]
    if len(numeric) == 1 and spoilt:
        raise InputError(
            f"Column {table.names[spoilt[0]]!r} mixes numbers and text. If it is a site, correct it or give "
            f"{option('missing')}; if not, name the occupancy column with {option('value')}."
        )
    if len(numeric) < 2:
        return False
    names = [table.names[j] for j in numeric]
    endings = Counter(match[1].strip() for name in names if (match := re.match(r"[(\[][^()\[\]]+[)\]](.*)", name)))
    if len(measures := [ending for ending, sites in endings.items() if sites > 1]) > 1:
        raise InputError(f"Each site has several columns. Choose one with {option('value')}: {listing(measures)}.")
    if reason := _sign_of_sites(table, numeric):
        proposal.guess("sites_as_columns", True, reason)
        propose_other_columns(table, among, proposal)
        return True
    other = table.matching(f"{vocabulary.NOT_OCCUPANCY}|.*(cap|new).*", numeric)
    proposal.ask(
        f"Several columns could hold occupancy: {listing(names, NAMES_LISTED)}. Choose one with {option('value')}. "
        f"If each is a site, add {option('sites_as_columns', True)}, or give the ending that the sites' columns share.",
        value=table.names[min(numeric, key=lambda j: j in other)],
    )
    return True


def _sign_of_sites(table: Table, numeric: list[int]) -> str:
    """What shows that these columns are places, and not measures of one place. Empty if nothing does."""
    if table.matching(vocabulary.MEASURE, numeric):
        return ""
    if table.matching(_PLACE, numeric) == numeric:
        return "Each of the columns is named for a ward, a hospital or the like."
    if any(re.fullmatch(vocabulary.SITE, plain(title)) for title in table.titles):
        return "A label above the columns says so."
    names = [table.names[j] for j in numeric]
    like_variables = any(re.fullmatch(r"[a-z].*|\S*_\S*", name) for name in names)
    counts = table.body[numeric].tail(10 * _STEADY_ROWS).apply(pd.to_numeric, errors="coerce")
    has_capacity = (
        len(counts) >= _STEADY_ROWS and counts.nunique().iloc[counts.sum().argmax()] == 1 < counts.nunique().max()
    )
    if like_variables or has_capacity or table.matching(_TERM_OF_ART, numeric):
        return ""
    return "Each date has one row, and the columns have proper names, none of which is a measure's."


def propose_other_columns(table: Table, among: list[int], proposal: Proposal) -> None:
    """Columns of numbers that are no sites."""
    sites = site_columns(table, among)
    numbering = counters(table, sites)
    _ignore([table.names[j] for j in numbering], "Some columns number the rows or the dates.", proposal)
    _ignore_percentages([table.names[j] for j in table.of_kind("number", sites) if j not in numbering], proposal)


def propose_other_lines(table: Table, proposal: Proposal) -> None:
    """Lines that are no sites: a total at the foot, figures such as the capacity below it, and percentages."""
    site = table.position(str(proposal.description.site), "site")
    names = [as_text(cell) for cell in table.column(site).distinct]

    def is_figure(name: str) -> bool:
        return bool(re.fullmatch(f"{vocabulary.TOTAL}|{vocabulary.MEASURE}", plain(name))) or in_percent(name)

    foot = list(takewhile(is_figure, reversed(names)))[::-1]
    from_total = list(dropwhile(lambda name: not re.fullmatch(vocabulary.TOTAL, plain(name)), foot))
    others = [name for name in names if name not in from_total]
    _ignore(from_total[len(others) < 2 :], "A total, and any figures below it, end the table.", proposal)
    _ignore_percentages(others, proposal)


def counters(table: Table, among: list[int]) -> list[int]:
    """Columns that number the dates or the rows. Unless they count by one, "Day" is the day ward and "NO" Norway."""

    def counts(j: int, by: list[int]) -> bool:
        steps = pd.to_numeric(table.body[j].head(1000), errors="coerce").diff().dropna()
        return bool(steps.empty or steps.isin(by).mean() >= _COUNTS_UP)

    calendar = r"years?|months?|weeks?|quarter|weekday|week (no|number)|jahr|monat|kw|id|index|row|(column|unnamed) \d+"
    # The first choice is empty, as the plain name of "#" is.
    row_number = r"|((s|sl|sr|serial|row|lfd) ?)?(n|no|nr|num|number)|serial|seq|item|line|obs|record"
    days = [j for j in table.matching("day", among) if counts(j, [0, 1])]
    rows = table.matching(row_number, [j for j in table.of_kind("number", among) if j == 0 or len(table.body) > 2])
    return table.matching(calendar, among) + days + [j for j in rows if counts(j, [1]) or counts(j, [-1])]


def _ignore_percentages(sites: list[str], proposal: Proposal) -> None:
    shares = [site for site in sites if in_percent(site)]
    unit = proposal.known.unit if proposal.known else proposal.description.unit
    if len(shares) == len(sites) or unit in ("percent", "fraction") or set(shares) <= set(proposal.description.ignore):
        return
    if len(shares) > len(sites) / 2:
        others = listing(site for site in sites if site not in shares)
        remedy = f"If all are, add {option('unit', 'percent')}"
        proposal.ask(f"Most sites are marked as percentages, but not {others}. {remedy}.", unit="percent")
    else:
        _ignore(shares, "Percentages stand among counts of beds.", proposal)


def _ignore(names: list[str], reason: str, proposal: Proposal) -> None:
    for name in names:
        if name not in (*proposal.description.ignore, *proposal.description.separate):
            proposal.guess("ignore", name, reason)
