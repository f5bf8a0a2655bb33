"""A number with its interval."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        width = self.high - self.low
        digits = int(np.clip(2 - np.floor(np.log10(width)), 0, 12)) if width > 0 else 3
        return "{:z,.{d}f} [{:z,.{d}f}, {:z,.{d}f}]".format(*vars(self).values(), d=digits)
