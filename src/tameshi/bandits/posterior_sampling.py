"""Base classes that score an arm by a draw from its posterior. They hold the samplers' details."""

import math
from types import SimpleNamespace
from typing import Any, ClassVar

from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import ScoreType
from tameshi.bandits.policy_state import ArmState, field
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import float32, log, where
from tameshi.engine.rng import samplers

# The scale of a flat prior, while an arm's first rewards are pending. It is far above the largest
# reward, 1e30, and a normal variate times it still fits single precision.
FLAT_PRIOR_STD = 1e37
UNPULLED_ARM = SimpleNamespace(total_reward=0.0, seen=0.0)


class BetaSampling(HighestScore):
    """Scores an arm by a draw from the Beta distribution that `get_beta_parameters` returns."""

    class Arm(ArmState):
        first_normal: float = field(lifetime="choice")
        second_normal: float = field(lifetime="choice")
        uniform: float = field(lifetime="choice")

    score_is: ClassVar[ScoreType] = "draw"
    has_long_score = True

    def get_beta_parameters(self, arm: Record) -> tuple[float, float]:
        """Both must be at least 1. By default they are those of a uniform prior's posterior."""
        return 1 + arm.total_reward, 1 + (arm.seen - arm.total_reward)

    def get_encoded_shapes(self, arm: Record) -> tuple[float, float]:
        a, b = self.get_beta_parameters(arm)
        return samplers.encode_shape(a), samplers.encode_shape(b)

    def posterior(self, arm: Record) -> Any:
        from scipy import stats

        return stats.beta(*self.get_beta_parameters(arm))

    def draw(self, arm: Record, run: Record) -> None:
        samplers.propose_beta(arm, run.rng)

    def fast_score(self, arm: Record, run: Record) -> Any:
        a, b = self.get_encoded_shapes(arm)
        return samplers.squeeze_beta_proposal(arm, a, b)

    def score(self, arm: Record, run: Record) -> Any:
        a, b = self.get_encoded_shapes(arm)
        return samplers.complete_beta(arm, run.rng, a, b)


class CachedBetaSampling(BetaSampling):
    """For a posterior that changes only when its arm receives a reward."""

    class Arm(BetaSampling.Arm):
        encoded_a: float = field(key="a")
        encoded_b: float = field(key="b")

    cost_per_arm = 4

    def start(self, runs: Record, arms: Record) -> None:
        arms["encoded_a"], arms["encoded_b"] = super().get_encoded_shapes(UNPULLED_ARM)

    def get_encoded_shapes(self, arm: Arm) -> tuple[float, float]:
        return arm.encoded_a, arm.encoded_b

    def on_reward(self, arm: Arm, run: Record, reward: float) -> None:
        arm.encoded_a, arm.encoded_b = super().get_encoded_shapes(arm)


class SmallShapeBetaSampling(CachedBetaSampling):
    """Allows shapes below 1: a gamma variate of shape s is one of shape s + 1 times U^(1/s).

    That can underflow, so arms are compared by the log-odds of their draws.
    """

    class Arm(CachedBetaSampling.Arm):
        a_power: float
        b_power: float
        a_log_uniform: float = field(lifetime="choice")
        b_log_uniform: float = field(lifetime="choice")

    score_is = "rank"
    cost_per_arm = 6

    def start(self, runs: Record, arms: Record) -> None:
        for name, shape in zip("ab", self.get_beta_parameters(UNPULLED_ARM), strict=True):
            arms[f"encoded_{name}"], arms[f"{name}_power"] = _boost_shape(shape)

    def draw(self, arm: Arm, run: Record) -> None:
        super().draw(arm, run)
        arm.a_log_uniform = log(samplers.sample_uniform32(run.rng))
        arm.b_log_uniform = log(samplers.sample_uniform32(run.rng))

    def fast_score(self, arm: Arm, run: Record) -> Any:
        return _compute_log_odds(super().fast_score(arm, run), arm)

    def score(self, arm: Arm, run: Record) -> Any:
        return _compute_log_odds(super().score(arm, run), arm)

    def on_reward(self, arm: Record, run: Record, reward: float) -> None:
        a, b = self.get_beta_parameters(arm)
        arm.encoded_a, arm.a_power = _boost_shape(a)
        arm.encoded_b, arm.b_power = _boost_shape(b)


def _boost_shape(shape: float) -> tuple[Any, Any]:
    return samplers.encode_shape(shape + (shape < 1)), where(shape < 1, 1 / shape, 0.0)


def _compute_log_odds(x: Any, arm: SmallShapeBetaSampling.Arm) -> Any:
    boosted = log(float32(x / (float32(1) - x)))
    log_odds = boosted + arm.a_log_uniform * arm.a_power - arm.b_log_uniform * arm.b_power
    return where(math.isnan(x), math.nan, log_odds)


class NormalSampling(HighestScore):
    """Pulls every arm once, and then scores it by a draw from N(mean, σ² / n)."""

    class Arm(ArmState):
        mean: float
        posterior_std: float = field(FLAT_PRIOR_STD, key="spread")
        noise: float = field(lifetime="choice")

    score_is = "draw"
    first_tries = 1
    has_long_score = True
    cost_per_arm = 2

    def posterior(self, arm: Arm) -> Any:
        from scipy import stats

        is_proper = 0 < arm.posterior_std < FLAT_PRIOR_STD
        return stats.norm(arm.mean, arm.posterior_std) if is_proper else None

    def draw(self, arm: Arm, run: Record) -> None:
        arm.noise = samplers.normal(run.rng)

    def score(self, arm: Arm, run: Record) -> float:
        return arm.mean + arm.posterior_std * arm.noise

    def on_reward(self, arm: Arm, run: Record, reward: float) -> None:
        arm.mean = arm.estimate
        arm.posterior_std = arm.std / math.sqrt(arm.seen)
