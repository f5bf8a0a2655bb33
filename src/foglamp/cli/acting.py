"""One episode over JSON lines."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from foglamp.errors import PolicyError
from foglamp.policies.actor import Actor


def serve(actor: Actor[Any], state: Path | None, lines: Iterable[bytes], out: TextIO) -> None:
    if state and state.exists():
        actor.restore(state)
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            _advance(actor, json.loads(line))
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise PolicyError(f"Line {number} is not JSON in UTF-8: {error}.") from None
        except PolicyError as error:
            raise PolicyError(f"Line {number}: {error}") from None
        if state:
            actor.save(state)
        decision = {"step": actor.step - 1} | asdict(actor.last_decision)
        print(json.dumps(decision, default=np.ndarray.tolist), file=out, flush=True)


def _advance(actor: Actor[Any], message: Any) -> None:
    if not isinstance(message, dict):
        raise PolicyError("Expected a JSON object that maps columns to values.")
    # A column that the policy reads is never taken as an instruction.
    asked = {key: value for key, value in message.items() if key not in actor.policy.uses}
    for key in asked.keys() - {"previous_action"}:
        if get_close_matches(key.lower(), ["previous_action"], cutoff=0.85):
            raise PolicyError(f"To say what was really done, spell {key!r} as 'previous_action'.")
    step = asked.get("step", actor.step)
    if actor.step and step == actor.step - 1:
        if not actor.saw(message):
            raise PolicyError(f"Step {step} was already decided, on another observation.")
    elif step == actor.step:
        actor.decide(message, previous_action=asked.get("previous_action"))
    else:
        raise PolicyError(f"The episode's next step is {actor.step}, not {step!r}.")
