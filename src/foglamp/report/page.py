"""A page of sections, and its HTML."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING

from foglamp.errors import FoglampError
from foglamp.files import replacing

if TYPE_CHECKING:
    from jinja2 import Environment
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    header: Sequence[object]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Plot:
    title: str
    figure: "Figure"

    @property
    def source(self) -> str:
        """As an image, whose text can never become part of the page."""
        import matplotlib

        drawn = io.BytesIO()
        style = {"svg.fonttype": "none", "svg.hashsalt": "foglamp"}
        with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph")  # The browser's own fonts draw the text.
            self.figure.savefig(drawn, format="svg", metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()


@dataclass(frozen=True)
class Verbatim:
    text: str


@dataclass(frozen=True)
class Finding:
    status: str
    name: str
    number: str
    text: str


Part = str | Table | Plot | Verbatim | Finding


@dataclass(frozen=True)
class Section:
    heading: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Page:
    subject: str
    headline: str
    status: str
    """A verdict or a diagnostic's status, which sets the colour."""
    lead: Sequence[str]
    sections: Sequence[Section]


@cache
def _templates() -> "Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("foglamp.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda part: type(part).__name__
    return templates


def fragment(page: Page) -> str:
    return _templates().get_template("fragment.html").render(page=page)


def write(path: str | PathLike[str], page: Page) -> None:
    html = _templates().get_template("page.html").render(page=page)
    with replacing(path, FoglampError) as file:
        file.write(html.encode(errors="replace"))
