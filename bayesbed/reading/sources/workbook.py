"""A sheet of a workbook, as a grid.

Calamine reads the values. It does not tell which are shown as percentages, which formulas lack a result, or when
serial dates begin, so those are looked up in the workbook's XML where it has any: .xls and .xlsb have none.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pandas as pd
import python_calamine as calamine

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.reading.cells.column import EPOCH_1900, EPOCH_1904, HEAD, UNCALCULATED, Dialect, Grid, Share
from bayesbed.reading.sources import ods
from bayesbed.reading.sources.header import plain

_ZIP_START = b"PK\x03\x04"
WORKBOOK_STARTS = (_ZIP_START, b"\xd0\xcf\x11\xe0")  # the second begins .xls, and any workbook with a password
MAX_BYTES = 2 * 2**30
MAX_SHEET_CELLS = 100_000_000  # blank ones count: calamine holds the whole rectangle
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_FORMAT_LITERAL = re.compile(r'"[^"]*"|\\.')
_CELL = rb'<(?:\w+:)?c (?=[^>]*\br="([A-Z]+)(\d+)")'
_FORMULA = rb"([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?"
_PART_OF_DATE = re.compile(r"(\w+ )?(year|yr|fy|jahr|quarter|month|monat|week)( (no|number))?")
_DAMAGE = (calamine.CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, EOFError)


class Sheet(NamedTuple):
    grid: Grid
    name: str
    others: list[str]
    others_visible: list[str]


def read_sheet(content: bytes, wanted: str | None) -> Sheet:
    """The sheet with this name or number; by default, the first that is not hidden."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(_ZIP_START) else None
        if archive and sum(item.file_size for item in archive.infolist()) > MAX_BYTES:
            raise InputError(f"The workbook unpacks to more than {MAX_BYTES // 2**30} GB. Save the sheet as .csv.")
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            name = _choose(book.sheets_metadata, wanted)
            if archive and "xl/workbook.xml" in archive.namelist():
                grid = _xlsx_grid(book, archive, name)
            else:
                ods_xml = archive.read("content.xml") if archive and "content.xml" in archive.namelist() else None
                grid = _other_grid(book, ods_xml, name)
            others = [other for other in book.sheet_names if other != name]
            return Sheet(grid, name, others, [other for other in _visible(book.sheets_metadata) if other != name])
    except _DAMAGE:
        raise InputError(
            "It is not a workbook, or it is damaged or has a password. Save it again as .xlsx or .csv."
        ) from None


def _visible(sheets: list[calamine.SheetMetadata]) -> list[str]:
    tables = (sheet for sheet in sheets if sheet.typ == calamine.SheetTypeEnum.WorkSheet)
    return [sheet.name for sheet in tables if sheet.visible == calamine.SheetVisibleEnum.Visible]


def _choose(sheets: list[calamine.SheetMetadata], wanted: str | None) -> str:
    tables = [sheet for sheet in sheets if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    visible = _visible(sheets)
    choices = {str(i + 1): name for i, name in enumerate(visible)}
    choices |= {sheet.name.casefold(): sheet.name for sheet in tables}
    if chosen := choices.get(wanted.casefold()) if wanted else next(iter(visible), None):
        return chosen
    raise InputError(
        f"There is no sheet {wanted or 1!r}. Give {option('sheet')} one of {listing(sheet.name for sheet in tables)}."
    )


def _xlsx_grid(book: calamine.CalamineWorkbook, archive: zipfile.ZipFile, name: str) -> Grid:
    settings = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    xml = archive.read(_sheet_part(archive, settings, name))
    _refuse_vast(xml)
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    if b't="e"' in xml:
        rows = _with_error_marks(rows)
    _mark_percentages(rows, xml, _number_formats(archive))
    for i, j in _uncalculated(xml, _is_set(settings, "calcPr", "fullCalcOnLoad")):
        rows.extend([] for _ in range(i + 1 - len(rows)))
        rows[i].extend([""] * (j + 1 - len(rows[i])))
        rows[i][j] = UNCALCULATED
    _fill_merged_labels(rows, sheet.merged_cell_ranges)
    epoch = EPOCH_1904 if _is_set(settings, "workbookPr", "date1904") else EPOCH_1900
    return _grid(rows, Dialect(epoch=epoch))


def _other_grid(book: calamine.CalamineWorkbook, ods_xml: bytes | None, name: str) -> Grid:
    sheet = book.get_sheet_by_name(name, load_merged_cells=ods_xml is None)
    rows = _with_error_marks(sheet.to_python(skip_empty_area=False, preserve_errors=True))
    _fill_merged_labels(rows, sheet.merged_cell_ranges if ods_xml is None else ods.mark_up(rows, ods_xml, name))
    return _grid(rows, Dialect())


def _with_error_marks(rows: list[list[Any]]) -> list[list[Any]]:
    return [[cell.value if isinstance(cell, calamine.CellError) else cell for cell in row] for row in rows]


def _grid(rows: list[list[Any]], dialect: Dialect) -> Grid:
    return Grid(pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1), dtype=object), dialect)


