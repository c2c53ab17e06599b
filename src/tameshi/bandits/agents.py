"""Plain Python agents, with the textbook's `get_action()` and `update(action, reward)`.

An agent runs a chunk of steps in the interpreter, on the same random numbers as the compiled
policies. The kernel then replays its choices, so the same code records the statistics of both.
"""

import inspect
import operator
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np

from tameshi.bandits.catalogue import POLICIES
from tameshi.bandits.counterfactual import compute_counterfactuals
from tameshi.bandits.policy import Policy
from tameshi.bandits.policy_state import RunState, field
from tameshi.bandits.state import BLOCK_WIDTH, Setup, State
from tameshi.core.declaration import register_kind
from tameshi.core.errors import InputError, format_user_exception
from tameshi.core.introspection import get_parameters
from tameshi.core.user_kinds import declare_kind
from tameshi.engine.isolation.copying import copy_isolated
from tameshi.engine.isolation.generators import RunGenerators
from tameshi.engine.isolation.global_generators import isolate_random_state, seed_globals
from tameshi.engine.isolation.probe import Trial, diagnose_seeding
from tameshi.engine.isolation.references import SCALAR_TYPES
from tameshi.engine.isolation.rollback import roll_back_writes
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.rng.streams import Purpose, generate_keyed_bits

MAX_CHUNK_STEPS = 256
_MAX_CHUNK_REWARDS = 2**22
_PROBE_STEPS = 50
ARM_COUNT_NAMES = ("arms", "n_arms", "num_arms", "action_size", "n_actions", "num_actions", "k")
"""A constructor argument with one of these names receives the number of arms."""


class PythonAgent(Policy):
    """A policy that creates a new instance of a user's agent for each run."""

    agent_factory: ClassVar[Any]
    arm_count_name: ClassVar[str | None]

    needs_double_precision = True  # so that all agents share one kernel
    cost_per_arm = 1e9  # so that each batch is one block

    class Run(RunState):
        recorded_choices: Any = field(
            lifetime="step", dtype=(np.int32, (MAX_CHUNK_STEPS, BLOCK_WIDTH))
        )

    def choose(self, runs: Record, arms: Record) -> None:
        for lane in lanes(runs):
            at(runs, lane).choice = runs.recorded_choices[runs.step % MAX_CHUNK_STEPS, lane]

    def constants(self) -> dict[str, Any]:
        return {"initial": 0.0, "step_size": 0.0}

    def iterate_step_ranges(
        self, setup: Setup, state: State, done: int
    ) -> Iterator[tuple[int, int]]:
        (problem, steps, *_), numbers = setup, np.unique(state.run_indices)
        chunk_steps = min(
            _MAX_CHUNK_REWARDS // (BLOCK_WIDTH * problem.arm_count) or 1, MAX_CHUNK_STEPS
        )
        recorded_choices = state.runs["recorded_choices"][0]
        runners = [_AgentRunner(self) for _ in numbers]
        for start in range(0, steps, chunk_steps):
            length = min(chunk_steps, steps - start)
            counterfactuals = compute_counterfactuals(setup, state, range(start, start + length))
            reward_type = int if problem.is_binary() else float  # an agent may index by its reward
            rewards = counterfactuals.rewards.astype(reward_type)
            delays = counterfactuals.delay_steps.astype(int).tolist()
            rows = np.arange(start, start + length) % MAX_CHUNK_STEPS
            seeds = generate_keyed_bits(state.seed ^ (start << 24), Purpose.AGENT, numbers, 1)[
                :, 0
            ].tolist()
            with isolate_random_state(), self._wrap_errors():
                if start == 0 and numbers[0] == 0:
                    self._check_seeding(rewards[0], delays[0])
                for lane, runner in enumerate(runners):
                    choices = runner.run_chunk(rewards[lane], delays[lane], seeds[lane])
                    recorded_choices[rows, lane] = choices
            recorded_choices[:, len(runners) :] = recorded_choices[:, :1]
            yield start, start + length

    def _check_seeding(self, rewards: Any, delays: list[int]) -> None:
        """Raise unless the seed determines all of the agent's randomness."""

        def run_trial(seed: int) -> Trial:
            runner, trial = _AgentRunner(self), Trial()
            trial.trajectory = runner.run_chunk(rewards[:_PROBE_STEPS], delays, seed)
            with runner.generators.activate():
                trial.record_generators(runner.agent, "get_action() or update()")
            return trial

        with roll_back_writes(type(self).agent_factory, *vars(self).values()):
            diagnosis = diagnose_seeding(run_trial)
        if diagnosis:
            raise InputError(f"the agent {diagnosis}")

    def create_agent(self, arms: int) -> Any:
        settings = {
            name: getattr(self, name) for name in self.get_parameter_names() if name != "label"
        }
        # A dataclass's signature shows a placeholder for a field with a `default_factory`.
        settings = {name: value for name, value in settings.items() if not _is_factory(value)}
        count = {self.arm_count_name: arms} if self.arm_count_name else {}
        is_scalar = all(type(value) in SCALAR_TYPES for value in settings.values())
        settings = settings if is_scalar else copy_isolated(settings)
        return type(self).agent_factory(**settings, **count)

    @contextmanager
    def _wrap_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise error.with_parent_field(self.kind) from None
        except Exception as error:
            raise InputError(format_user_exception(error, "the agent"), self.kind) from error


