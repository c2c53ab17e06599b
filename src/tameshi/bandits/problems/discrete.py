"""Arms with categorical reward distributions, sampled by inverting the CDF."""

import math
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from tameshi.bandits.arm_labels import align_arms, reorder
from tameshi.bandits.problem import Floats, PerArm, Problem, ScalarAsList
from tameshi.core.decks import Deck
from tameshi.core.errors import InputError
from tameshi.core.labels import LabeledList
from tameshi.core.values import DataValue, Number
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.record_tables import create_table
from tameshi.engine.rng.categorical import compute_cdf, sample_categorical

MAX_RANGES = 100  # each may expand to 100,000 cards
MAX_VALUES = 10**7


def _nest_single_arm(given: Any) -> Any:
    """Treat a single range, or a flat list of numbers, as one arm."""
    is_flat = isinstance(given, list) and given and isinstance(given[0], int | float)
    lists = [given] if is_flat or isinstance(given, str) else given
    if isinstance(lists, list) and sum(isinstance(each, str) for each in lists) > MAX_RANGES:
        raise InputError(f"should have at most {MAX_RANGES} ranges; list the numbers")
    return lists


AsArmLists = BeforeValidator(_nest_single_arm)
Values = Annotated[list[DataValue], Field(min_length=1, max_length=MAX_VALUES, fail_fast=True)]
Weights = Annotated[list[list[Annotated[Number, Field(ge=0)]]], AsArmLists]


class Categorical(Problem):
    """An arm's values are `count` rows of the lookup table, starting at row `first`."""

    arm_terms = ("std", "first", "count")

    def get_distributions(self) -> tuple[list[Any], list[Any] | None]:
        """Return each arm's values, and their weights or None for equal weights."""
        raise NotImplementedError

    @staticmethod
    def reward(arm: Record, variate: float, lookup: Record) -> float:
        return float(
            lookup[sample_categorical(lookup, int(arm.first), int(arm.count), variate)].value
        )

    def get_lookup_table(self) -> Record:
        return self._lookup

    def fixed_means(self) -> list[float]:
        return list(self._means.tolist())

    def bounds(self) -> tuple[float, float]:
        return self._support.min(), self._support.max()

    def is_binary(self) -> bool:
        return bool(np.isin(self._support, (0, 1)).all())

    @cached_property
    def count(self) -> Any:
        return np.array([len(values) for values in self._distributions[0]])

    @cached_property
    def first(self) -> Any:
        return self.count.cumsum() - self.count

    @cached_property
    def std(self) -> Floats:
        deviations = self._lookup["value"] - self._means.repeat(self.count)
        return np.sqrt(self._average_by_arm(deviations**2))

    @cached_property
    def _distributions(self) -> tuple[list[Any], list[Any] | None]:
        values, weights = self.get_distributions()
        sizes = [len(each) for each in values]
        if weights and ([len(each) for each in weights] != sizes or not all(map(any, weights))):
            raise InputError(
                f"should be lists of lengths {sizes[:9]}, each with a positive weight", "weights"
            )
        return values, weights

    @cached_property
    def _lookup(self) -> Record:
        values = np.concatenate(self._distributions[0], dtype=float)
        weights = np.concatenate(self._distributions[1] or [np.ones(len(values))])
        cdf = compute_cdf(weights, np.arange(len(self.count)).repeat(self.count))
        return create_table(len(values), value=values, weight=weights, cumulative=cdf)

    @cached_property
    def _support(self) -> Floats:
        return np.unique(self._lookup["value"][self._lookup["weight"] > 0])

    @cached_property
    def _means(self) -> Floats:
        return self._average_by_arm(self._lookup["value"])

    def _average_by_arm(self, values: Floats) -> Floats:
        weights = self._lookup["weight"]
        sums, totals = (np.add.reduceat(each, self.first) for each in (values * weights, weights))
        return np.asarray(sums / totals)


class Cards(Categorical):
    """Each arm is a box of numbered cards, and its reward is a card drawn with replacement."""

    boxes: Annotated[list[Deck], PerArm, AsArmLists] = Field(
        description='each arm\'s cards, as ["1-10", [4, 5, 6, 7, 8]]'
    )

    sample_fields = ("boxes",)

    def get_distributions(self) -> tuple[list[Any], None]:
        return self.boxes, None


class Discrete(Categorical):
    """Each arm's reward is one of its values, with probability proportional to its weight."""

    values: Annotated[list[Values], PerArm, AsArmLists] = Field(description="a list for each arm")
    weights: Weights | None = Field(
        default=None, description="the values' relative probabilities; equal by default"
    )

    sample_fields = ("values", "weights")

    def get_distributions(self) -> tuple[list[Any], list[Any] | None]:
        return self.values, self.weights

    @model_validator(mode="before")
    @classmethod
    def _align_weights(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Align labeled weights with labeled values within each arm."""
        aligned, names = align_arms(cls._extract_per_arm_parameters(given), given.get("names"))
        values, weights = aligned.get("values"), aligned.get("weights")
        if isinstance(values, list) and isinstance(weights, list) and len(values) == len(weights):
            aligned["weights"] = [
                reorder(arm_weights, arm_values.labels, f"weights[{arm}]", f"values[{arm}]")
                if isinstance(arm_values, LabeledList) and isinstance(arm_weights, LabeledList)
                else arm_weights
                for arm, (arm_values, arm_weights) in enumerate(zip(values, weights, strict=True))
            ]
        return given | aligned | {"names": names}


class Resampled(Categorical):
    """Each arm's reward is drawn with replacement from its observed rewards."""

    data: Annotated[list[Values], PerArm, AsArmLists] = Field(description="a list for each arm")

    sample_fields = ("data",)

    def get_distributions(self) -> tuple[list[Any], list[Any]]:
        histograms = [np.unique(sample, return_counts=True) for sample in self.data]
        return [values for values, _ in histograms], [counts * 1.0 for _, counts in histograms]


class Poisson(Categorical):
    """Each arm's reward is a Poisson-distributed count."""

    means: Annotated[list[Annotated[Number, Field(ge=0)]], PerArm, ScalarAsList] = Field(
        description="each arm's mean"
    )

    def get_distributions(self) -> tuple[list[Any], list[Any]]:
        """Truncate the tails, whose total probability is below 10⁻¹⁶."""
        from scipy.special import gammaln, xlogy

        half_widths = [math.ceil(9 * math.sqrt(mean) + 25) for mean in self.means]
        if 2 * sum(half_widths) > MAX_VALUES:
            raise InputError("are too large; use gaussian arms with std = sqrt(mean)", "means")
        counts, probabilities = [], []
        for mean, half_width in zip(self.means, half_widths, strict=True):
            counts.append(np.arange(max(int(mean) - half_width, 0), int(mean) + half_width))
            probabilities.append(np.exp(xlogy(counts[-1], mean) - mean - gammaln(counts[-1] + 1)))
        return counts, probabilities

    def fixed_means(self) -> list[float]:
        return self.means

    def bounds(self) -> tuple[float, float]:
        return 0, math.inf

    def compute_kl_divergence(self, means: Floats, best: float) -> Floats:
        from scipy.special import kl_div

        return np.asarray(kl_div(means, best))

    @model_validator(mode="after")
    def _check_support_size(self) -> Self:
        self.get_lookup_table()
        return self
