"""An experiment with bandits."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, WrapValidator, field_validator, model_validator

from tameshi.bandits.agents import agent_policy, is_agent
from tameshi.bandits.catalogue import POLICIES
from tameshi.bandits.delays import validate_delay
from tameshi.bandits.feedback import create_feedback
from tameshi.bandits.policy import Policy
from tameshi.bandits.state import Setup
from tameshi.bandits.study import BanditStudy
from tameshi.core.declaration import parse_declaration
from tameshi.core.errors import InputError
from tameshi.core.introspection import get_parameters
from tameshi.core.sweeps import Setting
from tameshi.core.values import Integer
from tameshi.engine.execution.jobs import Simulation
from tameshi.experiments.description.base import Experiment, Length, convert_entries


class BanditExperiment(Experiment):
    steps: Length = Field(description="the pulls in each run")
    batch: Length | None = Field(
        default=None, description="the policy learns only every so many pulls"
    )
    delay: Annotated[Integer, Field(ge=0, le=10**12), WrapValidator(validate_delay)] | None = Field(
        default=None, description="the pulls that a reward takes to arrive"
    )
    traces: Annotated[Integer, Field(ge=0, le=1000)] = Field(
        default=10, description="how many runs keep their choices and rewards"
    )
    snapshots: Annotated[list[Annotated[Integer, Field(ge=1)]], Field(max_length=100)] | None = (
        Field(
            default=None, description="the steps at which every run's total is kept, for histograms"
        )
    )
    policy: Any = Field(description='one or more [[policy]] tables, such as kind = "ucb1"')

    algorithm_key, length_key, max_work = "policy", "steps", 10**13

    def create_setup(self) -> Setup:
        feedback = create_feedback(self.batch, self.delay, self.steps)
        return Setup(self.problem, self.steps, self.seed, feedback)

    def create_simulation(self, settings: list[Setting]) -> Simulation:
        return BanditStudy(self.create_setup(), settings, self.runs, self.traces, self.snapshots)

    @field_validator("policy")
    @classmethod
    def _convert_policies(cls, entries: Any) -> list[Policy]:
        return convert_entries(entries, as_policy, "ucb1")

    @model_validator(mode="after")
    def _check_snapshots(self) -> Self:
        if self.snapshots and max(self.snapshots) > self.steps:
            raise InputError(f"should not go past the last step, {self.steps:,}", "snapshots")
        return self


def as_policy(entry: Any) -> Policy:
    if isinstance(entry, Policy):
        return entry
    if isinstance(entry, str | Mapping):
        return parse_declaration({"kind": entry} if isinstance(entry, str) else entry, POLICIES)
    if inspect.isclass(entry) and issubclass(entry, Policy):
        return entry()
    if inspect.isfunction(entry) and {"mean", "pulls"} & get_parameters(entry).keys():
        raise InputError(f"{entry.__name__} is a plain function; put @tm.index_policy above it")
    if is_agent(entry) or (callable(entry) and not inspect.isclass(entry)):
        return agent_policy(entry)()
    raise InputError(
        f"should be a policy, or an agent with get_action() and update() (got {entry!r})"
    )
