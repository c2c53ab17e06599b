"""Rewards that are fixed in advance, as an oblivious adversary's are."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from tameshi.bandits.arm_labels import align_arms, reorder
from tameshi.bandits.mean_dynamics import MeanDynamics, ScheduledDynamics
from tameshi.bandits.problem import Floats, PerArm, Problem
from tameshi.core.errors import InputError
from tameshi.core.labels import LabeledList, convert_mapping, is_frame, is_polars_frame
from tameshi.core.values import DataValue
from tameshi.engine.jit.lanes import Record


class RewardTable(Problem):
    """A table gives every arm's reward at each step."""

    rewards: Annotated[
        list[Annotated[list[DataValue], PerArm]],
        Field(min_length=1, max_length=10**7, fail_fast=True),
    ] = Field(description="a row for each step, with a column for each arm")
    repeat: bool = Field(default=False, description="whether to start again after the last row")

    @staticmethod
    def reward(arm: Record, variate: float, lookup: Record) -> float:
        return float(arm.true_mean)

    @cached_property
    def dynamics(self) -> MeanDynamics:
        return ScheduledDynamics(
            np.arange(len(self.rewards)), self._table, False, len(self.rewards)
        )

    def check_horizon(self, steps: int) -> None:
        if 1 < len(self.rewards) < steps and not self.repeat:
            raise InputError(
                f"has {len(self.rewards):,} rows for {steps:,} steps; "
                "lower steps, or set repeat = true",
                "problem.rewards",
            )

    def fixed_means(self) -> list[float]:
        return self.rewards[0]

    @cached_property
    def std(self) -> Floats:
        """Each column's standard deviation, which policies receive as the arm's noise."""
        return np.asarray(self._table.std(axis=0))

    def compute_reward_std(self, means: Floats) -> Floats:
        return np.zeros_like(means)

    def bounds(self) -> tuple[float, float]:
        return self._table.min(), self._table.max()

    def is_binary(self) -> bool:
        return bool(np.isin(self._table, (0, 1)).all())

    @cached_property
    def _table(self) -> Floats:
        return np.array(self.rewards)

    @model_validator(mode="before")
    @classmethod
    def _align_columns(cls, given: dict[str, Any]) -> dict[str, Any]:
        rows, labels = _extract_rows(given.get("rewards"))
        if labels is None:
            return given
        aligned, names = align_arms({"rewards": labels}, given.get("names"))
        if (order := aligned["rewards"]) != labels:
            rows = [[row[column] for column in order] for row in rows]
        return given | {"rewards": rows, "names": names}

    @model_validator(mode="after")
    def _check_row_lengths(self) -> Self:
        for index, row in enumerate(self.rewards):
            if len(row) != len(self.rewards[0]):
                self.check_same_length(f"rewards[{index}]", row, self.rewards[0])
        return self


def _extract_rows(rewards: Any) -> tuple[Any, LabeledList | None]:
    """Return the rows, and the column numbers under their labels if the columns have any."""
    if is_polars_frame(rewards):
        rewards = rewards.lazy().collect()
    if is_frame(rewards):
        return rewards.to_numpy().tolist(), LabeledList(range(rewards.shape[1]), rewards.columns)
    if isinstance(rewards, Mapping):
        columns = _align_entries({f"rewards.{key}": each for key, each in rewards.items()})
        return list(map(list, zip(*columns, strict=True))), LabeledList(
            range(len(columns)), list(rewards)
        )
    if isinstance(rewards, list) and rewards and isinstance(rewards[0], Mapping | LabeledList):
        rows = _align_entries({f"rewards[{step}]": row for step, row in enumerate(rewards)})
        first = rows[0]
        return rows, LabeledList(range(len(first)), first.index_values)
    return rewards, None


def _align_entries(entries: dict[str, Any]) -> list[Any]:
    """Return lists of equal length, with the labeled ones in the order of the first such."""
    lists = {field: convert_mapping(entry) for field, entry in entries.items()}
    labeled = {field: each for field, each in lists.items() if isinstance(each, LabeledList)}
    source = next(iter(labeled), "")
    for field, each in labeled.items():
        lists[field] = reorder(each, labeled[source].labels, field, source)
    first_field = next(iter(lists), "")
    for field, each in lists.items():
        if not isinstance(each, list):
            raise InputError("should be a list of rewards", field)
        if len(each) != (expected := len(lists[first_field])):
            raise InputError(
                f"has {len(each)} entries; give {expected}, as in {first_field}", field
            )
    return list(lists.values())
