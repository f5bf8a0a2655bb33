import numpy as np
import pytest
from scipy import stats

import foglamp as fl
from foglamp.results.budgets import joint_level


def one_step(reward, cost=None):
    table = {"action": np.arange(len(reward)) % 2, "reward": reward}
    table["cost"] = np.zeros(len(reward)) if cost is None else cost
    return fl.read_logs(table, action="action", reward="reward", costs="cost")


@pytest.mark.parametrize("events", [0, 3, 500])
def test_a_proportion_gets_wilsons_interval(events):
    cost = (np.arange(2000) < events).astype(int)
    found = fl.evaluate(one_step(np.ones(2000), cost), fl.logged()).costs["cost"]
    wilson = stats.binomtest(events, 2000).proportion_ci(method="wilson")
    assert found.high == pytest.approx(wilson.high, rel=0.01)
    assert wilson.low - 2 / 1500 < found.low <= wilson.low + 1e-9


def test_bounds_say_how_large_an_unseen_cost_could_be():
    model = fl.fit(one_step(np.ones(1000)))
    plain = model.evaluate(fl.always(0)).costs["cost"].high
    stated = model.evaluate(fl.always(0), bounds={"cost": (0, 50)}).costs["cost"].high
    assert plain > 3 / 500 and stated == pytest.approx(50 * plain)


def test_a_few_episodes_give_the_whole_range():
    estimate = fl.evaluate(one_step(np.arange(6.0)), fl.logged())
    assert (estimate.reward.low, estimate.reward.high, estimate.identified) == (0, 5, False)


def test_an_action_seen_once_gives_the_whole_range():
    table = {"action": np.arange(500) == 0, "reward": np.arange(500) % 2}
    found = fl.evaluate(fl.read_logs(table, action="action", reward="reward"), fl.always(True))
    assert (found.reward.low, found.reward.high) == (0, 1)


def test_upper_bounds_hold_jointly():
    assert [joint_level(0.95, k) for k in (0, 1, 2, 5)] == pytest.approx([0.95, 0.95, 0.95, 0.98])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "level must be"),
        ({"discount": 1.5}, "discount must be"),
        ({"horizon": 0}, "horizon must be"),
        ({"horizon": 5000}, "up to 1,000"),
        ({"bounds": {"harm": (0, 0.5)}}, "logs hold 0 to 1"),
        ({"after_termination": {"hurt": 1}}, "'hurt' is not the reward or a cost"),
    ],
)
def test_a_bad_option_is_explained(clinic_model, options, message):
    with pytest.raises(fl.FoglampError, match=message):
        clinic_model.evaluate(fl.logged(), **options)


def test_a_wide_range_above_does_not_narrow_the_interval_below():
    rewards = np.random.default_rng(0).normal(5, 1, 400)
    logs = fl.read_logs({"a": np.arange(400) % 2, "r": rewards}, action="a", reward="r")
    reward = fl.evaluate(logs, fl.logged(), bounds={"r": (0, 1000)}).reward
    assert reward.value - reward.low == pytest.approx(1.96 * rewards.std() / 20, rel=0.02)
