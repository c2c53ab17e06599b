"""The gradient bandit, which learns preferences and not values."""

from typing import Any

from pydantic import Field

from tameshi.bandits.policy_state import field
from tameshi.bandits.proportional import InProportion
from tameshi.bandits.traits import Positive, WithArmReduction
from tameshi.engine.exploration import compute_boltzmann_weight
from tameshi.engine.jit.vector_math import where


class Gradient(WithArmReduction, InProportion):
    """Pulls in proportion to exp(H), and moves each H by α (R - mean reward) (pulled? - π).

    The mean is of the earlier rewards, and at the first step it is R. Source: Sutton and Barto
    (2018), Reinforcement Learning: An Introduction, section 2.8.
    """

    step_size: Positive = Field(default=0.1, description="α")
    baseline: bool = Field(default=True, description="whether the mean reward so far is subtracted")

    class Arm(InProportion.Arm):
        h: float

    class Run(InProportion.Run):
        pending_decrease: float = field(key="push")
        reward_count: float = field(key="rewards")
        reward_sum: float

    search_ranges = {"step_size": (0.001, 10)}
    needs_double_precision = True
    cost_per_arm = 1

    def constants(self) -> dict[str, Any]:
        return super().constants() | {"alpha": self.step_size, "step_size": 0.0}

    def reduce_arm(self, arm: Arm, run: Run) -> None:
        arm.h -= run.pending_decrease * arm.weight

    def end_reduction(self, run: Run) -> None:
        run.pending_decrease = 0

    def preference(self, arm: Arm) -> Any:
        return arm.h

    def weight(self, arm: Arm, run: Run) -> Any:
        return compute_boltzmann_weight(arm.h - run.top, 1.0)

    def changes_every_step(self) -> bool:
        return True

    def on_reward(self: Any, arm: Arm, run: Run, reward: float) -> None:
        mean_reward = where(run.reward_count == 0, reward, run.reward_sum / run.reward_count)
        increment = self.alpha * (reward - self.baseline * mean_reward)
        arm.h += increment
        run.pending_decrease += increment / run.total_weight  # subtracted from every H, times π
        run.reward_count += 1
        run.reward_sum += reward
