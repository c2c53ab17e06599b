"""Adversarial policies. They use importance-weighted estimates of the rewards."""

import math
from typing import Annotated, Any

from pydantic import Field

from tameshi.bandits.policy_state import field
from tameshi.bandits.problem import Problem
from tameshi.bandits.proportional import InProportion
from tameshi.bandits.traits import Bounded, Positive, WithArmReduction, rescale_reward
from tameshi.core.values import Number
from tameshi.engine.exploration import compute_boltzmann_weight
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import minimum


class _ExponentialWeights(Bounded, InProportion):
    class Arm(InProportion.Arm):
        log_weight: float

    class Run(InProportion.Run):
        probability: float = field(lifetime="pull")

    needs_double_precision = True

    def preference(self, arm: Arm) -> Any:
        return arm.log_weight

    def weight(self, arm: Arm, run: Run) -> Any:
        return compute_boltzmann_weight(arm.log_weight - run.top, 1.0)


class Exp3(_ExponentialWeights):
    """Pulls with p = (1 - γ) w / Σ w + γ / K, and multiplies that w by exp(γ R / (K p)).

    Source: Auer, Cesa-Bianchi, Freund and Schapire (2002), The Nonstochastic Multiarmed Bandit
    Problem.
    """

    gamma: Annotated[Number, Field(gt=0, le=1)] | None = Field(
        default=None, description="γ, the uniform share; by default sqrt(K ln K / ((e - 1) steps))"
    )

    search_ranges = {"gamma": (0.001, 1)}

    def requires_horizon(self) -> bool:
        return self.gamma is None

    def derived(self, problem: Problem, steps: int) -> dict[str, Any]:
        arms = problem.arm_count
        default = min(math.sqrt(arms * math.log(arms) / ((math.e - 1) * steps)), 1.0)
        return super().derived(problem, steps) | {"gamma": self.gamma or default}

    def exploration(self: Any, step: int) -> float:
        return float(self.gamma)

    def on_pull(self: Any, arm: Record, run: Record) -> None:
        run.probability = (1 - self.gamma) * arm.weight / run.total_weight + self.gamma / self.arms

    def on_reward(self: Any, arm: Record, run: Record, reward: float) -> None:
        arm.log_weight += self.gamma / self.arms * rescale_reward(self, reward) / run.probability
        arm.weight = self.weight(arm, run)


class Exp3IX(_ExponentialWeights):
    """Pulls with p = w / Σ w, and multiplies that w by exp(-η (1 - R) / (p + η / 2)).

    Source: Neu (2015), Explore No More: Improved High-probability Regret Bounds for Non-stochastic
    Bandits.
    """

    kind = "exp3-ix"

    eta: Positive | None = Field(default=None, description="η; by default sqrt(2 ln K / (K steps))")

    search_ranges = {"eta": (0.0001, 1)}

    def requires_horizon(self) -> bool:
        return self.eta is None

    def derived(self, problem: Problem, steps: int) -> dict[str, Any]:
        default = math.sqrt(2 * math.log(problem.arm_count) / (problem.arm_count * steps))
        return super().derived(problem, steps) | {"eta": self.eta or default}

    def on_pull(self, arm: Record, run: Record) -> None:
        run.probability = arm.weight / run.total_weight

    def on_reward(self: Any, arm: Record, run: Record, reward: float) -> None:
        arm.log_weight -= (
            self.eta * (1 - rescale_reward(self, reward)) / (run.probability + self.eta / 2)
        )
        arm.weight = self.weight(arm, run)


class TsallisINF(Bounded, WithArmReduction, InProportion):
    """Pulls with p = t / (L - x)², where L sums an arm's (1 - R) / p, and x makes the p sum to 1.

    That is η = 2 / sqrt(t). Source: Zimmert and Seldin (2021), Tsallis-INF: An Optimal Algorithm
    for Stochastic and Adversarial Bandits.
    """

    class Arm(InProportion.Arm):
        loss: float

    class Run(InProportion.Run):
        x: float = -1
        min_loss: float = field(key="least_loss")
        square_sum: float = field(key="squares")
        cube_sum: float = field(key="cubes")
        sqrt_t: float = field(lifetime="step", key="root_t")
        probability: float = field(lifetime="pull")

    needs_double_precision = True
    reduction_count = 2  # Newton's steps for x, which starts from the last step's
    cost_per_arm = 1.5

    def on_step(self, run: Run) -> None:
        run.sqrt_t = math.sqrt(run.step + 1)

    def begin_reduction(self, run: Run) -> None:
        run.min_loss, run.square_sum, run.cube_sum = math.inf, 0, 0

    def reduce_arm(self, arm: Arm, run: Run) -> None:
        root = run.sqrt_t / (arm.loss - run.x)
        run.min_loss = minimum(arm.loss, run.min_loss)
        run.square_sum += root * root
        run.cube_sum += root * root * root

    def end_reduction(self, run: Run) -> None:
        """A Newton step on 1 / sqrt(Σ p), which is nearly linear in x. No p may exceed 1."""
        x = run.x - run.sqrt_t * run.square_sum * (math.sqrt(run.square_sum) - 1) / run.cube_sum
        run.x = minimum(x, run.min_loss - run.sqrt_t)

    def weight(self, arm: Arm, run: Run) -> Any:
        return (run.sqrt_t / (arm.loss - run.x)) ** 2

    def changes_every_step(self) -> bool:
        return True

    def on_pull(self, arm: Arm, run: Run) -> None:
        run.probability = arm.weight / run.total_weight

    def on_reward(self, arm: Arm, run: Run, reward: float) -> None:
        arm.loss += (1 - rescale_reward(self, reward)) / run.probability
