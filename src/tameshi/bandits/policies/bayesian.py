"""Policies that maximise the expected reward under a Beta prior."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tameshi.bandits.bayes_planning import (
    MAX_GITTINS_PULLS,
    compute_gittins_table,
    get_state_index,
    solve_two_arms,
)
from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import Policy
from tameshi.bandits.policy_state import ArmState
from tameshi.bandits.problem import Problem
from tameshi.bandits.traits import BetaPrior, estimate_successes
from tameshi.core.errors import InputError
from tameshi.core.values import Number
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.pointers import load_item
from tameshi.engine.jit.vectorization import set_vector_width

MAX_PLANNED_STEPS = 300  # the plan takes steps⁴ / 24 bytes
GittinsDiscount = Annotated[Number, Field(ge=0, le=0.995)]


class Gittins(BetaPrior, HighestScore):
    """Pulls the highest Gittins index, which earns the most discounted reward.

    Source: Gittins (1979), Bandit Processes and Dynamic Allocation Indices.
    """

    discount: GittinsDiscount = Field(default=0.99, description="γ; higher explores more")

    class Arm(ArmState):
        index: float

    score_is = "bound"
    counts_only = True

    def tables(self, problem: Problem, steps: int, runs: int) -> dict[str, Any]:
        return {"table": compute_gittins_table(self.discount, self.a, self.b)}

    def start(self, runs: Record, arms: Record) -> None:
        arms["index"] = compute_gittins_table(self.discount, self.a, self.b)[0, 0]

    def score(self, arm: Arm, run: Record) -> Any:
        return arm.index

    @set_vector_width(0)
    def refresh(self: Any, arm: Arm, run: Record) -> None:
        """Past the table's last row, the index's excess over the mean falls as 1 / n."""
        pulls, prior = min(arm.pulls, MAX_GITTINS_PULLS), self.a + self.b
        all_successes = estimate_successes(arm, self.a, self.b)
        successes = round(all_successes * pulls / arm.pulls)
        index = load_item(self.table, int(pulls) * (MAX_GITTINS_PULLS + 1) + successes, np.float64)
        bonus = index * (prior + pulls) - (self.a + successes)
        arm.index = (self.a + all_successes + bonus) / (prior + arm.pulls)


class BayesOptimal(BetaPrior, HighestScore):
    """For two arms, the policy that earns the most in the given steps, by backward induction.

    Source: Bellman (1956), A Problem in the Sequential Design of Experiments.
    """

    class Arm(ArmState):
        is_planned: float

    counts_only = True
    arm_limit, step_limit = 2, MAX_PLANNED_STEPS

    def requires_horizon(self) -> bool:
        return True

    def fitted_to(self, problem: Problem, steps: int) -> Policy:
        if problem.arm_count != 2 or steps > MAX_PLANNED_STEPS:
            raise InputError(
                f"{self.kind} plans for 2 arms and up to {MAX_PLANNED_STEPS} steps, not "
                f"{problem.arm_count:,} and {steps:,}; use auto or gittins"
            )
        return self

    def tables(self, problem: Problem, steps: int, runs: int) -> dict[str, Any]:
        return {"plan": solve_two_arms(steps, self.a, self.b)[1]}

    @set_vector_width(1)
    def prepare(self: Any, runs: Record, arms: Record) -> None:
        for lane in lanes(runs):
            first, second = at(arms[0], lane), at(arms[1], lane)
            successes = (
                estimate_successes(first, self.a, self.b),
                estimate_successes(second, self.a, self.b),
            )
            state = get_state_index(
                runs.step, int(first.pulls), round(successes[0]), round(successes[1])
            )
            second.is_planned, first.is_planned = divmod(load_item(self.plan, state, np.uint8), 2)

    def score(self, arm: Arm, run: Record) -> Any:
        return arm.is_planned
