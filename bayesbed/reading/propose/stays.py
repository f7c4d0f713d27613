"""Whether a table is a list of stays, and what its columns hold. No message from here quotes a cell."""

import re

import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.reading import vocabulary
from bayesbed.reading.apply.layout import label_columns
from bayesbed.reading.cells.column import as_text
from bayesbed.reading.cells.moments import moment, serial
from bayesbed.reading.propose import formats
from bayesbed.reading.propose.columns import choose, named_as_occupancy
from bayesbed.reading.propose.proposal import Proposal
from bayesbed.reading.sources.table import Table
from bayesbed.reading.stays.rows import is_personal

_ADMITTED = r"(.* )?(admit\w*|admission\w*|arriv\w*|inroom\w*|intime|in|d ?o ?a)( .*)?"
_DISCHARGED = r"(.* )?(disch\w*|depart(ure|ed)\w*|outroom\w*|outtime|out|d o d)( .*)?"
_WARD = r".*\b(\w*(?<!comm)unit|ward|site|hospital|department|location)(name|code|id|s)?\b.*"
# Where a patient came from or went to, or something else about the ward than which it is.
_NOT_WARD = (
    r".*\b(dest\w*|source|origin\w*|refer\w*|transfer\w*|previous|prior|next|from|to|home|residence|flag|death"
    r"|outcome|days|los|surg\w* site|(disch|admi)\w* location|location (of|on|at|after|before))\b.*"
)
_OF_A_STAY = r"(.* )?(spell|stay|encounter|visit|admission|hadm|case) ?(id|no|number)|spell|encounter"
_OF_A_PATIENT = r"(patient|pat|subject) ?(id|no|number|name)|mrn( no)?|nhs (no|number)"
_OF_A_ROW = r"((record|hospital|row|unique|episode) ?)?(id|no|number)|patient|stay|name"


def propose_kind(table: Table, proposal: Proposal) -> None:
    """Fill in the columns of admission and discharge, if this is a stay list."""
    description = proposal.description
    if description.admitted and description.discharged:
        return
    if description.admitted or description.discharged:
        raise InputError(f"A stay list needs both {option('admitted')} and {option('discharged')}.")
    planned = table.matching(r".*(expected|planned|estimated|ready).*")
    dated = [j for j in range(len(table.header)) if j not in planned and _holds_dates(table, j)]
    starts = table.matching(_ADMITTED, dated)
    ends = table.matching(_DISCHARGED, dated) or table.of_kind("empty", table.matching(_DISCHARGED))
    ends = [j for j in ends if j not in planned]
    if len(starts) == len(ends) == 1:
        proposal.guess("admitted", table.names[starts[0]], "It holds dates, and is named for an admission.")
        proposal.guess("discharged", table.names[ends[0]], "It holds dates, and is named for a discharge.")
        return
    personal = table.matching(f"{_OF_A_PATIENT}|(spell|stay|encounter) ?(id|no|number)")
    has_counts = description.date or description.value or named_as_occupancy(table) or table.matching(vocabulary.DATE)
    if not (starts or personal or (len(dated) > 1 and not has_counts and _span_varies(table, *dated[:2]))):
        return
    text = f"This looks like a list of stays. Choose {option('admitted')} and {option('discharged')}"
    if len(dated) < 2:
        raise InputError(f"{text}, which need a column of dates each. Or give a count of patients for each date.")
    start = next(iter(starts or dated))
    end = next(j for j in [*ends, *dated] if j != start)
    names = listing(table.names[j] for j in dated)
    proposal.ask(f"{text} from {names}.", admitted=table.names[start], discharged=table.names[end])


def _holds_dates(table: Table, j: int) -> bool:
    """Serial dates count only where there is no occupancy: a country has 45,000 admissions in a day."""
    kind = table.kind(j)
    if kind != "number" or table.matching(r"date|ds|.*(occup|census|beds|admissions|discharges).*"):
        return kind == "date"
    return all(map(serial, table.sample(j)))


def _span_varies(table: Table, first: int, second: int) -> bool:
    """Stays differ in length, and the periods from "week start" to "week end" do not."""
    pairs = [tuple(map(moment, pair)) for pair in table.body[[first, second]].dropna().head(100).to_numpy(object)]
    return len({end.toordinal() - start.toordinal() for start, end in pairs if start and end}) > 4


def propose_columns(table: Table, proposal: Proposal) -> None:
    """The ward, the identifier, and how the times are written."""
    description = proposal.description
    start = table.position(str(description.admitted), "admitted")
    end = table.position(str(description.discharged), "discharged")
    labels = {start, end, *label_columns(table, description)}
    named = [j for j in table.matching(_WARD) if j not in labels and not table.matching(_NOT_WARD, [j])]
    wards = [j for j in named if table.kind(j) != "date" and not is_personal(table, j)]
    if wards and not description.sum_to:
        choose(table, proposal, "site", "the wards", wards, "It is named for a ward, and its entries recur.")
    if description.stay_id is None:
        _propose_identifier(table, start, [j for j in range(len(table.header)) if j not in {*labels, *wards}], proposal)
    for j in (start, end):
        formats.propose_time(table, j, proposal)
    formats.propose_date_order([table.column(j, private=True) for j in (start, end)], proposal)


def _propose_identifier(table: Table, start: int, among: list[int], proposal: Proposal) -> None:
    def seldom_recurs(j: int) -> bool:
        return table.body[j].is_unique or 2 * table.body[j].nunique() > len(table.body[[j, start]].drop_duplicates())

    likely = [*table.matching(_OF_A_STAY, among), *table.matching(_OF_A_PATIENT, among)]
    likely += filter(seldom_recurs, table.matching(_OF_A_ROW, among))
    for j in likely:
        if (
            table.names[j] not in table.lacking
            and table.column(j, private=True).codes.any()
            and not _numbers_rows(table, j, start)
        ):
            proposal.guess("stay_id", table.names[j], "It is named for a stay or a patient.")
            return


def _numbers_rows(table: Table, j: int, start: int) -> bool:
    """Whether an identifier starts afresh in each file, so that the same one there is another stay."""
    if not table.files().any():
        return False

    def number(text: object) -> float:
        digits = re.search(r"\d+", as_text(text))
        return int(digits[0]) if digits else float("inf")

    ids = table.column(j).spread([number(cell) for cell in table.column(j).distinct])
    rows = pd.DataFrame({"file": table.files(), "id": ids, "came": table.column(start).codes, "row": table.body.index})
    if rows.duplicated(["file", "id"]).any() or rows.groupby("id")["came"].nunique().max() == 1:
        return False
    by_file = rows.groupby("file")
    return bool((by_file["id"].max() <= by_file["row"].last().map(number)).all())
