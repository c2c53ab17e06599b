"""Control: estimate action values, and act on them ε-greedily or by softmax."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

from numpy import uint32, uint64
from pydantic import Field, model_validator

from tameshi.core.errors import InputError
from tameshi.core.hook_check import get_methods, reject_attribute
from tameshi.core.values import Probability
from tameshi.engine.exploration import (
    Decay,
    Temperature,
    apply_decay,
    compute_bit_threshold,
    compute_boltzmann_weight,
)
from tameshi.engine.rng.streams import next_double, next_uint64, scale_to_range
from tameshi.mdp.actions import Actions
from tameshi.mdp.learner import AgentState, AnyAgentState, Learner, Step
from tameshi.mdp.max_q import choose_greedy_pair, get_legal_max_q, get_reported_max_q, set_q


class Control(Learner):
    """The base class of learners that estimate Q, and act on it ε-greedily or by softmax.

    A subclass writes `learn`. `agent.table` has a cell for each state-action pair.

    Examples
    --------
    >>> import tameshi as tm
    >>> class ClippedQLearning(tm.Control):
    ...     floor: float = -10.0
    ...
    ...     def learn(self, agent, step):
    ...         target = step.reward + step.discount * self.get_max_q(agent, step.next_state)
    ...         self.update_estimate(agent, step.pair, max(target, self.floor))
    >>> ClippedQLearning(floor=-1).floor
    -1.0
    """

    epsilon: Probability = Field(default=0.1, description="the probability of a random action")
    temperature: Temperature | None = Field(
        default=None, description="τ: instead of ε-greedy, act in proportion to exp(Q / τ)"
    )
    decay: Decay = Field(default=1.0, description="multiplies ε or τ after each episode")

    on_policy: ClassVar[bool] = False
    """Whether Q converges to the values of the exploring policy, or else to the optimal ones."""

    if TYPE_CHECKING:  # compiled methods find these on `self`
        uses_softmax: ClassVar[bool]
        initial_exploration: ClassVar[float]

    def get_limiting_epsilon(self) -> float:
        """Return the limit of ε as the number of episodes grows."""
        return self.epsilon if self.temperature is None and self.decay == 1 else 0

    def get_constants(self) -> dict[str, Any]:
        constants = super().get_constants()
        exploration = constants.pop("temperature", self.epsilon)
        uses_softmax = self.temperature is not None
        return constants | {"uses_softmax": uses_softmax, "initial_exploration": exploration}

    def describe(self) -> dict[str, Any]:
        unused = "" if self.temperature is None else "epsilon"
        return {name: value for name, value in super().describe().items() if name != unused}

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        methods = get_methods(type(self), built_in=False)
        problem = "sets {name}, which leaves the cached max Q stale; call self.set_estimate"
        if "set_estimate" not in methods:
            reject_attribute(methods.values(), "STORE_ATTR", {"value"}, problem)

    def get_max_q(self, agent: AgentState, state: int) -> float:
        """Return max Q(state, ·) over the legal actions."""
        return get_legal_max_q(agent, state)

    def get_action_count(self, agent: AgentState, state: int) -> int:
        """Return the number of legal actions in `state`."""
        return Actions.get_count(agent, state)

    def get_pair(self, agent: AgentState, state: int, offset: int) -> int:
        """Return the pair of the legal action at `offset`, from 0 to `get_action_count` - 1."""
        return Actions.get_pair(agent, Actions.get_first_row(agent, state) + offset)

    def on_episode(self, run: Any) -> None:
        run.exploration = apply_decay(self.initial_exploration, self.decay, run.episode)
        run.exploration_threshold = compute_bit_threshold(min(run.exploration, 1))

    def choose_pair(self, agent: AnyAgentState, state: int) -> int:
        if self.uses_softmax:
            return _choose_softmax_pair(agent, state)
        first, count = Actions.get_first_row(agent, state), Actions.get_count(agent, state)
        random_bits = next_uint64(agent.run.learner_stream)
        if random_bits >> uint64(32) < agent.run.exploration_threshold:
            return Actions.get_pair(agent, int(first + scale_to_range(uint32(random_bits), count)))
        return choose_greedy_pair(agent, state, uint32(random_bits))

    def get_cell_index(self, step: Step) -> int:
        return step.pair

    def get_expected_value(self, agent: AnyAgentState, state: int) -> float:
        """Return Σ π(a | state) Q(state, a)."""
        first, max_q = Actions.get_first_row(agent, state), get_legal_max_q(agent, state)
        total = total_weight = 0.0
        for row in range(first, first + Actions.get_count(agent, state)):
            pair = Actions.get_pair(agent, row)
            weight = _get_softmax_weight(agent, pair, max_q) if self.uses_softmax else 1.0
            total += weight * (agent.table[pair].value - max_q)
            total_weight += weight
        probability = 1.0 if self.uses_softmax else agent.run.exploration
        return max_q + probability * total / total_weight

    def get_reported_value(self, agent: AnyAgentState, state: int) -> float:
        return get_reported_max_q(agent, state)

    def set_estimate(self, agent: AnyAgentState, index: int, value: float) -> None:
        set_q(agent, index, value)

    @model_validator(mode="after")
    def _check_exploration(self) -> Self:
        if self.temperature is not None and "epsilon" in self.model_fields_set:
            raise InputError("give either epsilon or temperature, and not both", "temperature")
        return self


def _get_softmax_weight(agent: AgentState, pair: int, max_q: float) -> float:
    return float(compute_boltzmann_weight(agent.table[pair].value - max_q, agent.run.exploration))


def _choose_softmax_pair(agent: AgentState, state: int) -> int:
    first, count = Actions.get_first_row(agent, state), Actions.get_count(agent, state)
    max_q, total = get_legal_max_q(agent, state), 0.0
    for row in range(first, first + count):
        total += _get_softmax_weight(agent, Actions.get_pair(agent, row), max_q)
    target = next_double(agent.run.learner_stream) * total
    # Read again: reusing the values from above makes the compiled softmax about 10% slower.
    first, count = Actions.get_first_row(agent, state), Actions.get_count(agent, state)
    max_q = get_legal_max_q(agent, state)
    chosen, total = first, 0.0
    for row in range(first, first + count - 1):
        total += _get_softmax_weight(agent, Actions.get_pair(agent, row), max_q)
        chosen += total <= target
    return Actions.get_pair(agent, chosen)
