"""What calamine does not tell of an OpenDocument sheet: which cells are percentages, and which are merged."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from bayesbed.reading.cells.column import Share

type Merge = tuple[tuple[int, int], tuple[int, int]]  # the first and last (row, column)

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def mark_up(rows: list[list[Any]], xml: bytes, name: str) -> list[Merge]:
    """Mark the percentages in `rows`, and return the merges that reach down."""
    if b'"percentage"' not in xml and b"number-rows-spanned" not in xml:
        return []
    sheets = {sheet.get(f"{_TABLE}name"): sheet for sheet in ElementTree.fromstring(xml).iter(f"{_TABLE}table")}
    merged = []
    for i, row in _numbered(sheets[name].iter(f"{_TABLE}table-row"), "number-rows-repeated", len(rows)):
        for j, cell in _numbered(iter(row), "number-columns-repeated", len(rows[i])):
            if cell.get(_VALUE_TYPE) == "percentage" and isinstance(rows[i][j], int | float):
                rows[i][j] = Share(rows[i][j])
            if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                merged.append(((i, j), (i + height - 1, j)))
    return merged


def _numbered(
    elements: Iterator[ElementTree.Element], repeats: str, count: int
) -> Iterator[tuple[int, ElementTree.Element]]:
    """The first `count` rows or cells. One element stands for a run of equal ones."""
    each = (element for element in elements for _ in range(int(element.get(_TABLE + repeats, 1))))
    return zip(range(count), each, strict=False)
