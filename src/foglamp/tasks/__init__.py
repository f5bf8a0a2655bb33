"""Simulators with known answers. Importing this registers the environments with Gymnasium."""

from gymnasium import register

for _name, _module, _steps in (
    ("HiddenPendulum", "control", 200),
    ("Orbit", "control", 100),
    ("Tiger", "control", 20),
    ("LinearGaussian", "linear", 50),
):
    register(f"foglamp/{_name}-v0", f"{__name__}.{_module}:{_name}", max_episode_steps=_steps)
