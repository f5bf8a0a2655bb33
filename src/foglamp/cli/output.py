"""What the commands print and write, and how they exit."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from typer import Exit

import foglamp as fl

_BAD_INPUT = 2
_NOT_SHOWN_SAFE = 3
_INTERRUPTED = 130


@contextmanager
def explaining_errors() -> Iterator[None]:
    try:
        yield
    except (fl.FoglampError, KeyboardInterrupt) as error:
        failed = isinstance(error, fl.FoglampError)
        said = f"Error: {error}" if failed else "Interrupted."
        print(said, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        raise Exit(_BAD_INPUT if failed else _INTERRUPTED) from None


@contextmanager
def progress_bar(doing: str) -> Iterator[Callable[[str, int, int], None] | None]:
    """A bar on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(doing, total=None)
        yield lambda doing, done, total: progress.update(
            task, description=doing, completed=done, total=total
        )


def check_files(out: Path | None, report: Path | None) -> None:
    if out and (out.suffix != ".npz" or not out.parent.is_dir()):
        raise fl.FoglampError(f"--out takes a .npz file in a folder that exists, not {out}.")
    if report:
        from foglamp.report.reportable import check_report_path

        check_report_path(report)


def show(title: object, found: Any, report: Path | None, *, as_json: bool, **more: Any) -> None:
    """`found` and each of `more` can print itself, and has `to_dict`. The report is on `found`."""
    with progress_bar("Checking"):
        if as_json:
            text = json.dumps(found.to_dict() | {k: v.to_dict() for k, v in more.items()}, indent=2)
        else:
            text = "\n".join(map(str, filter(None, [title, found, *more.values()])))
    print(text, flush=True)
    if report:
        with progress_bar("Writing the report"):
            found.report(report)
        print(f"Wrote {report}.", file=sys.stderr)


def conclude(
    title: object,
    result: "fl.Result",
    out: Path | None,
    report: Path | None,
    *,
    as_json: bool,
    frontier: bool = False,
) -> None:
    if out:
        result.policy.save(out)
    with progress_bar("Trying other budgets"):
        more = {"frontier": result.frontier()} if frontier else {}
    show(title, result, report, as_json=as_json, **more)
    if not as_json:
        print(f"Saved the policy to {out}." if out else "To keep the policy, give --out FILE.npz.")
    if result.verdict not in (None, "met"):
        raise Exit(_NOT_SHOWN_SAFE)
