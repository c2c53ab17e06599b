"""Cache each state's maximum Q, so that most steps need no search over the actions.

`agent.maxima[state]` holds that `value`, the `tie_count` of pairs that attain it, the first of them
in `argmax`, and an upper bound on the others in `runner_up`. It covers all actions, so a state with
an action mask is searched instead.
"""

import math
from typing import Any

import numpy as np

from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import maximum, where
from tameshi.engine.rng.streams import scale_to_range
from tameshi.mdp.actions import Actions
from tameshi.mdp.learner import AgentState
from tameshi.mdp.model import Spaces

MAXIMA_FIELDS = {"value": float, "runner_up": float, "tie_count": np.int32, "argmax": np.int32}


def initialize_maxima(maxima: Record, q: Any, spaces: Spaces) -> None:
    """`q` is shaped [run, pair]."""
    offsets, pairs = spaces.pair_offsets[:-1], np.arange(q.shape[1])
    if (q == q[0, 0]).all():  # the usual case, which is much faster
        maxima["value"], maxima["runner_up"], maxima["argmax"] = q[0, 0], -math.inf, offsets
        maxima["tie_count"] = np.diff(spaces.pair_offsets)
        return
    maxima["value"] = np.maximum.reduceat(q, offsets, axis=1)
    is_max = q == maxima["value"][:, spaces.pair_state]
    maxima["runner_up"] = np.maximum.reduceat(np.where(is_max, -math.inf, q), offsets, axis=1)
    maxima["tie_count"] = np.add.reduceat(is_max, offsets, axis=1, dtype=int)
    maxima["argmax"] = np.minimum.reduceat(np.where(is_max, pairs, len(pairs)), offsets, axis=1)


def get_legal_max_q(agent: AgentState, state: int) -> float:
    """The maximum Q over the actions that are legal now."""
    if Actions.is_masked(agent, state):
        return _search_max_q(agent, state)
    return float(agent.maxima[state].value)


def get_reported_max_q(agent: AgentState, state: int) -> float:
    """The maximum Q over the actions that were legal at any visit."""
    if not Actions.is_masked(agent, state):
        return float(agent.maxima[state].value)
    span, max_q = agent.states[state], -math.inf
    for pair in range(span.first, span.first + span.count):
        if Actions.was_ever_legal(agent, pair):
            max_q = maximum(agent.table[pair].value, max_q)
    return max_q


def _search_max_q(agent: AgentState, state: int) -> float:
    first, max_q = Actions.get_first_row(agent, state), -math.inf
    for row in range(first, first + Actions.get_count(agent, state)):
        max_q = maximum(agent.table[Actions.get_pair(agent, row)].value, max_q)
    return max_q


def _search_greedy_pair(agent: AgentState, state: int, random_bits: Any) -> int:
    first, count = Actions.get_first_row(agent, state), Actions.get_count(agent, state)
    max_q, tie_count = _search_max_q(agent, state), 0
    for row in range(first, first + count):
        tie_count += agent.table[Actions.get_pair(agent, row)].value == max_q
    chosen, ties_to_skip = first, int(scale_to_range(random_bits, tie_count))
    for row in range(first, first + count - 1):
        ties_to_skip -= agent.table[Actions.get_pair(agent, row)].value == max_q
        chosen += ties_to_skip >= 0
    return Actions.get_pair(agent, chosen)


def choose_greedy_pair(agent: AgentState, state: int, random_bits: Any) -> int:
    """A legal pair with the maximum Q. Ties are broken uniformly."""
    if Actions.is_masked(agent, state):
        return _search_greedy_pair(agent, state, random_bits)
    cached = agent.maxima[state]
    if cached.tie_count == 1:
        return int(cached.argmax)
    span = agent.states[state]
    chosen, ties_to_skip = span.first, int(scale_to_range(random_bits, cached.tie_count))
    for pair in range(span.first, span.first + span.count - 1):
        ties_to_skip -= agent.table[pair].value == cached.value
        chosen += ties_to_skip >= 0
    return int(chosen)


def set_q(agent: AgentState, pair: int, new_q: float) -> None:
    state = agent.pairs[pair].state
    cached, old_q = agent.maxima[state], agent.table[pair].value
    agent.table[pair].value = new_q
    if old_q != cached.value:
        if new_q < cached.value:
            cached.runner_up = maximum(new_q, cached.runner_up)
            return
    elif cached.tie_count == 1:
        if new_q > cached.runner_up:
            cached.value = new_q
            return
    elif new_q == old_q:
        return
    _recompute_maximum(agent, state)


def _recompute_maximum(agent: AgentState, state: int) -> None:
    span, cached = agent.states[state], agent.maxima[state]
    max_q = runner_up = -math.inf
    tie_count, argmax = 0, int(span.first)
    for pair in range(span.first, span.first + span.count):
        q = agent.table[pair].value
        runner_up = maximum(where(q < max_q, q, max_q), runner_up)
        tie_count = where(q > max_q, 0, tie_count)
        argmax = where(q > max_q, pair, argmax)
        tie_count += q >= max_q
        max_q = maximum(q, max_q)
    cached.value, cached.runner_up = max_q, runner_up
    cached.tie_count, cached.argmax = tie_count, argmax
