import json
import shlex

import gymnasium as gym
import numpy as np
import pytest
from rigs import Throttle
from typer.testing import CliRunner

from foglamp.cli.commands import app


class Chatty(Throttle):
    def step(self, action):
        print("a driver's chatter")
        observation, reward, terminated, _, info = super().step(action)
        return observation, reward, info["cost"], terminated, False, {}


gym.register("tests/Chatty-v0", Chatty, max_episode_steps=20)
gym.register("tests/Broken-v0", Throttle, kwargs={"fail_at": 9, "error": OSError("cable")})


def run(command, lines=None):
    return CliRunner().invoke(app, shlex.split(command), input=lines, catch_exceptions=False)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_policy_is_trained_saved_and_asked():
    trained = run("train tests/Chatty-v0 --budget cost=0.2/step --steps 600 --out p.npz --json")
    result = json.loads(trained.stdout)
    assert (trained.exit_code, result["verdict"], result["budgets"]) == (0, "met", {"cost": 4})
    lines = '{"obs_0": 0}\n{"obs_0": 0.3, "previous_action": [0.6]}\n'
    decisions = [
        json.loads(line) for line in run("act p.npz --state s.npz", lines).stdout.splitlines()
    ]
    assert [each["step"] for each in decisions] == [0, 1]
    assert 0.5 < decisions[0]["action"][0] <= 1
    again = run("act p.npz --state s.npz", '{"obs_0": 0.3, "step": 1}\n')
    assert json.loads(again.stdout) == decisions[1]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train tests/Nowhere-v0", "Cannot make the environment tests/Nowhere-v0"),
        ("train tests/Chatty-v0 --budget cost=1/5days", "--budget takes NAME=NUMBER"),
        ("train tests/Chatty-v0 --budget cost=1/500steps", "A window is at most 100 steps"),
        ("train tests/Broken-v0", "The 9 steps so far are saved in foglamp-trials-"),
    ],
)
def test_trouble_is_explained(command, message):
    failed = run(command)
    assert failed.exit_code == 2 and message in failed.stderr


def test_continuous_actions_from_a_file():
    rng = np.random.default_rng(0)
    doses = rng.uniform(0, 2, (6000, 2))
    table = np.column_stack([doses, rng.normal(doses @ [1, -2], 0.1)])
    np.savetxt("doses.csv", table, "%.4f", ",", header="a,b,good", comments="")
    roles = "doses.csv --action a,b --action-bounds 0:2 --reward good"
    printed = run(f"evaluate {roles} --policy always:1.5,0.5 --json").stdout
    reward = json.loads(printed)["estimate"]["reward"]
    assert 0.3 < reward["low"] < 0.5 < reward["high"] < 0.7
