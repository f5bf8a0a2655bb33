"""Learning in an environment: trials, refitting and ascent in turn, then a verdict."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from foglamp.arrays import Floats
from foglamp.environments.judging import accounts, play
from foglamp.environments.rig import Rig
from foglamp.environments.trials import Trial, as_logs, from_logs
from foglamp.learning.gradient.learner import Learner
from foglamp.learning.online.exploring import Explorer, Overspending
from foglamp.learning.online.keeping import Keeper
from foglamp.learning.online.margins import Margins
from foglamp.learning.online.referee import Referee
from foglamp.learning.online.result import TrainingResult
from foglamp.learning.online.schedule import EXPLORE, POLISH, Ceiling, schedule
from foglamp.logs.episodes import Logs
from foglamp.policies.allowed import compile_limits
from foglamp.policies.limits import Limit
from foglamp.policies.playing import AnyPolicy
from foglamp.policies.predictive import StatePolicy
from foglamp.psr.identify import ITERATIONS
from foglamp.results.budgets import Budgets, joint_level, windows_in
from foglamp.results.ledger import Ledger, Totals

_QUICK_ITERATIONS = 30
_GUIDED = {True: 0.1, False: 0.5}
"""The share of the steps that the user's policy flies, by whether ours seems within the budgets."""


@dataclass(kw_only=True)
class Training:
    rig: Rig
    budgets: Budgets
    allowed: tuple[Limit, ...]
    steps: int
    verdict_episodes: int | None
    logs: Logs | None
    start_policy: AnyPolicy | None
    checkpoint: Path | None
    level: float
    totals: Totals
    seed: int
    progress: Callable[[str, int, int], None]

    def __post_init__(self) -> None:
        rig, self._given = self.rig, []
        self._keeper = Keeper(rig, self.checkpoint)
        if self.logs is not None:
            rig.costs = self.logs.roles.costs if rig.costs is None else rig.costs
            self._given = from_logs(self.logs, rig.interface, rig.costs)
        # A resumed run must not repeat the episodes that it already has.
        self._rng = np.random.default_rng([self.seed, self._keeper.steps])
        self._referee = Referee(
            budgets=self.budgets,
            level=joint_level(self.level, len(self.budgets)),
            episodes=self.verdict_episodes,
            accounts=self._accounts,
        )

    def run(self) -> TrainingResult:
        with self._keeper:
            return self._judged(*self._learned())

    def _learned(self) -> tuple[StatePolicy, Margins]:
        rig, rng, given = self.rig, self._rng, sum(map(len, self._given))
        known = self._keeper.steps + given
        rows = max(self.steps + given, known)
        names = tuple(rig.interface.columns)
        face = rig.interface
        allowed = compile_limits(
            self.allowed, face.columns, face.action_columns, face.actions, face.action_bounds
        )
        learner = Learner(
            names, windows_in(self.budgets), allowed, rows, rng, offline=not self.steps
        )
        explorer = Explorer(rig.interface, self.start_policy, allowed, rng)
        margins = None
        ceiling, referee = Ceiling(), self._referee
        seed = int(rng.integers(2**31))
        abandon = Overspending(rig, self.budgets)
        flying = rig.run(explorer.new_pilot, self._keeper.trials, seed, abandon)
        for stop, stage in schedule(known, rows):
            self._fly(flying, max(stop - given, 0 if known else 2 * rig.lanes))
            logs, ledger = self._accounts()
            if stage is POLISH:
                learner.update(logs)
            else:
                learner.refit(logs, _QUICK_ITERATIONS if stage is EXPLORE else ITERATIONS)
            budgets = referee.limits(ledger, self._keeper.trials)
            episodes = max(len(logs) // ledger.horizon, logs.episodes // 2, 1)
            aims = margins.aims(episodes, referee.most_episodes(ledger)) if margins else budgets
            stage = ceiling.on(stage, logs, ledger, budgets)
            policy, imagined = learner.improve(ledger, aims, stage, timed=rig.horizon is not None)
            margins = Margins(imagined, ledger, budgets, referee.level)
            if self.start_policy is None or stop - given >= self.steps * _GUIDED[margins.within]:
                explorer.policy, explorer.boldness = policy, 1 - stop / rows
        assert margins
        return replace(policy, template=rig.interface.template), margins

    def _fly(self, flying: Iterator[None], stop: int) -> None:
        keeper = self._keeper
        while (turns := (stop - keeper.steps) // self.rig.lanes) > 0:
            for _ in range(min(turns, 50)):
                next(flying)
                keeper.save_if_due()
            self.progress("Training", keeper.steps, self.steps)
        keeper.save()

    def _accounts(self, fresh: Sequence[Trial] = ()) -> tuple[Logs, Ledger]:
        trials = [*self._given, *self._keeper.trials, *fresh]
        return accounts(self.rig, trials, self.budgets, self.totals)

    def _judged(self, policy: StatePolicy, margins: Margins) -> TrainingResult:
        rig, referee = self.rig, self._referee
        logs = as_logs([*self._given, *self._keeper.trials], rig.interface, rig.costs or ())
        count = referee.planned_episodes(margins, self._accounts()[1])

        def enough(fresh: Sequence[Trial]) -> bool:
            self.progress("Checking", len(fresh), count)
            return referee.has_seen_enough(fresh)

        fresh = play(self.rig, policy, count, self._rng, self._keeper.fresh, enough)
        own = [trial for trial in self._keeper.trials if len(trial)]
        trained = _sums(own, logs.roles.outcomes)
        checked = _sums(fresh, logs.roles.outcomes)
        return TrainingResult(
            **vars(
                referee.judged(replace(policy, roles=logs.roles, data_hash=logs.digest()), fresh)
            ),
            logs=logs,
            curve={
                "steps": np.cumsum([len(trial) for trial in own], dtype=int),
                "finished": np.array([trial.finished for trial in own], bool),
                **trained,
            },
            cost_spent={name: float(trained[name].sum()) for name in logs.roles.costs},
            verdict_steps=sum(map(len, fresh)),
            verdict_cost={name: float(checked[name].sum()) for name in logs.roles.costs},
            seed=self.seed,
        )


def _sums(trials: Sequence[Trial], names: tuple[str, ...]) -> dict[str, Floats]:
    """Each outcome's plain sum over each trial."""
    sums = np.reshape([np.sum(trial.outcomes, axis=0) for trial in trials], (-1, len(names)))
    return dict(zip(names, sums.T, strict=True))
