"""Arms with uniform, Beta or exponential rewards."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from tameshi.bandits.problem import Floats, PerArm, Problem, ScalarAsList
from tameshi.core.errors import InputError
from tameshi.core.values import Number
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vectorization import set_vector_width
from tameshi.engine.rng.derived_variates import derive_beta

Numbers = Annotated[list[Number], PerArm, ScalarAsList]
Shapes = Annotated[list[Annotated[Number, Field(ge=1e-3, le=1e12)]], PerArm, ScalarAsList]


class Uniform(Problem):
    """Each arm's reward is uniformly distributed between its `low` and its `high`."""

    low: Numbers = Field(description="each arm's lowest reward")
    high: Numbers = Field(description="each arm's highest reward")

    arm_terms = ("std", "low", "high")

    @staticmethod
    def reward(arm: Record, variate: float, lookup: Record) -> float:
        return float(arm.low + variate * (arm.high - arm.low))

    def fixed_means(self) -> list[float]:
        self.check_same_length("high", self.high, self.low)
        return [(low + high) / 2 for low, high in zip(self.low, self.high, strict=True)]

    @property
    def std(self) -> Floats:
        return np.asarray(np.subtract(self.high, self.low) / math.sqrt(12))

    def bounds(self) -> tuple[float, float]:
        return min(self.low), max(self.high)

    def is_continuous(self) -> bool:
        return bool(self.std.all())

    @model_validator(mode="after")
    def _check_bounds_order(self) -> Self:
        for arm in np.flatnonzero(self.std < 0):
            raise InputError(f"should not be below low, {self.low[arm]:g}", f"high[{arm}]")
        return self


class Beta(Problem):
    """Each arm's reward follows its own Beta(a, b) distribution on [0, 1]."""

    a: Shapes = Field(description="each arm's first shape parameter")
    b: Shapes = Field(description="each arm's second shape parameter")

    arm_terms = ("std", "shape_a", "shape_b")

    @staticmethod
    def reward(arm: Record, variate: float, lookup: Record) -> float:
        return derive_beta(variate, arm.shape_a, arm.shape_b)

    def get_arm_terms(self) -> dict[str, Any]:
        return {"std": self.std, "shape_a": self.a, "shape_b": self.b}

    def fixed_means(self) -> list[float]:
        self.check_same_length("b", self.b, self.a)
        return [a / (a + b) for a, b in zip(self.a, self.b, strict=True)]

    @property
    def std(self) -> Floats:
        total = np.add(self.a, self.b)
        return np.asarray(np.sqrt(np.multiply(self.a, self.b) / (total + 1)) / total)

    def bounds(self) -> tuple[float, float]:
        return 0, 1

    def is_continuous(self) -> bool:
        return True


class Exponential(Problem):
    """Each arm's reward is exponentially distributed, like a waiting time."""

    means: Annotated[list[Annotated[Number, Field(gt=0)]], PerArm, ScalarAsList] = Field(
        description="each arm's mean"
    )

    @staticmethod
    @set_vector_width(0)
    def reward(arm: Record, variate: float, lookup: Record) -> float:
        return float(-arm.true_mean * math.log1p(-variate))

    def fixed_means(self) -> list[float]:
        return self.means

    @property
    def std(self) -> Floats:
        return np.array(self.means)

    def bounds(self) -> tuple[float, float]:
        return 0, math.inf

    def is_continuous(self) -> bool:
        return True

    def compute_kl_divergence(self, means: Floats, best: float) -> Floats:
        return np.asarray(means / best - 1 - np.log(means / best))
