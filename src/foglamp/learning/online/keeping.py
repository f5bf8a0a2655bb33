"""Keeping the trials safe: a trial is dear, and a rig can fail at any step."""

import time
from pathlib import Path
from types import TracebackType
from typing import Self

from foglamp.environments.rig import Rig
from foglamp.environments.trials import Trial, restore, save
from foglamp.errors import EnvError, PolicyError, listing

_SAVE_SECONDS = 2.0


class Keeper:
    """Holds the trials, from and to a checkpoint. If anything is raised within it, it saves them,
    even without a checkpoint, and adds a note that says where."""

    def __init__(self, rig: Rig, checkpoint: Path | None) -> None:
        self._rig, self._path, self._saved_at = rig, checkpoint, 0.0
        self.trials: list[Trial] = []
        self.fresh: list[Trial] = []
        """The verdict's."""
        if checkpoint and checkpoint.exists():
            self.trials, costs = restore(checkpoint, rig.interface)
            if rig.costs is not None and set(rig.costs) - set(costs):
                raise EnvError(
                    f"{checkpoint} holds the costs {listing(costs)}, not {listing(rig.costs)}."
                )
            rig.costs = costs
        elif checkpoint and not checkpoint.parent.is_dir():
            raise EnvError(f"The checkpoint's folder, {checkpoint.parent}, does not exist.")

    @property
    def steps(self) -> int:
        return sum(map(len, self.trials))

    def save(self) -> None:
        if self._path and self.steps:
            save(self._path, self.trials, self._rig.interface, self._rig.costs or ())
            self._saved_at = time.monotonic()

    def save_if_due(self) -> None:
        if self._path and time.monotonic() > self._saved_at + _SAVE_SECONDS:
            self.save()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None or not self.steps:
            return
        # The policy that these were to judge is gone, so the next one may learn from them.
        self.trials += self.fresh
        spare = Path(f"foglamp-trials-{time.time_ns():x}.npz")
        try:
            self._path = self._path or spare
            self.save()
        except PolicyError:
            self._path = spare
            self.save()
        error.add_note(
            f"The {self.steps:,} steps so far are saved in {self._path}. To go on from them, train"
            " again with that file as the checkpoint."
        )
