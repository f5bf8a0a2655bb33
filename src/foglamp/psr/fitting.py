"""The second stage: the operators in closed form, given each row's predictive state."""

from dataclasses import dataclass

import numpy as np

from foglamp.arrays import Floats, Ints
from foglamp.kernels.encoding import standardise
from foglamp.kernels.moments import Moments
from foglamp.kernels.regression import Posterior, least_squares, logistic
from foglamp.kernels.ridge import regress, ridge, whitener
from foglamp.kernels.tensor import QUADRATIC, Dictionary, fit_dictionary
from foglamp.psr.coding import Record
from foglamp.psr.links import Links
from foglamp.psr.memory import find_memory
from foglamp.psr.operators import FADING, OBSERVED, Filter, Operators, kernel_bayes

_MOST_MEMORY = 8
_MOST_GAINS = 64
_DOUBTS = 12
_OFTEN = 0.2
"""An outcome with this share of its rows at one end of its range gets a logistic link."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Draft:
    """A closed-form fit. The posteriors' weights are on `dictionary.basis`."""

    dictionary: Dictionary
    filter: Filter
    links: Links
    recall: Floats
    """The scale of refinements to the memory's weights, on the features and then the evidence."""
    readouts: list[Posterior]
    """Of the change in each entry of the observation, and then of each outcome."""
    window: int
    rank: int


def fit_draft(
    record: Record, landmarks: int, rng: np.random.Generator, *, memory: bool = True
) -> Draft:
    """Its shapes depend on the record's widths and `landmarks` alone: unused memory is zero."""
    observed = record.observation.shape[1]
    room = min(2 * observed + 2, _MOST_MEMORY)
    found = find_memory(record.observation, record.action, record.outcomes, record.step, room)
    rank = found.values.shape[1] * memory
    recalled = np.pad(found.values[:, :rank], ((0, 0), (0, room - rank)))
    states = np.column_stack(
        [np.ones(len(record)), FADING**record.step, record.observation, recalled]
    )
    x, moved = np.hstack([states, record.action]), record.moved
    changes = np.zeros_like(states)
    changes[moved] = states[moved + 1] - states[moved]
    notable = standardise(np.hstack([changes[:, OBSERVED:], record.outcomes]))
    dictionary = fit_dictionary(x, record.action.shape[1], notable, landmarks, rng)
    features = dictionary.features(x) @ dictionary.basis

    context, copies = _evidence(states.shape[1], record, dictionary)
    evidence = (x[moved] @ context) * (record.observation[moved + 1] @ copies)
    known = np.hstack([features[moved] * (dictionary.block < QUADRATIC), evidence])
    weights, recall = _fit_memory(known, recalled[moved + 1], dictionary.block)

    transition = np.zeros((features.shape[1], states.shape[1]))
    transition[:, :OBSERVED] = dictionary.entries[:, :OBSERVED] * [1, FADING]
    transition[:, -room:] = dictionary.basis @ weights[: features.shape[1]]
    gain = np.zeros((evidence.shape[1], states.shape[1]))
    gain[:observed, OBSERVED:-room], gain[:, -room:] = (
        np.eye(observed),
        weights[features.shape[1] :],
    )
    starts = np.column_stack([np.ones(len(record)), record.observation])[record.step == 0]
    first = np.eye(1 + observed, states.shape[1], 1)
    first[0, 0] = 1
    first[:, -room:] = regress(starts, recalled[record.step == 0], 1e-3)
    reach = 2 * np.abs(states).max(axis=0) + 3
    reach[0] = 1  # The constant is carried as its own square, which must not drift.
    outcomes, links = _fit_links(features, record, dictionary)
    return Draft(
        dictionary=dictionary,
        filter=Filter(
            features=dictionary.features,
            first=first,
            transition=transition,
            context=context,
            copies=copies,
            gain=gain,
            low=np.append(1, -reach[1:]),
            high=reach,
        ),
        links=links,
        recall=recall,
        readouts=_fit_observations(features, record, dictionary)[0] + outcomes,
        window=found.window,
        rank=rank,
    )


