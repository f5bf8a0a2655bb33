"""The simulators against values that were worked out independently."""

import numpy as np
import pytest

import foglamp as fl
from foglamp.tasks.clinic import Clinic
from foglamp.tasks.drift import Drift
from foglamp.tasks.tabular import three_state, two_state


@pytest.mark.parametrize(
    ("task", "actions", "value"),
    [
        (two_state(), [0, 0, 0], 1.8648),
        (two_state(), [1, 1, 1], 1.6944),
        (two_state(), [0, 0, 1], 2.18904),
        (three_state(), [0, 0, 1], 4.6947),
        (three_state(), [1, 1, 0], 2.8605),
        (three_state(), [0, 1, 0], 6.82228),
    ],
)
def test_tabular(task, actions, value):
    assert task.exact_value(np.eye(2)[actions]) == pytest.approx(value, abs=1e-4)
    simulated = task.value(lambda now: np.array(actions)[now["proxy"]])["reward"]
    assert simulated == pytest.approx(value, abs=0.04)


def test_clinic():
    assert Clinic().value(fl.always("wait"))["wellbeing"] == pytest.approx(0.59, abs=0.03)
    assert Clinic().value(fl.always("treat"))["wellbeing"] == pytest.approx(0.53, abs=0.02)
    assert Clinic().table(100_000, seed=0)["wellbeing"].mean() * 8 == pytest.approx(2.86, abs=0.03)


def test_drift():
    assert Drift().value(Drift.target)["reward"] == pytest.approx(1.8314, abs=0.004)
