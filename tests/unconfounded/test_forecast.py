import numpy as np
import pandas as pd
import pytest

import foglamp as fl
from foglamp.psr.memory import find_memory


def tank(steps, seed):
    """A slow, curved system on a smooth input, with no reward."""
    rng, level, rows = np.random.default_rng(seed), np.ones(2), []
    waves = np.sin(np.outer(np.arange(steps), rng.uniform(0.02, 0.2, 9)) + rng.uniform(0, 7, 9))
    for time, pump in enumerate((1 + waves.sum(axis=1) / 6).clip(0, 2)):
        rows.append((time, pump, level[1] + rng.normal(0, 0.02)))
        outflow = np.sqrt(level)
        level = (level + 0.15 * (np.array([pump, outflow[0]]) - outflow)).clip(0)
    return pd.DataFrame(rows, columns=["time", "pump", "level"])


@pytest.fixture(scope="module")
def model():
    roles = {"time": "time", "action": "pump", "covariates": "level", "action_bounds": (0, 2)}
    return fl.fit(fl.read_logs(tank(4100, 0), **roles))


def test_a_long_free_run_follows_a_curved_system(model):
    new = tank(400, 1)[100:]
    forecast = model.forecast(new[:10], new.pump[9:-1])
    band, truth = forecast.observations["level"], new.level[10:].to_numpy()
    assert np.sqrt(np.mean((band.value - truth) ** 2)) < 0.15 * truth.std()
    assert np.mean((band.low <= truth) & (truth <= band.high)) > 0.9
    assert forecast.supported.all()
    assert forecast.reward is None and not forecast.costs and (forecast.survival == 1).all()


def test_a_history_may_be_a_table_or_lists(model):
    new = tank(12, 1)
    lists = {"level": new.level[:10].tolist(), "pump": new.pump[:9].tolist()}
    one, other = model.forecast(new[:10], new[9:]), model.forecast(lists, new.pump[9:].tolist())
    assert (one.observations["level"].value == other.observations["level"].value).all()
    assert len(model.forecast({"level": 1.0}, [1, 1]).observations["level"].value) == 2


@pytest.mark.parametrize(
    ("history", "plan", "message"),
    [
        ({"level": [1, 1], "pump": [1, 1]}, [2], "its action is the first of the plan"),
        ({"level": [1, 1, 1], "pump": [1]}, [1], "has 2 actions, not 1"),
        ({"level": [1, 1]}, [1], "with the columns 'level', 'pump'"),
        ({"level": [1]}, [3], "outside its bounds"),
        ({"level": [1]}, [], "at least one action"),
    ],
)
def test_a_history_that_does_not_line_up_is_refused(model, history, plan, message):
    with pytest.raises(fl.PolicyError, match=message):
        model.forecast(history, plan)


def test_values_need_a_reward(model):
    with pytest.raises(fl.FoglampError, match="No column is named as the reward"):
        model.evaluate(fl.always(1), horizon=10)


def test_far_outside_the_logs_nothing_is_promised(model):
    flooded = model.forecast({"level": [30.0]}, [1.0, 1.0])
    assert not flooded.supported.any() and np.isinf(flooded.observations["level"].high).all()


def test_episodes_of_two_steps_keep_a_state_of_ordinary_size():
    rng = np.random.default_rng(0)
    seen, step = rng.normal(size=(2000, 2)), np.arange(2000) % 2
    assert np.abs(find_memory(seen, seen[::-1], seen**2, step, 4).values).max(initial=0) < 100