def _evidence(width: int, record: Record, dictionary: Dictionary) -> tuple[Floats, Floats]:
    """The gain varies with freshness and the action, as far as that is affordable."""
    observed = record.observation.shape[1]
    modifiers = [0, 1, *range(width, width + record.action.shape[1])]
    modifiers = modifiers[: max(_MOST_GAINS // max(observed, 1), 1)]
    context = np.repeat(dictionary.features.right[:, modifiers], observed, axis=1)
    return context, np.tile(np.eye(observed), len(modifiers))


def _fit_memory(known: Floats, memory: Floats, block: Ints) -> tuple[Floats, Floats]:
    """The next memory, given the features and then the evidence. It starts without Gaussians."""
    linear = np.flatnonzero(block < 2)
    evidence = np.arange(len(block), known.shape[1])
    gram, cross = known.T @ known, known.T @ memory
    penalty = np.where(block[linear] == 0, 0.01, 1.0)
    # The extended operator predicts the memory and the evidence together.
    joint = np.hstack([cross, gram[:, evidence]])
    extended = ridge(gram[np.ix_(linear, linear)], joint[linear], penalty)
    left = joint[evidence] - gram[np.ix_(evidence, linear)] @ extended
    weights = np.zeros_like(cross)
    weights[evidence] = kernel_bayes(left[:, : len(cross.T)], left[:, len(cross.T) :], 1e-3)
    weights[linear] = extended @ np.vstack([np.eye(len(cross.T)), -weights[evidence]])
    free = np.r_[block < QUADRATIC, np.ones(len(evidence))]
    return weights, free[:, None] * whitener(gram + 10 * np.eye(len(gram)))


def _fit_observations(
    features: Floats, record: Record, dictionary: Dictionary
) -> tuple[list[Posterior], Floats]:
    """Without data, an observation is expected to stay as it is."""
    moved, observed = record.moved, record.observation.shape[1]
    changes = record.observation[moved + 1] - record.observation[moved]
    fits = least_squares(features[moved], changes, record.weight[moved], dictionary.block)
    weights = np.reshape([fit.mean for fit in fits], (observed, features.shape[1])).T
    return fits, dictionary.entries[:, OBSERVED:][:, :observed] + dictionary.basis @ weights


def _fit_links(
    features: Floats, record: Record, dictionary: Dictionary
) -> tuple[list[Posterior], Links]:
    low = record.outcomes.min(axis=0)
    span = np.ptp(record.outcomes, axis=0)
    shares = (record.outcomes - low) / np.where(span > 0, span, 1)
    squashed = (span > 0) & (np.mean([shares == 0, shares == 1], axis=1).max(axis=0) >= _OFTEN)
    fits = [
        logistic(features, share, record.weight, dictionary.block)
        if squash
        else least_squares(features, share[:, None], record.weight, dictionary.block)[0]
        for share, squash in zip(shares.T, squashed, strict=True)
    ]
    weights = dictionary.basis @ np.column_stack([fit.mean for fit in fits])
    noise = np.sqrt([fit.noise for fit in fits])
    return fits, Links(
        weights=weights, low=low, span=span, noise=noise, squashed=squashed.astype(float)
    )


def complete(
    dictionary: Dictionary,
    filter: Filter,
    prediction: Floats | None,
    record: Record,
    states: Floats,
    groups: Floats,
    rng: np.random.Generator,
) -> Operators:
    """Whatever else it takes to simulate, fitted on the `states` that `filter` really gives."""
    raw, moved = filter.pair(states, record.action)[1], record.moved
    features = raw @ dictionary.basis
    if prediction is None:
        prediction = _fit_observations(features, record, dictionary)[1]
    innovations = record.observation[moved + 1] - raw[moved] @ prediction
    innovations *= 1 - groups.sum(axis=1)
    values, vectors = np.linalg.eigh(innovations.T @ innovations / max(len(moved), 1))
    gram = Moments.of(features, record.weight).gram
    unknown = whitener(gram + np.eye(len(gram)))
    doubt = unknown @ rng.normal(size=(unknown.shape[1], _DOUBTS)) / np.sqrt(_DOUBTS)
    return Operators(
        filter=filter,
        prediction=prediction,
        links=_fit_links(features, record, dictionary)[1],
        noise=(vectors * np.sqrt(values.clip(0))).T,
        groups=groups,
        doubt=dictionary.basis @ doubt,
    )
