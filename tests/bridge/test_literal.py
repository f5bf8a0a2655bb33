"""Eq. 5–6 and 10–14 of Hong, Qi and Xu as printed, with N × N kernels and a sum over y."""

from itertools import product

import numpy as np
import pytest
from pomdp import ACTIONS, Pomdp

import foglamp as fl
from foglamp.bridge.instruments import fit_row_features

PENALTY = 1e-9
OBSERVATIONS = REWARDS = (0, 1)


def literal_bridge(w, x_kernel, y, y_count):
    """b[w, y], for w = (action, observation). Both spaces have the indicator kernel."""
    count, phi = len(w), np.eye(4)[w]
    smoother = np.linalg.solve(x_kernel + count * PENALTY * np.eye(count), x_kernel)
    embeddings, density = smoother.T @ phi, smoother.T @ np.eye(y_count)[y]  # Eq. 10
    second, cross = np.zeros((4 * y_count, 4 * y_count)), np.zeros(4 * y_count)
    for n, value in product(range(count), range(y_count)):  # Eq. 12
        feature = np.kron(embeddings[n], np.eye(y_count)[value])
        second += np.outer(feature, feature) / count
        cross += feature * density[n, value] / count
    return np.linalg.solve(second + PENALTY * np.eye(len(cross)), cross).reshape(2, 2, -1, 2)


def literal_value(logs, choose):
    seen, reward = logs.columns["proxy"].data, logs.outcomes[:, 0].astype(int)
    features = fit_row_features(logs, "linear", np.random.default_rng(0))
    controls, _, blocks = features(logs, slice(None), logs.horizon)
    psi = np.hstack([controls, *blocks])
    rewards, dynamics = [], []
    for step in range(logs.horizon):
        rows = np.flatnonzero(logs.step == step)
        action = logs.action[rows]
        kernel = psi[rows] @ psi[rows].T * (action[:, None] == action)
        w = 2 * action + seen[rows]
        rewards.append(literal_bridge(w, kernel, 2 * reward[rows] + seen[rows], 4))  # Eq. 13
        if step < logs.horizon - 1:
            dynamics.append(literal_bridge(w, kernel, 2 * seen[rows + 1] + seen[rows], 4))  # Eq. 14

    first, value = np.bincount(seen[logs.step == 0]) / logs.episodes, 0.0
    for t in range(logs.horizon):
        paths = [product((0, 1), repeat=t + 1) for _ in range(3)]
        for o, a, tilde in product(*paths):  # Eq. 6 sums over o and a, and Eq. 5 over õ.
            labels = [logs.actions[each] for each in a]
            f = first[tilde[0]] * rewards[t][a[t], tilde[t], 1, o[t]]
            for j in range(t + 1):
                push = choose(["xy"[each] for each in o[: j + 1]], labels[:j])
                f *= push if labels[j] == ACTIONS[1] else 1 - push
                f *= dynamics[j][a[j], tilde[j], tilde[j + 1], o[j]] if j < t else 1
            value += f
    return value


@pytest.mark.parametrize(
    ("policy", "choose"),
    [
        (
            lambda now: np.where(
                (now["proxy"] == "y") ^ (now.previous_action == "push"), "push", "rest"
            ),
            lambda seen, taken: (seen[-1] == "y") ^ (taken[-1:] == ["push"]),
        ),
        (
            fl.from_history(
                lambda h: np.where(h.observations["proxy"][:, 0] == "y", "push", "rest")
            ),
            lambda seen, taken: seen[0] == "y",
        ),
    ],
)
def test_the_fast_form_agrees_with_the_papers(policy, choose):
    logs = Pomdp(emission=np.array([[0.8, 0.2], [0.25, 0.75]])).logs(sample=500)
    model = fl.fit(logs, kernel="linear", regularize=False, bridges="per-step")
    assert model.evaluate(policy).reward.value == pytest.approx(
        literal_value(logs, choose), abs=1e-4
    )
