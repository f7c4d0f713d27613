"""Which columns of a table of counts hold the dates, the sites, the occupancy and the capacity."""

import re

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.reading import vocabulary
from bayesbed.reading.apply.layout import extra_columns, label_columns, time_column
from bayesbed.reading.cells.column import as_text
from bayesbed.reading.cells.numbers import is_number
from bayesbed.reading.description import JOINT, equation, sides
from bayesbed.reading.propose import formats, wide
from bayesbed.reading.propose.proposal import Proposal
from bayesbed.reading.sources.header import plain
from bayesbed.reading.sources.table import NAMES_LISTED, Table

_SYNONYMS = (vocabulary.CAPACITY, r"period( end(ing|ed)?)?", r"date|datum", r"(beds )?occupied|occupied beds")
_LONG_TABLE = 50_000  # rows, past which whole rows are too slow to compare
_ODD_REPEATS = 0.05  # of the rows: so few repeated dates are slips, or the hour that comes twice, not other sites
_TWO_SITES = 1 / 3  # of the rows: with fewer repeated dates and no column of names, the sites may be side by side


def choose(table: Table, proposal: Proposal, name: str, role: str, likely: list[int], reason: str) -> None:
    """Guess the only likely column for a field that is not filled in, or else ask."""
    if getattr(proposal.description, name) is not None:
        return
    if not likely:
        names = listing(table.names, NAMES_LISTED)
        raise InputError(f"No column holds {role}. The columns are {names}; name it with {option(name)}.")
    first = table.names[likely[0]]
    if len(likely) == 1:
        proposal.guess(name, first, reason)
    else:
        names = listing([table.names[j] for j in likely], NAMES_LISTED)
        proposal.ask(f"Several columns could hold {role}: {names}. Choose one with {option(name)}.", **{name: first})


def propose_aliases(tables: list[Table], proposal: Proposal) -> None:
    """Files, or a run and its update, that each have one of several usual names for the same thing."""
    description = proposal.description
    in_use = [*(description.date or "").split(JOINT), description.value, description.capacity]
    for pattern in _SYNONYMS:
        each = [[table.names[j] for j in table.matching(pattern)] for table in tables]
        if any(len(names) > 1 for names in each):  # side by side, they are two things
            continue
        names = [name for names in each for name in names]
        wanted = [name for name in in_use if isinstance(name, str) and re.fullmatch(pattern, plain(name))]
        main = next(iter(wanted or names[::-1]), "")
        for other in dict.fromkeys(name for name in names if plain(name) != plain(main)):
            if other not in (*in_use, *description.covariates, *(sides(entry)[0] for entry in description.alias)):
                tell = proposal.guess if pattern == vocabulary.CAPACITY else proposal.suspect
                tell(
                    "alias",
                    equation(other, [main]),
                    f"{other!r} seems to be another name for {main!r}: no file has both.",
                )


def propose_date(table: Table, proposal: Proposal) -> None:
    if proposal.description.date:
        return
    dated = table.of_kind("date")
    if parts := _date_parts(table, dated):
        joined = JOINT.join(table.names[j] for j in parts)
        proposal.guess("date", joined, "No column holds whole dates, and these name a year and a part of it.")
        return
    likely = table.matching(vocabulary.DATE, dated) or dated or table.matching(vocabulary.DATE)
    likely = likely or table.matching(r"day|((year|iso|epi|mmwr) ?)?(week|month|quarter)|period")
    choose(table, proposal, "date", "the dates", likely, "It is the only column that holds dates or is named for them.")


def _date_parts(table: Table, dated: list[int]) -> list[int]:
    """A year and the finest division of it, in a table that has no column of whole dates."""
    years = table.matching(vocabulary.YEAR)
    if len(years) != 1 or table.matching(vocabulary.DATE) or set(dated) - set(years):
        return []

    def named(pattern: str) -> list[int]:
        return [j for j in table.matching(pattern) if not re.search(r"\d{4}", " ".join(map(as_text, table.sample(j))))]

    months = named(vocabulary.MONTH)[:1]
    days = [j for j in named(r"day( of month)?|tag") if months and table.kind(j) == "number"][:1]
    weeks = named(r"((iso|epi|mmwr) ?)?(week|wk)( (no|num|number))?|kw|woche")[:1]
    quarters = named(r"((financial|fiscal) )?(quarter|qtr)")[:1]
    periods = [j for j in named(vocabulary.PERIOD) if not any(map(is_number, table.sample(j)))]  # 3 could be either
    finest = (months + days if days else []) or weeks or months or quarters or periods[:1]
    return years + finest if finest else []


def propose_others(table: Table, proposal: Proposal) -> None:
    """The columns beside the dates."""
    date = table.position(str(proposal.description.date), "date")
    if not table.measures:
        formats.propose_time(table, date, proposal)
    _propose_capacity(table, proposal)
    description = proposal.description
    when = [j for j in (date, time_column(table, description, date)) if j is not None]
    taken = {*when, *extra_columns(table, description).values(), *label_columns(table, description)}
    rest = [j for j in range(len(table.header)) if j not in taken]
    if table.measures:  # it was wide: its cells hold the measures, and one of its other columns the sites
        labels = [j for j in rest if table.names[j] not in table.measures]
        likely = table.matching(vocabulary.SITE, labels) or table.of_kind("text", labels) or labels
        choose(table, proposal, "site", "the sites", likely, "It labels the lines of a wide table.")
        wide.propose_other_lines(table, proposal)
        _ask_if_measures(table, proposal)
        _propose_value(table, [j for j in rest if j not in labels], proposal)
        return
    if description.sites_as_columns:
        wide.propose_other_columns(table, rest, proposal)
        return
    if description.site and description.value:
        return
    counters = wide.counters(table, rest)
    repeats = _repeated_dates(table, when)
    _propose_site(table, [j for j in rest if j not in counters], date, repeats > _ODD_REPEATS, proposal)
    site = proposal.description.site
    numeric = [
        j for j in table.of_kind("number", rest) if j not in counters and not (site and table.is_called(j, site))
    ]
    undecided = not (site or description.value or description.free or named_as_occupancy(table, numeric))
    if undecided and repeats < _TWO_SITES and wide.propose_side_by_side(table, rest, numeric, proposal):
        return
    _propose_value(table, numeric, proposal)


