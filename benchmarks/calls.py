"""The calls that `speed.py` times.

Each script yields a name, a call and, if the call does something many times over, how many. It is
sent what the call returned, and ends by yielding None.
"""

import gymnasium as gym
import numpy as np
from common import FIRST_SEED

import foglamp as fl

BATCH = 10_000


def on_logs():
    import rules

    def read(**roles):
        return fl.read_logs("logs.csv", roles="roles.toml", **roles)

    logs = yield "`read_logs`", read
    model = yield "`fit`", lambda: fl.fit(logs)
    rule, budgets = rules.by_marker, {"harm": fl.per_step(0.075)}
    estimate = yield "`evaluate` a rule", lambda: model.evaluate(rule)
    yield "… on the step", lambda: model.evaluate(rules.by_step)
    yield "… on the history", lambda: model.evaluate(fl.from_history(rules.by_history))
    yield "`compare`", lambda: model.compare(rule, fl.logged())
    yield "`rank` two", lambda: model.rank({"rule": rule, "wait": fl.always("wait")})
    yield "`diagnostics`", lambda: estimate.diagnostics
    yield "`inspect`", model.inspect
    yield "`distribution`", estimate.distribution
    yield "`chance`", lambda: estimate.chance("harm", over=0.5)
    yield "An estimate's `report`", lambda: estimate.report("estimate.html")
    yield "A model's `save`", lambda: model.save("model.npz")
    model = estimate = None
    yield "… and `load`", lambda: fl.load("model.npz", logs)
    result = yield "`learn` under a budget", lambda: fl.learn(logs, budgets=budgets)
    yield "… a tree", lambda: fl.learn(logs, budgets=budgets, tree=True)
    yield "`frontier` at one more", lambda: result.frontier("harm", [0.15 * logs.horizon])
    yield "A policy's `save`", lambda: result.policy.save("policy.npz")
    policy = yield "… and its `load`", lambda: fl.load("policy.npz")
    many = {name: logs.columns[name][:BATCH].values() for name in policy.uses}
    one = {name: values.tolist()[0] for name, values in many.items()}
    yield "One `act`", lambda: _act(policy.start(), one, policy.horizon), policy.horizon
    yield f"… on {BATCH:,}", lambda: policy.start(batch=BATCH).act(many)
    plain = read(covariates=logs.roles.observed, proxies=[], instruments=[])
    yield "`evaluate` without proxies", lambda: fl.evaluate(plain, rule)
    yield None


def on_amounts():
    """A heater's continuing record, of 20,000 rows."""
    rng, heat, rows = np.random.default_rng(FIRST_SEED), 20.0, []
    for minute in range(20_000):
        sensor, power = rng.normal(heat, 0.3), rng.uniform(0, 4)
        heat = 0.9 * heat + 0.5 * power + 1
        rows.append((minute, sensor, power, -abs(heat - 21)))
    table = dict(zip(["minute", "sensor", "power", "comfort"], np.transpose(rows), strict=True))
    roles = {"time": "minute", "covariates": "sensor", "action": "power", "reward": "comfort"}
    logs = fl.read_logs(table, action_bounds=(0, 4), **roles)
    model, history = fl.fit(logs), {"sensor": [20.1, 20.4], "power": [2]}
    yield "Continuous actions: `evaluate`", lambda: model.evaluate(fl.always(2.2), horizon=30)
    yield "… the first `forecast`", lambda: model.forecast(history, [2] * 30)
    yield "… the next", lambda: model.forecast(history, [3] * 30)
    yield "… `learn`", lambda: fl.learn(logs, horizon=30)
    yield None


def on_environment():
    env = gym.make("foglamp/HiddenPendulum-v0")
    result = yield "HiddenPendulum: `train`", lambda: fl.train(env, budgets={"cost": 2}, steps=3000)
    yield "… `evaluate`", lambda: fl.evaluate(env, result.policy)
    yield "… `report`", lambda: result.report("training.html")
    seen = env.reset(seed=0)[0]
    yield "… one `act`", lambda: _act(result.policy.start(), seen, 2000), 2000
    yield None


def _act(actor, observation, steps):
    for _ in range(steps):
        actor.act(observation)
