"""The state of a batch of runs: its memory layout, and its values before the first pull."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tameshi.bandits import mean_dynamics
from tameshi.bandits.arm_parallel_scan import (
    SPAN_SIZE,
    create_span_layout,
    supports_arm_parallel_scan,
)
from tameshi.bandits.feedback import Feedback, RewardQueue
from tameshi.bandits.policy import Policy
from tameshi.bandits.policy_check import check_user_policy
from tameshi.bandits.problem import Problem
from tameshi.core.errors import InputError, format_user_exception
from tameshi.core.introspection import is_built_in
from tameshi.engine.jit.lanes import Record, allocate_records, create_layout
from tameshi.engine.jit.namespaces import qualify_terms, view_in_scope
from tameshi.engine.rng.streams import STATE_WORDS, Purpose, create_stream_layout, seed_streams

BLOCK_WIDTH = 32  # runs in a block: their scores and counters just fit the vector registers
MAX_SINGLE_PRECISION_STEPS = 100_000
MAX_SINGLE_PRECISION_PARAMETER = 1e6

_RUN_STATISTICS = (
    *("variate", "reward", "best_mean"),
    *("total", "regret", "pulled_best", "discounted", "best_total"),
    *("max_recommendation_score", "recommended_count", "recommended_mean", "recommended_is_best"),
)
_STREAMS = ("reward_rng", "rng", "drift_rng", "delay_rng", "saved_rng")
_COUNTERS = ("step", "tries_end", "next_curve", "next_arms", "next_recommendation", "next_snapshot")
_ARM_STATISTICS = ("true_mean", "pulls", "total_reward", "estimate")
_SYNONYMS_WITHOUT_DELAY = {"seen": "pulls", "total_with_pending": "total_reward"}


class Setup(NamedTuple):
    """Everything that determines a run, except for the policy and the run's index."""

    problem: Problem
    steps: int
    seed: int = 0
    feedback: Feedback = Feedback()

    def specialize_policy(self, policy: Policy) -> Policy:
        """Return the policy specialised to this setup. Raise `InputError` if it cannot run."""
        problem_class = type(self.problem)
        if not is_built_in(problem_class) and _lacks_reward(problem_class):
            raise InputError("is missing; define it", f"{problem_class.__name__}.reward")
        if not is_built_in(type(policy)):
            check_user_policy(policy, _RUN_STATISTICS)
        policy.check_rewards(self.problem)
        specialized = policy.fitted_to(self.problem, self.steps)
        is_replaced = not isinstance(specialized, type(policy))
        if policy.has_user_hooks and is_replaced and is_built_in(type(policy).fitted_to):
            raise InputError(
                "its base class uses another implementation for these rewards or parameters, "
                "which would ignore your hooks; subclass tm.HighestScore",
                type(policy).__name__,
            )
        return specialized

    def uses_arm_parallel_scan(self, policy: Policy, width: int) -> bool:
        """Whether blocks of this width score their arms with one arm in each lane."""
        is_simple = not (self.feedback.is_delayed or self.problem.dynamics.is_nonstationary)
        arm_count = self.problem.arm_count
        return width == 1 and is_simple and supports_arm_parallel_scan(policy, arm_count)


class State(NamedTuple):
    seed: int
    run_indices: NDArray[np.int64]  # [block, lane]: the index of the run in each lane
    constants: Record  # [1]: the policy's parameters
    runs: Record  # [block]
    arms: Record  # [block, arm]
    reward_queue: RewardQueue
    tables: dict[str, Any]  # kept alive, since the constants hold their addresses


def _lacks_reward(problem: type[Problem]) -> bool:
    has_static_hook = any(isinstance(each, staticmethod) for each in vars(problem).values())
    return (
        problem.__bases__ == (Problem,) and problem.reward is Problem.reward and not has_static_hook
    )


def select_precision(policy: Policy, problem: Problem, steps: int) -> type:
    """Return the type of scores and a policy's floats. Counts and statistics are always double."""
    is_single = (
        not policy.needs_double_precision
        and steps <= MAX_SINGLE_PRECISION_STEPS
        and problem.suits_single_precision()
        and all(abs(each) <= MAX_SINGLE_PRECISION_PARAMETER for each in policy.constants().values())
    )
    return np.float32 if is_single else np.float64


