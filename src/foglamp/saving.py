"""Reading a saved policy or model."""

from os import PathLike
from typing import Any

from foglamp import archive
from foglamp.bridge.blueprint import Blueprint, Settings
from foglamp.bridge.design import Layout, Recipe
from foglamp.bridge.instruments import RowFeatures
from foglamp.bridge.stage_one import StageOne
from foglamp.errors import LogsError
from foglamp.logs.shards import Data, ShardedLogs
from foglamp.models import checked, model_of
from foglamp.policies.learned import Policy
from foglamp.policies.loading import POLICY_CLASSES
from foglamp.psr.forecast import Ensemble
from foglamp.sharded import ShardedModel
from foglamp.unconfounded.forecaster import Forecaster

_CLASSES = (
    *POLICY_CLASSES,
    *(Settings, Blueprint, Recipe, Layout, RowFeatures, StageOne, Forecaster, Ensemble),
)


def load(path: str | PathLike[str], logs: Data | None = None) -> Any:
    """Read what a policy's or a model's `save` wrote. Nothing in the file is run.

    A model holds no rows, so it is given its `logs` again. Without them, a predictive-state model
    can still forecast.
    """
    content = archive.read(path, ("policy", "model") if logs is None else "model", _CLASSES)
    if isinstance(content, Policy):
        return content
    saved, roles, digest = content
    if logs is None and isinstance(saved, Blueprint):
        raise LogsError(
            f"{path} is a model, whose weights are on its logs' rows: give load the logs."
        )
    if logs is None:
        return saved[1]
    whole = logs if isinstance(logs, ShardedLogs) else checked(logs).in_blocks()
    if whole.digest() != digest or whole.roles != roles:
        raise LogsError(
            f"{path} was fitted on other logs than {logs.source}, or under other roles."
        )
    return ShardedModel.of(logs, saved) if isinstance(logs, ShardedLogs) else model_of(logs, saved)
