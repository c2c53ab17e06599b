"""Temporal-difference prediction."""

from typing import Annotated

from pydantic import Field

from tameshi.core.values import Integer
from tameshi.mdp.learner import AgentState, Capacity, Int32, Step
from tameshi.mdp.prediction import Prediction

_RING_SIZE = 1024  # the latest steps are kept; a power of two makes `%` cheap


class TD(Prediction):
    """TD(0), the bootstrap update: moves V(S) towards R + γ V(S′).

    Source: Sutton and Barto (2018), section 6.1.
    """

    def learn(self, agent: AgentState, step: Step) -> None:
        target = step.reward + step.discount * agent.table[step.next_state].value
        self.update_estimate(agent, step.state, target)


class NStepTD(Prediction):
    """Moves V(S) towards the next n rewards, discounted, plus γⁿ V of the state then reached.

    Source: Sutton and Barto (2018), section 7.1.
    """

    kind = "n-step-td"

    n: Annotated[Integer, Field(ge=1, le=1000)] = Field(
        default=4, description="the number of rewards before bootstrapping"
    )

    class BufferItem(Prediction.BufferItem):
        state: Int32
        reward: float

    def get_buffer_size(self, capacity: Capacity) -> int:
        return _RING_SIZE

    def estimate_step_nanoseconds(self) -> float:
        return 15 + self.n

    def learn(
        self, agent: AgentState[Prediction.Cell, Prediction.Run, BufferItem], step: Step
    ) -> None:
        t = agent.run.step
        item = agent.buffer[t % _RING_SIZE]
        item.state, item.reward = step.state, step.reward
        oldest = t + 1 - self.n
        for tau in range(max(oldest, 0), t + 1 if step.is_last else oldest + 1):
            g = step.reward + step.discount * agent.table[step.next_state].value
            for time in range(t - 1, tau - 1, -1):
                g = agent.buffer[time % _RING_SIZE].reward + self.discount * g
            self.update_estimate(agent, agent.buffer[tau % _RING_SIZE].state, g)