def create_initial_state(
    policy: Policy, setup: Setup, batch: range, width: int = BLOCK_WIDTH
) -> State:
    """Return a batch of runs before their first pull. Padding lanes repeat the first run."""
    problem, steps, seed, feedback = setup
    block_count = -(-len(batch) // width)
    run_indices = batch.start + np.arange(block_count * width).reshape(block_count, width)
    run_indices = np.where(run_indices < batch.stop, run_indices, batch.start)
    real, has_spans = (
        select_precision(policy, problem, steps),
        setup.uses_arm_parallel_scan(policy, width),
    )
    run_layout, arm_layout = _create_layouts(
        type(policy),
        type(problem),
        problem.dynamics.is_nonstationary,
        feedback.is_delayed,
        has_spans,
        real,
        width,
    )
    tables = policy.tables(problem, steps, run_indices.size)
    if has_spans:
        span_count = problem.arm_count // SPAN_SIZE + 1
        tables = tables | {"spans": allocate_records((span_count,), run_layout["span_template"])}
    values = policy.constants() | policy.derived(problem, steps)
    values |= {name: table.ctypes.data for name, table in tables.items()}
    dtype = [(name, np.float64 if isinstance(v, float) else np.int64) for name, v in values.items()]
    constants = np.array([tuple(values.values())], dtype)
    runs = allocate_records((block_count,), run_layout)
    arms = allocate_records((block_count, problem.arm_count), arm_layout)
    _initialize_problem(setup, runs, arms)
    _initialize_policy(policy, runs, arms)
    _initialize_each_run(setup, run_indices, runs, arms)
    queue = feedback.create_queue(block_count, width, get_pull_fields(policy), real)
    return State(seed, run_indices, constants, runs, arms, queue, tables)


def get_pull_fields(policy: Policy) -> tuple[str, ...]:
    """Return the record names of the fields that are saved with each pending pull."""
    return tuple(each.record_name for each in policy.get_state_fields() if each.lifetime == "pull")


def get_persistent_arrays(state: State, policy: Policy) -> dict[str, NDArray[Any]]:
    """Return views of all that a policy keeps between steps, by their keys in a saved agent."""
    arrays: dict[str, NDArray[Any]] = {}
    for target, records, kernel_fields in (
        ("arm", state.arms, ("pulls", "seen", "total_reward", "estimate")),
        ("run", state.runs, ("step", "tries_end")),
    ):
        arrays |= {f"{target}.{name}": records[name] for name in kernel_fields}
        for each in policy.get_state_fields():
            if each.target == target and each.lifetime in ("run", "step"):
                arrays[f"{target}.{each.key}"] = records[each.record_name]
    arrays |= {f"rng.{name}": state.runs["rng"][name] for name in STATE_WORDS}
    return arrays | {name: state.tables[name] for name in policy.mutable_tables}


def _initialize_problem(setup: Setup, runs: Record, arms: Record) -> None:
    problem = setup.problem
    if means := problem.fixed_means():
        arms["true_mean"], runs["best_mean"] = np.reshape(means, (-1, 1)), max(means)
    for name, values in problem.get_arm_terms().items():
        view_in_scope(arms, problem.term_scope)[name] = np.reshape(values, (-1, 1))
    if problem.discount:
        runs["discount"], runs["discount_factor"] = problem.discount, 1
    problem.dynamics.initialize_runs(runs)
    runs["has_immediate_feedback"] = not setup.feedback.is_delayed


def _initialize_policy(policy: Policy, runs: Record, arms: Record) -> None:
    if initial := policy.constants()["initial"]:
        arms["estimate"] = initial
    runs["tries_end"] = policy.first_tries * arms.shape[1]
    for each in policy.get_state_fields():
        if each.initial:
            (arms if each.target == "arm" else runs)[each.record_name] = each.initial
    try:
        policy.start(view_in_scope(runs, "policy"), view_in_scope(arms, "policy"))
    except Exception as error:
        if isinstance(error, InputError) or is_built_in(type(policy).start):
            raise
        raise InputError(format_user_exception(error, f"{type(policy).__name__}.start")) from error


def _initialize_each_run(setup: Setup, run_indices: Any, runs: Record, arms: Record) -> None:
    problem, _, seed, feedback = setup
    if not problem.fixed_means():
        arms["true_mean"] = problem.get_true_means(seed, run_indices).transpose(0, 2, 1)
        runs["best_mean"] = arms["true_mean"].max(axis=1)
    seed_streams(runs["reward_rng"], seed, Purpose.REWARDS, run_indices)
    seed_streams(runs["rng"], seed, Purpose.POLICY, run_indices)
    if problem.dynamics.is_nonstationary:
        seed_streams(runs["drift_rng"], seed, Purpose.DRIFT, run_indices)
    if feedback.is_delayed:
        seed_streams(runs["delay_rng"], seed, Purpose.DELAY, run_indices)
    runs["slot"] = np.arange(run_indices.size).reshape(run_indices.shape)
    problem.start(view_in_scope(runs, problem.term_scope), seed, run_indices)


@lru_cache(maxsize=64)
def _create_layouts(
    policy: type[Policy],
    problem: type[Problem],
    is_nonstationary: bool,
    is_delayed: bool,
    has_spans: bool,
    real: type,
    width: int,
) -> tuple[Any, Any]:
    def select_fields(target: str, *lifetimes: str) -> dict[str, Any]:
        return {
            each.record_name: real if each.dtype is None else each.dtype
            for each in policy.get_state_fields()
            if each.target == target and each.lifetime in lifetimes
        }

    arm = select_fields("arm", "run") | dict.fromkeys(qualify_terms(problem, "arm_terms"), float)
    arm |= dict.fromkeys(_ARM_STATISTICS, float)
    arm |= dict.fromkeys(["mean_total"] * is_nonstationary, float)
    arm |= dict.fromkeys(list(_SYNONYMS_WITHOUT_DELAY) * is_delayed, float)
    synonyms = {} if is_delayed else _SYNONYMS_WITHOUT_DELAY

    run: dict[str, Any] = dict.fromkeys(("choice", "slot", "error_code"), np.int32)
    run |= select_fields("run", "choice", "run", "pull") | dict.fromkeys(_RUN_STATISTICS, float)
    run |= dict.fromkeys(["due_boundary"] * is_delayed, np.int64)
    run |= dict(zip(qualify_terms(problem, "run_terms"), problem.run_terms.values(), strict=True))

    shared: dict[str, Any] = dict.fromkeys(_STREAMS, create_stream_layout(width))
    # The extra field gives the copy a different type from the arms, so they cannot alias.
    shared["pulled"] = create_layout(width, {"is_copy": np.int32} | arm, synonyms=synonyms)
    shared |= mean_dynamics.RUN_FIELDS | {"discount": float, "discount_factor": float}
    shared |= select_fields("run", "step")
    shared |= dict.fromkeys((*_COUNTERS, "has_immediate_feedback"), np.int64)
    if has_spans:
        shared["span_template"] = create_span_layout(arm, synonyms, real)
    arm_with_scratch = select_fields("arm", "choice") | arm
    return create_layout(width, run, shared), create_layout(
        width, arm_with_scratch, synonyms=synonyms
    )
