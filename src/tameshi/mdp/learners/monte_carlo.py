"""Monte Carlo methods: at the end of an episode, learn from the observed returns."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from tameshi.core.errors import InputError
from tameshi.mdp.control import Control
from tameshi.mdp.learner import (
    STEP_SIZE_DESCRIPTION,
    AgentState,
    Capacity,
    Int32,
    Learner,
    Step,
    StepSize,
)
from tameshi.mdp.prediction import Prediction

_MAX_EPISODE_LENGTH = 10**8  # a whole episode is kept in memory


class _MonteCarloLearner(Learner):
    step_size: StepSize = Field(default="1/n", description=STEP_SIZE_DESCRIPTION)
    visits: Literal["first", "every"] = Field(
        default="first", description="which visits within an episode count"
    )

    if TYPE_CHECKING:
        is_every_visit: ClassVar[bool]

    class Cell(Learner.Cell):
        last_episode: int  # of its latest visit, counting from 1

    class BufferItem(Learner.BufferItem):
        cell_index: Int32
        is_counted: Int32
        reward: float

    def get_buffer_size(self, capacity: Capacity) -> int:
        if capacity.episode_length > _MAX_EPISODE_LENGTH:
            message = f"should be at most {_MAX_EPISODE_LENGTH:,} for {self.kind}"
            raise InputError(message, "problem.max_steps")
        return capacity.episode_length

    def get_constants(self) -> dict[str, Any]:
        return super().get_constants() | {"is_every_visit": self.visits == "every"}

    def learn(self, agent: AgentState[Cell, Learner.Run, BufferItem], step: Step) -> None:
        run, index = agent.run, self.get_cell_index(step)
        item, cell = agent.buffer[run.step], agent.table[index]
        item.cell_index, item.reward = index, step.reward
        item.is_counted = self.is_every_visit or cell.last_episode <= run.episode
        cell.last_episode = run.episode + 1
        if step.is_last:
            # A truncated episode bootstraps from its last state.
            g = self.get_expected_value(agent, step.next_state) if step.discount else 0.0
            for time in range(run.step, -1, -1):
                item = agent.buffer[time]
                g = item.reward + self.discount * g
                if item.is_counted:
                    self.update_estimate(agent, item.cell_index, g)


class MonteCarlo(_MonteCarloLearner, Prediction):
    """Moves V(S) towards the return G that followed S.

    Source: Sutton and Barto (2018), section 5.1.
    """


class MonteCarloControl(_MonteCarloLearner, Control):
    """Moves Q(S, A) towards the return G that followed A in S.

    Source: Sutton and Barto (2018), section 5.4.
    """

    on_policy = True