def _is_set(settings: ElementTree.Element, element: str, flag: str) -> bool:
    return any(found.get(flag) in ("1", "true") for found in settings.iterfind(f"{{*}}{element}"))


def _sheet_part(archive: zipfile.ZipFile, settings: ElementTree.Element, name: str) -> str:
    """Where in the archive a sheet's XML lies."""
    sheets = {sheet.get("name"): sheet for sheet in settings.iterfind("{*}sheets/{*}sheet")}
    attributes = {key.rpartition("}")[2]: value for key, value in sheets[name].items()}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.attrib["Target"] for link in links}[attributes["id"]]
    return "xl/" + target.removeprefix("/").removeprefix("xl/")


def _position(letters: bytes, digits: bytes) -> tuple[int, int]:
    """The row and column of a reference such as AB12, from 0."""
    column = 0
    for letter in letters:
        column = 26 * column + letter - ord("A") + 1
    return int(digits) - 1, column - 1


def _refuse_vast(xml: bytes) -> None:
    corner = re.search(rb'dimension ref="[A-Z0-9]+:([A-Z]+)(\d+)"', xml)
    if corner is None or _area([_position(*corner.groups())]) <= MAX_SHEET_CELLS:
        return
    filled = [_position(*cell) for cell in re.findall(_CELL + rb"[^>]*(?<!/)>", xml)]
    if _area(filled) > MAX_SHEET_CELLS:
        raise InputError("The sheet has a stray cell far from the table. Delete it, or save the table as .csv.")


def _area(cells: list[tuple[int, int]]) -> int:
    return (1 + max((i for i, _ in cells), default=0)) * (1 + max((j for _, j in cells), default=0))


def _number_formats(archive: zipfile.ZipFile) -> list[str]:
    """The number format of each cell style, where it could be a percentage."""
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    custom = {form.get("numFmtId", ""): form.get("formatCode", "") for form in styles.iterfind("{*}numFmts/{*}numFmt")}
    codes = _BUILT_IN_FORMATS | custom
    return [codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/{*}xf")]


def _mark_percentages(rows: list[list[Any]], xml: bytes, formats: list[str]) -> None:
    """The format 0% shows 0.85 as 85%. With the sign in quotes, it is the number 85 that is shown so."""
    scales = {b"%d" % i: "%" in _FORMAT_LITERAL.sub("", code) for i, code in enumerate(formats) if "%" in code}
    if not scales:
        return
    for letters, digits, style in re.findall(_CELL + rb'[^>]*\bs="(' + b"|".join(scales) + rb')"', xml):
        i, j = _position(letters, digits)
        if i < len(rows) and j < len(rows[i]) and isinstance(value := rows[i][j], int | float):
            rows[i][j] = Share(value) if scales[style] else f"{value:f}%"


def _uncalculated(xml: bytes, awaits_calculation: bool) -> Iterator[tuple[int, int]]:
    """Programs that write formulas leave the result out, or put 0 in every one and ask for a calculation."""
    formulas = re.findall(_CELL + _FORMULA, xml) if re.search(rb"[<:]f[ >/]", xml) else []
    all_zero = awaits_calculation and all(result in (b"", b"0") for *_, result in formulas)
    for letters, digits, attributes, result in formulas:
        if all_zero or not (result or b't="str"' in attributes):  # the result of a text formula may be blank
            yield _position(letters, digits)


def _fill_merged_labels(rows: list[list[Any]], merged: list[ods.Merge]) -> None:
    """A site, a date or a year merged down several rows belongs to each of them. A count was reported only once."""
    if not merged:
        return
    texts = ((j, cell) for row in rows[:HEAD] for j, cell in enumerate(row) if isinstance(cell, str))
    date_parts = {j for j, text in texts if text and _PART_OF_DATE.fullmatch(plain(text))}
    for (top, j), (bottom, _) in merged:
        if top < len(rows) and j < len(rows[top]) and (j in date_parts or not isinstance(rows[top][j], int | float)):
            for row in rows[top + 1 : bottom + 1]:
                row[j : j + 1] = [rows[top][j]]
