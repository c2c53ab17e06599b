"""A slow, simple reference for the kernel: one run, in plain Python, from a policy's own hooks.

It shares nothing else with the kernel: no lanes, bit masks, approximations or samplers.
"""

import copy
import ctypes
import math
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, Self

import numpy as np

from tameshi.bandits import divergence
from tameshi.bandits.challenger import WithChallenger
from tameshi.bandits.forced import WithForcedPulls
from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import Policy
from tameshi.bandits.problem import Floats, Problem
from tameshi.bandits.proportional import InProportion
from tameshi.bandits.resampling import WithResampling
from tameshi.core.introspection import is_built_in
from tameshi.engine.jit import lanes, pointers, vector_math
from tameshi.engine.jit.compiler import get_library_name, iterate_nested_code
from tameshi.engine.jit.methods import is_method, resolve_methods
from tameshi.engine.rng import samplers, streams


def _kl(p: float, q: float) -> float:
    from scipy.special import rel_entr

    return float(min(rel_entr(p, q) + rel_entr(1 - p, 1 - q), 1e9))


def _kl_bound(p: float, limit: float) -> float:
    low, high = p, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if _kl(p, middle) <= limit else (low, middle)
    return low


def _get_item(address: int, index: int, dtype: Any = np.float64) -> Any:
    item = np.ctypeslib.as_ctypes_type(dtype)
    return item.from_address(address + int(index) * ctypes.sizeof(item))


_PYTHON_VERSIONS: dict[Any, Any] = {
    np.float32: np.float64,
    lanes.at: lambda record, _lane: record,
    lanes.lanes: lambda _record: range(1),
    vector_math.where: lambda condition, x, y: np.float64(x if condition else y),
    vector_math.log: np.log,
    vector_math.exp: np.exp,
    vector_math.evaluate_polynomial: lambda x, coefficients: np.polyval(coefficients[::-1], x),
    pointers.load_item: lambda address, index, dtype: _get_item(address, index, dtype).value,
    pointers.store_item: lambda address, index, x: setattr(_get_item(address, index), "value", x),
    streams.uniform: lambda rng: rng.random(),
    samplers.sample_uniform32: lambda rng: 1 - rng.random(),
    samplers.normal: lambda rng: rng.normal(),
    samplers.sample_student_t: lambda rng, degrees: rng.standard_t(degrees),
    samplers.propose_beta: lambda _proposal, _rng: None,
    samplers.squeeze_beta_proposal: lambda _proposal, _a, _b: math.nan,
    samplers.complete_beta: lambda _proposal, rng, a, b: rng.beta(a**2 + 1 / 3, b**2 + 1 / 3),
    divergence.compute_bernoulli_kl: _kl,
    divergence.compute_kl_upper_bound: _kl_bound,
}
# Like compiled code, these return NaN or infinity where `math` would raise.
_NON_RAISING_MATH = SimpleNamespace(**vars(math) | {"log": np.log, "sqrt": np.sqrt, "exp": np.exp})


class _PythonLinker:
    """Copies a policy's functions, with Python versions in place of those that only compile."""

    def __init__(self, policy: type[Policy]) -> None:
        self.policy, self.copies = policy, dict[FunctionType, FunctionType]()

    def link_value(self, value: Any, caller: Any = None) -> Any:
        for compiled, replacement in _PYTHON_VERSIONS.items():
            if value is compiled:
                return replacement
        in_user_code = caller is not None and not is_built_in(caller)
        if isinstance(value, type) and value in self.policy.__mro__[:-1]:
            return _Namespace(self, value if in_user_code and is_method(caller) else self.policy)
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "tameshi":
            return _Namespace(self, value, caller)
        if value is math and in_user_code:
            return _NON_RAISING_MATH
        if isinstance(value, FunctionType) and not get_library_name(value):
            return self.copies.get(value) or self._copy_function(value)
        return value

    def _copy_function(self, function: FunctionType) -> FunctionType:
        code, methods = function.__code__, dict[str, Any]()
        if is_method(function):
            code, methods = resolve_methods(function, self.policy)
        scope: dict[str, Any] = {}
        self.copies[function] = FunctionType(
            code, scope, None, function.__defaults__, function.__closure__, function.__kwdefaults__
        )
        values = function.__globals__ | methods
        names = {name for each in iterate_nested_code(code) for name in each.co_names}
        scope |= {name: self.link_value(values[name], function) for name in names & values.keys()}
        return self.copies[function]


class _Namespace:
    """A class or module whose attributes are linked on first use."""

    def __init__(self, linker: _PythonLinker, source: Any, caller: Any = None) -> None:
        self._linker, self._source, self._caller = linker, source, caller

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._source, f"{name}_unoptimized", None) or getattr(self._source, name)
        vars(self)[name] = self._linker.link_value(value, self._caller)
        return vars(self)[name]


