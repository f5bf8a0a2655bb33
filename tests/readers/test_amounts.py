import pytest

import foglamp as fl

TABLE = {"left": [0.5, -1, 0.25], "right": [10, 20, 30], "r": [1, 2, 3], "t": [2, 0, 1]}


@pytest.mark.parametrize("bounds", [{"right": (0, 50), "left": (-1, 1)}, [(-1, 1), (0, 50)]])
def test_several_columns_make_one_action(bounds):
    logs = fl.read_logs(TABLE, time="t", action=["left", "right"], action_bounds=bounds)
    assert logs.action.tolist() == [[-1, 20], [0.25, 30], [0.5, 10]]
    assert logs.action_bounds.tolist() == [[-1, 0], [1, 50]]


@pytest.mark.parametrize(
    ("action", "bounds", "message"),
    [
        ("right", (0, 25), "outside action_bounds, 0 to 25"),
        ("right", (5, 5), "a finite .low, high."),
        ("right", "0:50", "a finite .low, high."),
        ("right", {"left": (0, 1)}, "names 'left', but the action is 'right'"),
        (["left", "right"], None, "must be continuous"),
    ],
)
def test_wrong_bounds_are_explained(action, bounds, message):
    with pytest.raises(fl.LogsError, match=message):
        fl.read_logs(TABLE, action=action, reward="r", action_bounds=bounds)


def test_proxies_need_actions_that_are_labels():
    logs = fl.read_logs(TABLE, action="left", reward="r", proxies="right", action_bounds=(-1, 1))
    with pytest.raises(fl.LogsError, match="only for actions that are labels"):
        fl.fit(logs)
