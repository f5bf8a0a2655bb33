"""The verbs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from foglamp.bridge.model import BridgeModel, Bridges, fit_model
from foglamp.errors import FoglampError, require_count, require_mapping
from foglamp.kernels.features import Kernel
from foglamp.learning.offline import PESSIMISM, learn_from_logs
from foglamp.learning.result import Result
from foglamp.logs.episodes import Logs
from foglamp.policies.playing import AnyPolicy
from foglamp.results.budgets import Budgets, total_budgets
from foglamp.results.estimate import Estimate, check_level
from foglamp.results.ledger import Totals, open_ledger


def fit(
    logs: Logs,
    *,
    seed: int = 0,
    kernel: Kernel = "gaussian",
    bridges: Bridges = "auto",
    regularize: bool = True,
) -> BridgeModel:
    """Fit once, to `evaluate` or `compare` any number of policies.

    `bridges="auto"` shares one bridge among the steps unless the logs show that the dynamics
    change with time. `regularize=False` is the paper's plain two-stage fit, without penalties or
    any choice of directions: it is for exact moments and for research, not for noisy logs.
    """
    require_count("seed", seed, 0)
    return fit_model(
        _in_episodes(logs), seed=seed, kernel=kernel, bridges=bridges, regularize=regularize
    )


def evaluate(
    logs: Logs,
    policy: AnyPolicy,
    *,
    seed: int = 0,
    kernel: Kernel = "gaussian",
    bridges: Bridges = "auto",
    level: float = 0.95,
    **totals: Unpack[Totals],
) -> Estimate:
    """What `policy` would earn and risk over an episode, with intervals."""
    model = fit(logs, seed=seed, kernel=kernel, bridges=bridges)
    return model.evaluate(policy, level=level, **totals)


def learn(
    logs: Logs,
    *,
    budgets: Budgets | None = None,
    uses: Sequence[str] | None = None,
    randomize: bool = False,
    pessimism: float = PESSIMISM,
    seed: int = 0,
    kernel: Kernel = "gaussian",
    bridges: Bridges = "auto",
    level: float = 0.95,
    **totals: Unpack[Totals],
) -> Result:
    """The policy with the best worst case within `budgets`, judged on held-out episodes.

    `uses` limits the columns that the policy reads, not those that are adjusted for.
    `pessimism` is the confidence region's radius, in standard errors; 0 trusts the estimates.
    """
    check_level(level)
    require_count("seed", seed, 0)
    require_mapping("budgets", budgets, '{"harm": 0.6}')
    logs = _in_episodes(logs)
    ledger = open_ledger(logs, **totals)
    return learn_from_logs(
        logs,
        partial(fit, seed=seed, kernel=kernel, bridges=bridges),
        ledger,
        budgets=total_budgets(budgets or {}, ledger),
        uses=uses,
        randomize=randomize,
        pessimism=pessimism,
        level=level,
        rng=np.random.default_rng(seed),
    )


def _in_episodes(logs: Logs) -> Logs:
    if not isinstance(logs, Logs):
        raise FoglampError(f"Expected what read_logs returns, not a {type(logs).__name__}.")
    # The fit counts rows by their weights.
    return replace(logs, weight=logs.weight / logs.weight.mean()).in_blocks()
