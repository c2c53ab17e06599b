"""Bernoulli and Gaussian arms, whose means may be fixed or random, and may change over time."""

import math
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from tameshi.bandits.arm_labels import align_arms
from tameshi.bandits.mean_dynamics import MeanDynamics, RandomWalkDynamics, ScheduledDynamics
from tameshi.bandits.problem import Floats, PerArm, Problem, ScalarAsList
from tameshi.core.declaration import FrozenModel, normalize_keys
from tameshi.core.errors import InputError, prefix_errors
from tameshi.core.labels import convert_mapping
from tameshi.core.values import MAX_ARMS, Integer, Number, Probability
from tameshi.engine.jit.lanes import Record
from tameshi.engine.rng.samplers import normal

Step = Annotated[Integer, Field(ge=1, le=10**12)]


class _Change(FrozenModel):
    step: Step = Field(description="the number of pulls before the change")
    means: Annotated[list[Number], PerArm] = Field(description="the means from then on")


class _DynamicProblem(Problem):
    """Base class of problems whose means may be random, drift, or follow a schedule."""

    means: Annotated[list[Number], PerArm] | None = None
    arms: Annotated[Integer, Field(ge=1, le=MAX_ARMS)] | None = Field(
        default=None,
        description="instead of means: the number of arms, with random means for each run",
    )
    drift: Annotated[Number, Field(ge=0)] | None = Field(
        default=None, description="the standard deviation of each mean's random walk, per step"
    )
    changes: list[Any] | None = Field(
        default=None, description="new means at given steps: [{ step = 500, means = [0.1, 0.9] }]"
    )
    gradual: bool | None = Field(
        default=None, description="whether to interpolate linearly between changes"
    )
    period: Step | None = Field(
        default=None, description="the number of steps after which the changes repeat"
    )

    mean_range: ClassVar[tuple[float, float]]

    @property
    def arm_count(self) -> int:
        return self.arms or len(self.means or ())

    def fixed_means(self) -> list[float] | None:
        return self.means

    @cached_property
    def dynamics(self) -> MeanDynamics:
        if self.changes:
            steps = np.array([0, *(change["step"] for change in self.changes)])
            means = np.array([self.means, *(change["means"] for change in self.changes)])
            return ScheduledDynamics(steps, means, bool(self.gradual), self.period)
        return (
            RandomWalkDynamics(self.drift, is_reflected=self.is_binary())
            if self.drift
            else MeanDynamics()
        )

    def _collect_means(self) -> Floats:
        return np.ravel([self.means or [], *(change["means"] for change in self.changes or ())])

    @model_validator(mode="before")
    @classmethod
    def _align_changes(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Runs before `_align_labels`, and aligns the changes' means with all other parameters."""
        if not isinstance(given.get("changes"), list):
            return given
        changes, parameters = {}, cls._extract_per_arm_parameters(given)
        for index, change in enumerate(given["changes"]):
            with prefix_errors(f"changes[{index}]"):
                changes[f"changes[{index}].means"] = normalize_keys(change)
        parameters |= {
            key: convert_mapping(change["means"])
            for key, change in changes.items()
            if "means" in change
        }
        aligned, names = align_arms(parameters, given.get("names"))
        for key in changes.keys() & aligned.keys():
            changes[key]["means"] = aligned.pop(key)
        return given | aligned | {"changes": list(changes.values()), "names": names}

    @field_validator("changes")
    @classmethod
    def _validate_changes(cls, changes: list[Any] | None) -> Any:
        validated: list[Any] = []
        for index, given in enumerate(changes or ()):
            with prefix_errors(f"[{index}]"):
                change, (low, high) = _Change.from_table(given), cls.mean_range
                if validated and change.step <= validated[-1]["step"]:
                    raise InputError("should come after the previous change's step", "step")
                if not low <= min(change.means) <= max(change.means) <= high:
                    raise InputError(f"should be from {low} to {high}", "means")
            validated.append(dict(change))
        return validated or None

    @model_validator(mode="after")
    def _check_changes(self) -> Self:
        if self.changes and (self.drift or not self.means):
            raise InputError("should be used with fixed means, and without drift", "changes")
        for index, change in enumerate(self.changes or ()):
            self.check_per_arm_length(f"changes[{index}].means", change["means"])
        if (self.gradual or self.period) and not self.changes:
            raise InputError("is missing; gradual and period require it", "changes")
        if self.period and self.changes and self.period <= self.changes[-1]["step"]:
            raise InputError("should be above the last change's step", "period")
        return self


class BinaryProblem(Problem):
    """Base class of problems whose rewards are 0 or 1."""

    arm_terms = ()

    @staticmethod
    def reward(arm: Record, variate: float, lookup: Record) -> float:
        return 1 if variate < arm.true_mean else 0

    def compute_reward_std(self, means: Floats) -> Floats:
        return np.sqrt(means * (1 - means))

    def bounds(self) -> tuple[float, float]:
        return 0, 1

    def is_binary(self) -> bool:
        return True


class Bernoulli(_DynamicProblem, BinaryProblem):
    """Each arm's reward is 1 with its own probability, else 0. Random means are U(0, 1)."""

    means: Annotated[list[Probability], PerArm, ScalarAsList] | None = Field(
        default=None, description="each arm's probability of a reward of 1"
    )

    mean_range = 0, 1

    def draw_means(self, quantiles: Floats) -> Floats:
        return quantiles

    def suits_single_precision(self) -> bool:
        means = self._collect_means()
        return not ((means > 0.9999) & (means < 1)).any()

    def compute_kl_divergence(self, means: Floats, best: float) -> Floats:
        from scipy.special import rel_entr

        return np.asarray(rel_entr(means, best) + rel_entr(1 - means, 1 - best))


class Gaussian(_DynamicProblem):
    """Each arm's reward is its mean plus normal noise. Random means are N(0, 1)."""

    means: Annotated[list[Number], PerArm, ScalarAsList] | None = Field(
        default=None, description="each arm's mean"
    )
    std: list[Annotated[Number, Field(ge=0)]] | float = Field(
        default=1.0, description="the noise's standard deviation: one number, or one for each arm"
    )
    centre: Number | None = Field(default=None, description="an offset added to random means")

    mean_range = -math.inf, math.inf
    draw_variate = staticmethod(normal)

    @staticmethod
    def reward(arm: Record, variate: float, lookup: Record) -> float:
        return float(arm.true_mean + arm.std * variate)

    def draw_means(self, quantiles: Floats) -> Floats:
        from scipy.special import ndtri  # slow to import, and only random means need it

        return np.asarray(ndtri(quantiles) + (self.centre or 0))

    def bounds(self) -> tuple[float, float]:
        if np.any(self.std) or self.drift or not self.means:
            return self.mean_range
        return self._collect_means().min(), self._collect_means().max()

    def is_continuous(self) -> bool:
        return bool(np.all(self.std))

    def suits_single_precision(self) -> bool:
        largest = abs(self._collect_means()).max(
            initial=0 if self.means else 3 + abs(self.centre or 0)
        )
        largest, noise = largest + 1000 * (self.drift or 0), np.min(self.std)
        return bool(largest <= 100 * noise and noise >= 1e-3 and np.max(self.std) <= 1e3)

    def compute_kl_divergence(self, means: Floats, best: float) -> Floats:
        return np.asarray((best - means) ** 2 / (2 * np.square(self.std)))

    @field_validator("std", mode="wrap")
    @classmethod
    def _validate_std(cls, std: Any, validate: Any) -> Any:
        return validate(std) if isinstance(std, list) else validate([std])[0]

    @model_validator(mode="after")
    def _check_std_and_centre(self) -> Self:
        self.check_per_arm_length("std", self.std)
        if self.centre is not None and self.means:
            raise InputError("applies only to random means; add it to means instead", "centre")
        return self
