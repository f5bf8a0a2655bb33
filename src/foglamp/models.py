"""Which model some logs get, and how it is put together."""

from dataclasses import replace
from functools import partial

from foglamp.bridge.blueprint import Blueprint, Settings
from foglamp.bridge.model import BridgeModel
from foglamp.errors import FoglampError, LogsError
from foglamp.logs.episodes import Logs
from foglamp.unconfounded.forecaster import Forecaster
from foglamp.unconfounded.model import PredictiveModel

_MOST_FEATURES = 2000
_MOST_CELLS = 10**9

Saved = Blueprint | tuple[Settings, Forecaster]


def model_of(logs: Logs, source: Settings | Saved) -> BridgeModel | PredictiveModel:
    """Fitted anew under some settings, or restored."""
    whole = checked(logs)
    logs = whole.in_blocks()
    if isinstance(source, Blueprint):
        model = BridgeModel(logs=logs, blueprint=source, fit=source.fit(logs))
    elif isinstance(source, Settings) and logs.roles.proxies:
        model = BridgeModel.of(logs, source)
    else:
        options, restored = (source, None) if isinstance(source, Settings) else source
        return PredictiveModel(logs=logs, whole=whole, options=options, restored=restored)
    return replace(model, adjust=partial(_adjusted, model.blueprint.settings))


def _adjusted(settings: Settings, logs: Logs) -> BridgeModel:
    """The predictive-state model, with the proxies as covariates."""
    logs = replace(logs, roles=replace(logs.roles, covariates=logs.roles.observed, proxies=()))
    return PredictiveModel(logs=logs, whole=logs, options=settings).remembering


def checked(logs: Logs) -> Logs:
    if not isinstance(logs, Logs):
        raise FoglampError(f"Expected what read_logs returns, not a {type(logs).__name__}.")
    if logs.roles.proxies and logs.continuous:
        raise LogsError(
            "Proxies correct confounding only for actions that are labels. Round the action to a"
            " few levels or, if nothing hidden swayed it, name the proxies as covariates."
        )
    if logs.roles.proxies and logs.roles.reward is None:
        raise LogsError('No column is named as the reward. Add reward="COLUMN" to the roles.')
    features = sum(len(each.labels or "1") for each in logs.columns.values())
    if features > _MOST_FEATURES or features * len(logs) > _MOST_CELLS:
        raise LogsError(
            f"{logs.source} has {features:,} features (one for each numeric column, and each"
            f" label of the others) in {len(logs):,} rows. The limits are {_MOST_FEATURES:,}"
            f" features, and {_MOST_CELLS:,} for rows × features."
            " Group rare labels, or name fewer columns."
        )
    # The fit counts rows by their weights.
    return replace(logs, weight=logs.weight / logs.weight.mean())
