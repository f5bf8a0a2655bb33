"""Limits on chances, and the frontier."""

import numpy as np
import pytest
from rigs import Throttle

import foglamp as fl


@pytest.fixture(scope="module")
def pushing():
    """Each push earns 1 and, one time in ten, brings a strain of 5. Other strains are about 1."""
    rng = np.random.default_rng(0)
    push = rng.random((8000, 5)) < 0.5
    strain = rng.uniform(0, 2, push.shape) + 5 * push * (rng.random(push.shape) < 0.1)
    table = dict(zip(("episode", "step"), np.indices(push.shape), strict=True))
    table |= {"push": push, "good": rng.normal(push, 0.1), "strain": strain}
    roles = {
        "episode": "episode",
        "time": "step",
        "action": "push",
        "reward": "good",
        "costs": "strain",
    }
    return fl.read_logs({name: column.ravel() for name, column in table.items()}, **roles)


def pushes(policy):
    actor = policy.start()
    return sum(str(actor.act({})).lower() == "true" for _ in range(5))


def test_a_limit_on_a_chance_is_on_episodes_not_steps(pushing):
    # Three pushes have a chance of 0.271, though they bring 0.3 such strains. Four have 0.344.
    result = fl.learn(pushing, budgets={"strain": fl.chance(over=4, at_most=0.325)}, discount=0.9)
    assert (result.verdicts, pushes(result.policy)) == ({"strain": "met"}, 3)
    assert result.spent("strain").low < 0.271 < result.spent("strain").high
    assert result.policy.roles.costs == ("strain",)
    assert "chance of strain over 4 in any step of an episode at most 0.325: met" in repr(result)


def test_a_threshold_that_no_step_passed_is_pointed_out(pushing):
    result = fl.learn(pushing, budgets={"strain": fl.chance(over=8, at_most=0.05)})
    assert result.spent("strain").high > 0
    assert "says nothing of the episode's total" in result.notes[0]


def test_the_frontier_buys_a_push_for_each_half_of_strain(pushing):
    frontier = fl.learn(pushing).frontier("strain", [7.45, 4, 5.4, 6.4, 9])
    assert [pushes(each.policy) for each in frontier] == [0, 0, 2, 4, 5]
    assert [each.verdict for each in frontier] == ["not met", "met", "met", "met", "met"]


def test_a_default_frontier_spans_what_can_be_done(pushing):
    frontier = fl.learn(pushing, budgets={"strain": fl.chance(over=4, at_most=0.3)}).frontier()
    counts = [pushes(each.policy) for each in frontier]
    assert counts == sorted(counts)
    assert (counts[0], counts[-1]) == (0, 5)


def test_training_under_a_limit_on_a_chance():
    env, budget = Throttle(), fl.chance(over=0, at_most=0.2)
    result = fl.train(env, budgets={"cost": budget}, steps=1500, verdict_episodes=300)
    fresh = fl.evaluate(env, result.policy, episodes=300, seed=1)
    assert result.verdict == "met"
    assert fresh.chance("cost", over=0).value < 0.2
    assert fresh.reward.value > 7
    assert "reward in each episode of training" in result.figures()


@pytest.mark.parametrize("given", [{"over": 0, "at_most": 5}, {"over": np.nan, "at_most": 0.1}])
def test_a_chance_is_checked(given):
    with pytest.raises(fl.FoglampError, match="must be"):
        fl.chance(**given)
