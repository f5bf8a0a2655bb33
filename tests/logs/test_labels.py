import numpy as np
import pytest

from foglamp.logs.labels import label_key


@pytest.mark.parametrize(
    "spellings",
    [
        (1, 1.0, "1", "1.0", " 01 ", "1e0", np.int8(1), np.float32(1), "１"),
        (0.1, "0.10", ".1", np.float32(0.1)),
        (0, -0.0, "-0"),
        ("No RHC", " no  rhc ", "NO\xa0RHC", "No RHC.", np.str_("no rhc"), b"no rhc"),
        (True, np.True_, "TRUE"),
        ("caf\xe9", "cafe\u0301"),
    ],
)
def test_spellings_of_one_label_match(spellings):
    assert len({label_key(spelling) for spelling in spellings}) == 1


@pytest.mark.parametrize(("a", "b"), [(True, 1), ("18_25", 1825), (2**60, 2**60 + 1), (1, 1.5)])
def test_different_labels_do_not_match(a, b):
    assert label_key(a) != label_key(b)
