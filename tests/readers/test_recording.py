"""peers.zip holds what Minari 0.6.0 (DataCollector) and d3rlpy 2.8.1 (dump) wrote of a counter.

Episode 0 terminates after two steps, and episode 1 is truncated after three. At time t of episode
e the observation is [e, t] and the info is {"cost": 100 e + t, "wind": [t, -t]}. The step that
leads to time t earns 10 e + t.
"""

import sys
from pathlib import Path
from zipfile import ZipFile

import h5py
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import foglamp as fl
from foglamp.environments.spaces import Interface
from foglamp.errors import LogsError
from foglamp.readers.read import read_logs

ARRAYS = {
    "observations": np.float32([[0, 0], [0, 1], [1, 0], [1, 1], [1, 2]]),
    "actions": np.float32([[0, 0], [0.25, 0], [0, 1], [0.25, 1], [0.5, 1]]),
    "rewards": np.float32([1, 2, 11, 12, 13]),
    "terminals": np.float32([0, 1, 0, 0, 0]),
    "timeouts": np.float32([0, 0, 0, 0, 1]),
}
COSTS = [1, 2, 101, 102, 103]
STATED = {"covariates": "observation", "action_bounds": [(-1, 1), (0, 4)]}


@pytest.fixture(scope="module")
def peers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peers")
    with ZipFile(Path(__file__).with_name("peers.zip")) as archive:
        archive.extractall(folder)
    return folder


def assert_counter(logs):
    assert logs.step.tolist() == [0, 1, 0, 1, 2]
    assert logs.outcomes[:, 0].tolist() == [1, 2, 11, 12, 13]
    assert logs.terminated.tolist() == [False, True, False, False, False]


def assert_box_counter(logs):
    assert_counter(logs)
    assert logs.roles.action == ("action_0", "action_1")
    assert logs.action.tolist() == ARRAYS["actions"].tolist()
    assert logs.action_bounds.tolist() == [[-1, 0], [1, 4]]
    seen = {name: column.data.tolist() for name, column in logs.columns.items()}
    assert seen == {"obs_0": [0, 0, 1, 1, 1], "obs_1": [0, 1, 0, 1, 2]}


@pytest.mark.parametrize(
    "path",
    ["box-hdf5-v0", "box-hdf5-v0/data", "box-hdf5-v0/data/main_data.hdf5", "box-parquet-v0"],
)
def test_minari_states_its_bounds_and_a_cost_follows_its_action(path, peers):
    logs = read_logs(peers / path, covariates="observation", costs="cost")
    assert_box_counter(logs)
    assert logs.outcomes[:, 1].tolist() == COSTS


@pytest.mark.parametrize("path", ["dict-hdf5-v0", "dict-arrow-v0"])
def test_minari_columns_are_those_of_the_environment(path, peers):
    logs = read_logs(peers / path, covariates="observation", costs="cost")
    space = Dict(arm=Dict(angle=Box(0, 99, (2,))), gear=Discrete(3, start=1), step=Box(0, 9, ()))
    interface = Interface.of(space, Discrete(2, start=5))
    assert_counter(logs)
    assert [(n, c.labels) for n, c in logs.columns.items()] == list(interface.columns.items())
    assert logs.columns["gear"].values().tolist() == [1, 2, 1, 2, 3]
    assert (logs.actions, logs.action.tolist()) == (interface.actions, [0, 1, 0, 1, 0])
    assert logs.roles.time == "logged_step"


@pytest.mark.parametrize("path", ["dict-hdf5-v0", "dict-arrow-v0"])
def test_an_observed_info_is_the_one_known_before_the_action(path, peers):
    logs = read_logs(peers / path, covariates="arm_angle", proxies="cost", costs="wind")
    assert logs.roles.covariates == ("arm_angle_0", "arm_angle_1")
    assert logs.columns["cost"].data.tolist() == [0, 1, 100, 101, 102]
    assert logs.outcomes[:, 2].tolist() == [-1, -2, -1, -2, -3]


def test_d3rlpy_dumps(peers):
    assert_box_counter(read_logs(peers / "d3rlpy-box.h5", roles=STATED))
    logs = read_logs(peers / "d3rlpy-tuple.h5", covariates="observation")
    assert_counter(logs)
    assert logs.roles.covariates == ("obs_0_0", "obs_0_1", "obs_1_0")
    assert logs.columns["obs_1_0"].data.tolist() == [7, 8, 7, 8, 9]
    assert (logs.actions, logs.action.tolist()) == ((0, 1), [0, 1, 0, 1, 0])


