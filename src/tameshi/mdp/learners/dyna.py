"""Dyna-Q: between real steps, learn from a model of the observed transitions.

The model counts each pair's outcomes, in a linked list in the buffer. The textbook keeps only the
latest outcome, which is equivalent for deterministic transitions, and biased otherwise.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from tameshi.core.sweeps import Sweepable
from tameshi.core.values import Integer
from tameshi.engine.rng.streams import next_double, next_uint64, scale_to_range
from tameshi.mdp.control import Control
from tameshi.mdp.learner import AgentState, Capacity, Int32, Step

type _DynaState = AgentState[DynaQ.Cell, DynaQ.Run, DynaQ.BufferItem]


class _PlanningOptions(Sweepable):
    """A base class, so that its parameter follows the common ones in positional order."""

    uniform_pairs: bool = Field(
        default=False, description="whether all tried pairs are equally likely to be replayed"
    )


class DynaQ(Control, _PlanningOptions):
    """Q-learning that also makes planning updates after each step, from a learned model.

    It replays a random visited state, and a random action taken there. The book assumes that
    transitions are deterministic; where they are not, it samples from the outcomes observed so far.
    Source: Sutton and Barto (2018), section 8.2.
    """

    planning: Annotated[Integer, Field(ge=0, le=10_000)] = Field(
        default=10, description="the number of planning updates after each step"
    )

    class Cell(Control.Cell):
        """The `nth_*` columns are lists, and are unrelated to the pair of their row."""

        sample_count: float
        first_outcome: Int32  # the head of its linked list
        nth_pair: Int32  # the tried pairs
        nth_state: Int32  # the visited states
        nth_action: Int32  # in each state's own rows: its tried pairs
        action_count: Int32  # in each state's first row: the length of that list

    class Run(Control.Run):
        pair_count: Int32
        outcome_count: Int32
        state_count: Int32

    class BufferItem(Control.BufferItem):
        """One outcome of a pair."""

        sample_count: float
        reward: float  # the mean
        discount: float
        next_state: Int32
        next_outcome: Int32  # 0 ends the list

    def get_buffer_size(self, capacity: Capacity) -> int:
        return 1 + capacity.outcome_count

    def estimate_step_nanoseconds(self) -> float:
        return 10 * (1 + self.planning)

    def learn(self, agent: _DynaState, step: Step) -> None:
        target = step.reward + step.discount * self.get_max_q(agent, step.next_state)
        self.update_estimate(agent, step.pair, target)
        _update_model(agent, step, self.buffer_size)
        for _ in range(self.planning):
            pair = _sample_pair(agent, self.uniform_pairs)
            outcome = _sample_outcome(agent, pair)
            max_q = self.get_max_q(agent, outcome.next_state)
            self.update_estimate(agent, pair, outcome.reward + outcome.discount * max_q)


def _sample_pair(agent: _DynaState, uniform_pairs: bool) -> int:
    run, cells, random_bits = agent.run, agent.table, next_uint64(agent.run.learner_stream)
    if uniform_pairs:
        return int(cells[scale_to_range(np.uint32(random_bits), run.pair_count)].nth_pair)
    state = cells[scale_to_range(np.uint32(random_bits), run.state_count)].nth_state
    first = agent.states[state].first
    offset = scale_to_range(np.uint32(random_bits >> np.uint64(32)), cells[first].action_count)
    return int(cells[first + offset].nth_action)


def _register_pair(agent: _DynaState, step: Step) -> None:
    run, cells, first = agent.run, agent.table, agent.states[step.state].first
    cells[run.pair_count].nth_pair = step.pair
    run.pair_count += 1
    if cells[first].action_count == 0:
        cells[run.state_count].nth_state = step.state
        run.state_count += 1
    cells[first + cells[first].action_count].nth_action = step.pair
    cells[first].action_count += 1


def _update_model(agent: _DynaState, step: Step, buffer_size: int) -> None:
    run, cell = agent.run, agent.table[step.pair]
    index = cell.first_outcome
    while index and not _is_same_outcome(agent.buffer[index], step):
        index = agent.buffer[index].next_outcome
    if not index:
        if run.outcome_count + 1 == buffer_size:
            return
        run.outcome_count = index = run.outcome_count + 1
        outcome = agent.buffer[index]
        outcome.sample_count, outcome.reward = 0, 0
        outcome.next_state, outcome.discount = step.next_state, step.discount
        outcome.next_outcome, cell.first_outcome = cell.first_outcome, index
    if cell.sample_count == 0:
        _register_pair(agent, step)
    outcome = agent.buffer[index]
    cell.sample_count += 1
    outcome.sample_count += 1
    outcome.reward += (step.reward - outcome.reward) / outcome.sample_count


def _is_same_outcome(outcome: DynaQ.BufferItem, step: Step) -> bool:
    return bool(outcome.next_state == step.next_state and outcome.discount == step.discount)


def _sample_outcome(agent: _DynaState, pair: int) -> DynaQ.BufferItem:
    """Sample one of the pair's outcomes, in proportion to its count."""
    outcome = agent.buffer[agent.table[pair].first_outcome]
    if outcome.next_outcome:
        remaining = next_double(agent.run.learner_stream) * agent.table[pair].sample_count
        while remaining >= outcome.sample_count and outcome.next_outcome:
            remaining -= outcome.sample_count
            outcome = agent.buffer[outcome.next_outcome]
    return outcome
