"""The keywords that every function which reads data takes. The command line's options are made from them."""

from collections.abc import Sequence
from typing import Annotated, Any, TypedDict

from bayesbed.core.options import Help


class ReadingKeywords(TypedDict, total=False):
    """Each is a field of `Description`. One that takes a sequence may be repeated on the command line."""

    date: Annotated[
        str | Sequence[str],
        Help("COLUMN", "The column of dates. Repeat it for a year and a week; 'file' is the file's name."),
    ]
    time: Annotated[
        str | Sequence[str], Help("COLUMN", "A column of times of day. In a stay list, write 'DATES=TIMES' for each.")
    ]
    site: Annotated[str | Sequence[str], Help("COLUMN", "The column of sites or wards. Repeat it to join several.")]
    value: Annotated[str, Help("COLUMN", "The column of occupancy.")]
    capacity: Annotated[
        Any, Help("COLUMN|N|FILE", "The column of capacity, a number of beds, or a table of site,capacity[,from].")
    ]
    free: Annotated[str, Help("COLUMN", "The column of free beds; capacity is occupied plus free.")]
    admissions: Annotated[str, Help("COLUMN", "The column that counts admissions.")]
    discharges: Annotated[str, Help("COLUMN", "The column that counts discharges.")]
    planned: Annotated[
        str, Help("COLUMN[=VALUE]", "The column that counts planned admissions, or marks them in a stay list.")
    ]
    alias: Annotated[
        str | Sequence[str], Help("NAME=COLUMN", "Another name that some files have for a column. May be repeated.")
    ]
    group: Annotated[
        str | Sequence[str], Help("COLUMN", "The column of each site's group. May be repeated, innermost first.")
    ]
    sum_to: Annotated[str, Help("COLUMN", "Sum the rows up to this column, which becomes the site.")]
    sums: Annotated[
        str | Sequence[str],
        Help("SITE=A+B", "A site is the sum of others; * stands for all the rest. May be repeated."),
    ]
    renamed: Annotated[
        str | Sequence[str], Help("OLD=NEW", "A site's patients are now reported under another name. May be repeated.")
    ]
    separate: Annotated[
        str | Sequence[str],
        Help("SITE", "A site that is neither a sum nor renamed, however it looks. May be repeated."),
    ]
    ignore: Annotated[str | Sequence[str], Help("SITE", "A column, line or site to leave out. May be repeated.")]
    where: Annotated[str | Sequence[str], Help("COLUMN=VALUE", "Keep only these rows. May be repeated.")]
    query: Annotated[str, Help("SQL", "The query to run, where the data is a database's SQLAlchemy URL.")]
    sheet: Annotated[str | int, Help("NAME|N", "The sheet of a workbook; the first visible one by default.")]
    sites_as_columns: Annotated[bool, Help("", "Each column of numbers is a site.")]
    unit: Annotated[str, Help("beds|percent|fraction", "What occupancy is measured in.")]
    date_order: Annotated[str, Help("dmy|mdy", "For dates that could be read both ways.")]
    weeks: Annotated[str, Help("iso|us", "How weeks such as 2024-W05 are numbered: from Monday, or as the CDC does.")]
    year_starts: Annotated[
        int, Help("MONTH", "The month, 1 to 12, in which a year such as 2020-21 starts; April by default.")
    ]
    decimal: Annotated[str, Help(".|,", "The decimal mark, for numbers that could be read both ways.")]
    missing: Annotated[
        str | Sequence[str], Help("TEXT", "Words or a number that stand for a missing count. May be repeated.")
    ]
    encoding: Annotated[str, Help("NAME", "For text that is not Unicode or Western European Windows.")]
    timezone: Annotated[str, Help("NAME", "Convert time stamps that carry a zone, such as to Europe/London.")]
    hourly: Annotated[bool, Help("", "Count a stay list's patients every hour.")]
    daily: Annotated[str, Help("mean|peak|sum", "Make hourly or other readings daily.")]
    weekly: Annotated[str, Help("mean|peak|sum", "Make daily data weekly. A sum is for admissions and other flows.")]
    week_ends: Annotated[str, Help("DAY", "The last day of those weeks; Sunday by default.")]
    admitted: Annotated[str, Help("COLUMN", "A stay list's admission times.")]
    discharged: Annotated[str, Help("COLUMN", "A stay list's discharge times.")]
    stay_id: Annotated[
        str, Help("COLUMN", "A stay list's identifier. Rows that share it and the admission time are one stay.")
    ]
    lacks: Annotated[
        str | Sequence[str],
        Help("WHO", "Whom a stay list lacks: earlier, current, current=WARD or nobody. May be repeated."),
    ]
    closed_at_extract: Annotated[
        bool, Help("", "Patients who are still in have the extract's time as their discharge.")
    ]
    longest_stay: Annotated[float, Help("DAYS", "Leave out stays that have been open for longer, as never closed.")]
    census_at: Annotated[str, Help("HH:MM", "The time of the daily count; for a stay list, midnight by default.")]
    extract_date: Annotated[str, Help("DATE", "A stay list's last census day; by default, that of its last admission.")]
    from_empty: Annotated[bool, Help("", "The wards were empty before a stay list's first admission.")]
    skip_bad_rows: Annotated[bool, Help("", "Leave out a few rows that cannot be read, and list them.")]
    keep_later: Annotated[bool, Help("", "Of two different values for one site and date, keep the later row's.")]
