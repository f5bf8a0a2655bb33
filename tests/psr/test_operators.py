import gymnasium as gym
import jax
import numpy as np
import pytest
from rigs import log

import foglamp.psr.misfit  # noqa: F401
from foglamp.psr.identify import identify
from foglamp.psr.links import bellman_loss, window_links
from foglamp.psr.operators import kernel_bayes


@pytest.fixture(scope="module")
def system():
    return gym.make("foglamp/LinearGaussian-v0", system=2)


@pytest.fixture(scope="module")
def dynamics(system):
    """In closed form, from a logger that reacts strongly to what it sees."""
    feedback = system.unwrapped.riccati(50)[0][0] @ np.linalg.pinv(system.unwrapped.C)
    logs = log(system, lambda seen, rng: rng.normal(feedback @ seen[-1], 0.3), 10_000)
    return identify(logs, logs.roles.covariates, np.random.default_rng(0), iterations=0)


def test_kernel_bayes_rule_on_indicators_is_bayes_rule():
    joint = np.random.default_rng(0).dirichlet(np.ones(12)).reshape(3, 4)
    evidence = joint.sum(axis=1)
    assert kernel_bayes(joint, np.diag(evidence), 1e-14) == pytest.approx(joint / evidence[:, None])


def test_kernel_bayes_rule_stays_bounded_on_an_indefinite_estimate():
    covariance = np.diag([1.0, -1e-4])
    assert np.abs(kernel_bayes(np.ones((2, 1)), covariance, 1e-4)).max() < 2


def test_the_forward_operator_is_not_biased_by_feedback(system, dynamics):
    truth, rng, coding = system.unwrapped, np.random.default_rng(1), dynamics.coding
    centre, scale = np.transpose([(each.centre, each.scale) for each in coding.encodings])
    record, errors, naive_errors = dynamics.record, [], []

    # Eq. 45 as printed: a regression of the future on the state and the logged future actions.
    starts = np.flatnonzero(record.step < 45)
    known = np.hstack([dynamics.states[starts], *(record.action[starts + k] for k in range(4))])
    future = np.hstack([record.observation[starts + k + 1] for k in range(4)])
    naive = np.linalg.lstsq(known, future)[0]

    for first in range(0, 2000, 50):
        rows = slice(first, first + 20)
        seen = centre + scale * dynamics.record.observation[rows]
        state = truth.kalman(seen, coding.amounts(dynamics.record.action[rows]))
        plan = rng.normal(0, 0.3, (4, truth.B.shape[1]))
        exact = [truth.C @ (state := truth.A @ state + truth.B @ action) for action in plan]
        found = dynamics.operators.forward(dynamics.states[rows][-1], coding.action(plan))
        errors.append(centre + scale * found - exact)
        found = np.append(dynamics.states[rows][-1], coding.action(plan)) @ naive
        naive_errors.append(centre + scale * found.reshape(4, -1) - exact)
    assert np.std(errors) < min(0.08, np.std(naive_errors) / 1.5)


def test_the_five_operators_agree(dynamics):
    operators, filter = dynamics.operators, dynamics.operators.filter
    state, plan = dynamics.states[7], dynamics.record.action[7:11]
    mean = operators.one_step(state, plan[0])
    assert operators.forward(state, plan)[0] == pytest.approx(mean)
    assert operators.extended(state, plan[0])[filter.observed] == pytest.approx(mean)
    either_side = [filter.shift(state, plan[0], mean + error) for error in (-0.3, 0.3)]
    assert operators.extended(state, plan[0]) == pytest.approx(np.mean(either_side, axis=0))
    later = operators.shifted_forward(state, plan[0], mean, plan[1:])
    assert later == pytest.approx(operators.forward(state, plan)[1:])
    surprised = operators.shifted_forward(state, plan[0], mean + 1, plan[1:])
    assert np.abs(surprised - later).max() > 0.05


def test_jax_and_numpy_run_the_same_operators(dynamics):
    states, actions = dynamics.states[:9], dynamics.record.action[:9]
    compiled = jax.jit(lambda operators, *pair: operators.extended(*pair))
    expected = dynamics.operators.extended(states, actions)
    assert np.array(compiled(dynamics.operators, states, actions)) == pytest.approx(
        expected, abs=1e-4
    )


def test_the_filter_forgets_a_wild_past_and_stays_put_for_thousands_of_steps(dynamics):
    filter, record = dynamics.operators.filter, dynamics.record[:5000]
    wild = record.observation.copy()
    wild[:100] = np.random.default_rng(0).normal(0, 1e6, wild[:100].shape)
    calm, shaken = (
        filter.run(o, record.action, np.arange(5000)) for o in (record.observation, wild)
    )
    assert np.isfinite(shaken).all()
    assert shaken[200:] == pytest.approx(calm[200:], abs=1e-6)
    assert calm[-1] == pytest.approx(dynamics.states[4999], abs=0.01)


@pytest.mark.parametrize("trace", [0.0, 0.7, 1.0])
def test_window_links_follow_the_bellman_recursion(trace):
    rng = np.random.default_rng(0)
    outcomes, terminal = rng.normal(size=(2, 6, 5, 3))
    going_on = rng.random((6, 5)) * (rng.random((6, 5)) > 0.2)
    later, expected = terminal[-1], []
    for t in reversed(range(6)):
        later = outcomes[t] + going_on[t, :, None] * ((1 - trace) * terminal[t] + trace * later)
        expected.insert(0, later)
    assert window_links(outcomes, going_on, terminal, trace) == pytest.approx(np.array(expected))


def test_the_bellman_loss_is_zero_at_a_chains_true_values_however_noisy_its_steps():
    moves, reward = np.array([[0.5, 0.5], [0.25, 0.75]]), np.array([1.0, -2.0])
    now, after = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [2, 2, 1, 3], axis=1)
    exact = np.linalg.solve(np.eye(2) - 0.9 * moves, reward)

    def loss(value):
        errors = reward[now] + 0.9 * value[after] - value[now]
        return bellman_loss(errors[:, None], np.eye(2)[now]).item()

    assert loss(exact) == pytest.approx(0, abs=1e-20)
    assert loss(exact + 1) == pytest.approx(0.1**2)
