"""A log of any shape as one list of rows: an arm, its trials and their reward."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tameshi.logs.options import Shape


@dataclass
class Log:
    shape: Shape
    names: list[str]
    arm: NDArray[np.intp]
    reward: NDArray[np.float64]
    trials: NDArray[np.float64] | None = None
    """For each row, in totals. Otherwise a row is one trial."""
    extras: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """Each row's propensity or ticket, where the log has one."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The role of each column, the excluded rows and any notes. JSON-serializable."""
    time: NDArray[np.float64] | None = None
    """Each row's time, ascending: days since 1970 if `has_dates`, and else any ordinal."""
    has_dates: bool = False
    unit: NDArray[np.integer] | None = None
    """Each row's user or session, as a code from 0. None unless some unit has several rows."""
    segment: NDArray[np.integer] | None = None
    """Each row's index into `segment_names`."""
    segment_names: list[str] = field(default_factory=list)
    covariates: dict[str, NDArray[np.integer]] = field(default_factory=dict)
    """Each row's code in the unused columns that may confound the comparison."""

    @cached_property
    def pulls(self) -> NDArray[Any]:
        return np.bincount(self.arm, self.trials, len(self.names)).astype(np.int64)

    @cached_property
    def totals(self) -> NDArray[Any]:
        return np.bincount(self.arm, self.reward, len(self.names))

    @cached_property
    def is_binary(self) -> bool:
        return self.shape == "totals" or bool(((self.reward == 0) | (self.reward == 1)).all())

    def invert_reward(self, reward: Any) -> Any:
        """What to maximise if lower is better."""
        return 1 - reward if self.is_binary else -reward

    @property
    def squares(self) -> NDArray[Any]:
        """Each arm's sum of squared deviations from its mean."""
        deviations = self.reward - (self.totals / np.maximum(self.pulls, 1))[self.arm]
        return np.bincount(self.arm, deviations**2, len(self.names))
