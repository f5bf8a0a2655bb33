"""What logs, and an environment's spaces, may hold."""

from typing import Any

import numpy as np

from foglamp.arrays import Floats

MOST_COLUMNS = 500
MOST_CATEGORIES = 200
MOST_ACTIONS = 64
MOST_DIMENSIONS = 32
"""Of a continuous action."""
LONGEST_EPISODE = 100_000


def outside(amounts: Floats, low: Any, high: Any) -> Any:
    """A bound that went through single precision is still inside."""
    rounding = 1e-6 * np.maximum(np.abs(low), np.abs(high))
    return (amounts < low - rounding) | (amounts > high + rounding)
