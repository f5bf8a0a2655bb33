"""Any policy, in the form in which it is evaluated on logs."""

from collections.abc import Callable, Iterable

from foglamp.arrays import Ints, Rows
from foglamp.logs.episodes import Logs
from foglamp.policies.controllers import column_controller, rule_controller, tabulated_controller
from foglamp.policies.graph import GraphPolicy
from foglamp.policies.learned import Policy
from foglamp.policies.moves import Mixture
from foglamp.policies.playing import replaying
from foglamp.policies.rules import FromColumn, FromHistory, Rule
from foglamp.policies.tabulating import Tabulated
from foglamp.policies.tree import TreePolicy


def form_of(
    policy: Policy | Rule | FromHistory | FromColumn | Tabulated,
    logs: Logs,
    rows: Ints,
    horizon: int,
    reached: Callable[[int], Iterable[Rows]],
) -> Mixture | FromHistory:
    """Memory nodes wherever a policy has finitely many, since those are evaluated exactly.

    `reached(step)` gives the places in `rows` that matter then, in chunks.
    """
    match policy:
        case GraphPolicy():
            policy.require_horizon(horizon)
            plans = enumerate(policy.mixture)
            return [(policy.controller(plan, logs, rows, reached), p) for plan, p in plans]
        case TreePolicy():
            controller = tabulated_controller(policy.choices_in(logs), logs, rows)
        case Tabulated():
            controller = tabulated_controller(policy.at, logs, rows)
        case FromColumn():
            controller = column_controller(policy.name, logs, rows)
        case Policy():
            return replaying(policy, logs)
        case FromHistory():
            return policy
        case _:
            controller = rule_controller(policy, logs, rows, horizon)
    return [(controller, 1.0)]
