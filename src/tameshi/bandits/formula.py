"""A user's index formula, compiled as a policy."""

import inspect
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any, ClassVar

import numpy as np

from tameshi.bandits.catalogue import POLICIES
from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import Policy, ValueBased
from tameshi.bandits.policy_state import ArmState, field
from tameshi.bandits.sqrt_hoisting import INVERSE_SQRT, hoist_square_roots
from tameshi.core.declaration import register_kind
from tameshi.core.errors import InputError, suggest_choice
from tameshi.core.introspection import get_parameters
from tameshi.core.user_kinds import declare_kind
from tameshi.engine.jit.diagnostics import (
    UnseededRandomnessError,
    describe_failure,
    summarize_error,
)
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import where
from tameshi.engine.rng import samplers, streams

_MAX_FLOAT = sys.float_info.max
INPUTS = {
    "mean": "arm.estimate",
    "pulls": "arm.pulls",
    "step": "run.float_step",
    "arms": "float64(self.arms)",
    "steps": "float64(self.steps)",
    "normal": "float64(normal(run.rng))",
    "uniform": "uniform(run.rng)",
}
"""The arguments that a formula may declare, and the expression for each in the kernel."""


class IndexFormula(ValueBased, HighestScore):
    """Pulls every arm once, then pulls the arm whose index is highest."""

    class Arm(ArmState):
        inverse_sqrt_pulls: float = field(key="inverse_root")
        cached_index: float = field(key="kept_index")

    class Run(HighestScore.Run):
        nan_step: float = field(key="bad_step")  # the arguments of the first NaN
        nan_mean: float = field(key="bad_mean")
        nan_pulls: float = field(key="bad_pulls")
        float_step: float = field(lifetime="step", key="pulls")

    formula: ClassVar[Any]
    compute_index: ClassVar[Any]
    compute_index_unoptimized: ClassVar[Any]
    changes_only_when_pulled: ClassVar[bool]

    first_tries = 1
    needs_double_precision = True  # the precision that the formula needs is unknown
    cost_per_arm = 0.4

    def requires_horizon(self) -> bool:
        return "steps" in _get_arguments(type(self).formula)

    def on_step(self, run: Run) -> None:
        run.float_step = run.step

    def score(self, arm: Arm, run: Run) -> Any:
        if IndexFormula.changes_only_when_pulled:
            return arm.cached_index
        return _encode_nan(IndexFormula.compute_index(self, arm, run))

    def on_pull(self, arm: Arm, run: Run) -> None:
        is_first_nan = (run.top == math.inf) & (run.nan_step == 0)
        run.nan_mean += where(is_first_nan, arm.estimate, 0.0)
        run.nan_pulls += where(is_first_nan, arm.pulls - 1, 0.0)
        run.nan_step += where(is_first_nan, run.float_step, 0.0)

    def refresh(self, arm: Arm, run: Run) -> None:
        arm.inverse_sqrt_pulls = 1 / math.sqrt(arm.pulls)
        if IndexFormula.changes_only_when_pulled:
            arm.cached_index = _encode_nan(IndexFormula.compute_index(self, arm, run))

    def check_state(self, runs: Record) -> None:
        if (has_nan := runs["nan_step"] > 0).any():
            step, mean, pulls = (runs[f"nan_{x}"][has_nan][0] for x in ("step", "mean", "pulls"))
            raise self._create_error(
                f"returned NaN for mean={mean:g}, pulls={pulls:g}, step={step:g}; "
                "guard its logs, roots and divisions, as in math.sqrt(max(0, x))"
            )

    @contextmanager
    def explain_errors(self) -> Iterator[None]:
        try:
            yield
        except UnseededRandomnessError:
            raise self._create_error(
                "draws random numbers that the seed does not control; "
                "add an argument named normal or uniform, and use that"
            ) from None
        except InputError:
            raise
        except Exception as error:
            raise self._create_error(f"raised {summarize_error(error)}") from None

    def _create_error(self, problem: str) -> InputError:
        return InputError(f"the formula {describe_failure(type(self).formula.__code__, problem)}")


def _encode_nan(index: Any) -> Any:
    """NaN, and only NaN, becomes ∞. Its arm is then pulled, and `on_pull` detects it cheaply."""
    finite = where(index > _MAX_FLOAT, _MAX_FLOAT, np.float64(index))
    return where(finite < math.inf, finite, math.inf)


def index_policy(formula: Callable[..., float]) -> type[Policy]:
    """Create a policy that pulls every arm once, and then the arm whose `formula` is highest.

    Parameters
    ----------
    formula : function
        It returns one arm's index, and is compiled. Its arguments named `mean`, `pulls`, `step`,
        `arms`, `steps`, `normal` and `uniform` receive those values. The others become the policy's
        parameters, and may be swept.

    Returns
    -------
    type
        The policy's class, registered under the function's name in kebab-case.

    Examples
    --------
    >>> @index_policy
    ... def my_ucb(mean, pulls, step, alpha=2.0):
    ...     return mean + math.sqrt(alpha * math.log(step) / pulls)
    >>> my_ucb(alpha=0.5).describe()["alpha"]
    0.5
    """
    formula = getattr(formula, "py_func", formula)
    if not inspect.isfunction(formula):
        raise InputError(f"index_policy should decorate a function (got {formula!r})")
    arguments = _get_arguments(formula)
    if not arguments.keys() & INPUTS.keys():
        hint = suggest_choice(next(iter(arguments), ""), INPUTS)
        raise InputError(f"has no argument that the kernel provides; {hint}", formula.__name__)
    parameters = [each for name, each in arguments.items() if name not in INPUTS]
    policy = declare_kind(formula, IndexFormula, parameters, numbers_only=True)
    policy.formula = formula
    policy.changes_only_when_pulled = not arguments.keys() & {"step", "normal", "uniform"}
    policy.counts_only = not arguments.keys() & {"normal", "uniform"}
    policy.compute_index = _create_adapter(hoist_square_roots(formula))
    policy.compute_index_unoptimized = _create_adapter(formula)
    register_kind(policy, POLICIES)
    return policy


def _get_arguments(formula: Any) -> dict[str, inspect.Parameter]:
    return get_parameters(formula, follow_wrapped=False)


def _create_adapter(formula: Any) -> Any:
    """Return a function of (self, arm, run) that calls the formula with its arguments."""
    sources = INPUTS | {INVERSE_SQRT: "arm.inverse_sqrt_pulls"}
    argument_list = ", ".join(
        f"{name}=" * (each.kind is each.KEYWORD_ONLY) + sources.get(name, f"self.{name}")
        for name, each in _get_arguments(formula).items()
    )
    checked = FunctionType(
        formula.__code__,
        formula.__globals__,
        argdefs=formula.__defaults__,
        closure=formula.__closure__,
        kwdefaults=formula.__kwdefaults__,
    )
    vars(checked)["returns_number"] = True  # which the compiler enforces
    scope = {"__name__": __name__, "formula": checked, "float64": np.float64}
    scope |= {"normal": samplers.normal, "uniform": streams.uniform}
    exec(
        f"def index(self, arm, run): return formula({argument_list})", scope
    )  # only argument names
    return scope["index"]
