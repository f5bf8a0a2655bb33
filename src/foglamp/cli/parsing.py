"""From the text of an option to the library's argument."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import foglamp as fl


def names(given: list[str]) -> list[str]:
    return [name.strip() for text in given for name in text.split(",") if name.strip()]


def assignments(
    flag: str, given: list[str], parse: Callable[[str], Any], form: str = "NUMBER"
) -> dict[str, Any]:
    parsed = {}
    for text in given:
        name, _, value = (part.strip() for part in text.rpartition("="))
        try:
            if not name:
                raise ValueError
            if name in parsed:
                raise fl.FoglampError(f"{flag} names {name!r} twice.")
            parsed[name] = parse(value)
        except ValueError:
            raise fl.FoglampError(f"{flag} takes NAME={form}, not {text!r}.") from None
    return parsed


def budget(text: str) -> Any:
    amount, slash, over = text.partition("/")
    if not slash:
        return float(amount)
    if over == "step":
        return fl.per_step(float(amount))
    if over.startswith("over:"):
        return fl.chance(over=float(over.removeprefix("over:")), at_most=float(amount))
    if not over.endswith("steps"):
        raise ValueError
    return fl.window(steps=int(over.removesuffix("steps")), at_most=float(amount))


def limits(never: list[str] | None, largest_change: list[str] | None) -> list[Any]:
    found: list[Any] = [fl.never(*text.split(",")) for text in never or ()]
    for text in largest_change or ():
        column, _, amount = text.rpartition("=")
        try:
            found.append(fl.largest_change(float(amount), column.strip() or None))
        except ValueError:
            raise fl.FoglampError(f"--largest-change takes a number, not {text!r}.") from None
    return found


def pair(text: str) -> tuple[float, float]:
    low, high = map(float, text.split(":"))
    return low, high


def environment(name: str) -> tuple[Any, int | None]:
    """The environment, and its registered limit on steps, which is left for the caller to keep."""
    import gymnasium as gym

    sys.path.insert(0, "")  # For MODULE:ID, as in `policy`.
    try:
        # Gymnasium's own wrappers refuse a step of six items.
        env = gym.make(name, disable_env_checker=True, max_episode_steps=-1)
    except (gym.error.Error, ImportError, TypeError, ValueError) as error:
        raise fl.EnvError(f"Cannot make the environment {name}: {error}") from None
    return env, gym.spec(env.spec.id).max_episode_steps if env.spec else None


def policy(text: str) -> Any:
    kind, _, name = text.partition(":")
    if text == "logged":
        return fl.logged()
    if kind == "always" and name:
        return fl.always(name)
    if kind == "column" and name:
        return fl.column(name)
    if text.endswith(".npz") or Path(text).is_file():
        from foglamp.policies.loading import load_policy

        return load_policy(text)
    if not name:
        raise fl.PolicyError(
            f"{text!r} is not a policy. Give always:ACTION, logged, column:NAME, FILE.npz or"
            " module:function."
        )
    sys.path.insert(0, "")  # As `python -m` would, find a module in the working directory.
    try:
        return getattr(importlib.import_module(kind.removesuffix(".py")), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise fl.PolicyError(f"Cannot load the policy {text}: {error}.") from None
