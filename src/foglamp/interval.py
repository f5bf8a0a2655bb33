"""A number with its interval."""

from dataclasses import dataclass
from statistics import NormalDist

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


def normal_quantile(level: float) -> float:
    """How many standard errors a two-sided interval reaches at this level."""
    return NormalDist().inv_cdf(0.5 + level / 2)
