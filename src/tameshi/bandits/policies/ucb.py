"""Upper confidence bounds: optimism in the face of uncertainty."""

import math
from typing import Annotated, Any

from pydantic import Field

from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import ValueBased
from tameshi.bandits.policy_state import ArmState, RunState, field
from tameshi.bandits.traits import SubGaussian
from tameshi.core.values import Number
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import float32, log, maximum


class UCB1(ValueBased, HighestScore):
    """Tries every arm once, then pulls the highest mean + sqrt(α ln t / n).

    Source: Auer, Cesa-Bianchi and Fischer (2002), Finite-time Analysis of the Multiarmed Bandit
    Problem, where α = 2.
    """

    alpha: Annotated[Number, Field(ge=0)] = Field(
        default=2.0, description="α; higher explores more"
    )

    class Arm(ArmState):
        mean: float
        width: float

    class Run(RunState):
        scale: float = field(lifetime="step")

    score_is = "bound"
    first_tries = 1
    counts_only = True
    search_ranges = {"alpha": (0.001, 10)}

    def on_step(self, run: Run) -> None:
        run.scale = math.sqrt(self.alpha * math.log(max(run.step, 1)))

    def score(self, arm: Arm, run: Run) -> Any:
        return arm.mean + run.scale * arm.width

    def refresh(self, arm: Arm, run: Run) -> None:
        arm.mean = arm.estimate
        arm.width = float32(1) / math.sqrt(float32(arm.pulls))


class MOSS(SubGaussian, HighestScore):
    """Tries every arm once, then pulls the highest mean + 2σ sqrt(ln⁺(steps / (K n)) / n).

    Source: Audibert and Bubeck (2009), Minimax Policies for Adversarial and Stochastic Bandits.
    """

    class Arm(ArmState):
        index: float

    score_is = "bound"
    first_tries = 1
    counts_only = True

    def requires_horizon(self) -> bool:
        return True

    def score(self, arm: Arm, run: Record) -> Any:
        return arm.index

    def refresh(self: Any, arm: Arm, run: Record) -> None:
        log_term = log(float32(maximum(self.steps / (self.arms * arm.pulls), 1.0)))
        arm.index = arm.estimate + 2 * self.sigma * math.sqrt(log_term / arm.pulls)
