import pytest

import foglamp as fl
from foglamp.tasks.clinic import Clinic


@pytest.fixture(scope="session")
def clinic_logs():
    return Clinic().logs(4000, seed=0)


@pytest.fixture(scope="session")
def clinic_model(clinic_logs):
    return fl.fit(clinic_logs)


@pytest.fixture(scope="session")
def clinic_result(clinic_logs):
    return fl.learn(clinic_logs)
