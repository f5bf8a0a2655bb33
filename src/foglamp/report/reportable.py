"""What every result offers for showing itself. Matplotlib and Jinja load only when asked for."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from foglamp.errors import FoglampError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from foglamp.report.page import Page


class Reportable:
    _layout: ClassVar[str]
    """The name of its function in `layouts`."""

    def report(self, path: str | PathLike[str]) -> None:
        """Write one HTML page, which needs no other file and no network."""
        from foglamp.report.page import write

        check_report_path(Path(path))
        write(path, self._page(full=True))

    def figures(self) -> "dict[str, Figure]":
        """The report's plots, by title."""
        from foglamp.report.page import Plot

        parts = (part for section in self._page(full=True).sections for part in section.parts)
        return {part.title: part.figure for part in parts if isinstance(part, Plot)}

    def _repr_html_(self) -> str:
        from foglamp.report.page import fragment

        return fragment(self._page(full=False))

    def _page(self, *, full: bool) -> "Page":
        from foglamp.report import layouts

        return getattr(layouts, self._layout)(self, full)


def check_report_path(path: Path) -> None:
    """A slip here could overwrite the logs."""
    if path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir():
        raise FoglampError(f"A report is an .html file in a folder that exists, not {path}.")