class _Fields(SimpleNamespace):
    """An unset field is 0. Numbers are NumPy's, so dividing by 0 does not raise."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return np.float64(0)

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self, name, np.float64(value))


class _Arms(list[_Fields]):
    def __setitem__(self, name: Any, values: Any) -> None:
        for arm, value in zip(self, np.broadcast_to(np.ravel(values), len(self)), strict=True):
            arm[name] = value


class ReferenceSimulator:
    def __init__(self, policy: Policy, problem: Problem, steps: int, means: Any, seed: int) -> None:
        self.policy = policy = policy.fitted_to(problem, steps)
        self.hooks: Any = _Namespace(_PythonLinker(type(policy)), type(policy))
        self.tables = policy.tables(problem, steps, 1)
        addresses = {name: table.ctypes.data for name, table in self.tables.items()}
        self.constants = SimpleNamespace(
            **policy.constants() | policy.derived(problem, steps) | addresses
        )
        self.run = _Fields(step=0, slot=0, rng=np.random.default_rng(seed), best_mean=max(means))
        self._initial_rng_state = self.run.rng.bit_generator.state
        self.has_random_state = False  # whether `prepare` has drawn numbers, whose effect persists
        self.scores: list[float] = []  # the latest, if it scores arms and the first tries are over
        self.arms = _Arms(_Fields() for _ in means)
        initial_values = {
            "true_mean": means,
            "estimate": self.constants.initial,
        } | problem.get_arm_terms()
        for name, values in initial_values.items():
            self.arms[name] = values
        for each in policy.get_state_fields():
            if each.dtype is np.int64 and each.target == "run":
                setattr(self.run, each.name, np.int64(each.initial))
            elif each.initial:
                (self.arms if each.target == "arm" else self.run)[each.name] = each.initial
        policy.start(self.run, self.arms)

    def fork(self) -> Self:
        other = copy.copy(self)
        other.run, other.arms = copy.copy(self.run), _Arms(map(copy.copy, self.arms))
        return other

    def compute_probabilities(self, tie_tolerance: float = 1e-12) -> Floats:
        """Return each arm's probability, given one draw of any random scores. Call it once a step.

        Scores within the relative `tie_tolerance` of the highest tie with it.
        """
        constants, run, arms, hooks = self.constants, self.run, self.arms, self.hooks
        with np.errstate(all="ignore"):
            hooks.on_step(constants, run)
            rng_state = run.rng.bit_generator.state
            hooks.prepare(constants, run, arms)
            self.has_random_state |= run.rng.bit_generator.state != rng_state
            if not isinstance(self.policy, HighestScore | InProportion):
                hooks.choose(constants, run, arms)
                greedy = np.eye(len(arms))[run.choice]
            elif run.step < self.policy.first_tries * len(arms):
                greedy = self._share_among_leaders([-arm.pulls for arm in arms], tie_tolerance)
                if isinstance(self.policy, InProportion):
                    self._store_weights(greedy > 0)
            elif isinstance(self.policy, HighestScore):
                greedy = self._choose_by_score(tie_tolerance)
            else:
                run.top = max(hooks.preference(constants, arm) for arm in arms)
                greedy = self._store_weights([hooks.weight(constants, arm, run) for arm in arms])
        self.greedy_probabilities = greedy
        self.exploration = min(hooks.exploration(constants, run.step), 1)
        is_forcing = isinstance(self.policy, WithForcedPulls)
        if is_forcing and hooks.is_forced(constants, max(self.scores)):
            self.exploration = 0
        return np.asarray((1 - self.exploration) * greedy + self.exploration / len(arms))

    def is_deterministic(self) -> bool:
        """Whether it has drawn no random number, so that its probabilities are unconditional."""
        return bool(self.run.rng.bit_generator.state == self._initial_rng_state)

    def _store_weights(self, weights: Any) -> Floats:
        self.arms["weight"], self.run["total_weight"] = weights, np.sum(weights)
        return np.asarray(np.array(weights) / self.run.total_weight)

    def _choose_by_score(self, tolerance: float) -> Floats:
        constants, run, arms, hooks = self.constants, self.run, self.arms, self.hooks
        for arm in arms:
            hooks.draw(constants, arm, run)
        self.scores = [hooks.score(constants, arm, run) for arm in arms]
        leaders = self._share_among_leaders(self.scores, tolerance)
        leader = arms[leaders.argmax()]
        if isinstance(self.policy, WithResampling):
            run.choice, run.pulled, run.needs_challenger = leaders.argmax(), leader, True
            hooks.choose_challengers(constants, run, arms)
            challengers, share = np.eye(len(arms))[int(run.choice)], constants.beta
        elif isinstance(self.policy, WithChallenger):
            scores = [
                -math.inf if arm is leader else hooks.score_challenger(constants, arm, leader)
                for arm in arms
            ]
            challengers = self._share_among_leaders(scores, tolerance)
            share = hooks.get_leader_probability(constants)
        else:
            return leaders
        return np.asarray(share * leaders + (1 - share) * challengers)

    def _share_among_leaders(self, scores: list[Any], tolerance: float) -> Floats:
        is_leader = np.isclose(scores, max(scores), rtol=tolerance, atol=0)
        if not self.constants.random_ties:
            is_leader &= is_leader.cumsum() == 1
        return np.asarray(is_leader / is_leader.sum())

    def pull(self, choice: int) -> dict[str, Any]:
        """Count a pull, and return the fields to pass to `learn` with its reward."""
        run, arm = self.run, self.arms[choice]
        arm.pulls += 1
        with np.errstate(all="ignore"):
            self.hooks.on_pull(self.constants, arm, run)
            self.hooks.refresh(self.constants, arm, run)
        run.step += 1
        fields = self.policy.get_state_fields()
        return {each.name: getattr(run, each.name) for each in fields if each.lifetime == "pull"}

    def learn(self, choice: int, reward: float, pull_fields: dict[str, Any]) -> None:
        constants, run, arm = self.constants, self.run, self.arms[choice]
        vars(run).update(pull_fields)
        arm.seen += 1
        arm.total_reward += reward
        if constants.step_size:
            arm.estimate += constants.step_size * (reward - arm.estimate)
        else:
            arm.estimate = arm.total_reward / arm.seen
        with np.errstate(all="ignore"):
            self.hooks.on_reward(constants, arm, run, reward)
            self.hooks.refresh(constants, arm, run)
            self.hooks.remember(constants, run, self.arms, 0, choice, reward)
