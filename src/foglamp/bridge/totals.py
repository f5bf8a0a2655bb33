"""The distribution of an episode's total, through the bridges.

It comes from the characteristic function, E ∏ exp(iω Rₜ): the value's recursion, with each row
turning what follows it by its own phase. That is the running total as memory, one frequency
at a time.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from foglamp.arrays import Floats, Values
from foglamp.bridge.equations import left_to_follow, so_far
from foglamp.bridge.fit import Fit
from foglamp.bridge.flows import Worth, arrive, pull, push, value_bridges
from foglamp.bridge.value import measure
from foglamp.policies.moves import Controller, remembered
from foglamp.results.measurement import Measurement, in_groups
from foglamp.results.questions import Question, chances_of

_POINTS = 1025
_MOST_FREQUENCIES = 64
_ALWAYS_ALL = 16
"""With no more frequencies than this, none is skipped."""
_PADDING = 0.15
"""Of the range, on either side, so that a jump at one end does not ring at the other."""
_ANYWHERE = 0.05
"""The share of episodes that ties between steps might put anywhere, if those were all missed."""
Factor = Callable[[Values], Values]


def measure_total(fit: Fit, controller: Controller, question: Question) -> Measurement:
    thresholds, ledger, outcome = question.thresholds, question.ledger, question.outcome
    moves_at = remembered(controller, ledger.horizon)
    mean = measure(fit, moves_at, ledger)
    expect = partial(_expected_product, fit, moves_at, question)
    points = _points(fit, question, mean.value[outcome])
    spacing = question.spacing or points[1] - points[0]
    count = len(points) // 2 if question.spacing else _MOST_FREQUENCIES
    period = len(points) * spacing
    frequencies = 2 * np.pi * np.arange(1, count + 1) / period

    # Episodes without any cost make a jump, which no frequencies could draw.
    often_none = not question.spacing and (fit.outcomes[outcome] == 0).mean() > 0.05
    none = expect(lambda amount: 1.0 * (amount == 0)).real if often_none else np.zeros(1)
    waves, settled = _spectrum(fit, question, frequencies, expect, none)
    none = np.broadcast_to(none, waves.shape[1])
    sharp = settled or question.spacing
    taper = 1 if sharp else np.cos(np.linspace(0, np.pi / 2, count + 2)[1:-1]) ** 2
    masses = (2 * taper * np.exp(-1j * np.outer(points, frequencies)) @ waves).real
    masses = (masses + np.eye(1, len(none)) - none) / len(points)
    smooth = ((points - thresholds[:, None]) / spacing + 0.5).clip(0, 1) @ masses
    value, *influence = (smooth + np.outer(thresholds < 0, none)).T

    one_row = (mean.above + mean.below)[outcome] / ((ledger.high - ledger.low)[outcome] or np.inf)
    found = chances_of(value, np.transpose(influence), one_row)
    blur = 0 if sharp else period / count
    over = partial(np.interp, xp=thresholds, fp=smooth[:, 0], left=1 - none[0], right=0)
    blurred = np.abs(over(thresholds - blur) - over(thresholds + blur)) / 3
    # What lies outside the points has wrapped around into them, and moved the mean.
    wrapped = abs(points @ masses[:, 0] - mean.value[outcome]) / period
    return replace(
        _doubted(found, mean, fit, question), simulation=blurred + wrapped * (not question.spacing)
    )


def _points(fit: Fit, question: Question, mean: float) -> Floats:
    """An odd number of evenly spaced totals: every possible one, or else some that span the logged
    totals, both where they are and moved to the policy's `mean`."""
    if spacing := question.spacing:
        count = len(question.thresholds) - 1 | 1
        return question.thresholds[0] + spacing * (np.arange(count) + 0.5)
    logged = question.in_logs(fit.logs)
    least, most = np.array(question.ledger.range)[:, question.outcome]
    stretch = max(question.horizon / fit.logs.horizon, 1)
    moved = np.nan_to_num(mean) + (logged - logged.mean()) * stretch
    low, high = np.clip(
        [min(logged.min(), moved.min()), max(logged.max(), moved.max())], least, most
    )
    room = _PADDING * (high - low or most - least or abs(most) or 1)
    return np.linspace(low - room, high + room, _POINTS)


def _doubted(found: Measurement, mean: Measurement, fit: Fit, question: Question) -> Measurement:
    """What the logs cannot settle about the mean is taken to be in the same proportion to chance
    at each threshold, and at least what a shift by it would do. Missed ties stretch it, too."""
    x, outcome = question.thresholds, question.outcome
    chance, uncovered, unreached = (
        np.sqrt(mean.variances[source][outcome])
        for source in ("sampling", "uncovered", "unreached")
    )
    possible = x > question.ledger.range[0][outcome]
    over = partial(np.interp, xp=x[possible], fp=found.value[possible])
    scaled = found.influence / (chance or np.inf)
    bias = np.hypot(uncovered, unreached)
    shifted = (over(x - 2 * bias) - over(x + 2 * bias)) / 4
    beyond = np.sqrt((shifted**2 - bias**2 * (scaled**2).sum(axis=1)).clip(0))
    missed, centre = _missed_ties(fit, outcome), mean.value[outcome]
    near, far = (centre + (x - centre) * (1 + missed) ** power for power in (-0.5, 0.5))
    stretched = np.abs(over(near) - over(far)) / 2 + _ANYWHERE * min(missed, 1)
    return replace(
        found,
        uncovered=scaled * uncovered,
        unreached=np.column_stack([scaled * unreached, beyond * possible, stretched * possible]),
        unlogged=mean.unlogged,
    )


