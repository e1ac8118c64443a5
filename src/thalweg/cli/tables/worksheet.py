"""Writes cells into a worksheet's XML, and leaves the rest of it alone."""

from bisect import bisect
from typing import Any

from lxml import etree
from openpyxl.utils.cell import coordinate_to_tuple

from thalweg.cli.tables.formulas import Area, address
from thalweg.cli.tables.package import Element, Package

XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


class Worksheet:
    """Rows and columns are numbered from 1."""

    def __init__(self, package: Package, title: str) -> None:
        self.package = package
        self.part, self.position = package.worksheet(title)
        self.root = package.edit(self.part)
        self._namespace = etree.QName(self.root).namespace  # Strict Open XML has its own
        self._data = self.root.find("{*}sheetData")
        self._rows: dict[int, Element] = {}
        number = 0
        for row in self._data.iterchildren("{*}row"):
            self._rows[number := int(row.get("r", number + 1))] = row
        self._order = sorted(self._rows)

    def areas(self, path: str) -> list[Area]:
        """Of the elements at `path`."""
        return [Area.of(ref) for found in self.root.iterfind(path) if (ref := found.get("ref"))]

    def tables(self) -> dict[str, Area]:
        """Those that Excel calls tables, by the name of their part."""
        parts = self.package.related(self.part, "table").values()
        return {part: Area.of(self.package.root(part).get("ref")) for part in parts}

    def _cells(self, row: int) -> dict[int, Element]:
        cells, column = {}, 0
        for cell in self._rows[row].iterchildren("{*}c") if row in self._rows else ():
            column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
            cells[column] = cell
        return cells

    def styles(self, row: int) -> dict[int, str | None]:
        return {column: cell.get("s") for column, cell in self._cells(row).items()}

    def _default_style(self, row: Element, column: int) -> str | None:
        """What an empty place has, but a cell that is put there would not."""
        if is_set(row, "customFormat"):
            return row.get("s")
        spans = self.root.iterfind("{*}cols/{*}col")
        own = (span for span in spans if int(span.get("min")) <= column <= int(span.get("max")))
        return next((span.get("style") for span in own), None)

    def _new(self, tag: str, parent: Element | None = None, **attributes: str) -> Element:
        element = self.root.makeelement(f"{{{self._namespace}}}{tag}", attributes)
        if parent is not None:
            parent.insert(0, element)
        return element

    def _row(self, number: int) -> Element:
        if number not in self._rows:
            self._rows[number] = row = self._new("row", r=str(number))
            if place := bisect(self._order, number):
                self._rows[self._order[place - 1]].addnext(row)
            else:
                self._data.insert(0, row)
            self._order.insert(place, number)
        return self._rows[number]

    def write(
        self, number: int, values: dict[int, Any], formulas: dict[int, str], styles: dict[int, str]
    ) -> None:
        """Fills empty places of a row. One that is formatted already keeps its style."""
        row, cells = self._row(number), self._cells(number)
        row.attrib.pop("spans", None)  # a hint at its columns
        row.attrib.pop("hidden", None)
        for column in sorted({*values, *formulas, *styles} - cells.keys()):
            cells[column] = cell = self._new("c", r=address(number, column))
            if style := styles.get(column) or self._default_style(row, column):
                cell.set("s", style)
        for column, cell in cells.items():
            cell.set("r", address(number, column))  # without one, it would move
        row[:] = [*(cells[c] for c in sorted(cells)), *row.iterchildren("{*}extLst")]
        for column, value in values.items():
            self._set(cells[column], value)
        for column, formula in formulas.items():
            self._clear(cells[column])
            self._new("f", cells[column]).text = formula

    @staticmethod
    def _clear(cell: Element) -> None:
        cell.attrib.pop("t", None)
        del cell[:]

    def _set(self, cell: Element, value: Any) -> None:
        self._clear(cell)
        if isinstance(value, str):  # inline, it is never a formula and needs no other part
            cell.set("t", "inlineStr")
            text = self._new("t", self._new("is", cell))
            text.text = value
            text.set(XML_SPACE, "preserve")
        elif isinstance(value, bool):
            cell.set("t", "b")
            self._new("v", cell).text = str(int(value))
        else:
            self._new("v", cell).text = str(value)

    def cover(self, area: Area) -> None:
        """Readers that trust the stated size of the sheet must find these cells too."""
        for dimension in self.root.iterfind("{*}dimension"):
            old = Area.of(dimension.get("ref"))
            corners = (*map(min, old[:2], area[:2]), *map(max, old[2:], area[2:]))
            dimension.set("ref", str(Area(*corners)))


def is_set(element: Element | None, attribute: str) -> bool:
    return element is not None and element.get(attribute) in ("1", "true")