def test_arrays_in_memory_and_in_npz(tmp_path):
    np.savez(tmp_path / "steps.npz", **ARRAYS)
    lists = {key: array.tolist() for key, array in ARRAYS.items()}
    for source in (ARRAYS, lists, tmp_path / "steps.npz", ARRAYS | {"timeouts": None}):
        assert_box_counter(read_logs(source, roles=STATED))
    assert_box_counter(read_logs(ARRAYS, roles=STATED, action="actions"))
    pair = ARRAYS | {"observations": [ARRAYS["observations"], ARRAYS["rewards"]]}
    assert read_logs(pair, roles=STATED).roles.covariates == ("obs_0_0", "obs_0_1", "obs_1")


def test_dsrl_states_its_cost(tmp_path):
    """DSRL's loader takes rewards, costs and terminals as lists or as columns."""
    columns = {key: ARRAYS[key][:, None] for key in ("rewards", "terminals")}
    more = {"costs": np.c_[COSTS], "next_observations": ARRAYS["observations"] + 1}
    with h5py.File(tmp_path / "task.hdf5", "w") as file:
        file.update(ARRAYS | columns | more | {"metadata/name": "counter"})
    logs = read_logs(tmp_path / "task.hdf5", roles=STATED)
    assert_box_counter(logs)
    assert (logs.roles.costs, logs.outcomes[:, 1].tolist()) == (("cost",), COSTS)


def test_one_episode_with_time_named_is_a_continuing_record():
    endless = ARRAYS | {"terminals": np.zeros(5)}
    assert not read_logs(endless, roles=STATED).continuing
    assert read_logs(endless, roles=STATED, time="step").continuing
    assert read_logs(ARRAYS, roles=STATED, time="step").episodes == 2


def test_a_table_with_the_same_names_stays_a_table():
    table = {"observations": [1, 2], "actions": [0, 1], "rewards": [3, 4], "terminals": [0, 0]}
    assert read_logs(table, action="actions", reward="rewards").episodes == 2


@pytest.mark.parametrize(
    ("arrays", "roles", "message"),
    [
        ({}, {"covariates": None}, "what part its observations play .'obs_0', 'obs_1'"),
        ({}, {"action_bounds": None}, "give action_bounds"),
        ({}, {"costs": "harm"}, "no column 'harm'"),
        ({"rewards": [1, 2, 3, np.nan, 5]}, {}, "episode 1, step 1, column 'reward'"),
        ({"rewards": np.ones((5, 2))}, {}, "the reward must be one number a step"),
        ({"observations": np.ones((6, 2))}, {}, "'obs' has 6 rows for 5 steps"),
        ({"terminals": [0, 1]}, {}, "'terminals' has 2 entries"),
        ({"timeouts": [0, 0, 0.5, 0, 1]}, {}, "row 2 .* 0.5 is neither true nor false"),
        ({"observations": np.broadcast_to(0, (5, 10**6, 10**6))}, {}, "the limit is 500"),
        ({key: array[:0] for key, array in ARRAYS.items()}, {}, "has no rows"),
    ],
)
def test_bad_arrays_are_explained(arrays, roles, message):
    with pytest.raises(LogsError, match=message):
        read_logs(ARRAYS | arrays, roles=STATED | roles)


def test_pickles_are_never_loaded(tmp_path):
    np.savez(tmp_path / "steps.npz", **ARRAYS | {"rewards": np.array([{}] * 5)})
    with pytest.raises(LogsError, match="numbers in every array"):
        read_logs(tmp_path / "steps.npz", roles=STATED)


def test_a_missing_extra_is_named(peers, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(LogsError, match=r"pip install ..\[hdf5\]"):
        read_logs(peers / "box-hdf5-v0", covariates="observation")


def test_a_policy_learned_from_arrays_acts_on_an_observation():
    rng = np.random.default_rng(0)
    seen, actions = rng.normal(size=(400, 2)), rng.integers(2, size=400)
    arrays = {"observations": seen, "actions": actions, "rewards": actions * seen[:, 1]}
    logs = read_logs(arrays | {"terminals": np.ones(400)}, covariates="observation")
    policy = fl.learn(logs, seed=0).policy
    assert [policy.start().act(np.array([0.0, x])) for x in (-1, 1)] == [0, 1]
