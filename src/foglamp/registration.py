"""Registering the environments with Gymnasium, whichever of the two is imported first.

Importing Gymnasium just for this would double the time that the command line takes to start.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_ENVIRONMENTS = {  # Each one's module in `tasks`, and its steps.
    "HiddenPendulum": ("control", 200),
    "Orbit": ("control", 100),
    "Tiger": ("control", 20),
    "LinearGaussian": ("linear", 50),
}


def register_environments() -> None:
    if gymnasium := sys.modules.get("gymnasium"):
        _register(gymnasium)
    else:
        sys.meta_path.insert(0, _Watcher())


def _register(gymnasium: ModuleType) -> None:
    for name, (module, steps) in _ENVIRONMENTS.items():
        entry = f"foglamp.tasks.{module}:{name}"
        gymnasium.register(f"foglamp/{name}-v0", entry, max_episode_steps=steps)


class _Watcher:
    """It lets the other finders find Gymnasium, and registers once that has been run."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != "gymnasium":
            return None
        found = (each.find_spec(name, path) for each in sys.meta_path if each is not self)
        spec: Any = next(filter(None, found), None)
        if spec:
            run = spec.loader.exec_module

            def run_and_register(module: ModuleType) -> None:
                run(module)
                _register(module)

            spec.loader.exec_module = run_and_register
        return spec
