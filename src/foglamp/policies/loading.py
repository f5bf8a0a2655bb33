"""Reading a saved policy."""

from os import PathLike

from foglamp import archive
from foglamp.kernels.boxes import Boxes
from foglamp.kernels.encoding import Categorical, Numeric
from foglamp.kernels.features import Features, Gaussian, Ramps
from foglamp.kernels.tensor import TensorFeatures
from foglamp.logs.roles import Roles
from foglamp.policies.allowed import Allowed, Fence
from foglamp.policies.graph import GraphPolicy
from foglamp.policies.learned import Policy
from foglamp.policies.limits import Comparison
from foglamp.policies.predictive import StatePolicy
from foglamp.policies.scores import Observer, Scores
from foglamp.policies.shield import Window
from foglamp.policies.tree import Branch, Condition, Leaf, TreePolicy
from foglamp.psr.coding import Coding
from foglamp.psr.links import Links
from foglamp.psr.operators import Filter, Operators

POLICY_CLASSES = (
    *(Roles, Numeric, Categorical),
    *(GraphPolicy, Observer, Scores, Features, Boxes, Ramps, Gaussian),
    *(StatePolicy, Window, Coding, Operators, Filter, Links, TensorFeatures),
    *(TreePolicy, Branch, Condition, Leaf),
    *(Allowed, Fence, Comparison),
)
"""All that a file may build. Their names, and their fields', are part of its format."""


def load_policy(path: str | PathLike[str]) -> Policy:
    return archive.read(path, "policy", POLICY_CLASSES)
