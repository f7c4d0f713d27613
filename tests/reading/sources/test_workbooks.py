"""What a workbook shows is what is read."""

import datetime as dt
import zipfile

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import bayesbed
from bayesbed import InputError

DAYS = [dt.datetime(2024, 3, day) for day in (1, 2, 3)]
PLAIN = [["date", "occupied"], *([day, 10 + day.day] for day in DAYS)]
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def read(tmp_path):
    """Saves rows as a workbook, after `style` has changed it, and with some text replaced in its XML."""

    def call(rows, style=lambda sheet: None, rewrite=lambda part, xml: xml, **options):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        style(book.active)
        book.save(tmp_path / "saved.xlsx")
        with zipfile.ZipFile(tmp_path / "saved.xlsx") as saved, zipfile.ZipFile(tmp_path / "beds.xlsx", "w") as new:
            for part in saved.namelist():
                new.writestr(part, rewrite(part, saved.read(part)))
        return bayesbed.read(tmp_path / "beds.xlsx", **options)

    return call


@pytest.mark.parametrize(
    ("code", "values", "unit"),
    [("0%", [0.1, 0.2, 1.06], "fraction"), ("0.0%", [1, 1, 1], "fraction"), ('0"%"', [10, 20, 106], "percent")],
)
def test_cells_shown_as_percentages(read, code, values, unit):
    def style(sheet):
        for cell in sheet["B"]:
            cell.number_format = code

    table = read([["date", "occupancy", "capacity"], *zip(DAYS, values, [32] * 3, strict=True)], style)
    assert (table["occupied"].tolist(), set(table["unit"]), "capacity" in table) == (values, {unit}, False)


def test_a_header_of_two_rows(read):
    rows = [["Bed state"], ["Date", "Medicine", None, "Hospital", None], [None, "Men", "All", "Men", "All"]]
    rows += [[day, 1, 2, 3, 4] for day in DAYS]

    def merge(sheet):
        for cells in ("A1:E1", "A2:A3", "B2:C2", "D2:E2"):
            sheet.merge_cells(cells)

    for style in (merge, lambda sheet: None):
        assert read(rows, style, value="Hospital All")["occupied"].tolist() == [4, 4, 4]
        with pytest.raises(InputError, match="'Hospital Men', 'Hospital All'"):
            read(rows, style, value="Hospital")


def test_a_site_merged_down_its_rows(read):
    rows = [["site", "date", "occupied"], *(["Ash", day, 5] for day in DAYS)]
    assert read(rows, lambda sheet: sheet.merge_cells("A2:A4"))["site"].tolist() == ["Ash"] * 3


def test_a_hidden_sheet_is_read_only_by_name(read):
    def style(sheet):
        shown = sheet.parent.create_sheet("Now")
        for row in (PLAIN[0], *([day, 99] for day in DAYS)):
            shown.append(row)
        sheet.sheet_state = "hidden"

    assert read(PLAIN, style)["occupied"].tolist() == [99] * 3
    assert read(PLAIN, style, sheet="Sheet")["occupied"].tolist() == [11, 12, 13]


def test_dates_counted_from_1904(read):
    def style(sheet):
        sheet.parent.epoch = CALENDAR_MAC_1904

    serial = [PLAIN[0], *([(day - CALENDAR_MAC_1904).days, 1] for day in DAYS)]
    assert read(PLAIN, style)["date"].tolist() == read(serial, style)["date"].tolist() == DAYS


def test_formulas_need_their_results(read):
    rows = [*PLAIN[:3], [DAYS[2], "=B3+1"]]

    def result(text):
        return lambda part, xml: xml.replace(b"<v />", text).replace(b"<v></v>", text)

    for missing in (b"<v/>", b"", b"<v>0</v>"):
        with pytest.raises(InputError, match="Row 4, column 'occupied' is a formula"):
            read(rows, rewrite=result(missing))
    assert read(rows, rewrite=result(b"<v>13</v>"))["occupied"].tolist() == [11, 12, 13]
    assert len(read([[*row, "=1+1" if i else "spare"] for i, row in enumerate(PLAIN)])) == 3


def test_unusual_workbooks_are_read(read):
    def strict(part, xml):
        xml = xml.replace(
            b"schemas.openxmlformats.org/spreadsheetml/2006/main", b"purl.oclc.org/ooxml/spreadsheetml/main"
        )
        return xml.replace(b"schemas.openxmlformats.org/officeDocument/2006/", b"purl.oclc.org/ooxml/officeDocument/")

    def empty_fill(part, xml):
        return xml.replace(b"</fills>", b"<fill/></fills>")

    for rewrite in (strict, empty_fill):
        assert read(PLAIN, rewrite=rewrite)["occupied"].tolist() == [11, 12, 13]


@pytest.mark.parametrize("end", [b'<row r="4"', b"<v>13", b"</sheetData>"])
def test_a_truncated_sheet_is_refused(read, end):
    with pytest.raises(InputError, match="damaged"):
        read(PLAIN, rewrite=lambda part, xml: xml[: xml.index(end)] if part == SHEET else xml)


def test_a_stray_cell_far_away_is_refused(read):
    with pytest.raises(InputError, match="stray cell"):
        read(PLAIN, lambda sheet: sheet.cell(20_000, 16_000, "x"))


def test_a_year_merged_down_its_months(read):
    rows = [["Year", "Month", "Occupied"], [2023, "Nov", 5], [None, "Dec", 6], [2024, "Jan", 7]]
    table = read(rows, lambda sheet: sheet.merge_cells("A2:A3"))
    assert table["date"].dt.strftime("%Y-%m").tolist() == ["2023-11", "2023-12", "2024-01"]
