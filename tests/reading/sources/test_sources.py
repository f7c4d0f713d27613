"""Several files are one data set, and any kind of file or data frame is read alike."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bayesbed
from bayesbed import InputError

DAYS = pd.date_range("2024-01-01", periods=20, unit="s")
BEDS = pd.DataFrame({"date": np.tile(DAYS, 2), "site": np.repeat(["Elm", "Fir"], 20), "occupied": np.arange(40.0)})
EARLY = BEDS[BEDS["date"] <= "2024-01-12"]
LATE = BEDS[BEDS["date"] >= "2024-01-10"]
XLS = Path(__file__).parent / "simulated.xls"  # BEDS under a title, each site merged down its rows, written by xlwt


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("beds").mkdir()


def assert_beds(source, **options):
    pd.testing.assert_frame_equal(bayesbed.read(source, **options), BEDS)


def wide(table):
    return table.pivot(index="date", columns="site", values="occupied")


def test_a_folder_a_pattern_and_a_list(cli):
    EARLY.to_csv("beds/early.csv", index=False, sep=";", date_format="%d/%m/%Y")  # alone, it would be ambiguous
    LATE.rename(columns=str.title).iloc[:, ::-1].to_excel("beds/late.xlsx", index=False)
    Path("beds/~$late.xlsx").write_text("open in Excel")
    Path("beds/readme.md").write_text("notes")
    EARLY.tail(1).assign(date="13/01/2024", occupied=32).to_csv("beds/extra.csv", index=False)
    for source in ("beds", Path("beds"), "beds/*.*s*", ["beds/e*.csv", LATE]):
        assert_beds(source)
    code, _, said = cli("tidy", "beds", "--out", "beds/early.csv", "--overwrite")
    assert (code, "Read 3 files" in said, "is the input" in said) == (2, True, True)


@pytest.mark.parametrize("lay_out", [wide, lambda table: wide(table).T])
def test_wide_files_with_a_revision(lay_out):
    lay_out(EARLY.replace({"occupied": {10.0: 99.0, 11.0: 98.0}})).to_csv("beds/week-9.csv")
    lay_out(LATE).to_csv("beds/week-10.csv")
    with pytest.raises(InputError, match=r"of week-9\.csv and .* of week-10\.csv.*keep_later="):
        bayesbed.read("beds")
    assert_beds("beds", keep_later=True)


def test_a_file_for_each_site():
    for site, rows in BEDS.groupby("site"):
        rows.drop(columns="site").to_csv(f"beds/{site}.csv", index=False)
    with pytest.raises(InputError, match="site='file'"):
        bayesbed.read("beds")
    assert_beds("beds", site="file")


@pytest.mark.parametrize("name", ["%F", "beds_%Y_%m_%d", "sitrep %d.%m.%Y v2", "%Y%m%d-final", "%d %b %Y"])
def test_a_file_for_each_day(name):
    for day, rows in BEDS.groupby("date"):
        rows.drop(columns="date").to_csv(f"beds/{day:{name}}.csv", index=False)
    assert_beds("beds", date="file")


def test_what_is_passed_over_is_named(cli):
    with pd.ExcelWriter("beds/a.xlsx") as book:
        EARLY.to_excel(book, sheet_name="Early", index=False)
        LATE.to_excel(book, sheet_name="Late", index=False)
    LATE.to_csv("beds/b.txt")
    said = " ".join(cli("tidy", "beds")[2].split())
    assert "passed over 'b.txt'" in said and "passed over sheet 'Late'" in said
    assert len(bayesbed.read("beds/a.xlsx", sheet=2)) == len(LATE)


@pytest.mark.parametrize(
    ("late", "message"),
    [
        (LATE.rename(columns={"occupied": "beds"}).to_csv(index=False), r"b\.csv has no column 'occupied'"),
        (LATE.to_csv(index=False).replace("19.0", "shut"), r"Row 12 of b\.csv, column 'occupied'"),
        ("", r"^beds: b\.csv: It is empty"),
    ],
)
def test_the_file_at_fault_is_named(late, message):
    EARLY.to_csv("beds/a.csv", index=False)
    Path("beds/b.csv").write_text(late)
    with pytest.raises(InputError, match=message):
        bayesbed.read("beds")


@pytest.mark.parametrize(("source", "message"), [("beds", "holds no file"), ("*.csv", "none fits"), ([], "is empty")])
def test_nothing_to_read(source, message):
    with pytest.raises(InputError, match=message):
        bayesbed.read(source)


def test_overlapping_extracts_count_a_stay_once():
    admitted = pd.date_range("2024-01-01", periods=200, freq="7h")
    left = pd.Series(admitted + pd.to_timedelta(np.arange(200) % 9 + 1, "D"))
    stays = pd.DataFrame({"id": range(200), "admitted": admitted, "discharged": left.where(left < admitted[-1])})
    cut = pd.Timestamp("2024-02-01")
    january = stays[stays["admitted"] < cut].assign(discharged=left.where(left < cut))
    february = stays[~(stays["discharged"] < cut)]
    whole = bayesbed.read(stays)
    for extracts in ([january, february], [february, january]):
        pd.testing.assert_frame_equal(bayesbed.read(extracts), whole)
    nameless = [extract.drop(columns="id") for extract in (january, february)]
    with pytest.raises(InputError, match="keep_later="):
        bayesbed.read(nameless)
    pd.testing.assert_frame_equal(bayesbed.read(nameless, keep_later=True), whole)
    renumbered = [extract.assign(id=range(1, len(extract) + 1)) for extract in (january, february)]
    with pytest.raises(InputError, match="keep_later="):
        bayesbed.read(renumbered)
    pd.testing.assert_frame_equal(bayesbed.read(renumbered, keep_later=True), whole)


def test_open_files_and_the_arrow_interface():
    class Frame:
        def __arrow_c_stream__(self, requested_schema=None):
            schema = pa.schema({"date": pa.date32(), "site": pa.string_view(), "occupied": pa.uint16()})
            return pa.table(BEDS).cast(schema).__arrow_c_stream__(requested_schema)

    assert_beds(Frame())
    BEDS.to_csv("text.xls", index=False, sep="\t")
    BEDS.to_excel("beds.xlsx", index=False)
    BEDS.to_parquet("beds.parquet")
    for name, mode in (("text.xls", "r"), ("text.xls", "rb"), ("beds.xlsx", "rb"), ("beds.parquet", "rb"), (XLS, "rb")):
        with Path(name).open(mode) as file:
            assert_beds(file)
            assert_beds(file)
    with Path("beds.xlsx").open(encoding="utf-8") as file, pytest.raises(InputError, match="mode 'rb'"):
        bayesbed.read(file)


def test_xls():
    assert_beds(XLS)
    Path("cut.xls").write_bytes(XLS.read_bytes()[:2000])
    with pytest.raises(InputError, match="damaged"):
        bayesbed.read("cut.xls")


def test_ods_with_percentages_and_merged_cells():
    def text(word, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{word}</text:p></table:table-cell>'

    def figures(day, share):
        return (
            f'<table:table-cell office:value-type="date" office:date-value="2024-01-0{day}"/>'
            f'<table:table-cell office:value-type="percentage" office:value="{share}"/>'
        )

    rows = [
        text("site") + text("date") + text("occupied"),
        text("Elm", 'table:number-rows-spanned="2"') + figures(1, 0.1),
        "<table:covered-table-cell/>" + figures(2, 0.2),
    ]
    spaces = (f'xmlns:{own}="urn:oasis:names:tc:opendocument:xmlns:{own}:1.0"' for own in ("office", "table", "text"))
    with zipfile.ZipFile("beds.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {" ".join(spaces)}><office:body><office:spreadsheet><table:table table:name="A">'
            '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    table = bayesbed.read("beds.ods")
    assert table[["site", "occupied", "unit"]].to_numpy().tolist() == [
        ["Elm", share, "fraction"] for share in (0.1, 0.2)
    ]
