"""Build and validate an MDP's tabular model by breadth-first search from its start states."""

from array import array
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tameshi.core.errors import InputError
from tameshi.core.escaping import escape_controls
from tameshi.core.values import MAX_MAGNITUDE
from tameshi.mdp.model import FloatArray, Model

if TYPE_CHECKING:
    from tameshi.mdp.problem import MDP

MAX_STATES = 10**6
MAX_OUTCOMES = 10**7
PROBABILITY_TOLERANCE = 1e-6  # how far from 1 a distribution may sum


def format_label(value: Any) -> str:
    """The label of a state or an action.

    >>> format_label((3, "hearts"))
    '3,hearts'
    """
    if hasattr(value, "_asdict"):
        return ",".join(f"{name}={format_label(part)}" for name, part in value._asdict().items())
    if isinstance(value, tuple):
        return ",".join(map(format_label, value))
    return escape_controls(str(value))


def enumerate_model(mdp: MDP) -> Model:
    starts = mdp.starts()
    search = _Search(mdp, list(dict.fromkeys([*mdp.get_declared_states(), *starts])))
    states, indices = search.states, search.indices
    if mdp.sorts_states:
        with suppress(TypeError):
            states = sorted(states)
    terminals = [state for state, index in indices.items() if index not in search.non_terminal]
    final_indices = np.argsort([indices[state] for state in (*states, *terminals)])

    columns = {name: np.asarray(column) for name, column in search.columns.items()}
    sources, actions = final_indices[columns["state"]], columns["action"]
    pair = pd.factorize(sources * len(search.actions) + actions)[0]
    order = np.lexsort((pair, sources))
    is_first = np.diff(pair[order], prepend=-1) != 0
    start = np.zeros(len(states))
    start[final_indices[[indices[state] for state in starts]]] = list(starts.values())
    model = Model(
        states=_require_unique([mdp.format_state(state) for state in states], "states"),
        terminal_states=[mdp.format_state(state) for state in terminals],
        actions=_require_unique([format_label(action) for action in search.actions], "actions"),
        pair_state=sources[order][is_first],
        pair_action=actions[order][is_first],
        grid_map=mdp.get_grid_map(states),
        start=start,
        pair=is_first.cumsum() - 1,
        probability=columns["probability"][order],
        next=final_indices[columns["next"][order]],
        reward=columns["reward"][order],
        done=columns["done"][order].astype(bool),
    )
    _validate_and_normalize(model)
    return model


class _Search:
    """Every outcome of every state, in typed arrays. States are indexed in order of discovery."""

    def __init__(self, mdp: MDP, roots: list[Any]) -> None:
        self.states, self.non_terminal = roots, set(range(len(roots)))
        self.indices = {state: index for index, state in enumerate(roots)}
        self.actions: dict[Any, int] = {}
        codes = {"state": "q", "action": "q", "next": "q", "probability": "d", "reward": "d"}
        self.columns: dict[str, Any] = {name: array(code) for name, code in codes.items()}
        self.columns["done"] = array("b")
        for state in self.states:  # the list grows during the loop
            try:
                self._expand_state(state, mdp.outcomes(state))
            except (TypeError, OverflowError) as error:
                raise InputError(
                    f"an outcome of state {format_label(state)!r} cannot be used ({error}); give "
                    "states as strings, numbers or tuples, and probabilities and rewards as numbers"
                ) from None

    def _expand_state(self, state: Any, outcomes: Any) -> None:
        sources, actions, targets, probabilities, rewards, dones = self.columns.values()
        indices, action_indices, non_terminal = self.indices, self.actions, self.non_terminal
        previous_count = len(sources)
        for action, next_state, probability, reward, done in islice(outcomes, MAX_OUTCOMES + 1):
            if probability == 0:
                next_state = state  # an impossible outcome must not add a state
            index = indices.setdefault(next_state, len(indices))
            if not (done or index in non_terminal):
                non_terminal.add(index)
                self.states.append(next_state)
            actions.append(action_indices.setdefault(action, len(action_indices)))
            targets.append(index)
            probabilities.append(probability)
            rewards.append(reward)
            dones.append(1 if done else 0)
        sources.extend([indices[state]] * (len(targets) - previous_count))
        if len(sources) > MAX_OUTCOMES or len(self.states) > MAX_STATES:
            raise InputError(
                f"has over {MAX_STATES:,} states or {MAX_OUTCOMES:,} outcomes (enumeration stopped "
                f"at state {format_label(state)!r}); make it smaller, or add terminal outcomes"
            )
        if len(sources) == previous_count:
            raise InputError(
                f"state {format_label(state)!r} has no outcomes; add some, "
                "or mark the outcomes that lead to it as done"
            )


def _require_unique(labels: list[str], noun: str) -> list[str]:
    if len(set(labels)) < len(labels):
        duplicate = Counter(labels).most_common(1)[0][0]
        raise InputError(f"two different {noun} have the label {duplicate!r}; rename one")
    return labels


def _validate_and_normalize(model: Model) -> None:
    """Check the probabilities and rewards, and scale each distribution to sum to 1."""
    ranges = {
        "probability": (0, 1 + PROBABILITY_TOLERANCE),
        "reward": (-MAX_MAGNITUDE, MAX_MAGNITUDE),
    }
    for name, (low, high) in ranges.items():
        values: FloatArray = getattr(model, name)
        for row in np.flatnonzero(~((low <= values) & (values <= high)))[:1]:
            raise InputError(
                f"{model.format_pair(model.pair[row])}: {name} should be from {low:.0g} to "
                f"{high:.0g} (got {values[row]})"
            )
    totals = np.bincount(model.pair, model.probability)
    for pair in np.flatnonzero(abs(totals - 1) > PROBABILITY_TOLERANCE)[:1]:
        raise InputError(
            f"{model.format_pair(pair)}: probabilities sum to {totals[pair]:.9g}; "
            "make them sum to 1"
        )
    if not ((model.start >= 0).all() and abs(model.start.sum() - 1) <= PROBABILITY_TOLERANCE):
        raise InputError(
            f"should be probabilities that sum to 1 (they sum to {model.start.sum():.9g})", "start"
        )
    model.probability[:] /= totals[model.pair]
    model.start[:] /= model.start.sum()
