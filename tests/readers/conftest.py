from dataclasses import fields

import numpy as np
import pytest


@pytest.fixture
def write(tmp_path):
    """Save text exactly as given, and return its path."""

    def write(text, name="visits.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def assert_same():
    """Assert that two logs differ in nothing but their source."""

    def contents(logs):
        parts = {field.name: getattr(logs, field.name) for field in fields(logs)}
        columns = {name: (repr(c.labels), c.data) for name, c in logs.columns.items()}
        return parts | {
            "source": None,
            "reading": None,
            "columns": columns,
            "actions": repr(logs.actions),
        }

    return lambda first, second: np.testing.assert_equal(contents(first), contents(second))
