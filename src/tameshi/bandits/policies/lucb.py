"""LUCB: find the best arm by pulling the two whose confidence bounds overlap the most."""

import math
from typing import Any, Literal

from pydantic import Field

from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import Policy
from tameshi.bandits.policy_state import ArmState, RunState, field
from tameshi.bandits.problem import Problem
from tameshi.bandits.traits import SIGMA_DESCRIPTION, NonNegative, OpenProbability, SubGaussian
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.vector_math import maximum, where

_NO_STEP = -2  # a `pulled_at` that equals no `leader_step`, which is -1 at the leader's own pull


class _ConfidenceBounds(SubGaussian, HighestScore):
    aim = "best-arm"
    first_tries = 1


def _compute_radius(policy: Any, t: int) -> Any:
    """The confidence radius for n = 1."""
    log_term = math.log(1.25 * policy.arms) + 4 * math.log(t) - math.log(policy.delta)
    return policy.sigma * math.sqrt(2 * log_term)


class LUCB(_ConfidenceBounds):
    """Pulls in turn the highest mean, and the highest upper bound among the other arms.

    In round t, of two pulls, a bound is mean ± σ sqrt(2 ln(5 K t⁴ / 4δ) / n). Once the leader's
    lower bound is above the others' upper bounds (the paper's rule, with ε = 0), it pulls only the
    leader. That rule counts only rewards that have arrived. Source: Kalyanakrishnan, Tewari, Auer
    and Stone (2012), PAC Subset Selection in Stochastic Multi-armed Bandits.
    """

    delta: OpenProbability = Field(
        default=0.05, description="δ, the allowed probability of selecting a wrong arm"
    )
    sigma: NonNegative | None = Field(default=None, description=SIGMA_DESCRIPTION)
    variant: Literal["lucb1", "per-pull"] = Field(
        default="lucb1",
        description="with per-pull, t counts pulls, and it resumes when the bounds overlap again",
    )

    class Arm(ArmState):
        mean: float
        width: float  # counts pending pulls, which spreads a batch over the arms
        seen_width: float = math.inf  # counts only rewards that have arrived
        pulled_at: float
        is_selected: float

    class Run(RunState):
        leader_lower: float
        rival_upper: float
        radius: float = field(lifetime="step")
        bonus: float = field(lifetime="step")
        leader_step: float = field(lifetime="step")

    cost_per_arm = 0.2

    def fitted_to(self, problem: Problem, steps: int) -> Policy:
        if self.variant == "per-pull":
            return _PerPullLUCB(delta=self.delta, sigma=self.sigma)
        return self

    def on_step(self, run: Run) -> None:
        completed_rounds, is_challenge = divmod(max(run.step - self.arms, 0), 2)
        run.radius = _compute_radius(self, completed_rounds + 1)
        run.bonus = is_challenge * run.radius
        run.leader_step = run.step - 1 if is_challenge else -1

    def prepare(self, runs: Record, arms: Record) -> None:
        """Apply the stopping rule, at the second pull of a round."""
        if runs.leader_step < 0:
            return
        for lane in lanes(runs):
            at(runs, lane).rival_upper = -math.inf
        for index in range(len(arms)):
            for lane in lanes(runs):
                arm, run = at(arms[index], lane), at(runs, lane)
                upper = where(arm.seen_width > 1, math.inf, arm.mean + run.radius * arm.seen_width)
                upper = where(arm.pulled_at == run.leader_step, -math.inf, upper)
                run.rival_upper = maximum(upper, run.rival_upper)
        stop_count = 0
        for lane in lanes(runs):
            stop_count += at(runs, lane).leader_lower > at(runs, lane).rival_upper
        if stop_count:
            _select_leaders(runs, arms)

    def score(self, arm: Arm, run: Run) -> Any:
        return where(arm.pulled_at == run.leader_step, -math.inf, arm.mean + run.bonus * arm.width)

    def on_pull(self, arm: Arm, run: Run) -> None:
        """The leader's bound is from the start of the round, before this pull's reward."""
        is_selected = arm.is_selected != 0
        arm.pulled_at = where(is_selected, _NO_STEP, run.step)
        lower = arm.mean - run.radius * arm.seen_width
        run.leader_lower = where(is_selected | (arm.seen_width > 1), -math.inf, lower)

    def refresh(self, arm: Arm, run: Run) -> None:
        arm.mean = where(arm.is_selected != 0, math.inf, arm.estimate)
        arm.width = 1 / math.sqrt(arm.pulls)

    def on_reward(self, arm: Arm, run: Run, reward: float) -> None:
        arm.seen_width = 1 / math.sqrt(arm.seen)

    def recommendation_score(self, arm: Arm) -> Any:
        return where(arm.is_selected != 0, math.inf, arm.estimate)


def _select_leaders(runs: Record, arms: Record) -> None:
    """Where the stopping rule holds, give the leader an infinite `mean` from now on."""
    for index in range(len(arms)):
        for lane in lanes(runs):
            arm, run = at(arms[index], lane), at(runs, lane)
            stops = (arm.pulled_at == run.leader_step) & (run.leader_lower > run.rival_upper)
            arm.is_selected = where(stops, 1, arm.is_selected)
            arm.mean = where(stops, math.inf, arm.mean)
            arm.pulled_at = where(stops, _NO_STEP, arm.pulled_at)


class _PerPullLUCB(_ConfidenceBounds):
    """The leader gets both pulls while its lower bound is above the others' upper bounds."""

    delta: float

    class Arm(ArmState):
        mean: float
        width: float
        pulled_at: float

    class Run(RunState):
        scale: float = field(lifetime="step")
        last_step: float = field(lifetime="step")

    def on_step(self, run: Run) -> None:
        is_challenge = (run.step - self.arms) % 2
        run.scale, run.last_step = is_challenge * _compute_radius(self, run.step + 1), run.step - 1

    def score(self, arm: Arm, run: Run) -> Any:
        radius = run.scale * arm.width
        return arm.mean + where(arm.pulled_at == run.last_step, -radius, radius)

    def on_pull(self, arm: Arm, run: Run) -> None:
        arm.pulled_at = run.step

    def refresh(self, arm: Arm, run: Run) -> None:
        arm.mean, arm.width = arm.estimate, 1 / math.sqrt(arm.pulls)
