"""What every result offers for showing itself."""

from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from foglamp.errors import FoglampError
from foglamp.report.page import Page, Plot, fragment, write

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Reportable(ABC):
    @abstractmethod
    def _page(self, *, full: bool) -> Page:
        """Unless `full`, it is brief and has no plots, for a notebook."""

    def report(self, path: str | PathLike[str]) -> None:
        """Write one HTML page, which needs no other file and no network."""
        check_report_path(Path(path))
        write(path, self._page(full=True))

    def figures(self) -> "dict[str, Figure]":
        """The report's plots, by title."""
        parts = (part for section in self._page(full=True).sections for part in section.parts)
        return {part.title: part.figure for part in parts if isinstance(part, Plot)}

    def _repr_html_(self) -> str:
        return fragment(self._page(full=False))


def check_report_path(path: Path) -> None:
    """A slip here could overwrite the logs."""
    if path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir():
        raise FoglampError(f"A report is an .html file in a folder that exists, not {path}.")
