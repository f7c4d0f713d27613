"""Tables with a column for each date, or with several for each site, are made long."""

import re
from collections import Counter
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.reading import vocabulary
from bayesbed.reading.cells.column import Column, as_text, row_numbers
from bayesbed.reading.cells.footnotes import bare_date
from bayesbed.reading.cells.moments import is_date
from bayesbed.reading.description import Description
from bayesbed.reading.result import Notes
from bayesbed.reading.sources.header import Dated, plain
from bayesbed.reading.sources.table import UNDER, Table, stands_for_number

type Spread = dict[int, tuple[Any, str]]  # for some columns, the date or site that each is of, and its measure

_OF_SEVERAL_DATES = r".*\b(total|sum|average|mean|change|to \d+|vs)\b.*"
_LEAP_YEAR = 2000  # it has every day
_BETWEEN = r"[\s_:|/,.–-]+"
_BRACKETED = re.compile(r"[(\[]([^()\[\]]+)[)\]]")


def lengthened(table: Table, description: Description, notes: Notes) -> Table:
    """With a row for each date and site, and a column for each measure. Any other table stays as it is."""
    headers = (name if isinstance(name, Dated) else Dated(name, "") for name in table.header)
    dated = {j: header for j, header in enumerate(headers) if is_date(header.date)}
    if dated and not (description.date and table.has(description.date)):
        notes.tell("dates as columns")
        _check_strays(table, list(dated), notes)
        spread = {j: (date, measure or description.value or "occupied") for j, (date, measure) in dated.items()}
        return _turned(_with_numbers(table, list(dated), notes), spread, description.date or "date", others=[])
    if sited := _sites_with_measures(table, description):
        notes.tell("sites as columns")
        sites = {plain(site) for site, _ in sited.values()}
        others = [j for j, name in enumerate(table.plain_names) if j not in sited and _names_one_of(name, sites)]
        return _turned(table, sited, "site", others)
    return table


def _check_strays(table: Table, dated: list[int], notes: Notes) -> None:
    """A date that cannot be read is most likely the latest, so no column of numbers beside the dates goes unsaid."""
    others = sorted(set(range(len(table.header))) - set(dated))
    strays = [j for j in others if dated[0] < j < dated[-1] or _nearly_a_date(table, j)]
    if strays:
        names = listing(table.names[j] for j in strays)
        raise InputError(f"The header {names} stands among the dates but is not one. Correct or remove it.")
    beside = [j for j in others if j > dated[-1] or re.search(r"\d", table.names[j])]
    if numeric := [table.names[j] for j in beside if table.kind(j) == "number"]:
        notes.tell(f"column {listing(numeric)} not taken for a date")


def _nearly_a_date(table: Table, j: int) -> bool:
    """A header like 2024-02-30, or like "2024-01-20 at noon" or "20 Jan" above numbers."""
    if re.fullmatch(r"\d+([-/.]\d+)+", bare_date(table.names[j])):
        return True
    beginnings = accumulate(re.findall(r"\d+|\D+", table.names[j]))
    lacks_year = bool(re.search(r"\d", table.names[j])) and is_date(f"{table.names[j]} {_LEAP_YEAR}")
    like_a_date = lacks_year or any(map(is_date, beginnings))
    return like_a_date and table.kind(j) == "number" and not table.matching(_OF_SEVERAL_DATES, [j])


def _with_numbers(table: Table, dated: list[int], notes: Notes) -> Table:
    """Without blank rows, footnotes and headings."""
    cells = Column(pd.Series(table.body[dated].to_numpy(object).ravel()), "the cells")
    has_number = cells.where(lambda cell: stands_for_number(as_text(cell))).reshape(-1, len(dated)).any(axis=1)
    has_text = cells.where(as_text).reshape(-1, len(dated)).any(axis=1)
    if (wordy := table.body.index[has_text & ~has_number]).size:
        notes.warn("left out", f"left out row {row_numbers(wordy)}, without any number")
    return table.rows(has_number)


def _sites_with_measures(table: Table, description: Description) -> Spread:
    """Where `value` names no column but the ending of several, as "occupied" does of "Elm occupied"."""
    if (
        not description.value
        or table.has(description.value)
        or table.matching(vocabulary.SITE)
        or description.site not in (None, "site")
    ):
        return {}
    forced = bool(description.sites_as_columns)
    sites = _sites_beside(table, description.value, forced)
    if not forced and (len(sites) < 2 or any(re.fullmatch(vocabulary.MEASURE, plain(site)) for site in sites.values())):
        return {}
    spread = {j: (site, description.value) for j, site in sites.items()}
    for measure in (
        description.capacity,
        description.free,
        description.admissions,
        description.discharges,
        description.planned,
        *description.covariates,
    ):
        if sites and isinstance(measure, str) and not table.has(measure):
            beside = _sites_beside(table, measure, forced)
            spread |= {j: (site, measure) for j, site in beside.items() if site in sites.values()}
    return spread


def _sites_beside(table: Table, measure: str, either_side: bool) -> dict[int, str]:
    words = _BETWEEN.join(map(re.escape, re.split(_BETWEEN, measure.strip())))
    forms = [rf"(.+?){_BETWEEN}[(\[]?{words}[)\]]?", rf"{words}{_BETWEEN}(.+)"]
    for form in forms if either_side else forms[:1]:
        matches = {j: re.fullmatch(form, name, re.IGNORECASE) for j, name in enumerate(table.names)}
        if sites := {j: match[1] for j, match in matches.items() if match}:
            return {j: bare[1] if (bare := _BRACKETED.fullmatch(site)) else site for j, site in sites.items()}
    return {}


def _names_one_of(name: str, sites: set[str]) -> bool:
    words = name.split()
    return any(" ".join(part) in sites for cut in range(1, len(words)) for part in (words[:cut], words[cut:]))


def _turned(table: Table, spread: Spread, name: str, others: list[int]) -> Table:
    """The spread columns end to end, beside a column `name` of what each was of. `others` are of no use then."""
    table.refuse_spilled()
    places: dict[tuple[Any, int], dict[str, int]] = {}  # a date may head a second column of the same measure
    seen: Counter[tuple[Any, str]] = Counter()
    for j, (key, measure) in spread.items():
        places.setdefault((key, seen[key, measure]), {})[measure] = j
        seen[key, measure] += 1
    measures = tuple(dict.fromkeys(measure for _, measure in spread.values()))
    kept = sorted(set(range(len(table.header))) - set(spread) - set(others))
    row = np.tile(np.arange(len(table.body)), len(places))
    place = np.arange(len(places)).repeat(len(table.body))

    def end_to_end(measure: str) -> pd.Series:
        cells = table.body.reindex(columns=[columns.get(measure, -1) for columns in places.values()])
        return pd.Series(cells.to_numpy(object).ravel("F"), dtype=object)

    keys = pd.Series([key for key, _ in places], dtype=object).take(place)
    columns = [*(table.body[j].take(row) for j in kept), *map(end_to_end, measures), keys]
    body = pd.concat([column.reset_index(drop=True) for column in columns], axis=1, ignore_index=True)
    headings = [UNDER + as_text(key).removesuffix(" 00:00:00") + " again" * times for key, times in places]
    body.index = table.body.index.astype(str).take(row) + pd.Index(headings).take(place)
    return replace(table, header=[*(table.header[j] for j in kept), *measures, name], body=body, measures=measures)
