"""The options that commands share."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import foglamp as fl
from foglamp.cli.parsing import assignments, names, pair


def _group(panel: str, **options: tuple[Any, str]) -> list[Parameter]:
    return [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, Option(help=text, rich_help_panel=panel)],
        )
        for name, (kind, text) in options.items()
    ]


_READING = _group(
    "Roles (separate several columns with commas)",
    roles=(Path, "A TOML file with any of these keys. Flags override it."),
    episode=(str, "The column that names each episode."),
    time=(str, "The column that orders its steps."),
    action=(list[str], "The action taken."),
    reward=(str, "The reward that followed."),
    costs=(list[str], "The costs that followed."),
    covariates=(list[str], "What swayed the action, or carries over between steps."),
    proxies=(list[str], "Fresh, noisy measures of the hidden state."),
    instruments=(list[str], "Other signs of the hidden state."),
    terminated=(str, "True on a row that ended its episode."),
    weight=(str, "Each episode's weight."),
) + _group(
    "Reading",
    action_bounds=(list[str], "LOW:HIGH makes the action continuous. Or NAME=LOW:HIGH for each."),
    categorical=(list[str], "Columns of numbers that are labels."),
    allow_gaps=(bool, "Take rows as consecutive steps despite gaps in time."),
    day_first=(bool, "Whether 03/04/2026 is the 3rd of April."),
    decimal=(str, "The decimal mark, . or ,"),
    encoding=(str, "The file's encoding, if not UTF-8."),
    sheet=(str, "A workbook's sheet, if several have the roles' columns."),
)
_MACHINES = _group(
    "Logs that are too large for memory",
    scratch=(Path, "A folder for their shards. On a cluster, one that the workers share."),
    scheduler=(str, "A Dask scheduler's address, to spread the shards over its workers."),
)
_SETTINGS = _group(
    "Settings",
    horizon=(int, "Steps to sum over. By default, the longest episode's."),
    discount=(float, "By default 1."),
    level=(float, "Of the intervals. By default 0.95."),
    bounds=(list[str], "NAME=LOW:HIGH, the range of one step's reward or cost."),
    after_termination=(list[str], "NAME=VALUE, for each step after termination."),
    kernel=(str, "gaussian (the default) or linear."),
    bridges=(str, "auto (the default), shared or per-step."),
    seed=(int, "By default 0."),
)
_SOURCE = Parameter(
    "file",
    Parameter.POSITIONAL_OR_KEYWORD,
    annotation=Annotated[str, Argument(help="A file of logs, or a glob.")],
)

Read = Callable[[], Any]
Budget = Annotated[
    list[str] | None,
    Option(
        help="COST=LIMIT on the expected total, COST=LIMIT/step, COST=LIMIT/5steps for a window, or"
        " COST=CHANCE/over:X for the chance that some step's cost is over X."
    ),
]
Never = Annotated[
    list[str] | None,
    Option(help='A hard limit, as in "treatment=drug,age<18": no step has all of these.'),
]
LargestChange = Annotated[
    list[str] | None, Option(help="AMOUNT or COLUMN=AMOUNT, from one action to the next.")
]
Out = Annotated[Path | None, Option(help="Where to save the policy (.npz).")]
Report = Annotated[Path | None, Option(help="Also write a report (.html).")]
Json = Annotated[bool, Option("--json", help="Print only JSON.")]


def on_logs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a `command(read, settings, *, ...)` a file, and the options for roles and settings.

    `read()` returns the logs, so a command can check its own arguments before a long read.
    """

    @wraps(command)
    def run(file: str, **given: Any) -> None:
        reading, settings = (
            {p.name: value for p in group if (value := given.pop(p.name)) is not None}
            for group in (_READING, _SETTINGS)
        )
        reading = {k: names(v) if isinstance(v, list) else v for k, v in reading.items()}
        if len(reading.get("action", ())) == 1:
            reading["action"] = reading["action"][0]
        if limits := reading.get("action_bounds"):
            bare = len(limits) == 1 and "=" not in limits[0]
            ranges = assignments(
                "--action-bounds", [f"all={limits[0]}"] if bare else limits, pair, "LOW:HIGH"
            )
            reading["action_bounds"] = ranges["all"] if bare else ranges
        reading["scratch"] = given.pop("scratch")
        with _connected(given.pop("scheduler")) as client:
            command(
                lambda: fl.read_logs(file, client=client, **reading), _parsed(settings), **given
            )

    return _signed(
        run,
        [
            _SOURCE,
            *list(signature(command).parameters.values())[2:],
            *_READING,
            *_SETTINGS,
            *_MACHINES,
        ],
    )


def _connected(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client

        return Client(address, timeout=10)  # type: ignore[no-untyped-call, unused-ignore]
    except ImportError:
        raise fl.FoglampError('--scheduler needs Dask: pip install ".[dask]" in a clone.') from None
    except (OSError, ValueError) as error:
        raise fl.FoglampError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


def on_environment(command: Callable[..., None]) -> Callable[..., None]:
    """Give a `command(settings, ...)` the options for the settings that do not concern logs."""
    group = [p for p in _SETTINGS if p.name not in ("kernel", "bridges")]

    @wraps(command)
    def run(**given: Any) -> None:
        settings = {p.name: value for p in group if (value := given.pop(p.name)) is not None}
        command(_parsed(settings), **given)

    return _signed(run, [*list(signature(command).parameters.values())[1:], *group])


def _parsed(settings: dict[str, Any]) -> dict[str, Any]:
    if "bounds" in settings:
        settings["bounds"] = assignments("--bounds", settings["bounds"], pair, "LOW:HIGH")
    if after := settings.get("after_termination"):
        settings["after_termination"] = assignments("--after-termination", after, float)
    return settings


def _signed(run: Callable[..., None], parameters: list[Parameter]) -> Callable[..., None]:
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
