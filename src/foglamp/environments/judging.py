"""A policy's value, from fresh episodes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from foglamp.environments.played import ASSUMED, Played
from foglamp.environments.rig import Pilot, Rig
from foglamp.environments.spaces import Interface
from foglamp.environments.trials import Trial, as_logs
from foglamp.errors import PolicyError
from foglamp.logs.episodes import Logs
from foglamp.policies.learned import Policy
from foglamp.policies.playing import AnyPolicy, player, require_order
from foglamp.policies.rules import Logged, action_index, amounts
from foglamp.results.budgets import Budgets, open_accounts
from foglamp.results.estimate import Estimate, report
from foglamp.results.ledger import Ledger, Totals
from foglamp.results.measurement import Measurement

_GUESSED_HORIZON = 200


def pilot_of(policy: AnyPolicy, interface: Interface, rng: np.random.Generator) -> Pilot:
    if isinstance(policy, Policy):
        return _learned_pilot(policy, interface, rng)
    choose = player(policy, interface.choices, 1, rng)

    def fly(trial: Trial) -> Any:
        row = zip(interface.columns.items(), trial.observations[-1][:, None], strict=True)
        seen = {name: value.astype(int) if labels else value for (name, labels), value in row}
        return choose(seen, np.array(trial.actions[-1:]) if len(trial) else None)[0]

    return fly


def _learned_pilot(policy: Policy, interface: Interface, rng: np.random.Generator) -> Pilot:
    if bool(policy.actions) != bool(interface.actions):
        raise PolicyError("Of the policy and the environment, only one has continuous actions.")
    index = {label: action_index(label, interface.actions) for label in policy.actions}
    choices = interface.choices
    actor = policy.start(seed=rng)
    advised = None
    if not (named := set(policy.uses) <= set(interface.columns)):
        require_order("observation", policy.roles.observed, tuple(interface.columns))
    require_order("action", policy.roles.action_columns, choices.columns)

    def fly(trial: Trial) -> Any:
        nonlocal advised
        row, taken = trial.observations[-1], None
        if len(trial) and trial.actions[-1] is not advised:
            taken = choices.shown(np.array(trial.actions[-1:]))
        seen = dict(zip(interface.columns, row.tolist(), strict=True)) if named else row
        action = actor.act(seen, previous_action=taken)
        advised = (
            index[action]
            if index
            else amounts(np.reshape(action, (1, -1)), choices.columns, choices.bounds, 1)[0]
        )
        return advised

    return fly


def play(
    rig: Rig,
    policy: AnyPolicy,
    episodes: int,
    rng: np.random.Generator,
    trials: list[Trial],
    enough: Callable[[Sequence[Trial]], bool] = lambda trials: False,
) -> list[Trial]:
    """The first `episodes` to begin. In a vector environment, the first to end are short ones.

    All that begin are added to `trials`, which starts empty.
    """
    steps = rig.run(partial(pilot_of, policy, rig.interface, rng), trials, int(rng.integers(2**31)))
    for count in range(episodes):
        while len(trials) <= count or not trials[count].finished:
            next(steps)
        if enough(trials[: count + 1]):
            return trials[: count + 1]
    return trials[:episodes]


def evaluate_in(
    rig: Rig,
    policy: AnyPolicy,
    episodes: int,
    level: float,
    totals: Totals,
    rng: np.random.Generator,
) -> Estimate:
    trials = play(rig, policy, episodes, rng, [])
    return estimate_of(trials, *accounts(rig, trials, {}, totals), level)


def accounts(
    rig: Rig, trials: Sequence[Trial], budgets: Budgets, totals: Totals
) -> tuple[Logs, Ledger]:
    """If nothing limits an episode's length, the horizon is the longest seen, or else a guess."""
    logs = as_logs(trials, rig.interface, rig.costs or ())
    ended = [len(trial) for trial in trials if trial.finished]
    horizon = rig.horizon or max(rig.longest, *ended, 1 if ended else _GUESSED_HORIZON)
    return open_accounts(logs, budgets, totals | {"horizon": horizon if logs.horizon > 1 else 1})


def estimate_of(trials: Sequence[Trial], logs: Logs, ledger: Ledger, level: float) -> Estimate:
    """The `trials` have finished, and are the last episodes of the `logs`."""
    if trials:
        own = logs.select(np.arange(logs.episodes) >= logs.episodes - len(trials))
        return Played(own).estimates(ledger, level, [Logged()])[0]
    middle = np.mean(ledger.range, axis=0)
    none = np.zeros(ledger.size)
    nothing = Measurement(value=middle, influence=none[:, None], above=none, below=none)
    return report(
        nothing,
        ledger,
        level=level,
        episodes=0,
        difference=False,
        unidentified=None,
        assumptions=ASSUMED,
    )
