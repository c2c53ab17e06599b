"""The problem that a live policy is fitted to, which determines the valid rewards."""

import math
from typing import Annotated, Any

from pydantic import Field

from tameshi.bandits.policy import Policy
from tameshi.bandits.problem import Problem
from tameshi.bandits.traits import Bounded
from tameshi.core.errors import InputError
from tameshi.core.values import MAX_ARMS, MAX_MAGNITUDE, Integer, Number


class LiveProblem(Problem):
    """Real arms, whose means are unknown."""

    arms: Annotated[Integer, Field(ge=1, le=MAX_ARMS)] = Field(description="the number of arms")
    std: Annotated[Number, Field(ge=1e-30)] | None = None
    low: float = -math.inf
    high: float = math.inf
    binary: bool = False

    kind = "live"

    def fixed_means(self) -> list[float]:
        return [0.0] * self.arms

    def get_arm_terms(self) -> dict[str, Any]:
        return {"std": self.std or 0.5}

    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def is_binary(self) -> bool:
        return self.binary

    def is_continuous(self) -> bool:
        return not self.binary


def create_live_problem(policy: Policy, arms: Any, std: float | None) -> LiveProblem:
    """`arms` is a count or a list of names."""
    if isinstance(arms, str):
        raise InputError(f"should be a count, or a list of names (got {arms!r})", "arms")
    given = {"arms": len(arms), "names": list(arms)} if hasattr(arms, "__len__") else {"arms": arms}
    if policy.get_reward_assumption() == "binary" or (
        policy.requires_noise_scale() and std is None
    ):
        if policy.get_reward_assumption() == "continuous":
            raise InputError("is missing; add it (the rewards' standard deviation)", "std")
        return LiveProblem(**given, std=std, low=0, high=1, binary=True)
    if isinstance(policy, Bounded):
        return LiveProblem(**given, std=std, low=policy.low, high=policy.high)
    return LiveProblem(**given, std=std)


def create_reward_error(policy: Policy, problem: LiveProblem, reward: Any) -> InputError:
    """Return the error for a reward that the agent rejects."""
    if not (isinstance(reward, float) and abs(reward) <= MAX_MAGNITUDE):
        return InputError(
            f"should be a number within ±{MAX_MAGNITUDE:g} (got {reward!r})", "reward"
        )
    if not problem.binary:
        bounds = f"from {problem.low:g} to {problem.high:g}"
        return InputError(
            f"should be {bounds} (got {reward:g}); set {policy.kind}'s low and high", "reward"
        )
    fix = (
        "choose another policy"
        if policy.get_reward_assumption() == "binary"
        else "set the agent's std"
    )
    return InputError(f"should be 0 or 1 (got {reward:g}); for other rewards, {fix}", "reward")
