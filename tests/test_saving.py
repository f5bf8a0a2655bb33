"""Models save as policies do, and every file of format 1 still opens."""

from pathlib import Path

import numpy as np
import pytest
from pomdp import ROLES
from rigs import Throttle, log

import foglamp as fl
from foglamp.environments.rig import Rig
from foglamp.environments.trials import restore
from foglamp.tasks.families import RandomProblem

FORMAT_1 = Path(__file__).with_name("format_1")


@pytest.fixture(scope="module")
def changing():
    return RandomProblem(seed=3, drift=3, covariates=True, terminates=True).logs(1500, seed=0)


def test_a_loaded_bridge_model_gives_the_same_estimates(changing, tmp_path):
    model = fl.fit(changing, seed=5)
    model.save(tmp_path / "model.npz")
    loaded = fl.load(tmp_path / "model.npz", changing)
    assert loaded.bridges == "per-step"
    assert loaded.evaluate(fl.always(1)).to_dict() == model.evaluate(fl.always(1)).to_dict()
    with np.load(tmp_path / "model.npz") as arrays:
        held = np.concatenate([arrays[name].ravel() for name in arrays if name != "header"])
    assert not np.isin(changing.columns["age"].data, held).any()


def test_a_model_needs_its_own_logs(changing, tmp_path):
    fl.fit(changing).save(path := tmp_path / "model.npz")
    with pytest.raises(fl.LogsError, match="give load the logs"):
        fl.load(path)
    with pytest.raises(fl.LogsError, match="other logs"):
        fl.load(path, changing.select(np.arange(1500) > 0))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(fl.PolicyError, match="damaged"):
        fl.load(path, changing)


def test_a_loaded_predictive_model_forecasts_without_its_logs(tmp_path):
    logs = log(Throttle(), lambda seen, rng: rng.random(1, np.float32), 400)
    model, asked = fl.fit(logs), ({"y0": [0.1, 0.3], "u0": [0.5]}, [0.8, 0.8])
    model.save(path := tmp_path / "model.npz")
    for loaded in (fl.load(path), fl.load(path, logs)):
        np.testing.assert_equal(
            vars(loaded.forecast(*asked).reward), vars(model.forecast(*asked).reward)
        )


def test_format_1_policies_and_their_episodes():
    def resumed(name):
        actor = fl.load(FORMAT_1 / f"{name}.npz").start()
        actor.restore(FORMAT_1 / f"{name}_episode.npz")
        assert actor.step == 1
        return actor

    assert resumed("graph").act({"age": 50, "group": "b", "proxy_0": 1, "proxy_1": 0}) == 0
    assert resumed("filter").act(np.array([0.3])) == pytest.approx([0.525906], abs=1e-5)
    tree = resumed("tree")
    taken = [tree.act({"marker_a": a, "marker_b": b}) for a, b in [(1, 0), (-2, 0), (1, 3)]]
    assert taken == ["treat", "wait", "wait"]


def test_format_1_models_and_checkpoints():
    logs = fl.read_logs(
        FORMAT_1 / "bridges.csv.gz", roles=ROLES | {"weight": None, "terminated": None}
    )
    estimate = fl.load(FORMAT_1 / "bridges.npz", logs).evaluate(fl.always("push"))
    assert estimate.reward.value == pytest.approx(1.821, abs=1e-3)
    forecast = fl.load(FORMAT_1 / "forecaster.npz").forecast({"y0": [0.3]}, [0.8])
    assert forecast.reward.value == pytest.approx([0.552], abs=1e-3)
    trials, costs = restore(FORMAT_1 / "checkpoint.npz", Rig(Throttle(), None, None).interface)
    totals = np.sum([row for trial in trials for row in trial.outcomes], axis=0)
    assert (costs, totals) == (("cost",), pytest.approx([50.10568, 50]))
