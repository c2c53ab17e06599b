"""Update a live agent from a log of rewards, counting each row once."""

import codecs
from pathlib import Path

import numpy as np

from tameshi.core.errors import InputError
from tameshi.core.escaping import escape_cell
from tameshi.live.agent import LiveAgent
from tameshi.live.log_history import compute_digest, starts_with_any
from tameshi.logs import Log, LogOptions, read_log

_MIN_DISTINCTIVE_EVENTS = 100  # two shorter logs may hold the same events by chance


def update_from_log(agent: LiveAgent, path: Path, options: LogOptions, allow_repeat: bool) -> Log:
    """Apply the events in time order. If this raises, the agent must be discarded."""
    arms = get_arm_spellings(agent)
    # An agent uses neither column, so detecting them would only cost time.
    log = read_log(path, options.model_copy(update={"unit": "", "propensity": ""}), arms)
    if log.shape != "events":
        raise InputError("should have one row for each event", str(path))
    names = [arms.get(name, name) for name in log.names]
    tickets = log.extras["ticket"].tolist() if "ticket" in log.extras else [None] * len(log.arm)
    for index, (arm, reward, ticket) in enumerate(zip(log.arm, log.reward, tickets, strict=True)):
        try:
            agent.update(names[arm], reward, int(ticket) if ticket and ticket % 1 == 0 else ticket)
        except InputError as error:
            order = " in time order" * (log.time is not None)
            raise InputError(f"event {index + 1}{order}: {error}", str(path)) from None
    if "ticket" not in log.extras:
        indices = {name: index for index, name in enumerate(agent.names)}
        arm_indices = np.array([indices[name] for name in names])[log.arm]
        _record_log(agent, path, np.column_stack([arm_indices, log.reward]), allow_repeat)
    return log


def get_arm_spellings(agent: LiveAgent) -> dict[str, str]:
    """Map each arm's name, and the CSV cell that `live choose` prints for it, to the name."""
    return {name: name for name in agent.names} | {escape_cell(name): name for name in agent.names}


def _record_log(agent: LiveAgent, path: Path, events: np.ndarray, allow_repeat: bool) -> None:
    """Identify a log by its bytes, and a long one also by its events, which survive re-export."""
    contents = [path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")]
    if len(events) >= _MIN_DISTINCTIVE_EVENTS:
        contents.append(events.astype("<f8").tobytes())
    if not allow_repeat and any(starts_with_any(each, agent.applied_logs) for each in contents):
        raise InputError(
            "begins with the rows of a log that was already counted; give only the new rows, "
            "or add --repeat if they really are new",
            str(path),
        )
    agent.applied_logs += map(compute_digest, contents)
