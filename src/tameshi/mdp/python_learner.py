"""Plain Python learners: `get_action(state)` and `update(state, action, reward, next, done)`."""

import inspect
import operator
import reprlib
from annotationlib import Format
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import numpy as np

from tameshi.core.errors import InputError, format_user_exception
from tameshi.core.introspection import get_parameters
from tameshi.core.sweeps import Sweepable
from tameshi.core.user_kinds import declare_kind
from tameshi.engine.isolation.copying import copy_isolated
from tameshi.engine.isolation.generators import RunGenerators
from tameshi.engine.isolation.global_generators import isolate_random_state, seed_globals
from tameshi.mdp.catalogue import LEARNERS
from tameshi.mdp.control import Control
from tameshi.mdp.learner import AgentState, Step
from tameshi.mdp.model import BoolArray, FloatArray, Spaces

_STATE_COUNT_NAMES = ("state_size", "n_states", "num_states")
_ACTION_COUNT_NAMES = ("action_size", "n_actions", "num_actions")
_CONSTRUCTOR_KEY = 0x5BD1E995 << 32  # so that the first step does not repeat its draws


class PythonLearner(Sweepable):
    """The declaration of a user's agent. Its parameters are the constructor's arguments."""

    catalogue = LEARNERS

    agent_factory: ClassVar[Any]
    count_arguments: ClassVar[tuple[str, ...]] = ()

    def create_agent(self, spaces: Spaces) -> Any:
        # The constructor applies its own defaults, such as a dataclass's `default_factory`.
        arguments = {name: getattr(self, name) for name in self.model_fields_set - {"label"}}
        counts = {
            name: len(spaces.states if name in _STATE_COUNT_NAMES else spaces.actions)
            for name in self.count_arguments
        }
        return type(self).agent_factory(**copy_isolated(dict(sorted(arguments.items()))), **counts)


class ProxyLearner(Control):
    """Takes a Python agent's place in the kernel, which samples and records the transitions."""

    def get_next_pair(self, agent: AgentState) -> int:
        """Return the pair that replaces an illegal action."""
        return self.get_pair(agent, agent.run.state, 0)

    def learn(self, agent: AgentState, step: Step) -> None:
        agent.table[step.pair].visits += 1


class AgentDriver:
    """Calls one run's agent, with its own random state, and reports errors at the user's line."""

    def __init__(self, learner: PythonLearner, spaces: Spaces, seed: int) -> None:
        self._kind, self._spaces, self._seed = learner.kind, spaces, seed
        with isolate_random_state():
            seed_globals(seed ^ _CONSTRUCTOR_KEY)
            with RunGenerators([type(learner).agent_factory], seed ^ _CONSTRUCTOR_KEY).activate():
                self.agent = self._call_agent(learner.create_agent, spaces)
            if not is_learner_agent(self.agent):
                raise InputError(
                    "should have the methods get_action(state) and "
                    "update(state, action, reward, next_state, done)",
                    self._kind,
                )
            self._generators = RunGenerators(self.agent, seed)
        self._activation_count = 0
        self._pending: tuple[int, Any] | None = None  # the state and action that await an update

    @contextmanager
    def activate(self) -> Iterator[None]:
        """The other methods may be called only within this context."""
        with isolate_random_state(), self._generators.activate():
            seed_globals(self._seed + self._activation_count)
            self._activation_count += 1
            yield

    def process_observation(self, state: int, reward: float, done: bool, is_last: bool) -> int:
        """Update the agent with the last transition, and return its next action, if any."""
        agent, spaces = self.agent, self._spaces
        if self._pending:
            next_state = state if state < len(spaces.states) else self._pending[0]
            self._call_agent(agent.update, *self._pending, reward, next_state, done)
        if is_last:
            self._pending = None
            if hasattr(agent, "end_episode"):
                self._call_agent(agent.end_episode)
            return -1
        action = self._call_agent(agent.get_action, state)
        self._pending = state, action
        with suppress(TypeError):
            if 0 <= (index := operator.index(action)) < len(spaces.actions):
                return index
        raise InputError(
            f"get_action({state}) should return an integer from 0 to {len(spaces.actions) - 1} "
            f"(got {reprlib.repr(action)})",
            self._kind,
        )

    def read_q(self, is_legal: BoolArray) -> FloatArray:
        """[pair]: the agent's action values, or NaN if it does not expose them."""
        spaces = self._spaces
        if not hasattr(self.agent, "get_action_values"):
            return np.full(len(spaces.pair_state), np.nan)
        q = np.zeros(len(spaces.pair_state))
        for state in range(len(spaces.states)):
            values = self._call_agent(self.agent.get_action_values, state)
            pairs = slice(*spaces.pair_offsets[state : state + 2])
            with suppress(TypeError, ValueError):
                if (array := np.asarray(values, float)).shape == (len(spaces.actions),):
                    q[pairs] = np.where(is_legal[pairs], array[spaces.pair_action[pairs]], 0)
                    if (abs(q[pairs]) < 1e100).all():
                        continue
            raise InputError(
                f"get_action_values({state}) should return {len(spaces.actions)} finite numbers "
                f"(got {reprlib.repr(values)})",
                self._kind,
            )
        return q

    def _call_agent(self, method: Any, *arguments: Any) -> Any:
        try:
            return method(*arguments)
        except Exception as error:
            raise InputError(format_user_exception(error, "the agent"), self._kind) from error


