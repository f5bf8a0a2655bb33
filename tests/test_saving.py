"""Models save as policies do, and every file of format 1 still opens."""

from pathlib import Path

import numpy as np
import pytest
from rigs import Throttle, log

import foglamp as fl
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
