"""The words that go with every number."""

from foglamp.errors import listing
from foglamp.logs.shards import Data
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.rules import FromColumn
from foglamp.results.ledger import Ledger


def notes(logs: Data, ledger: Ledger) -> tuple[str, ...]:
    """What was done about whatever the logs lack."""
    found = []
    if logs.extent.missing:
        counts = ", ".join(f"{name} {count:,}" for name, count in logs.extent.missing.items())
        found.append(f"Empty cells were treated as a value of their own: {counts}.")
    if count := logs.extent.cut_short:
        found.append(f"{count:,} episodes stop early without terminating: they count as cut short.")
    if logs.roles.instruments and not logs.roles.proxies:
        found.append("Instruments correct nothing without proxies, so they served as covariates.")
    return (*found, *guesses(ledger))


def guesses(ledger: Ledger) -> tuple[str, ...]:
    note = (
        f"{listing(ledger.guessed)} never occurred, so one step's is taken to be at most 1."
        " If it could be more, give bounds=."
    )
    return (note,) if ledger.guessed else ()


def assumptions(logs: Data, horizon: int, policies: tuple[AnyPolicy, ...]) -> tuple[str, ...]:
    """What a result rests on that the logs cannot confirm."""
    roles = logs.roles
    if roles.proxies:
        stated = [
            f"Given the hidden state and the covariates, the proxies ({listing(roles.proxies)})"
            " are independent of the same row's action, the instruments and the past.",
            "Given those and the action, the instruments and the past say nothing more about what"
            " follows: whatever else carries over is a covariate.",
            "The proxies and instruments can tell apart every hidden state that matters.",
        ]
    else:
        stated = [
            "No proxies were named, so nothing is corrected for hidden confounding: the logged"
            " history holds all that swayed each action."
        ]
    if logs.extent.cut_short:
        stated.append("Episodes were cut short for reasons that the logs record, or by chance.")
    if horizon > logs.horizon and not logs.continuing:
        stated.append(f"Steps after the {logs.horizon} that were logged go on as those did.")
    if any(isinstance(policy, FromColumn) for policy in policies):
        stated.append("The policy's column comes from its row's covariates and proxies alone.")
    return tuple(stated)
