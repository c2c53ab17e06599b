"""Prediction: follow a fixed policy, and estimate its state values."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from tameshi.core.hook_check import get_methods, reject_attribute
from tameshi.core.labels import LabeledList
from tameshi.engine.rng.categorical import sample_categorical
from tameshi.engine.rng.streams import next_double
from tameshi.mdp.actions import Actions
from tameshi.mdp.learner import AnyAgentState, Learner, Step
from tameshi.mdp.policies import POLICY_DESCRIPTION, normalize_policy


class Prediction(Learner):
    """The base class of learners that follow a fixed `policy`, and estimate its values V.

    A subclass writes `learn`. `agent.table` has a cell for each state.
    """

    policy: Annotated[Any, BeforeValidator(normalize_policy)] = Field(
        default="uniform", description=POLICY_DESCRIPTION
    )

    @model_validator(mode="before")
    @classmethod
    def _convert_series(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A Series holds an action for each state, and is not a sweep."""
        if isinstance(policy := values.get("policy"), LabeledList):
            return values | {"policy": dict(zip(policy.index_values, policy, strict=True))}
        return values

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        methods = get_methods(type(self), built_in=False)
        problem = "uses {name}, but a Prediction has a cell for each state; use step.state"
        if "choose_pair" not in methods:
            reject_attribute(methods.values(), "LOAD_ATTR", {"pair"}, problem)

    def choose_pair(self, agent: AnyAgentState, state: int) -> int:
        first, count = Actions.get_first_row(agent, state), Actions.get_count(agent, state)
        row = sample_categorical(agent.pairs, first, count, next_double(agent.run.learner_stream))
        return Actions.get_pair(agent, row)

    def get_cell_index(self, step: Step) -> int:
        return step.state

    def get_expected_value(self, agent: AnyAgentState, state: int) -> float:
        return float(agent.table[state].value)

    get_reported_value = get_expected_value

    def set_estimate(self, agent: AnyAgentState, index: int, value: float) -> None:
        agent.table[index].value = value
