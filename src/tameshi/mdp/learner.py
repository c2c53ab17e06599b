"""The base class of compiled learners, and the types of the state that their hooks receive."""

import inspect
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy import float32
from pydantic import BeforeValidator, Field

from tameshi.core.errors import InputError
from tameshi.core.sweeps import Sweepable
from tameshi.core.values import Number
from tameshi.engine.exploration import Decay
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import exp, log
from tameshi.engine.rng.streams import create_stream_layout

Int32 = Annotated[int, np.int32]
"""A state field's annotation may give its NumPy dtype."""
_CounterStream = Annotated[Any, np.dtype([("counter", np.uint64)])]
_STEP_SIZE_SCHEDULE = re.compile(r"1/n(?:\^(1(?:\.0*)?|0?\.\d+))?")


class Step(NamedTuple):
    """One transition, as `Learner.learn` receives it.

    Parameters
    ----------
    state : int
        The index of the state S.
    pair : int
        The index of the state-action pair (S, A).
    reward : float
        The reward R.
    next_state : int
        The index of S′. After termination it is an arbitrary valid index.
    discount : float
        γ, or 0 if the episode terminated. Truncation does not set it to 0.
    is_last : bool
        Whether the episode terminated or was truncated.
    """

    state: int
    pair: int
    reward: float
    next_state: int
    discount: float
    is_last: bool


class Capacity(NamedTuple):
    """Upper bounds for one run, from which a learner computes the size of its buffer."""

    cell_count: int
    episode_length: int
    outcome_count: int


def _validate_step_size(value: Any) -> Any:
    if isinstance(value, str):
        if _STEP_SIZE_SCHEDULE.fullmatch(schedule := "".join(value.lower().split())):
            return schedule
    elif isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= 1:
        return value
    raise ValueError('should be above 0 and at most 1; or "1/n", or a power such as "1/n^0.7"')


StepSize = Annotated[float | str, BeforeValidator(_validate_step_size)]
STEP_SIZE_DESCRIPTION = "α: a constant, or 1/n or 1/n^0.7, where n is the number of updates"


