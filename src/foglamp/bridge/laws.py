"""Distributions through the bridges (Hong, Qi and Xu, Remark 3.6).

One step's is the mean of a flag for each threshold. The total's comes from its characteristic
function, E ∏ exp(iω Rₜ): the value's recursion, with each row turning what follows it by its own
phase. That is the running total as memory, one frequency at a time.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from foglamp.arrays import Floats, Values
from foglamp.bridge.flows import pull, push
from foglamp.bridge.periods import Fit
from foglamp.bridge.value import measure
from foglamp.policies.moves import Controller
from foglamp.results.ledger import Ledger
from foglamp.results.measurement import Measurement, in_groups
from foglamp.results.questions import Question, chances_of

_MOST_FREQUENCIES = 64
_ALWAYS_ALL = 16
"""With no more frequencies than this, none is skipped."""
_PADDING = 0.125
"""Of the range, on either side, so that a jump at one end does not ring at the other."""
_KEPT_MOVES = 2**27
"""Actions × nodes × rows × steps."""


def flagged(fit: Fit, question: Question) -> tuple[Fit, Ledger]:
    """The same bridges, on flags as outcomes. For the highest value, a flag ends the episode."""
    logs, outcome = fit.logs, fit.logs.outcomes[:, [question.outcome]]
    flags, ended = outcome > question.thresholds, logs.terminated
    if question.about == "highest":
        ended = ended | flags[:, 0]
    share = fit.unexplained[question.outcome] / (outcome.std() or np.inf)
    restated = replace(logs, outcomes=1.0 * flags, terminated=ended)
    unexplained = np.append(share * flags.std(axis=0), 0)
    return replace(fit, logs=restated, unexplained=unexplained), question.chances


def measure_total(fit: Fit, controller: Controller, question: Question) -> Measurement:
    thresholds, ledger, outcome = question.thresholds, question.ledger, question.outcome
    size = len(fit.logs) * len(fit.logs.actions) * controller(ledger.horizon - 1).nodes
    moves_at = lru_cache(max(_KEPT_MOVES // size, 2))(controller)
    padding = 0 if question.spacing else int(_PADDING * len(thresholds))
    spacing = thresholds[1] - thresholds[0]
    # The totals' values, of which the first `padding` lie under every threshold.
    points = thresholds[0] + spacing * (
        np.arange(len(thresholds) - 1 + 2 * padding | 1) + 0.5 - padding
    )
    count = len(points) // 2 if question.spacing else _MOST_FREQUENCIES
    frequencies = 2 * np.pi * np.arange(1, count + 1) / (len(points) * spacing)
    waves, settled = _spectrum(fit, moves_at, question, frequencies)

    sharp = settled or question.spacing
    taper = 1 if sharp else np.cos(np.linspace(0, np.pi / 2, count + 2)[1:-1]) ** 2
    density = 2 * taper * np.exp(-1j * np.outer(points, frequencies)) / len(points)
    beyond = points > thresholds[:, None]
    value, *influence = (beyond @ density @ waves).real.T
    value = value + beyond.mean(axis=1)

    # What the logs cannot settle is taken to be in the same proportion to chance as in the mean.
    mean = measure(fit, moves_at, ledger)
    span = (ledger.high - ledger.low)[outcome] or np.inf
    one_row = (mean.above + mean.below)[outcome] / span
    found = chances_of(value, np.transpose(influence), one_row)
    variance = {source: each[outcome] for source, each in mean.variances.items()}
    shares = {s: np.sqrt(variance[s] / (variance["sampling"] + 1e-300)) for s in variance}
    blur = 0 if sharp else len(points) * spacing / count
    before, after = (np.interp(thresholds + by, thresholds, value, 1, 0) for by in (-blur, blur))
    return replace(
        found,
        uncovered=found.influence * shares["uncovered"],
        unreached=found.influence * shares["unreached"],
        simulation=np.abs(before - after) / 3,
        unlogged=mean.unlogged,
    )


def _spectrum(
    fit: Fit, moves_at: Controller, question: Question, frequencies: Floats
) -> tuple[Values, bool]:
    """Frequencies × (the characteristic function, then each group's influence on it), and
    whether it has died away by the last. Where it is lost in the noise, it is left at 0."""
    group = question.groups(fit.logs.episodes)
    waves = np.zeros((len(frequencies), 2 + group.max()), complex)
    quiet, faintest = 0, np.ones(len(fit.logs.actions))
    for wave, frequency in zip(waves, frequencies, strict=True):
        # Outcomes that cluster near evenly spaced values bring it back to life.
        own = _by_action(fit, question.outcome, frequency)
        revived, faintest = (own > faintest + 0.2).any(), np.minimum(faintest, own)
        if quiet < 3 or revived or len(frequencies) <= _ALWAYS_ALL:
            wave[0], influence = _characteristic(fit, moves_at, question, frequency)
            wave[1:] = [1, 1j] @ in_groups(influence, group)
            quiet = (quiet + 1) * (abs(wave[0]) < max(1.5 * np.linalg.norm(wave[1:]), 0.003))
    return waves, quiet >= 3


def _by_action(fit: Fit, outcome: int, frequency: float) -> Floats:
    """The size of one step's characteristic function among each action's rows, less its noise."""
    some = slice(None, None, len(fit.logs) // 20_000 + 1)
    action, phase = fit.logs.action[some], frequency * fit.logs.outcomes[some, outcome]
    count, *parts = (
        np.bincount(action, weights, len(fit.logs.actions))
        for weights in (None, np.cos(phase), np.sin(phase))
    )
    return (np.hypot(*parts) - 2 * np.sqrt(count)).clip(0) / np.maximum(count, 1)


def _characteristic(
    fit: Fit, moves_at: Controller, question: Question, frequency: float
) -> tuple[complex, Floats]:
    """E exp(iω total), and each episode's influence on its real and imaginary parts."""
    ledger, last = question.ledger, question.horizon - 1
    turn = lru_cache(1)(lambda rate: np.exp(1j * rate * fit.outcomes[question.outcome]))
    mass: Values = fit.start[None] + 0j
    flows = []
    for step, discount in enumerate(ledger.discounts):
        period, moves = fit.period(step), moves_at(step)
        through = (period.rewards, moves.forgotten()) if step == last else (period.dynamics, moves)
        (real, real_flows), (imaginary, imaginary_flows) = (
            push(fit, *through, np.ascontiguousarray(part)) for part in (mass.real, mass.imag)
        )
        flows.append(zip(real_flows, imaginary_flows, strict=True))
        mass = fit.onward((real + 1j * imaginary) * turn(frequency * discount))

    ahead, influence = np.ones((1, len(fit.logs)), complex), np.zeros((2, len(fit.logs)))
    for step in range(last, -1, -1):
        moves = moves_at(step).forgotten() if step == last else moves_at(step)
        ending = np.exp(1j * frequency * ledger.on_termination(step)[question.outcome])
        following = np.where(fit.continues, ahead.take(fit.successor, axis=1), ending)
        following *= turn(frequency * ledger.discounts[step])
        values = np.zeros((2, moves.nodes, len(fit.logs)))
        for of_real, of_imaginary in flows[step]:
            block = of_real.bridge.block
            targets = np.array([following[:, block].real, following[:, block].imag])
            fitted = pull(fit, of_real, moves, targets, values)
            turned = of_imaginary.influence(fitted)[::-1] * [[-1], [1]]
            influence[:, block] += of_real.influence(fitted) + turned
        ahead = values[0] + 1j * values[1]
    value = values[:, 0] @ fit.start
    return complex(*value), fit.by_episode(influence + fit.start * (values[:, 0] - value[:, None]))
