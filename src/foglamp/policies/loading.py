"""Reading a saved policy."""

from os import PathLike

from foglamp.kernels.boxes import Boxes
from foglamp.kernels.encoding import Categorical, Numeric
from foglamp.kernels.features import Features, Gaussian, Ramps
from foglamp.logs.roles import Roles
from foglamp.policies import archive
from foglamp.policies.graph import GraphPolicy
from foglamp.policies.learned import Policy
from foglamp.policies.predictive import StatePolicy
from foglamp.policies.scores import Observer, Scores
from foglamp.policies.shield import Window
from foglamp.policies.tree import Branch, Condition, Leaf, TreePolicy
from foglamp.psr.coding import Coding
from foglamp.psr.links import Links
from foglamp.psr.operators import Filter, Operators
from foglamp.psr.tensor import TensorFeatures

_CLASSES = (
    *(Roles, Numeric, Categorical),
    *(GraphPolicy, Observer, Scores, Features, Boxes, Ramps, Gaussian),
    *(StatePolicy, Window, Coding, Operators, Filter, Links, TensorFeatures),
    *(TreePolicy, Branch, Condition, Leaf),
)


def load(path: str | PathLike[str]) -> Policy:
    """Read a policy that `Policy.save` wrote. Nothing in the file is run."""
    return archive.read(path, "policy", _CLASSES)
