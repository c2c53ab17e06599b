"""Q-learning: off-policy temporal-difference control."""

from tameshi.mdp.control import Control
from tameshi.mdp.learner import AgentState, Step


class QLearning(Control):
    """Moves Q(S, A) towards R + γ max Q(S′, ·).

    Source: Sutton and Barto (2018), section 6.5.
    """

    kind = "q-learning"

    def learn(self, agent: AgentState, step: Step) -> None:
        target = step.reward + step.discount * self.get_max_q(agent, step.next_state)
        self.update_estimate(agent, step.pair, target)
