"""The chance of passing a threshold, as the mean of a flag (Hong, Qi and Xu, Remark 3.6)."""

from dataclasses import replace

import numpy as np

from foglamp.bridge.equations import left_to_follow, so_far
from foglamp.bridge.fit import Fit
from foglamp.bridge.periods import fit_periods
from foglamp.results.ledger import Ledger
from foglamp.results.questions import Question


def flagged(fit: Fit, question: Question) -> tuple[Fit, Ledger]:
    """The fit, with a flag for each threshold as its outcomes."""
    outcome = fit.logs.outcomes[:, [question.outcome]]
    flags = 1.0 * (outcome > question.thresholds)
    share = fit.unexplained[question.outcome] / (outcome.std() or np.inf)
    unexplained = np.append(share * flags.std(axis=0), 0)
    fit = replace(fit, logs=(logs := replace(fit.logs, outcomes=flags)), unexplained=unexplained)
    if question.about != "highest":
        return fit, question.chances
    # A flag ends the episode. The rows after one still count, unless they show another risk.
    at_risk = logs.continuing | (so_far(logs, flags)[:, 0] == 0)
    periods = fit.periods
    if left_to_follow(fit, 0, 1.0 - at_risk):
        logs = replace(logs, weight=logs.weight * at_risk)
        periods = fit_periods(logs, fit.design, fit.followed, len(periods[0].steps))
    logs = replace(logs, terminated=logs.terminated | (flags[:, 0] > 0))
    return replace(fit, logs=logs, periods=periods), question.chances
