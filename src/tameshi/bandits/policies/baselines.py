"""Baseline policies that do not learn, as upper and lower references for those that do."""

import unicodedata
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, WrapValidator, model_validator

from tameshi.bandits.arm_labels import order_by_arm, validate_keeping_labels
from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import ValueBased
from tameshi.bandits.problem import PerArm, Problem
from tameshi.bandits.proportional import InProportion
from tameshi.core.errors import InputError, suggest_choice
from tameshi.core.values import Number
from tameshi.engine.jit.lanes import Record, at, lanes


class Oracle(HighestScore):
    """Knows the true means, and always pulls a best arm."""

    aim = "changing"
    counts_only = uses_true_means = True

    def score(self, arm: Record, run: Record) -> Any:
        return 1.0 if arm.true_mean == run.best_mean else 0.0


class Random(HighestScore):
    """Pulls every arm with the same probability."""

    aim = "best-arm"
    learns = False
    counts_only = True
    cost_per_arm = 0

    def exploration(self, step: int) -> float:
        return 1.0


class RoundRobin(ValueBased):
    """Pulls the arms in turn, and only estimates their means."""

    aim = "best-arm"
    counts_only = follows_arm_order = True

    def choose(self, runs: Record, arms: Record) -> None:
        index = runs.step % len(arms)
        for lane in lanes(runs):
            at(runs, lane).choice = index


class Fixed(InProportion):
    """Always pulls one `arm`, or splits the pulls at random by `weights`."""

    arm: Any = Field(default=None, description="its name, or else its index from 0", examples=[0])
    weights: (
        Annotated[
            list[Annotated[Number, Field(ge=0)]], PerArm, WrapValidator(validate_keeping_labels)
        ]
        | None
    ) = Field(default=None, description="instead of arm: each arm's share, on any scale")

    aim = "nothing"
    learns = False
    counts_only = follows_arm_order = True

    def weight(self, arm: Record, run: Record) -> Any:
        return arm.weight

    def start(self, runs: Record, arms: Record) -> None:
        arms["weight"] = np.reshape(self.weights or [], (-1, 1)) / np.sum(self.weights or [])

    def fitted_to(self, problem: Problem, steps: int) -> Self:
        if self.weights is not None:
            weights = order_by_arm(self.weights, problem.arm_names, "weights")
            problem.check_per_arm_length("weights", weights)
            if not any(weights):
                raise InputError("are all 0; give some arm a share", "weights")
            return self.model_copy(update={"weights": weights})
        chosen, names = self._resolve_arm_name(problem), problem.arm_names
        return self.model_copy(update={"arm": None, "weights": [float(n == chosen) for n in names]})

    def _resolve_arm_name(self, problem: Problem) -> str:
        """A name takes precedence over an index, since a log's arms are often numbers."""
        text, names = str(self.arm), problem.arm_names
        if text in names:
            return text
        normalized = unicodedata.normalize("NFKC", text)  # digits may be typed full-width
        if normalized in names:
            return normalized
        if normalized in map(str, range(len(names))):
            return names[int(normalized)]
        if isinstance(self.arm, str) and problem.names:
            raise InputError(f"no arm is named {text!r}; {suggest_choice(text, names)}", "arm")
        raise InputError(f"should be from 0 to {len(names) - 1} (got {self.arm!r})", "arm")

    @model_validator(mode="after")
    def _check_arm_or_weights(self) -> Self:
        if (self.arm is None) == (self.weights is None):
            raise InputError("give either arm = 0 or weights = [0.5, 0.5], and not both", "arm")
        return self
