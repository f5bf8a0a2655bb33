"""What openpyxl does not tell when it streams a sheet: merged cells, and uncomputed formulas."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile


@dataclass(frozen=True)
class Marks:
    merged: list[str]
    """Ranges, such as "A2:A4"."""
    uncomputed: list[str]
    """Cells whose formula has no saved result."""


def sheet_marks(path: Path, title: str) -> Marks:
    marks = Marks([], [])
    with ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        # Some programs save 0 as each formula's result, and ask Excel to compute it on opening.
        stale = any(
            settings.get("fullCalcOnLoad") in ("1", "true")
            for settings in book.iterfind("{*}calcPr")
        )
        no_result = ("", "0") if stale else ("",)
        with archive.open(_part(archive, book, title)) as sheet:
            for _, element in ElementTree.iterparse(sheet):
                space, brace, tag = element.tag.rpartition("}")
                space += brace
                if tag == "mergeCell":
                    marks.merged.append(element.attrib["ref"])
                elif tag == "row":
                    marks.uncomputed.extend(
                        cell.attrib["r"]
                        for cell in element
                        if cell.find(f"{space}f") is not None
                        and cell.get("t") != "str"
                        and cell.findtext(f"{space}v", "") in no_result
                    )
                    element.clear()
    return marks


def _part(archive: ZipFile, book: ElementTree.Element, title: str) -> str:
    """The name of a sheet's file within the archive."""
    (sheet,) = (each for each in book.iterfind("{*}sheets/*") if each.get("name") == title)
    (link,) = (value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    (target,) = (each.attrib["Target"] for each in links if each.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"
