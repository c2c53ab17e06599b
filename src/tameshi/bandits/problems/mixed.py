"""A bandit whose arms belong to different distribution families."""

from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from tameshi.bandits.problem import Floats, PerArm, Problem
from tameshi.bandits.problems.classic import Bernoulli, Gaussian
from tameshi.bandits.problems.continuous import Beta, Exponential, Uniform
from tameshi.bandits.problems.discrete import Cards, Categorical, Discrete, Poisson, Resampled
from tameshi.core.declaration import parse_declaration
from tameshi.core.errors import InputError, prefix_errors
from tameshi.core.values import MAX_ARMS
from tameshi.engine.jit.lanes import Record
from tameshi.engine.rng.derived_variates import derive_normal

FAMILIES = (Bernoulli, Gaussian, Uniform, Beta, Exponential, Poisson, Cards, Discrete, Resampled)


class Mixed(Problem):
    """The arms of several bandits, concatenated."""

    arms: Annotated[list[Any], PerArm] = Field(
        description='bandits of one arm or more: [{ kind = "beta", a = 2, b = 5 }, …]'
    )

    arm_terms = ("family", "std", "low", "high", "shape_a", "shape_b", "first", "count")
    per_arm_fields = ("arms",)

    @staticmethod
    def reward(arm: Record, variate: float, lookup: Record) -> float:
        """`arm.family` is an index into `FAMILIES`."""
        if arm.family == 0:
            return Bernoulli.reward(arm, variate, lookup)
        if arm.family == 1:
            return Gaussian.reward(arm, derive_normal(variate), lookup)
        if arm.family == 2:
            return Uniform.reward(arm, variate, lookup)
        if arm.family == 3:
            return Beta.reward(arm, variate, lookup)
        if arm.family == 4:
            return Exponential.reward(arm, variate, lookup)
        return Categorical.reward(arm, variate, lookup)

    def get_arm_terms(self) -> dict[str, Any]:
        return self._terms

    def get_lookup_table(self) -> Record:
        return self._lookup

    def fixed_means(self) -> list[float]:
        return [mean for part in self.arms for mean in part.fixed_means()]

    @property
    def std(self) -> Floats:
        return self._terms["std"]

    @property
    def arm_names(self) -> list[str]:
        part_names = (name for part in self.arms for name in part.names or [None] * part.arm_count)
        return self.names or [name or str(arm) for arm, name in enumerate(part_names)]

    def bounds(self) -> tuple[float, float]:
        lows, highs = zip(*(part.bounds() for part in self.arms), strict=True)
        return min(lows), max(highs)

    def is_binary(self) -> bool:
        return all(part.is_binary() for part in self.arms)

    def is_continuous(self) -> bool:
        return all(part.is_continuous() for part in self.arms)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"arms": [part.describe() for part in self.arms]}

    @cached_property
    def _lookup(self) -> Record:
        parts = [part for part in self.arms if isinstance(part, Categorical)]
        # `reward` is compiled for the categorical record type even if no arm uses it.
        return np.concatenate([part.get_lookup_table() for part in parts or [Cards(boxes=[[0]])]])

    @cached_property
    def _terms(self) -> dict[str, Floats]:
        terms = {name: np.zeros(self.arm_count) for name in self.arm_terms}
        arm = row_offset = 0
        for part in self.arms:
            arm_slice = slice(arm, arm := arm + part.arm_count)
            for name, values in (
                part.get_arm_terms() | {"family": FAMILIES.index(type(part))}
            ).items():
                terms[name][arm_slice] = values
            terms["std"][arm_slice] = part.compute_reward_std(np.array(part.fixed_means()))
            terms["first"][arm_slice] += row_offset
            row_offset += len(part.get_lookup_table())
        return terms

    @field_validator("arms")
    @classmethod
    def _validate_parts(cls, given: list[Any]) -> list[Problem]:
        parts, kinds = [], {each.kind: each for each in FAMILIES}
        for index, entry in enumerate(given):
            with prefix_errors(f"[{index}]"):
                part = parse_declaration(
                    entry.describe() if isinstance(entry, Problem) else entry, kinds
                )
                if part.fixed_means() is None or part.dynamics.is_nonstationary or part.discount:
                    raise InputError("should have fixed, constant means and no discount")
            parts.append(part)
        if sum(part.arm_count for part in parts) > MAX_ARMS:
            raise InputError(f"should total at most {MAX_ARMS:,} arms")
        return parts

    @model_validator(mode="after")
    def _check_part_names(self) -> Self:
        part_names = [name for part in self.arms for name in part.names or ()]
        if self.names and self.names != part_names and sorted(self.names) == sorted(part_names):
            raise InputError(
                "are the names in arms, in another order; reorder arms, and omit names", "names"
            )
        for name, count in Counter(self.arm_names).most_common(1):
            if count > 1:
                raise InputError(f"{name!r} names {count} arms; give unique names", "arms")
        return self
