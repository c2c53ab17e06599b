"""The base class of policies: parameters, declared state, and hooks that are scalar formulas.

The hooks are compiled into the kernel. There `self` holds the numeric parameters, `arm` is one arm
in one run, and `run` is that run. `policy_state.py` describes their fields.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from tameshi.bandits.policy_state import StateField, collect_state_fields
from tameshi.bandits.problem import Problem
from tameshi.core.errors import InputError
from tameshi.core.hook_check import get_methods, get_overridden_hooks
from tameshi.core.sweeps import Sweepable
from tameshi.core.values import Number
from tameshi.engine.execution.thread_pool import iterate_time_slices
from tameshi.engine.jit.diagnostics import describe_failure, find_lines, summarize_error
from tameshi.engine.jit.lanes import Record

if TYPE_CHECKING:
    from tameshi.bandits.state import Setup, State

RewardAssumption = Literal["any", "bounded", "binary", "continuous"]
ScoreType = Literal["estimate", "bound", "draw", "rank"]
Objective = Literal["regret", "changing", "best-arm", "nothing"]

INVALID_SCORE, INVALID_WEIGHT, INVALID_CHOICE = 1, 2, 3
_HOOK_ERRORS = {
    INVALID_SCORE: (
        "score",
        "returned NaN; check its divisions, logs and roots and the arguments of tm.rng, and set "
        "first_tries = 1 if it needs arm.pulls > 0",
    ),
    INVALID_WEIGHT: (
        "weight",
        "should return finite weights of at least 0 that are not all 0; if they underflow, set "
        "needs_double_precision = True",
    ),
    INVALID_CHOICE: ("choose", "should set choice to the index of an arm"),
}


class Policy(Sweepable):
    """A rule for choosing arms. Subclass `HighestScore` or `InProportion`, which have `choose`."""

    # So that `policy_check.py` can explain a declaration of state in an obsolete form.
    model_config = ConfigDict(ignored_types=(tuple,))

    # Traits, which say what it accepts and what the conformance check expects of it.

    rewards: ClassVar[RewardAssumption] = "any"
    aim: ClassVar[Objective] = "regret"
    """Low regret on stationary arms or on changing ones, best-arm identification, or none."""
    counts_only: ClassVar[bool] = False
    """Whether on 0/1 rewards its choice depends only on the step and each arm's counts."""
    follows_arm_order: ClassVar[bool] = False
    score_is: ClassVar[ScoreType] = "rank"
    """For explaining a choice. All types but a rank are on the scale of the rewards."""
    uses_true_means: ClassVar[bool] = False
    learns: ClassVar[bool] = True
    search_ranges: ClassVar[dict[str, tuple[float, float]]] = {}
    """The default ranges for `tune`."""
    arm_limit: ClassVar[int | None] = None
    step_limit: ClassVar[int | None] = None
    first_tries: ClassVar[int] = 0
    """How often every arm is pulled before any is scored or weighted."""
    needs_double_precision: ClassVar[bool] = False
    cost_per_arm: ClassVar[float] = 0.08
    """Roughly the nanoseconds that each arm adds to a step. It only sizes the tasks."""
    mutable_tables: ClassVar[tuple[str, ...]] = ()
    """The names of the `tables` that it writes to, which checkpoints must include."""

    # Its state. The fields of all its bases are included.

    Arm: ClassVar[Any]
    Run: ClassVar[Any]
    arm_terms: ClassVar[tuple[str, ...]]
    """Short for a class `Arm` with these `float` fields."""
    run_terms: ClassVar[tuple[str, ...]]

    # Derived from the class, so that the compiler can remove unused branches.

    has_user_hooks: ClassVar[bool] = False
    has_first_tries: ClassVar[bool] = False
    has_exploration: ClassVar[bool] = False

    if TYPE_CHECKING:  # `derived` adds these to `self` in compiled hooks
        arms: ClassVar[int]
        steps: ClassVar[int]

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        cls.has_user_hooks = bool(get_overridden_hooks(cls))
        cls.has_first_tries = cls.first_tries > 0
        cls.has_exploration = cls.exploration is not Policy.exploration

    @classmethod
    def get_state_fields(cls) -> tuple[StateField, ...]:
        return collect_state_fields(cls)

    # These run in Python, before or between the kernel's calls.

    def fitted_to(self, problem: Problem, steps: int) -> Policy:
        """Return the policy specialised to this problem. Raise `InputError` if it cannot run."""
        return self

    def get_reward_assumption(self) -> str:
        """Return the trait `rewards`, which the parameters may narrow."""
        return self.rewards

    def check_rewards(self, problem: Problem) -> None:
        requirements = {
            "binary": (problem.is_binary(), "rewards of 0 or 1"),
            "continuous": (problem.is_continuous(), "continuous rewards"),
        }
        is_met, requirement = requirements.get(self.get_reward_assumption(), (True, ""))
        if not is_met:
            low, high = problem.bounds()
            raise InputError(
                f"{self.kind} assumes {requirement}, and these {problem.kind} arms pay from "
                f"{low:g} to {high:g}; use auto, or thompson with no prior"
            )

    def requires_horizon(self) -> bool:
        """Whether its choices depend on the total number of steps."""
        return False

    def requires_noise_scale(self) -> bool:
        """Whether it is given the scale of the rewards' noise, unless they are 0 or 1."""
        return False

    def posterior(self, arm: Record) -> Any:
        """Return the posterior of the arm's mean as a SciPy distribution, if it samples one."""
        return None

    def constants(self) -> dict[str, Any]:
        """Return the numbers that compiled hooks read from `self`. None becomes 0."""
        values = {
            name: getattr(self, name) for name in self.get_parameter_names() if name != "label"
        }
        numbers = {
            name: 0.0 if value is None else value
            for name, value in values.items()
            if value is None or isinstance(value, int | float)
        }
        defaults = {"initial": 0.0, "step_size": 0.0, "random_ties": values.get("ties") != "first"}
        return defaults | numbers

    def derived(self, problem: Problem, steps: int) -> dict[str, Any]:
        """Return more numbers for `self`, which depend on the experiment."""
        return {"arms": problem.arm_count, "steps": steps}

    def tables(self, problem: Problem, steps: int, runs: int) -> dict[str, Any]:
        """Return arrays, whose addresses on `self` are for `load_item`. A run's row is `slot`."""
        return {}

    def get_bytes_per_run(self, steps: int) -> int:
        """Return the size of one run's rows of the `tables`."""
        return 0

    def start(self, runs: Record, arms: Record) -> None:
        """Set initial values that depend on parameters, in arrays shaped [block, (arm,) lane]."""

    def iterate_step_ranges(
        self, setup: Setup, state: State, done: int
    ) -> Iterator[tuple[int, int]]:
        """Yield (start, stop) ranges of steps from step `done`, each about 10 ms of work."""
        nanoseconds_per_step = state.run_indices.size * self.estimate_pull_cost(setup.problem)
        return iterate_time_slices(setup.steps, int(1e7 / nanoseconds_per_step), done)

    def estimate_pull_cost(self, problem: Problem) -> float:
        """Return roughly the nanoseconds that one pull takes."""
        return 2 + min(problem.arm_count / 10, 1) + self.cost_per_arm * problem.arm_count

    def check_state(self, runs: Record) -> None:
        """Raise `InputError` if a user's hook has returned an invalid value in any run."""
        if self.has_user_hooks and (error_code := runs["error_code"].max()):
            hook, problem = _HOOK_ERRORS[error_code]
            raise InputError(describe_failure(getattr(type(self), hook).__code__, problem))

    def explain_errors(self) -> AbstractContextManager[None]:
        """Wrap compiling and running, to turn a failure in a user's code into an `InputError`."""
        return _convert_exceptions(type(self)) if self.has_user_hooks else nullcontext()

    # The kernel calls these, in this order, at every step.

    def on_step(self, run: Record) -> None:
        """Set the fields whose lifetime is "step". It runs once for a whole block of runs."""

    def prepare(self, runs: Record, arms: Record) -> None:
        """Process all runs and arms at once: lane i of arm k is `at(arms[k], i)`."""

    def exploration(self, step: int) -> float:
        """Return the probability of pulling a uniformly random arm instead of the chosen one."""
        return 0.0

    def choose(self, runs: Record, arms: Record) -> None:
        """Set `choice` in every lane of `runs`."""
        raise NotImplementedError

    def on_pull(self, arm: Record, run: Record) -> None:
        """Called when `arm.pulls` includes the new pull, but its reward is not yet known."""

    def on_reward(self, arm: Record, run: Record, reward: float) -> None:
        """Called when `arm.seen`, `arm.total_reward` and `arm.estimate` include a new reward."""

    def refresh(self, arm: Record, run: Record) -> None:
        """Called when a pull or a reward has changed the arm's counts. Cache costly terms here."""

    def remember(self, runs: Record, arms: Record, lane: int, choice: int, reward: float) -> None:
        """Called after `on_reward`, for one run at a time, with access to all its arms."""

    def recommendation_score(self, arm: Record) -> float:
        """The policy recommends the arm for which this is highest."""
        return float(arm.estimate)


@contextmanager
def _convert_exceptions(policy: type[Policy]) -> Iterator[None]:
    """Compiled code has no traceback, so quote a `raise` statement, or else the first hook."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        codes = [method.__code__ for method in get_methods(policy, built_in=False).values()]
        sites = [(code, line) for code in codes for line in find_lines(code, "RAISE_VARARGS")]
        matches = [site for site in sites if type(error).__name__ in site[0].co_names]
        code, line = (matches or sites or [(codes[0], codes[0].co_firstlineno)])[0]
        problem = f"{'' if matches else 'or another hook '}failed: {summarize_error(error)}"
        raise InputError(describe_failure(code, problem, line)) from None


class ValueBased(Policy):
    """The options of a policy that acts on an estimate of each arm's value."""

    initial: Number = Field(
        default=0.0, description="the estimate before any reward; high is optimistic"
    )
    step_size: Annotated[Number, Field(gt=0, le=1)] | None = Field(
        default=None, description="α in Q ← Q + α (R - Q); the sample average if not given"
    )
    ties: Literal["random", "first"] = Field(
        default="random", description="which of equal arms is pulled"
    )
