"""The base class of bandit and value-learning experiments."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from tameshi.bandits.catalogue import PROBLEMS
from tameshi.bandits.problem import Problem
from tameshi.core.declaration import (
    Declaration,
    FrozenModel,
    normalize_keys,
    normalize_name,
    parse_declaration,
)
from tameshi.core.errors import InputError, prefix_errors
from tameshi.core.sweeps import MAX_SETTINGS, Setting, Sweepable
from tameshi.core.values import Integer, Seed, Text
from tameshi.engine.execution.jobs import Simulation
from tameshi.experiments.description.log_problem import is_log, load_log_problem
from tameshi.mdp.catalogue import MDPS
from tameshi.mdp.problem import MDP

Length = Annotated[Integer, Field(ge=1, le=10**10)]
Runs = Annotated[Integer, Field(ge=1, le=10**8)]


class Experiment(FrozenModel):
    """A problem, the algorithms (policies or learners) to run on it, and the number of runs."""

    title: Text | None = Field(default=None, description="shown above tables and figures")
    runs: Runs = Field(default=1000, description="how many runs")
    seed: Seed = Field(default=0, description="fixes all randomness")
    problem: Any = Field(description='a [problem] table, such as kind = "bernoulli", arms = 10')

    algorithm_key: ClassVar[str]
    length_key: ClassVar[str]
    max_work: ClassVar[int]

    def create_simulation(self, settings: list[Setting]) -> Simulation:
        raise NotImplementedError

    @property
    def algorithms(self) -> list[Sweepable]:
        return list(getattr(self, self.algorithm_key))

    @property
    def total_work(self) -> int:
        """The number of steps or episodes, over all runs of all settings."""
        return int(getattr(self, self.length_key) * self.runs * self._count_settings())

    def check_work(self, work: int) -> None:
        if work > self.max_work:
            raise InputError(
                f"make {work:.1e}, and the limit is {self.max_work:.0e}; lower one of them",
                f"{self.length_key} × runs × settings",
            )

    def expand_settings(self) -> list[Setting]:
        """Expand the sweeps, and give each setting a unique label."""
        settings, label_counts = [], Counter[str]()
        for entry, algorithm in enumerate(self.algorithms):
            for name, point in algorithm.expand_sweep():
                label = name
                while label_counts[label]:
                    label_counts[name] += 1
                    label = f"{name} #{label_counts[name]}"
                label_counts[label] += 1
                settings.append(Setting(label, entry, point))
        return settings

    def describe(self) -> dict[str, Any]:
        """Return the dict that reproduces this experiment."""
        fields = {
            name: value.describe() if isinstance(value, Declaration) else value
            for name, value in self
            if value is not None
        }
        return fields | {
            self.algorithm_key: [algorithm.describe() for algorithm in self.algorithms]
        }

    def get_user_sources(self) -> dict[str, str]:
        """Return the source code of each user-defined problem or algorithm, by kind."""
        return {each.kind: each.source for each in (self.problem, *self.algorithms) if each.source}

    def _count_settings(self) -> int:
        return sum(
            math.prod(map(len, algorithm.get_swept_parameters().values()))
            for algorithm in self.algorithms
        )

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if (count := self._count_settings()) > MAX_SETTINGS:
            raise InputError(
                f"sweeps make {count:,} settings, and the limit is {MAX_SETTINGS:,}; "
                "shorten the lists",
                self.algorithm_key,
            )
        self.check_work(self.total_work)
        return self


def as_problem(source: Any) -> Problem | MDP:
    if isinstance(source := getattr(source, "problem", source), Problem | MDP):  # unwrap a fit
        return source
    with prefix_errors("problem"):
        if isinstance(source, type) and issubclass(source, Problem | MDP):
            return source()
        if (
            isinstance(source, Mapping)
            and normalize_name(str(normalize_keys(source).get("kind"))) == "tictactoe"
        ):
            raise InputError(
                "is a two-player game; see the commands think, match and accuracy", "kind"
            )
        if is_log(source):
            return load_log_problem(source)
        kinds: dict[str, Any] = PROBLEMS | MDPS
        problem: Problem | MDP = parse_declaration(source, kinds)
        return problem


def convert_entries(value: Any, convert: Callable[[Any], Any], example: str) -> list[Any]:
    """Convert one entry or a list of them, naming the index of any invalid one."""
    entries = value if isinstance(value, list) else [value]
    if not entries:
        raise InputError(f'is empty; add one, such as kind = "{example}"')
    converted = []
    for index, entry in enumerate(entries):
        with prefix_errors(f"[{index}]"):
            converted.append(convert(entry))
    return converted
