"""The subcommands. Each imports what it needs, so that `--help` loads none of the library."""

import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import foglamp as fl
from foglamp.cli import parsing
from foglamp.cli.options import (
    Budget,
    Json,
    LargestChange,
    Never,
    Out,
    Read,
    Report,
    on_environment,
    on_logs,
)
from foglamp.cli.output import check_files, conclude, explaining_errors, progress_bar, show

app = Typer(
    help="Evaluate and learn safe decision policies when the true state is hidden.",
    epilog="Exit status: 0 done, 2 bad input, 3 a budget not shown to be met.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_POLICY = "always:ACTION, logged, column:NAME, FILE.npz or module:function."


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("foglamp"))
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Those that come before a subcommand."""


@app.command()
@explaining_errors()
def demo(
    folder: Annotated[Path, Option(help="Where the logs and the policy go.")] = Path(
        "foglamp-demo"
    ),
    episodes: Annotated[int, Option(min=100, help="Patients to simulate.")] = 20_000,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Learn a safe policy from a simulated clinic's logs, and check it against the truth."""
    from foglamp.cli.demo import run_demo

    with progress_bar("Simulating and learning"):
        story = run_demo(folder, episodes, seed)
    print(story)


@app.command()
@explaining_errors()
@on_logs
def inspect(
    read: Read,
    settings: dict[str, Any],
    *,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Show how the logs were read, and check them before any policy is named."""
    from foglamp.cli.assessing import inspected

    check_files(None, report)
    with progress_bar("Inspecting"):
        found = inspected(read(), settings)
    show(None, found, report, as_json=as_json)


@app.command()
@explaining_errors()
@on_logs
def evaluate(
    read: Read,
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
    from foglamp.cli.assessing import Spread, assessed, fitted

    check_files(None, report)
    named = [(name, parsing.policy(name)) for name in (*policy, *filter(None, [versus]))]
    more = {}
    with progress_bar("Evaluating"):
        model = fitted(read(), settings)
        found = (
            model.rank(dict(named), **settings) if policy[1:] else assessed(model, named, settings)
        )
        if distributions:
            more["distributions"] = Spread.of(found, model.logs.roles.outcomes)
    show(repr(model.data), found, report, as_json=as_json, **more)


@app.command()
@explaining_errors()
@on_logs
def learn(
    read: Read,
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
    budgets = parsing.assignments("--budget", budget or [], parsing.budget)
    settings["allowed"] = parsing.limits(never, largest_change)
    check_files(out, report)
    settings |= {
        "budgets": budgets,
        "randomize": randomize,
        "tree": tree if leaves is None else leaves,
    }
    with progress_bar("Learning"):
        logs = read()
        result = fl.learn(logs, uses=None if uses is None else parsing.names(uses), **settings)
    conclude(repr(logs), result, out, report, as_json=as_json, frontier=frontier)


@app.command()
@explaining_errors()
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
    budgets = parsing.assignments("--budget", budget or [], parsing.budget)
    settings["allowed"] = parsing.limits(never, largest_change)
    check_files(out, report)
    env, horizon = parsing.environment(env_id)
    settings.setdefault("horizon", horizon)
    with closing(env), redirect_stdout(sys.stderr), progress_bar("Training") as progress:
        result = fl.train(
            env,
            budgets=budgets,
            steps=steps,
            costs=parsing.names(costs) if costs else None,
            verdict_episodes=verdict_episodes,
            checkpoint=checkpoint,
            start_policy=parsing.policy(start_policy) if start_policy else None,
            logs=fl.read_logs(logs, roles=roles) if logs else None,
            progress=progress,
            **settings,
        )
    conclude(env_id, result, out, report, as_json=as_json)


@app.command()
@explaining_errors()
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
    from foglamp.policies.loading import load_policy

    serve(load_policy(policy).start(seed=seed), state, sys.stdin.buffer, sys.stdout)