def is_learner_agent(value: Any) -> bool:
    """Whether a class or an instance has a learner's two methods, and not a bandit agent's."""
    if not all(callable(getattr(value, name, None)) for name in ("get_action", "update")):
        return False
    arguments = [None] * (6 if inspect.isclass(value) else 5)
    try:
        inspect.signature(value.update, annotation_format=Format.FORWARDREF).bind(*arguments)
    except TypeError:
        return False
    # A bandit agent's `update` may take optional arguments, but its `get_action` takes none.
    return len(get_parameters(value.get_action)) > inspect.isclass(value)


def agent_learner(agent: Any) -> type[Sweepable]:
    """Declare a plain Python agent as a learner, whose constructor arguments can be swept.

    Parameters
    ----------
    agent : class, function or instance
        A class with `get_action(state)` and `update(state, action, reward, next_state, done)`, or
        a function that returns such an object. Arguments named `state_size` and `action_size`
        receive the problem's counts. An instance is copied for each run.

    Returns
    -------
    type
        A learner class, whose parameters are the other arguments.

    Examples
    --------
    >>> import tameshi as tm
    >>> class Constant:
    ...     def __init__(self, action=0):
    ...         self.action = action
    ...     def get_action(self, state):
    ...         return self.action
    ...     def update(self, state, action, reward, next_state, done):
    ...         pass
    >>> learner = tm.agent_learner(Constant)(action=[0, 1])
    >>> result = tm.simulate(tm.GridWorld("SG", max_steps=9), learner, episodes=5, runs=2)
    >>> result.summary().final_return.tolist()
    [-9.0, -1.0]
    """
    if is_learner_agent(agent) and not inspect.isclass(agent):
        learner_class = declare_kind(type(agent), PythonLearner, [])
        learner_class.agent_factory = lambda: copy_isolated(agent)
        return learner_class
    arguments = {
        name: argument
        for name, argument in get_parameters(agent).items()
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    }
    counts = tuple(name for name in arguments if name in _STATE_COUNT_NAMES + _ACTION_COUNT_NAMES)
    parameters = [argument for name, argument in arguments.items() if name not in counts]
    learner_class = declare_kind(getattr(agent, "func", agent), PythonLearner, parameters)
    learner_class.agent_factory, learner_class.count_arguments = agent, counts
    learner_class.register()
    return learner_class
