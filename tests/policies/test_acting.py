import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import foglamp as fl
from foglamp.tasks.families import RandomProblem

WELL, SICK = {"marker_a": -1.5, "marker_b": -0.5}, {"marker_a": 1.5, "marker_b": 0.5}


@pytest.fixture
def policy(clinic_result):
    return clinic_result.policy


def advice(policy, episodes=300):
    rng, actor = np.random.default_rng(0), policy.start(batch=episodes)
    steps = rng.normal(size=(policy.horizon, 2, episodes))
    return steps, np.array([actor.act({"marker_a": a, "marker_b": b}) for a, b in steps])


def test_actions_come_in_the_users_labels(policy):
    assert [policy.start().act(seen) for seen in (WELL, SICK)] == ["wait", "treat"]


def test_a_batch_acts_as_its_episodes_do_alone(policy):
    steps, together = advice(policy, 100)
    for episode in range(100):
        actor = policy.start()
        alone = [actor.act({"marker_a": a, "marker_b": b}) for a, b in steps[..., episode]]
        assert alone == together[:, episode].tolist()


def test_an_override_is_remembered(policy):
    def treats(previous):
        actor = policy.start(batch=201)
        actor.act({"marker_a": np.full(201, 0.3), "marker_b": np.full(201, 0.5)})
        now = {"marker_a": np.linspace(-3, 1, 201), "marker_b": np.full(201, -0.5)}
        return (actor.act(now, previous_action=previous) == "treat").sum()

    assert treats("wait") > treats("treat") == treats(None)


def test_what_the_logs_never_showed_is_unsupported():
    policy = fl.learn(RandomProblem(seed=0, covariates=True).logs(500, seed=0)).policy
    usual = {"age": 50, "group": "a", "proxy_0": 0, "proxy_1": 0.5, "proxy_2": "0.5"}
    assert policy.start().decide(usual).supported
    assert policy.start().decide(usual | {"group": " A"}) == policy.start().decide(usual)
    for strange in ({"age": 500}, {"age": None}, {"group": "c"}, {"group": float("nan")}):
        decision = policy.start().decide(usual | strange)
        assert decision.action in policy.actions and not decision.supported


@pytest.mark.parametrize(
    ("observation", "previous", "message"),
    [
        ({"marker_a": 0}, None, "lacks 'marker_b'"),
        (WELL | {"marker_a": "high"}, None, "'marker_a' must be a number"),
        (WELL | {"marker_a": np.inf}, None, "infinite"),
        (WELL | {"marker_a": [1, 2]}, None, "2 values for 1"),
        (WELL, "operate", "not one of the logged actions"),
        ([0.3, 0.1, 7], None, "maps columns to values"),
    ],
)
def test_a_bad_observation_is_explained_and_costs_no_step(policy, observation, previous, message):
    actor = policy.start()
    with pytest.raises(fl.PolicyError, match=message):
        actor.act(observation, previous_action=previous)
    assert actor.step == 0


def test_acting_stops_at_the_horizon(policy):
    actor = policy.start()
    for _ in range(8):
        actor.act(WELL)
    with pytest.raises(fl.PolicyError, match="learned for 8 steps"):
        actor.act(WELL)


def test_a_saved_policy_is_the_one_that_was_judged(policy, clinic_logs, tmp_path):
    policy.save(tmp_path / "policy.npz")
    loaded = fl.load(tmp_path / "policy.npz")
    assert (advice(loaded)[1] == advice(policy)[1]).all()
    assert (loaded.roles, loaded.data_hash) == (clinic_logs.roles, clinic_logs.digest())


def test_a_file_of_format_1_still_opens():
    policy = fl.load(Path(__file__).parents[1] / "format_1" / "graph.npz")
    actor = policy.start()
    episode = [(35, "a", 1.5, 0), (65, "b", 1.5, 0), (35, "a", 0, 1.5)]
    taken = [actor.act(dict(zip(policy.uses, row, strict=True))) for row in episode]
    assert (taken, policy.verdict, policy.budgets) == ([0, 1, 0], "met", {"cost": 2.0})


def test_loading_and_acting_need_only_numpy(policy, tmp_path):
    policy.save(tmp_path / "policy.npz")
    others = ["scipy", "duckdb", "typer", "rich", "jax", "gymnasium"]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({others}));"
        f"import foglamp; print(foglamp.load('policy.npz').start().act({SICK}))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == "treat\n"


def test_a_damaged_foreign_or_newer_file_is_explained(policy, tmp_path):
    path = tmp_path / "policy.npz"
    policy.save(path)
    whole = path.read_bytes()
    for content in (b"", b"hello", whole[: len(whole) // 2]):
        path.write_bytes(content)
        with pytest.raises(
            fl.PolicyError, match="not a foglamp policy or model file, or is damaged"
        ):
            fl.load(path)
    np.savez(path, header=np.array({"pickled": True}))
    with pytest.raises(fl.PolicyError, match="not a foglamp policy or model file"):
        fl.load(path)
    np.savez(path, header=json.dumps({"format": "foglamp policy", "version": 99}))
    with pytest.raises(fl.PolicyError, match="Upgrade foglamp"):
        fl.load(path)
    with pytest.raises(fl.PolicyError, match="Cannot read"):
        fl.load(tmp_path / "absent.npz")


def test_a_failed_write_leaves_the_old_file_whole(policy, tmp_path, monkeypatch):
    path = tmp_path / "policy.npz"
    path.write_bytes(b"old")

    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", full_disk)
    with pytest.raises(fl.PolicyError, match="No space left"):
        policy.save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]
