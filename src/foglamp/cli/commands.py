"""The subcommands."""

import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import foglamp as fl
from foglamp.cli import options
from foglamp.cli.assessing import assess
from foglamp.cli.options import (
    Budget,
    Json,
    LargestChange,
    Never,
    Out,
    Report,
    on_environment,
    on_logs,
)
from foglamp.logs.shards import Data
from foglamp.logs.summary import summarise
from foglamp.report.reportable import Reportable, check_report_path
from foglamp.results.inspection import read_as
from foglamp.results.model import Model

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
    except (fl.FoglampError, KeyboardInterrupt) as error:
        failed = isinstance(error, fl.FoglampError)
        said = f"Error: {error}" if failed else "Interrupted."
        print(said, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        raise Exit(options.BAD_INPUT if failed else options.INTERRUPTED) from None


@contextmanager
def _progress(doing: str) -> Iterator[Callable[[str, int, int], None] | None]:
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
def inspect(
    read: Callable[[], Data],
    settings: dict[str, Any],
    *,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Show how the logs were read, and check them before any policy is named."""
    _check_files(None, report)
    settings.pop("level", None)
    with _progress("Inspecting"):
        logs = read()
        try:
            found = _fitted(logs, settings).inspect(**settings)
        except fl.FoglampError as error:
            error.add_note(read_as(summarise(logs)))
            raise
    _show(found, repr(found), found.to_dict if as_json else None, report)


@app.command()
@_explaining_errors()
@on_logs
def evaluate(
    read: Callable[[], Data],
    settings: dict[str, Any],
    *,
    policy: Annotated[list[str], Option(help=f"{_POLICY} Repeat it to rank several.")],
    versus: Annotated[str | None, Option(help="A second policy, to compare with.")] = None,
    distributions: Annotated[
        bool, Option("--distributions", help="Also give each total's quantiles and worst 5%.")
    ] = False,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Estimate what a policy would earn and risk."""
    _check_files(None, report)
    names = [*policy, *filter(None, [versus])]
    policies = dict(zip(names, map(options.policy, names), strict=True))
    with _progress("Evaluating"):
        model = _fitted(read(), settings)
        found = assess(
            model, policies, names, settings, ranked=len(policy) > 1, spread=distributions
        )
        text = "" if as_json else found.text()
    _show(found.subject, text, found.data if as_json else None, report)


@app.command()
@_explaining_errors()
@on_logs
def learn(
    read: Callable[[], Data],
    settings: dict[str, Any],
    *,
    budget: Budget = None,
    never: Never = None,
    largest_change: LargestChange = None,
    out: Out = None,
    uses: Annotated[list[str] | None, Option(help="The only columns the policy may read.")] = None,
    randomize: Annotated[bool, Option("--randomize", help="Allow a mixture of plans.")] = False,
    tree: Annotated[bool, Option("--tree", help="Learn a small decision tree.")] = False,
    leaves: Annotated[
        int | None, Option(help="The most that the tree may have. By default 6.")
    ] = None,
    frontier: Annotated[
        bool, Option("--frontier", help="Also show what other budgets on the first cost would buy.")
    ] = False,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Learn a policy within budgets, and judge it on held-out episodes."""
    budgets = options.assignments("--budget", budget or [], options.budget)
    settings["allowed"] = options.limits(never, largest_change)
    _check_files(out, report)
    settings |= {
        "budgets": budgets,
        "randomize": randomize,
        "tree": tree if leaves is None else leaves,
    }
    with _progress("Learning"):
        logs = read()
        result = fl.learn(logs, uses=None if uses is None else options.names(uses), **settings)
    _conclude(result, repr(logs), out, report, as_json=as_json, frontier=frontier)


@app.command()
@_explaining_errors()
@on_environment
def train(
    settings: dict[str, Any],
    env_id: Annotated[str, Argument(help="A registered Gymnasium environment, or MODULE:ID.")],
    *,
    budget: Budget = None,
    never: Never = None,
    largest_change: LargestChange = None,
    steps: Annotated[int, Option(help="To learn from.")] = 5000,
    out: Out = None,
    costs: Annotated[
        list[str] | None, Option(help="Keys of info to record, without budgets.")
    ] = None,
    verdict_episodes: Annotated[int | None, Option(help="By default, as the budgets need.")] = None,
    checkpoint: Annotated[
        Path | None, Option(help="Keeps every step, and resumes from them.")
    ] = None,
    start_policy: Annotated[str | None, Option(help="A safe policy to explore around.")] = None,
    logs: Annotated[
        str | None, Option(help="Earlier episodes to start from. Needs --roles.")
    ] = None,
    roles: Annotated[Path | None, Option(help="A TOML file with the roles in --logs.")] = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Learn a policy within budgets from trials, and judge it on fresh episodes."""
    budgets = options.assignments("--budget", budget or [], options.budget)
    settings["allowed"] = options.limits(never, largest_change)
    _check_files(out, report)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the trials are saved.
    env, horizon = options.environment(env_id)
    settings.setdefault("horizon", horizon)
    with closing(env), redirect_stdout(sys.stderr), _progress("Training") as progress:
        result = fl.train(
            env,
            budgets=budgets,
            steps=steps,
            costs=options.names(costs) if costs else None,
            verdict_episodes=verdict_episodes,
            checkpoint=checkpoint,
            start_policy=options.policy(start_policy) if start_policy else None,
            logs=fl.read_logs(logs, roles=roles) if logs else None,
            progress=progress,
            **settings,
        )
    _conclude(result, env_id, out, report, as_json=as_json)


def _fitted(logs: Data, settings: dict[str, Any]) -> Model:
    """It takes the settings that concern the fit out of `settings`."""
    return fl.fit(
        logs, **{k: settings.pop(k) for k in ("seed", "kernel", "bridges") if k in settings}
    )


def _check_files(out: Path | None, report: Path | None) -> None:
    if out and (out.suffix != ".npz" or not out.parent.is_dir()):
        raise fl.FoglampError(f"--out takes a .npz file in a folder that exists, not {out}.")
    if report:
        check_report_path(report)


def _show(
    subject: Reportable, text: str, data: Callable[[], Any] | None, report: Path | None
) -> None:
    print(json.dumps(data(), indent=2) if data else text, flush=True)
    if report:
        with _progress("Writing the report"):
            subject.report(report)
        print(f"Wrote {report}.", file=sys.stderr)


def _conclude(
    result: fl.Result,
    title: str,
    out: Path | None,
    report: Path | None,
    *,
    as_json: bool,
    frontier: bool = False,
) -> None:
    if out:
        result.policy.save(out)
    saved = f"Saved the policy to {out}." if out else "To keep the policy, give --out FILE.npz."
    with _progress("Checking"):
        more = {"frontier": result.frontier()} if frontier else {}
        text = "\n".join(map(str, [title, result, *more.values(), saved]))

    def data() -> dict[str, Any]:
        return result.to_dict() | {name: each.to_dict() for name, each in more.items()}

    _show(result, text, data if as_json else None, report)
    if result.verdict not in (None, "met"):
        raise Exit(options.NOT_SHOWN_SAFE)


@app.command()
@_explaining_errors()
def act(
    policy: Annotated[Path, Argument(help="A file that learn or train saved.")],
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
