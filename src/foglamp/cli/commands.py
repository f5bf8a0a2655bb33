"""The subcommands."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import foglamp as fl
from foglamp.cli import options
from foglamp.cli.options import Json, on_logs

app = Typer(
    help="Evaluate and learn safe decision policies when the true state is hidden.",
    epilog="Exit status: 0 done, 2 bad input, 3 a budget not shown to be met.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_POLICY = "always:ACTION, logged, column:NAME, FILE.npz or module:function."


@contextmanager
def _explaining_errors() -> Iterator[None]:
    try:
        yield
    except fl.FoglampError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise Exit(options.BAD_INPUT) from None


@contextmanager
def _progress(doing: str) -> Iterator[None]:
    """A bar on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        progress.add_task(doing, total=None)
        yield


@app.command()
@_explaining_errors()
def demo(
    folder: Annotated[Path, Option(help="Where the logs and the policy go.")] = Path(
        "foglamp-demo"
    ),
    episodes: Annotated[int, Option(min=100, help="Patients to simulate.")] = 20_000,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Learn a safe policy from a simulated clinic's logs, and check it against the truth."""
    from foglamp.cli.demo import run_demo

    with _progress("Simulating and learning"):
        story = run_demo(folder, episodes, seed)
    print(story)


@app.command()
@_explaining_errors()
@on_logs
def evaluate(
    read: Callable[[], fl.Logs],
    settings: dict[str, Any],
    *,
    policy: Annotated[str, Option(help=_POLICY)],
    versus: Annotated[str | None, Option(help="A second policy, to compare with.")] = None,
    as_json: Json = False,
) -> None:
    """Estimate what a policy would earn and risk."""
    first, second = options.policy(policy), options.policy(versus) if versus else None
    fitting = {key: settings.pop(key) for key in ("seed", "kernel", "bridges") if key in settings}
    with _progress("Evaluating"):
        model = fl.fit(read(), **fitting)
        if second is None:
            parts = {"estimate": model.evaluate(first, **settings)}
        else:
            estimates = model.side_by_side(first, second, **settings)
            parts = dict(zip(("estimate", "versus", "difference"), estimates, strict=True))
    if as_json:
        print(json.dumps({name: part.to_dict() for name, part in parts.items()}, indent=2))
        return
    *earlier, last = parts.values()
    print(f"{model.logs!r}\nExpected values ({last.scope()})")
    for title, part in zip((policy, versus, "First minus second"), parts.values(), strict=False):
        print(f"{title}:\n{part.table()}")
    print(last.remarks(*(note for part in earlier for note in part.notes)))


@app.command()
@_explaining_errors()
@on_logs
def learn(
    read: Callable[[], fl.Logs],
    settings: dict[str, Any],
    *,
    budget: Annotated[
        list[str] | None, Option(help="COST=LIMIT on the expected total, or COST=LIMIT/step.")
    ] = None,
    out: Annotated[Path | None, Option(help="Where to save the policy (.npz).")] = None,
    uses: Annotated[list[str] | None, Option(help="The only columns the policy may read.")] = None,
    randomize: Annotated[bool, Option("--randomize", help="Allow a mixture of plans.")] = False,
    as_json: Json = False,
) -> None:
    """Learn a policy within budgets, and judge it on held-out episodes."""
    budgets = options.assignments("--budget", budget or [], options.budget)
    if out and (out.suffix != ".npz" or not out.parent.is_dir()):
        raise fl.FoglampError(f"--out takes a .npz file in a folder that exists, not {out}.")
    with _progress("Learning"):
        logs, usable = read(), None if uses is None else options.names(uses)
        result = fl.learn(logs, budgets=budgets, uses=usable, randomize=randomize, **settings)
    if out:
        result.policy.save(out)
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        saved = f"Saved the policy to {out}." if out else "To keep the policy, give --out FILE.npz."
        print(logs, result, saved, sep="\n")
    if result.verdict not in (None, "met"):
        raise Exit(options.NOT_SHOWN_SAFE)


@app.command()
@_explaining_errors()
def act(
    policy: Annotated[Path, Argument(help="A file that learn saved.")],
    state: Annotated[
        Path | None, Option(help="Keeps the episode's memory from one run to the next.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="For a randomised policy.")] = None,
) -> None:
    """Advise on one episode: a JSON observation a line in, a JSON decision a line out.

    A line may also give "previous_action", if the last advice was overridden, and "step",
    counted from 0, so that sending it twice does not advance the episode.
    """
    from foglamp.cli.acting import serve

    serve(fl.load(policy).start(seed=seed), state, sys.stdin.buffer, sys.stdout)
