"""Best-arm identification that shares the pulls between a leader and its closest challenger."""

import math
from typing import Any, Literal

from numpy import float32, float64
from pydantic import Field

from tameshi.bandits.challenger import WithChallenger
from tameshi.bandits.divergence import compute_bernoulli_kl
from tameshi.bandits.policy import Policy
from tameshi.bandits.posterior_sampling import CachedBetaSampling, NormalSampling
from tameshi.bandits.problem import Problem
from tameshi.bandits.resampling import WithResampling
from tameshi.bandits.traits import OpenProbability
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import log, log1p_remainder, minimum, where
from tameshi.engine.rng.samplers import (
    complete_beta,
    encode_shape,
    normal,
    propose_beta,
    sample_uniform32,
    squeeze_beta_proposal,
)

_ONE, _HALF, _TWO_PI = float32(1), float32(0.5), float32(2 * math.pi)
_MAX_Z = 1e15  # for arms without noise; its square fits single precision


class TopTwoThompson(WithResampling, CachedBetaSampling):  # type: ignore[misc]
    """Pulls Thompson's choice with probability β, and else redraws until another arm is best.

    That distribution is sampled by rejection, so a concentrated posterior does not slow it down.
    It is exact unless 1,000 trials fail, as when the leader has under a thousandth of its rivals'
    rewards: with 2 against 20,000, the error in total variation is about 0.1. The challenger `tci`
    is faster: it is the arm with the lowest transportation cost + ln n, after one pull of each.
    Source: Russo (2016), Simple Bayesian Algorithms for Best Arm Identification; `tci` is from
    Jourdan and others (2022), Top Two Algorithms Revisited.
    """

    beta: OpenProbability = Field(default=0.5, description="β, the leader's share of the pulls")
    challenger: Literal["resample", "tci"] = Field(
        default="resample", description="how the arm other than the leader is chosen"
    )

    aim = "best-arm"
    cost_per_arm = 20

    def requires_noise_scale(self) -> bool:
        return True

    def fitted_to(self, problem: Problem, steps: int) -> Policy:
        if self.challenger == "tci":
            return (_BetaTCI if problem.is_binary() else _NormalTCI)(beta=self.beta)
        return self if problem.is_binary() else _NormalTopTwo(beta=self.beta)

    # On the log-odds scale u, Beta(a, b) times exp(λ u) is proportional to Beta(a + λ, b - λ). The
    # envelope tilts the rival by λ and the leader by -λ, so that their modes meet, and replaces the
    # rival's tilted density by its maximum. The difference of the log-odds is then Exponential(λ).

    def compute_log_mass(self, rival: Record, leader: Record) -> Any:
        a, b, c, d, tilt = _compute_tilt(rival, leader)
        divergence = a * log1p_remainder(tilt / a) + b * log1p_remainder(-tilt / b)
        divergence += c * log1p_remainder(-tilt / c) + d * log1p_remainder(tilt / d)
        # The normalising constants, by Stirling's formula.
        variance_ratio = a / (a + b) * b * (c / (c - tilt)) * (d / (d + tilt))
        remainder = (
            _compute_stirling_remainder(a + b)
            - _compute_stirling_remainder(a)
            - _compute_stirling_remainder(b)
        )
        remainder += _compute_stirling_remainder(c - tilt) - _compute_stirling_remainder(c)
        remainder += _compute_stirling_remainder(d + tilt) - _compute_stirling_remainder(d)
        log_mass = _HALF * log(variance_ratio / (_TWO_PI * tilt * tilt)) + remainder - divergence
        # The modes differ only where the tilt is at its limit.
        mode_gap = log((a + tilt) / (b - tilt) * ((d + tilt) / (c - tilt)))
        log_mass += where(tilt < c - _ONE, 0, tilt * mode_gap)
        return where(tilt > 0, log_mass, float32(0))

    def propose_challenger_mean(self, rival: Record, leader: Record, rng: Record) -> Any:
        a, b, c, d, tilt = _compute_tilt(rival, leader)
        first_shape, second_shape = encode_shape(c - tilt), encode_shape(d + tilt)
        propose_beta(rival, rng)
        leader_mean = squeeze_beta_proposal(rival, first_shape, second_shape)
        if math.isnan(leader_mean):
            leader_mean = complete_beta(rival, rng, first_shape, second_shape)
        odds_ratio = math.exp(float64(log(sample_uniform32(rng)) / tilt))
        mean = leader_mean / (leader_mean + (1 - leader_mean) * odds_ratio)
        log_acceptance = -(a + b) * compute_bernoulli_kl(float64(a + tilt) / (float64(a) + b), mean)
        return mean if log(sample_uniform32(rng)) <= log_acceptance else math.nan