def named_as_occupancy(table: Table, among: list[int] | None = None) -> list[int]:
    loosely = r".*(?<!un)(?<!un )(?<!non )(?<!not )(occup|census).*"
    return table.matching(vocabulary.OCCUPANCY, among) or table.matching(loosely, among)


def _propose_capacity(table: Table, proposal: Proposal) -> None:
    """Beside free beds, a column of capacity is needed only where there is none of occupancy."""
    description = proposal.description
    likely = table.matching("capacity") or table.matching(vocabulary.CAPACITY)
    likely = [j for j in likely if not (description.value and table.is_called(j, description.value))]
    has_occupancy = description.value or named_as_occupancy(table)
    if likely and not (description.free and has_occupancy):
        choose(table, proposal, "capacity", "the capacity", likely, "It is named for the capacity.")


def _propose_site(table: Table, among: list[int], date: int, dates_repeat: bool, proposal: Proposal) -> None:
    if proposal.description.site:
        return
    named = table.matching("site", among) or table.matching(vocabulary.SITE, among)
    # With one row for each date, a column "Hospital" of changing numbers is a site's values, not its name.
    named = [j for j in named if dates_repeat or table.kind(j) != "number" or table.body[j].nunique() == 1]
    text = table.of_kind("text", among) if dates_repeat else []
    if named:
        choose(table, proposal, "site", "the sites", named, "It is named for the sites.")
    elif len(text) == 1 and _like_patients(table, text[0], date):
        raise InputError(
            f"The entries in column {table.names[text[0]]!r} may be patients. If they are sites, name it "
            f"with {option('site')}. If they are patients, give a count for each date, or a list of stays."
        )
    elif text:
        choose(table, proposal, "site", "the sites", text, "The dates repeat, and its entries recur on most of them.")
        _ask_if_measures(table, proposal)


def _like_patients(table: Table, j: int, date: int) -> bool:
    """Sites report on most dates, and patients come and go."""
    named = table.matching(r"(sur|fore|first |last |full )name|patient|resident|client|person", [j])
    return bool(named) or 2 * len(table.body) < table.body[j].nunique() * table.body[date].nunique()


def _ask_if_measures(table: Table, proposal: Proposal) -> None:
    """A column that was taken for the sites without being named for them may tell measures apart instead."""
    description = proposal.description
    j = table.position(str(description.site), "site")
    if "site" not in proposal.reasons or table.matching(f"site|{vocabulary.SITE}", [j]):
        return
    entries = [text for text in map(as_text, table.column(j).distinct) if text not in description.ignore]
    measures = [text for text in entries if re.fullmatch(f"{vocabulary.NOT_OCCUPANCY}|.*occupied.*", plain(text))]
    if len(entries) > 1 and (measures or table.matching(r"(measure|metric|variable|indicator)s?( name)?", [j])):
        occupied = [text for text in entries if re.search("occup|census", plain(text))]
        proposal.ask(
            f"Column {table.names[j]!r} seems to name measures, not sites: {listing(entries)}. Choose one with "
            f"{option('where')}. If they are sites, name the column with {option('site')}.",
            where=f"{table.names[j]}={next(iter(occupied or entries))}",
        )


def _propose_value(table: Table, numeric: list[int], proposal: Proposal) -> None:
    """Being the last column left is no proof, if it is named for something else, unless sums are asked for."""
    description = proposal.description
    if description.value or (description.free and description.capacity is not None):
        return
    if named := named_as_occupancy(table, numeric) or table.matching(vocabulary.OCCUPANCY):
        choose(table, proposal, "value", "occupancy", named, "It is named for occupancy.")
        return
    other = table.matching(f"{vocabulary.NOT_OCCUPANCY}|{vocabulary.CAPACITY}", numeric)
    if len(numeric) == len(other) == 1 and not description.is_summed:
        proposal.ask(
            f"Column {table.names[other[0]]!r} does not seem to count occupied beds, and no other does. If it counts "
            f"free beds, name it with {option('free')} beside a column of capacity. "
            f"To forecast it as it is, name it with {option('value')}.",
            value=table.names[other[0]],
        )
        return
    likeliest_first = sorted(numeric, key=lambda j: j in other)
    choose(table, proposal, "value", "occupancy", likeliest_first, "No other column holds counts.")


def _repeated_dates(table: Table, when: list[int]) -> float:
    """The share of rows whose date has come before in their file, as most have in a table with a column of sites."""
    rows = table.body.assign(file=table.files())
    rows = rows if len(rows) > _LONG_TABLE else rows.drop_duplicates()
    return float(rows.duplicated([*when, "file"]).mean())
