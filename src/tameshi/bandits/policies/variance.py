"""Upper confidence bounds that narrow for an arm whose rewards vary little."""

import math
from typing import Any

from pydantic import Field

from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy_state import ArmState, RunState, field
from tameshi.bandits.traits import Bounded, NonNegative, rescale_reward
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import maximum, minimum


class _WithVariance(Bounded, HighestScore):
    class Arm(ArmState):
        mean: float
        variance: float
        square_sum: float = field(key="squares")
        inverse_pulls: float = field(key="per_pull")

    score_is = "bound"
    first_tries = 1
    counts_only = True
    cost_per_arm = 0.5

    def on_reward(self, arm: Arm, run: Record, reward: float) -> None:
        arm.square_sum += rescale_reward(self, reward) ** 2
        arm.variance = maximum(
            arm.square_sum / arm.seen - rescale_reward(self, arm.estimate) ** 2, 0.0
        )

    def refresh(self, arm: Arm, run: Record) -> None:
        arm.mean, arm.inverse_pulls = rescale_reward(self, arm.estimate), 1 / arm.pulls


class UCBTuned(_WithVariance):
    """Pulls the highest mean + sqrt(min(¼, variance + sqrt(2 ln t / n)) ln t / n).

    Source: Auer, Cesa-Bianchi and Fischer (2002), Finite-time Analysis of the Multiarmed Bandit
    Problem, section 4.
    """

    class Run(RunState):
        log_t: float = field(lifetime="step")

    kind = "ucb-tuned"

    def on_step(self, run: Run) -> None:
        run.log_t = math.log(max(run.step, 1))

    def score(self, arm: _WithVariance.Arm, run: Run) -> Any:
        ratio = run.log_t * arm.inverse_pulls
        variance = minimum(0.25, arm.variance + math.sqrt(ratio + ratio))
        return arm.mean + math.sqrt(variance * ratio)


class UCBV(_WithVariance):
    """Pulls the highest mean + sqrt(2 variance ζ ln t / n) + 3 c ζ ln t / n.

    Source: Audibert, Munos and Szepesvári (2009), Exploration-exploitation Tradeoff Using Variance
    Estimates in Multi-armed Bandits.
    """

    class Run(RunState):
        variance_factor: float = field(lifetime="step", key="doubled")
        range_factor: float = field(lifetime="step", key="tripled")

    kind = "ucb-v"

    zeta: NonNegative = Field(default=1.2, description="ζ; higher explores more")
    c: NonNegative = Field(default=1.0, description="the weight of the last term")

    search_ranges = {"zeta": (0.01, 10), "c": (0.01, 10)}

    def on_step(self, run: Run) -> None:
        log_term = self.zeta * math.log(max(run.step, 1))
        run.variance_factor, run.range_factor = 2 * log_term, 3 * self.c * log_term

    def score(self, arm: _WithVariance.Arm, run: Run) -> Any:
        width = math.sqrt(run.variance_factor * arm.variance * arm.inverse_pulls)
        return arm.mean + width + run.range_factor * arm.inverse_pulls
