"""Linear-Gaussian control against the Kalman filter and Riccati's equation, on random systems."""

from functools import partial

import gymnasium as gym
import numpy as np
from common import header, over_seeds, row, score

import foglamp as fl
from foglamp.tasks.linear import LinearGaussian

SYSTEMS = 6
STEPS, SIZES = 5000, (500, 2000, 8000, 32_000)
SEEN, AHEAD = 20, 5
EPISODES = 1000


def episodes(system, steps, seed, feedback):
    """Episodes × steps of observations, actions and rewards. With `feedback`, the logger applies
    the Kalman and Riccati gains to the last observation alone, and adds noise."""
    rng, env = np.random.default_rng(seed), gym.make("foglamp/LinearGaussian-v0", system=system)
    truth, rows = env.unwrapped, []
    gain = feedback * truth.riccati(50)[0][0] @ truth.gains(50)[-1][0]
    for _ in range(steps // 50):
        seen, _ = env.reset(seed=int(rng.integers(2**31)))
        for _ in range(50):
            action = rng.normal(gain @ seen, 0.3 if feedback else 0.5).clip(-5, 5)
            after, reward, *_ = env.step(action)
            rows.append((seen, action, [reward]))
            seen = after
    return [np.reshape(part, (steps // 50, 50, -1)) for part in zip(*rows, strict=True)]


def columns(prefix, values):
    return {f"{prefix}{i}": values[..., i].ravel() for i in range(values.shape[-1])}


def as_logs(seen, action, reward):
    episode, step = np.indices(reward.shape[:2])
    ys, us = columns("y", seen), columns("u", action)
    table = ys | us | {"r": reward.ravel(), "episode": episode.ravel(), "step": step.ravel()}
    roles = {"episode": "episode", "time": "step", "reward": "r", "action_bounds": (-5, 5)}
    return fl.read_logs(table, covariates=[*ys], action=[*us], **roles)


def forecasts(system, logs):
    """Fresh episodes × steps ahead × outputs: ours (value, low, high), Kalman's, and what came."""
    truth, model, found = LinearGaussian(system), fl.fit(logs), []
    for seen, action, _ in zip(*episodes(system, 50 * 300, system + 1, False), strict=True):
        plan = action[SEEN - 1 :][:AHEAD]
        history = columns("y", seen[:SEEN]) | columns("u", action[: SEEN - 1])
        bands = model.forecast(history, plan).observations.values()
        state = truth.kalman(seen[:SEEN], action[: SEEN - 1])
        best = [truth.C @ (state := truth.A @ state + truth.B @ each) for each in plan]
        ours = np.transpose([(band.value, band.low, band.high) for band in bands], (1, 2, 0))
        found.append([*ours, best, seen[SEEN:][:AHEAD]])
    return np.swapaxes(found, 0, 1)


def optimal(system):
    """Riccati's policy behind the Kalman filter, for episodes side by side."""
    truth = LinearGaussian(system)
    steps, mean = (
        zip(truth.riccati(50)[0], truth.gains(50), strict=True),
        np.zeros((1, len(truth.A))),
    )

    def act(seen):
        nonlocal mean
        feedback, (gain, _) = next(steps)
        mean = mean + (seen - mean @ truth.C.T) @ gain.T
        action = mean @ feedback.T
        mean = mean @ truth.A.T + action @ truth.B.T
        return action

    return act


def ratios(system):
    make = partial(gym.make, "foglamp/LinearGaussian-v0", system=system)
    best, found = score(make, optimal(system), EPISODES)[0], {}

    def cost(result):
        return score(make, result.policy.start(batch=EPISODES).act, EPISODES)[0] / best

    found["Cost, by train"] = cost(fl.train(make(), steps=STEPS, seed=system, verdict_episodes=0))
    for kind, feedback in (("open-loop", False), ("feedback", True)):
        logs = as_logs(*episodes(system, STEPS, system, feedback))
        value, low, high, kalman, came = forecasts(system, logs)
        errors = [np.sqrt(((each - came) ** 2).mean(axis=(0, 2))) for each in (value, kalman)]
        found[f"Forecast error, {kind} logs"] = (errors[0] / errors[1]).max()
        found[f"Coverage of 95% bands, {kind} logs"] = ((low <= came) & (came <= high)).mean()
        found[f"Cost, by learn from {kind} logs"] = cost(fl.learn(logs))
    return found


def distances(system):
    """From the forward operator to the exact one, for each size of feedback logs."""
    runs = (forecasts(system, as_logs(*episodes(system, n, system + n, True))) for n in SIZES)
    return [np.sqrt(((value - kalman) ** 2).mean()) for value, _, _, kalman, _ in runs]


if __name__ == "__main__":
    header("Over the best possible", "Mean", "Least", "Most")
    by_system = over_seeds(ratios, SYSTEMS)
    for name in by_system[0]:
        values = np.array([each[name] for each in by_system])
        row(name, *(f"{summary(values):.3f}" for summary in (np.mean, np.min, np.max)))
    errors = np.exp(np.log(over_seeds(distances, SYSTEMS)).mean(axis=0))
    header("Steps", "Distance from the Kalman forecast")
    for size, error in zip(SIZES, errors, strict=True):
        row(f"{size:,}", f"{error:.4f}")
    print(f"It falls as steps^{np.polyfit(np.log(SIZES), np.log(errors), 1)[0]:.2f}")
