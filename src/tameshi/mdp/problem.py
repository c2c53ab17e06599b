"""The base class of MDPs: a start distribution, and the outcomes of each state."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

from pydantic import Field

from tameshi.core.declaration import Declaration
from tameshi.core.errors import InputError, prefix_errors
from tameshi.core.values import Integer, Probability
from tameshi.mdp.enumeration import enumerate_model, format_label
from tameshi.mdp.model import GridMap, Model, Spaces

if TYPE_CHECKING:
    import gymnasium


class Outcome(NamedTuple):
    """One possible result of taking an action in a state.

    Parameters
    ----------
    action : hashable
        The action.
    next : hashable, default "end"
        The next state. If `done` is true, it only labels the terminal state.
    probability : float, default 1
        The probability of this outcome, given the state and the action.
    reward : float, default 0
        The reward.
    done : bool, default False
        Whether the episode terminates.
    """

    action: Any
    next: Any = "end"
    probability: float = 1.0
    reward: float = 0.0
    done: bool = False


class MDP(Declaration):
    """A finite Markov decision process. Its model is enumerated from `starts` and `outcomes`."""

    discount: Probability = Field(default=1.0, description="γ: the discount factor")
    max_steps: Annotated[Integer, Field(ge=1, le=10**9)] | None = Field(
        default=None, description="truncates an episode after this many steps"
    )

    sorts_states: ClassVar[bool] = True
    """Whether states are sorted, or else kept in order of discovery."""

    def starts(self) -> Mapping[Any, float]:
        """Return the probability of each start state."""
        raise NotImplementedError

    def outcomes(self, state: Any) -> Iterable[Outcome]:
        """Yield every outcome of every legal action in `state`."""
        raise NotImplementedError

    def get_declared_states(self) -> Iterable[Hashable]:
        """Return the states that belong in the model even if they are unreachable."""
        return ()

    def format_state(self, state: Any) -> str:
        """Return the label of `state`."""
        return format_label(state)

    def get_grid_map(self, states: list[Any]) -> GridMap | None:
        """Return the layout of `states` for the `value-map` figure, if they form a grid."""
        return None

    @cached_property
    def step_limit(self) -> int | None:
        """The number of steps after which an episode is truncated."""
        return self.max_steps

    @cached_property
    def spaces(self) -> Spaces:
        """The state and action spaces; a `Model` if the transitions are known too."""
        return self._enumerate_model()

    def _enumerate_model(self) -> Model:
        with prefix_errors("problem"):
            return enumerate_model(self)

    @property
    def model(self) -> Model:
        """The transition table."""
        if not isinstance(self.spaces, Model):
            raise InputError(
                "has no verified transition table, so no exact solution; "
                "a learner can still run on it",
                "problem",
            )
        return self.spaces

    @property
    def states(self) -> list[str]:
        """The label of each state, in index order."""
        return list(self.spaces.states)

    @property
    def action_labels(self) -> list[str]:
        """The label of each action, in index order."""
        return list(self.spaces.actions)

    def to_gymnasium(self) -> gymnasium.Env[Any, Any]:
        """Export this problem as a Gymnasium environment.

        Returns
        -------
        gymnasium.Env
            An environment with `Discrete` spaces, and an action mask in `info`.
        """
        from tameshi.mdp.export import TableEnv  # Gymnasium is slow to import

        return TableEnv(self.model, self.step_limit)
