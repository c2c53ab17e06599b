"""Define an MDP from a user's function that yields the outcomes of a state."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar

from tameshi.core.errors import InputError, format_source_line, format_user_exception
from tameshi.core.introspection import get_parameters
from tameshi.core.user_kinds import declare_kind
from tameshi.mdp.enumeration import format_label
from tameshi.mdp.problem import MDP, Outcome
from tameshi.mdp.problems.table import parse_start_distribution


class _FunctionMDP(MDP):
    outcome_function: ClassVar[Any]
    start_distribution: ClassVar[dict[Any, float]]

    def starts(self) -> dict[Any, float]:
        return self.start_distribution

    def outcomes(self, state: Any) -> Iterator[Outcome]:
        function = type(self).outcome_function
        try:
            for outcome in function(state, **self._arguments) or ():
                if not isinstance(outcome, Outcome):
                    code = function.__code__
                    line = format_source_line(code.co_filename, code.co_firstlineno)
                    raise InputError(f"should yield tm.Outcome(...) (got {outcome!r})\n{line}")
                yield outcome
        except InputError:
            raise
        except Exception as error:
            subject = f"in state {format_label(state)!r}, {self.kind}"
            raise InputError(format_user_exception(error, subject)) from error

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        names = self.get_parameter_names()[: -len(MDP.get_parameter_names())]
        return {name: getattr(self, name) for name in names}


def game(*, start: Any) -> Callable[[Callable[..., Any]], type[MDP]]:
    """Define an MDP by decorating a function that yields every `Outcome` of a state.

    The function's first argument is the state. Its other arguments become the problem's parameters.

    Parameters
    ----------
    start : hashable, list or dict
        The start state, a list of equally likely states, or a dict of their probabilities.

    Returns
    -------
    callable
        A decorator that returns the problem's class.

    Examples
    --------
    >>> import tameshi as tm
    >>> @tm.game(start=0)
    ... def double_or_quit(wins, heads=0.6):
    ...     yield tm.Outcome("quit", reward=2**wins, done=True)
    ...     if wins < 3:
    ...         yield tm.Outcome("toss", wins + 1, probability=heads)
    ...         yield tm.Outcome("toss", "lost", probability=1 - heads, done=True)
    >>> round(tm.solve(double_or_quit()).start_value, 3)
    1.728
    """

    def create_class(function: Callable[..., Any]) -> type[MDP]:
        arguments = list(get_parameters(function).values())
        if not arguments:
            raise InputError("should take the state as its first argument", function.__name__)
        mdp_class = declare_kind(function, _FunctionMDP, arguments[1:])
        mdp_class.outcome_function = function
        mdp_class.start_distribution = parse_start_distribution(start)
        mdp_class.register()
        return mdp_class

    return create_class