class _AgentRunner:
    """One run's agent, with its random generators and pending rewards."""

    generators: RunGenerators

    def __init__(self, policy: PythonAgent) -> None:
        self.policy = policy
        self.agent: Any = None
        self.step = 0
        self.pending: defaultdict[int, list[Any]] = defaultdict(list)

    def run_chunk(self, rewards: Any, delays: list[int], seed: int) -> list[int]:
        """Return the arms chosen. `rewards[step, arm]` is observed `delays[step]` steps later."""
        if self.agent is None:
            seed_globals(seed + 1)
            with RunGenerators([type(self.policy).agent_factory], seed + 1).activate():
                self.agent = self.policy.create_agent(rewards.shape[1])
            self.generators = RunGenerators(self.agent, seed)
        seed_globals(seed)  # after the constructor, which may have set its own seed
        with self.generators.activate():
            return self._run_steps(rewards, delays)

    def _run_steps(self, rewards: Any, delays: list[int]) -> list[int]:
        steps, arms = rewards.shape
        choices = []
        for step in range(steps):
            action = self.agent.get_action()
            arm = operator.index(action) if hasattr(action, "__index__") else -1
            if not 0 <= arm < arms:
                raise InputError(
                    f"get_action() should return an arm from 0 to {arms - 1} (got {action!r})"
                )
            self.pending[self.step + delays[step]].append((action, rewards.item(step, arm)))
            for pull in self.pending.pop(self.step, ()):
                self.agent.update(*pull)
            self.step += 1
            choices.append(arm)
        return choices


def _is_factory(default: Any) -> bool:
    return type(default).__module__ == "dataclasses"


def is_agent(value: Any) -> bool:
    return all(callable(getattr(value, method, None)) for method in ("get_action", "update"))


def agent_policy(agent: Any) -> type[Policy]:
    """Create a policy class from a plain Python agent.

    Parameters
    ----------
    agent : class, callable or instance
        An agent has the methods `get_action()` and `update(action, reward)`. Pass its class, a
        function that returns one, or an instance, which is copied for each run. An argument named
        `arms`, `n_arms`, `num_arms`, `action_size`, `n_actions`, `num_actions` or `k` receives
        the number of arms.

    Returns
    -------
    type
        A policy class whose parameters are the other arguments. They can be swept.
    """
    if is_agent(agent) and not inspect.isclass(agent):
        policy = declare_kind(type(agent), PythonAgent, [])
        policy.agent_factory, policy.arm_count_name = lambda: copy_isolated(agent), None
        return policy
    arguments = {
        name: argument
        for name, argument in get_parameters(agent).items()
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    }
    arm_count_name = next((name for name in ARM_COUNT_NAMES if name in arguments), None)
    parameters = [argument for name, argument in arguments.items() if name != arm_count_name]
    policy = declare_kind(getattr(agent, "func", agent), PythonAgent, parameters)
    policy.agent_factory, policy.arm_count_name = agent, arm_count_name
    register_kind(policy, POLICIES)
    return policy
