"""Eligibility traces: each step's TD error δ also updates the recently visited cells."""

from pydantic import Field

from tameshi.core.values import Probability
from tameshi.mdp.learner import AgentState, AnyAgentState, Capacity, Int32, Learner, Step
from tameshi.mdp.learners.sarsa import Sarsa
from tameshi.mdp.prediction import Prediction

_MIN_TRACE = 1e-9  # a smaller trace is dropped, so that a step need not visit every cell


class _TraceLearner(Learner):
    trace_decay: Probability = Field(
        default=0.9, description="λ: 0 is one step, and 1 is Monte Carlo"
    )
    replacing: bool = Field(
        default=False, description="whether a visit sets its trace to 1, or else adds 1 to it"
    )

    class Cell(Learner.Cell):
        trace: float
        alpha: float

    class Run(Sarsa.Run):
        trace_count: Int32

    class BufferItem(Learner.BufferItem):
        cell_index: Int32  # of a cell with a nonzero trace

    def get_buffer_size(self, capacity: Capacity) -> int:
        return capacity.cell_count

    def estimate_step_nanoseconds(self) -> float:
        return 100

    def update_along_traces(
        self, agent: AgentState[Cell, Run, BufferItem], step: Step, target: float
    ) -> None:
        run, visited = agent.run, self.get_cell_index(step)
        cell = agent.table[visited]
        delta = target - cell.value
        if cell.trace == 0:
            agent.buffer[run.trace_count].cell_index = visited
            run.trace_count += 1
        cell.trace = 1 if self.replacing else cell.trace + 1
        cell.visits += 1
        cell.alpha = self.get_step_size(agent, cell.visits)

        decay = 0 if step.is_last else self.discount * self.trace_decay
        kept_count = 0
        for position in range(run.trace_count):
            index = agent.buffer[position].cell_index
            cell = agent.table[index]
            self.set_estimate(agent, index, cell.value + cell.alpha * delta * cell.trace)
            cell.trace *= decay
            if cell.trace < _MIN_TRACE:
                cell.trace = 0
            else:
                agent.buffer[kept_count].cell_index = index
                kept_count += 1
        run.trace_count = kept_count


class TDLambda(_TraceLearner, Prediction):
    """TD(λ): δ = R + γ V(S′) - V(S) moves each V(s) by α δ z(s), and then each z decays by γ λ.

    Source: Sutton and Barto (2018), section 12.2.
    """

    kind = "td-lambda"

    def learn(self, agent: AnyAgentState, step: Step) -> None:
        target = step.reward + step.discount * agent.table[step.next_state].value
        self.update_along_traces(agent, step, target)


class SarsaLambda(_TraceLearner, Sarsa):
    """SARSA(λ): δ = R + γ Q(S′, A′) - Q(S, A) moves each Q by α δ z, and each z decays by γ λ.

    Source: Sutton and Barto (2018), section 12.7.
    """

    def learn(self, agent: AnyAgentState, step: Step) -> None:
        target = step.reward + step.discount * self.sample_next_q(agent, step)
        self.update_along_traces(agent, step, target)