def _compute_tilt(rival: Record, leader: Record) -> tuple[Any, Any, Any, Any, Any]:
    """The rival's Beta(a, b), the leader's Beta(c, d), and λ. The sampler needs c - λ ≥ 1."""
    a, b = 1 + rival.total_reward, 1 + rival.seen - rival.total_reward
    c, d = 1 + leader.total_reward, 1 + leader.seen - leader.total_reward
    tilt = minimum(float32(b * c - a * d) / float32(a + b + c + d), float32(c) - _ONE)
    return float32(a), float32(b), float32(c), float32(d), tilt


def _compute_stirling_remainder(x: Any) -> Any:
    """ln Γ(x) minus Stirling's formula, to within 1e-4 for x ≥ 1."""
    return x / (float32(12) * x * x + float32(0.34))


class _NormalTopTwo(WithResampling, NormalSampling):  # type: ignore[misc]
    """The rival leads if a standard normal exceeds z. The envelope's excess is Exponential(z)."""

    beta: float

    aim = "best-arm"
    cost_per_arm = 10

    def compute_log_mass(self, rival: Record, leader: Record) -> Any:
        z = float32(_standardize_gap(rival, leader)[0])
        return where(z > float32(0.1), -_HALF * (z * z + log(_TWO_PI * z * z)), float32(0))

    def propose_challenger_mean(self, rival: Record, leader: Record, rng: Record) -> Any:
        z, gap_std = _standardize_gap(rival, leader)
        excess = -log(sample_uniform32(rng)) / z
        if log(sample_uniform32(rng)) > -excess * excess / 2:
            return math.nan
        if gap_std == 0:
            return rival.mean
        # The rival's mean, given the difference of the two.
        deviation = rival.posterior_std * (z + excess) + float64(leader.posterior_std) * normal(rng)
        return rival.mean + rival.posterior_std * deviation / gap_std


def _standardize_gap(rival: Record, leader: Record) -> tuple[Any, Any]:
    """z, and the standard deviation of the difference of the two means."""
    gap = float64(leader.mean - rival.mean)
    gap_std = math.sqrt(float64(rival.posterior_std) ** 2 + float64(leader.posterior_std) ** 2)
    return where(gap > 0, minimum(gap / gap_std, _MAX_Z), 0.0), gap_std


class _TCI(WithChallenger):
    beta: float

    aim = "best-arm"
    first_tries = 1

    def get_leader_probability(self) -> float:
        return self.beta

    def score_challenger(self, arm: Record, leader: Record) -> Any:
        cost = self.compute_transport_cost(arm, leader)
        return -(where(arm.estimate < leader.estimate, cost, float32(0)) + log(float32(arm.pulls)))

    def compute_transport_cost(self, arm: Record, leader: Record) -> Any:
        """The log-likelihood ratio against the two means being equal."""
        raise NotImplementedError


class _BetaTCI(_TCI, CachedBetaSampling):
    cost_per_arm = 7

    def compute_transport_cost(self, arm: Record, leader: Record) -> Any:
        p, q = float32(arm.estimate), float32(leader.estimate)
        pulls, leader_pulls = float32(arm.pulls), float32(leader.pulls)
        pooled = (pulls * p + leader_pulls * q) / (pulls + leader_pulls)
        return pulls * compute_bernoulli_kl(p, pooled) + leader_pulls * compute_bernoulli_kl(
            q, pooled
        )


class _NormalTCI(_TCI, NormalSampling):
    def compute_transport_cost(self, arm: Record, leader: Record) -> Any:
        variance = arm.posterior_std**2 + leader.posterior_std**2
        return float32(min((leader.estimate - arm.estimate) ** 2 / (2 * variance), 1e30))
