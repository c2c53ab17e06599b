"""SARSA: on-policy temporal-difference control."""

from tameshi.mdp.control import Control
from tameshi.mdp.learner import AgentState, AnyAgentState, Int32, Step


class Sarsa(Control):
    """Moves Q(S, A) towards R + γ Q(S′, A′), where A′ is the action that it takes next.

    Source: Sutton and Barto (2018), section 6.4.
    """

    on_policy = True

    class Run(Control.Run):
        next_pair: Int32

    def get_next_pair(self, agent: AgentState[Control.Cell, Run]) -> int:
        run = agent.run
        return int(run.next_pair) if run.step else self.choose_pair(agent, run.state)

    def learn(self, agent: AnyAgentState, step: Step) -> None:
        target = step.reward + step.discount * self.sample_next_q(agent, step)
        self.update_estimate(agent, step.pair, target)

    def sample_next_q(self, agent: AgentState[Control.Cell, Run], step: Step) -> float:
        """Choose A′, which the next step executes, and return Q(S′, A′)."""
        agent.run.next_pair = self.choose_pair(agent, step.next_state)
        return float(agent.table[agent.run.next_pair].value)


class ExpectedSarsa(Control):
    """Moves Q(S, A) towards R + γ Σ π(a | S′) Q(S′, a).

    Source: Sutton and Barto (2018), section 6.6.
    """

    on_policy = True

    def learn(self, agent: AgentState, step: Step) -> None:
        next_value = self.get_expected_value(agent, step.next_state)
        self.update_estimate(agent, step.pair, step.reward + step.discount * next_value)
