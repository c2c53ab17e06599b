"""Double Q-learning: one table selects the greedy action, and the other evaluates it."""

import math
from typing import Annotated, Any

import numpy as np

from tameshi.engine.jit.lanes import Record, at
from tameshi.engine.rng.streams import next_uint64, scale_to_range
from tameshi.mdp.actions import Actions
from tameshi.mdp.control import Control
from tameshi.mdp.learner import AgentState, Step


class DoubleQLearning(Control):
    """Moves Q₁(S, A) towards R + γ Q₂(S′, argmax Q₁(S′, ·)), or with probability 1/2 the reverse.

    It acts on their mean, and reports it. Source: Sutton and Barto (2018), section 6.7.
    """

    kind = "double-q-learning"

    class Cell(Control.Cell):
        """The two tables are two lanes of each field."""

        q: Annotated[float, (np.float64, 2)]
        update_count: Annotated[float, (np.float64, 2)]

    def initialize_table(self, table: Record) -> None:
        table["value"] = table["q"] = self.initial

    def estimate_step_nanoseconds(self) -> float:
        return 25

    def learn(self, agent: AgentState[Cell], step: Step) -> None:
        random_bits = next_uint64(agent.run.learner_stream)
        lane = int(random_bits >> np.uint64(63))
        greedy_pair = _choose_greedy_pair(agent, step.next_state, lane, np.uint32(random_bits))
        target = step.reward + step.discount * at(agent.table[greedy_pair], 1 - lane).q
        cell = at(agent.table[step.pair], lane)
        cell.visits += 1
        cell.update_count += 1
        cell.q += self.get_step_size(agent, cell.update_count) * (target - cell.q)
        self.set_estimate(agent, step.pair, (cell.q + at(cell, 1 - lane).q) / 2)


def _choose_greedy_pair(agent: AgentState, state: int, lane: int, random_bits: Any) -> int:
    """A legal pair with the maximum value in one of the tables. Ties are broken uniformly."""
    first, count = Actions.get_first_row(agent, state), Actions.get_count(agent, state)
    max_q, tie_count = -math.inf, 0
    for row in range(first, first + count):
        q = at(agent.table[Actions.get_pair(agent, row)], lane).q
        tie_count = 1 if q > max_q else tie_count + (q == max_q)
        max_q = max(q, max_q)
    chosen, ties_to_skip = first, int(scale_to_range(random_bits, tie_count))
    for row in range(first, first + count - 1):
        ties_to_skip -= at(agent.table[Actions.get_pair(agent, row)], lane).q == max_q
        chosen += ties_to_skip >= 0
    return Actions.get_pair(agent, chosen)