class Learner(Sweepable):
    """The common base of `Prediction` and `Control`: a table of estimates and an update rule.

    Subclass one of those two, declare parameters as annotated attributes, and write `learn`.
    Methods that take `agent` or `run` are compiled. In them, `self` holds the numeric parameters
    and the problem's `discount`. To add state, extend the nested class `Cell` or `Run` with
    annotated fields, which start at 0.
    """

    step_size: StepSize = Field(default="1/n^0.7", description=STEP_SIZE_DESCRIPTION)
    step_size_decay: Decay = Field(default=1.0, description="multiplies α after each episode")
    initial: Number = Field(default=0.0, description="the initial estimate; high is optimistic")

    if TYPE_CHECKING:  # compiled methods find these on `self`
        discount: ClassVar[float]
        step_size_exponent: ClassVar[float]
        buffer_size: ClassVar[int]

    class Cell:
        """One row of `agent.table`: a state in prediction, and a state-action pair in control."""

        value: float  # write it only through `set_estimate` or `update_estimate`
        visits: float  # the number of updates

    class Run:
        """The state of one run: `agent.run`."""

        episode: int  # the number of completed episodes
        step: int  # the number of completed steps in this episode
        step_size: float  # α, after `step_size_decay`
        episode_return: float
        exploration: float  # ε or τ, after `decay`
        state: Int32
        pair: Int32
        # The kernel's own fields.
        exploration_threshold: Annotated[int, np.uint64]
        learner_stream: _CounterStream
        transition_stream: _CounterStream
        total_return: float
        window_return: float
        final_return: float
        window_index: int
        snapshot_index: int
        transcript_row: int
        has_transcript: Int32
        rng: Annotated[Any, create_stream_layout(1)]
        """The first argument of the functions in `tm.rng`."""

    class BufferItem:
        """One row of `agent.buffer`. Runs reuse the buffer, so write a row before reading it."""

    state_fields: ClassVar[dict[str, dict[str, Any]]]
    """The dtypes of each nested class's fields. Unlike lazy annotations, they survive pickling."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        cls.state_fields = {
            name: _collect_fields(cls, name) for name in ("Cell", "Run", "BufferItem")
        }

    def get_buffer_size(self, capacity: Capacity) -> int:
        """Return the number of rows of `agent.buffer`."""
        return 0

    def estimate_step_nanoseconds(self) -> float:
        """Return the approximate duration of a step, which determines the batch size."""
        return 10

    def initialize_table(self, table: Record) -> None:
        """Set the fields that do not start at 0, in a NumPy structured array shaped [run, cell]."""
        table["value"] = self.initial

    def get_constants(self) -> dict[str, Any]:
        """Return the numbers that compiled methods find on `self`."""
        values = {name: getattr(self, name) for name in self.get_parameter_names()}
        numbers = {name: value for name, value in values.items() if isinstance(value, int | float)}
        if schedule := _STEP_SIZE_SCHEDULE.fullmatch(str(self.step_size)):
            return numbers | {"step_size": 1.0, "step_size_exponent": float(schedule[1] or 1)}
        return numbers | {"step_size_exponent": 0.0}

    def learn(self, agent: AnyAgentState, step: Step) -> None:
        """Update the estimates after one transition. Every learner implements this."""
        raise NotImplementedError

    def on_episode(self, run: Any) -> None:
        """Prepare `run` at the start of an episode. An override should call `super()`."""

    def update_estimate(self, agent: AnyAgentState, index: int, target: float) -> None:
        """Apply estimate ← estimate + α (target - estimate) to `agent.table[index]`."""
        cell = agent.table[index]
        cell.visits += 1
        alpha = self.get_step_size(agent, cell.visits)
        self.set_estimate(agent, index, cell.value + alpha * (target - cell.value))

    def get_step_size(self, agent: AgentState, n: float) -> float:
        """Return α for the nth update of a cell."""
        if self.step_size_exponent == 0:
            return float(agent.run.step_size)
        if self.step_size_exponent == 1:
            return float(agent.run.step_size / n)
        return float(agent.run.step_size * exp(float32(-self.step_size_exponent) * log(float32(n))))

    def get_next_pair(self, agent: AnyAgentState) -> int:
        """Return the pair to execute in the current state."""
        return self.choose_pair(agent, agent.run.state)

    # `Prediction` and `Control` implement the rest.

    def choose_pair(self, agent: AnyAgentState, state: int) -> int:
        """Sample a pair of `state` from the behaviour policy."""
        raise NotImplementedError

    def get_cell_index(self, step: Step) -> int:
        """Return the index in `agent.table` of the estimate that `step` updates."""
        raise NotImplementedError

    def get_expected_value(self, agent: AnyAgentState, state: int) -> float:
        """Return the estimated value of `state` under the behaviour policy."""
        raise NotImplementedError

    def get_reported_value(self, agent: AnyAgentState, state: int) -> float:
        """Return the value of `state` that the result records."""
        raise NotImplementedError

    def set_estimate(self, agent: AnyAgentState, index: int, value: float) -> None:
        """Store `value` in `agent.table[index]`."""
        raise NotImplementedError


def _collect_fields(learner_class: type[Learner], record_name: str) -> dict[str, Any]:
    """The dtype of each field of the nested classes named `record_name`, in all base classes."""
    bases = reversed(learner_class.__mro__)
    nested = (vars(base)[record_name] for base in bases if record_name in vars(base))
    fields: dict[str, Any] = {}
    for record in dict.fromkeys(base for each in nested for base in reversed(each.__mro__)):
        for name, annotation in inspect.get_annotations(record, eval_str=True).items():
            location = f"{learner_class.__name__}.{record_name}.{name}"
            if name in fields:
                raise InputError("is already a field; rename it", location)
            if name in vars(record):
                raise InputError(
                    "cannot have a default; fields start at 0, unless initialize_table or "
                    "on_episode sets them",
                    location,
                )
            if not (annotation in (float, int, bool) or hasattr(annotation, "__metadata__")):
                raise InputError(f"should be float, int or bool (got {annotation!r})", location)
            fields[name] = getattr(annotation, "__metadata__", [annotation])[0]
    return fields


# Explicit, because mypy infers that a named tuple's type parameters are invariant.
Cell = TypeVar("Cell", covariant=True, default=Learner.Cell)
Run = TypeVar("Run", covariant=True, default=Learner.Run)
BufferItem = TypeVar("BufferItem", covariant=True, default=Learner.BufferItem)


class AgentState(NamedTuple, Generic[Cell, Run, BufferItem]):
    """One run's state, as a learner's compiled methods receive it. Indices are not checked.

    For type checking, give the learner's nested classes as type arguments: `AgentState[Cell]`.

    Parameters
    ----------
    run : Learner.Run
        The run's counters and random streams.
    table : sequence of Learner.Cell
        The estimates, indexed by state in prediction and by pair in control.
    buffer : sequence of Learner.BufferItem
        Scratch space, with `get_buffer_size` rows.
    maxima, states, pairs : sequence of records
        The kernel's cache of max Q, and its description of the problem.
    """

    run: Run
    table: Sequence[Cell]
    buffer: Sequence[BufferItem]
    maxima: Record  # [state]: see `max_q.py`
    states: Record  # see `state.ModelArrays`
    pairs: Record


type AnyAgentState = AgentState[Any, Any, Any]
"""The argument type of hooks, so that an override may name its own nested classes."""