def _missed_ties(fit: Fit, outcome: int) -> float:
    """The part of the logged totals' variance due to ties between steps that the bridges miss."""
    own = fit.logs.outcomes[:, outcome] - fit.logs.outcomes[:, outcome].mean()
    missed = left_to_follow(fit, outcome, so_far(fit.logs, own))
    return 2 * abs(missed) / (float((fit.logs.by_episode(own) ** 2).sum()) + 1e-300)


def _spectrum(
    fit: Fit,
    question: Question,
    frequencies: Floats,
    expect: Callable[[Factor], Values],
    none: Floats,
) -> tuple[Values, bool]:
    """The characteristic function at each frequency, as `expect` gives it, less the episodes of
    `none`. Where it is lost in the noise it is left at 0. Then whether it died away in the end."""
    waves = np.zeros((len(frequencies), 2 + question.groups(fit.logs.episodes).max()), complex)
    quiet, faintest = 0, np.ones(len(fit.logs.actions))
    for wave, frequency in zip(waves, frequencies, strict=True):
        # Outcomes that cluster near evenly spaced values bring it back to life.
        own = _by_action(fit, question.outcome, frequency)
        revived = (own > faintest + 0.2).any()
        faintest = np.minimum(faintest, own)
        if quiet < 3 or revived or len(frequencies) <= _ALWAYS_ALL:
            wave[:] = expect(partial(_turn, frequency)) - none
            quiet = (quiet + 1) * (abs(wave[0]) < max(1.5 * np.linalg.norm(wave[1:]), 0.003))
    return waves, quiet >= 3


def _turn(frequency: float, amount: Values) -> Values:
    return np.exp(1j * frequency * amount)


def _by_action(fit: Fit, outcome: int, frequency: float) -> Floats:
    """The size of one step's characteristic function among each action's rows, less its noise."""
    some = slice(None, None, len(fit.logs) // 20_000 + 1)
    action = fit.logs.action[some]
    phase = frequency * fit.logs.outcomes[some, outcome]
    count, *parts = (
        np.bincount(action, weights, len(fit.logs.actions))
        for weights in (None, np.cos(phase), np.sin(phase))
    )
    return (np.hypot(*parts) - 2 * np.sqrt(count)).clip(0) / np.maximum(count, 1)


def _expected_product(fit: Fit, moves_at: Controller, question: Question, factor: Factor) -> Values:
    """E ∏ factor(each step's discounted outcome), and then each group of episodes' influence."""
    ledger, last = question.ledger, question.horizon - 1
    turn = lru_cache(1)(lambda discount: factor(discount * fit.outcomes[question.outcome]))
    mass: Values = fit.start[None] + 0j
    flows = []
    for step, discount in enumerate(ledger.discounts):
        period, moves = fit.period(step), moves_at(step)
        arrivals = [arrive(fit, step, moves, part) for part in (mass.real, mass.imag)]
        (real, real_flows), (imaginary, imaginary_flows) = (
            push(fit, period.rewards, moves, each.final())
            if step == last
            else push(fit, period.dynamics, moves, each)
            for each in arrivals
        )
        flows.append(zip(real_flows, imaginary_flows, strict=True))
        mass = fit.onward((real + 1j * imaginary) * turn(discount))

    ahead = np.ones((1, len(fit.logs)), complex)
    influence = np.zeros((2, len(fit.logs)))
    for step in range(last, -1, -1):
        moves, fits = moves_at(step), []
        ending = factor(ledger.on_termination(step))[question.outcome]
        for of_real, of_imaginary in flows[step]:
            block = of_real.bridge.block
            following = fit.following(ahead, block, ending) * turn(ledger.discounts[step])[block]
            fitted = pull(fit, of_real, moves, np.array([following.real, following.imag]))
            turned = of_imaginary.influence(fitted)[::-1] * [[-1], [1]]
            influence[:, block] += of_real.influence(fitted) + turned
            fits.append(fitted)
        values = value_bridges(fit, step, moves, Worth.of(fits))
        ahead = values[0] + 1j * values[1]
    value = values[:, 0] @ fit.start
    by_episode = fit.by_episode(influence + fit.start * (values[:, 0] - value[:, None]))
    by_group = in_groups(by_episode, question.groups(fit.logs.episodes))
    return [1, 1j] @ np.column_stack([value, by_group])
