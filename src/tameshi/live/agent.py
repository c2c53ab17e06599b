"""A live agent, which runs the same compiled policy functions as a simulation."""

import os
import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from tameshi.analysis import tables
from tameshi.bandits.agents import PythonAgent
from tameshi.bandits.feedback import FixedDelayFeedback
from tameshi.bandits.formula import IndexFormula
from tameshi.bandits.state import Setup, create_initial_state, get_pull_fields
from tameshi.core.errors import InputError, suggest_choice
from tameshi.core.files import check_replaceable, write_text
from tameshi.core.translation import Translate
from tameshi.core.values import MAX_MAGNITUDE
from tameshi.engine.jit.compiler import bind_arguments, compile_kernel
from tameshi.experiments.analysis import Analysis, to_json_records
from tameshi.experiments.description import parse_bandit_experiment
from tameshi.experiments.description.bandit import as_policy
from tameshi.live import saving
from tameshi.live.kernel import CHOOSE, REFRESH, choose_or_update
from tameshi.live.log_history import LogDigest
from tameshi.live.problem import create_live_problem, create_reward_error

UNBOUNDED_STEPS = 10**15


class _TicketedIndex(int):
    ticket: int


class _TicketedName(str):
    ticket: int


class LiveAgent(Analysis):
    """A policy that chooses real arms and learns from their rewards. It is thread-safe.

    Parameters
    ----------
    policy : Policy, str or dict
        One setting of a compiled policy that does not need the true means.
    arms : int or list of str
        The number of arms, or their names.
    steps : int, optional
        The horizon, for a policy that depends on it.
    std : float, optional
        The rewards' standard deviation, for a policy that needs it unless rewards are 0 or 1.
    seed : int, optional
        Drawn at random by default.

    Examples
    --------
    >>> import tameshi as tm
    >>> agent = tm.LiveAgent(tm.Greedy(initial=1, ties="first"), ["A", "B"])
    >>> arm = agent.choose()
    >>> agent.update(arm, 0)
    >>> arm, agent.choose()
    ('A', 'B')
    """

    name = "live"
    create_tables = tables.tabulate_live_agent

    def __init__(
        self,
        policy: Any,
        arms: Any,
        *,
        steps: int | None = None,
        std: float | None = None,
        seed: int | None = None,
    ) -> None:
        self.policy = policy = as_policy(policy)
        if (
            policy.uses_true_means
            or policy.get_swept_parameters()
            or isinstance(policy, PythonAgent)
        ):
            raise InputError("should be one setting of a policy that needs no true means", "policy")
        if steps is None and policy.requires_horizon():
            raise InputError(
                f"is missing; add it (the pulls that {policy.kind} plans for)", "steps"
            )
        self._problem = problem = create_live_problem(policy, arms, std)
        seed = secrets.randbits(53) if seed is None else seed
        sizes = {"steps": 1 if steps is None else steps, "seed": seed, "runs": 1}
        experiment = parse_bandit_experiment({"problem": problem, "policy": policy} | sizes)
        self._arguments = {"arms": problem.names or problem.arms, "std": problem.std}
        self._arguments |= {"seed": experiment.seed, "steps": steps and experiment.steps}
        horizon = experiment.steps if policy.requires_horizon() else UNBOUNDED_STEPS
        setup = Setup(problem, horizon, experiment.seed, FixedDelayFeedback(1, 0, horizon))
        self._fitted = setup.specialize_policy(policy)
        self._state = state = create_initial_state(self._fitted, setup, range(1), width=1)
        with policy.explain_errors():
            to_json_records = state.constants, state.runs, state.arms, state.reward_queue.pulls[0]
            self._kernel = bind_arguments(
                compile_kernel(choose_or_update, type(self._fitted)), to_json_records, (CHOOSE, 0.0)
            )

        self._lock, self._save_lock, self._pull_count = threading.Lock(), threading.Lock(), 0
        self._max_pulls = horizon if policy.step_limit else UNBOUNDED_STEPS
        self._pending: list[OrderedDict[int, Any]] = [OrderedDict() for _ in range(problem.arms)]
        pull_fields = get_pull_fields(self._fitted)
        self._pull_terms = [
            (state.runs[name][0], to_json_records[3][name][0]) for name in pull_fields
        ]
        self.applied_logs: list[LogDigest] = []
        self._names = problem.names
        self._arm_indices: dict[Any, int] = dict(zip(self.names, range(problem.arms), strict=True))
        self._arm_indices |= {} if problem.names else {arm: arm for arm in range(problem.arms)}
        self._bounds = (
            max(problem.low, -MAX_MAGNITUDE),
            min(problem.high, MAX_MAGNITUDE),
            problem.binary,
        )

    @property
    def names(self) -> list[str]:
        """The arms' names, or else their indices as text."""
        return self._problem.arm_names

    def choose(self) -> Any:
        """Choose the next arm to pull.

        Returns
        -------
        str or int
            The arm's name, or its index if the arms have no names. Its `ticket` attribute
            identifies this pull.
        """
        with self._lock:
            if self._pull_count >= self._max_pulls:
                raise InputError(f"all {self._pull_count} planned pulls have been made", "steps")
            arm = self._call_kernel(CHOOSE, 0.0)
            self._pull_count = ticket = self._pull_count + 1
            self._pending[arm][ticket] = [at_pull.item() for at_pull, _ in self._pull_terms] or ()
            self._fitted.check_state(self._state.runs)
        choice = _TicketedName(self._names[arm]) if self._names else _TicketedIndex(arm)
        choice.ticket = ticket
        return choice

    def update(self, arm: Any, reward: float, ticket: int | None = None) -> None:
        """Learn from the reward of a pull. Call it for every pull, even with a reward of 0.

        Parameters
        ----------
        arm : str or int
            The result of `choose`, or the arm's name or index.
        reward : float
            The observed reward. Rewards may arrive in any order.
        ticket : int, optional
            Identifies the pull; by default `arm.ticket`. Without one, the reward goes to the arm's
            oldest pending pull, or else counts as a pull that was made elsewhere.
        """
        arm_index, value = self._get_arm_index(arm), self._validate_reward(reward)
        ticket = getattr(arm, "ticket", None) if ticket is None else ticket
        with self._lock:
            pending = self._pending[arm_index]
            if ticket is not None and ticket not in pending:
                raise InputError(
                    f"{ticket!r} is not a pending pull of {arm!r}; each ticket is valid once",
                    "ticket",
                )
            if ticket is None and (
                (self._pull_terms and len(pending) != 1) or (self.policy.step_limit and not pending)
            ):
                raise InputError(
                    f"is missing; {self.policy.kind} needs it to identify the pull", "ticket"
                )
            if pending:
                terms = pending.popitem(last=False)[1] if ticket is None else pending.pop(ticket)
                for (_, at_reward), term in zip(self._pull_terms, terms, strict=True):
                    at_reward[0] = term
            else:
                self._pull_count += 1
            self._call_kernel(arm_index, value)

    def _call_kernel(self, arm: int, reward: float) -> int:
        try:
            return int(self._kernel(arm, reward))
        except Exception:
            with self.policy.explain_errors():
                raise

    def _get_arm_index(self, arm: Any) -> int:
        try:
            return self._arm_indices[arm if arm in self._arm_indices else str(arm)]
        except KeyError, TypeError:
            raise InputError(
                f"there is no {arm!r}; {suggest_choice(arm, self._problem.arm_names)}", "arm"
            ) from None

    def _validate_reward(self, reward: Any) -> float:
        low, high, is_binary = self._bounds
        is_number = type(reward) in (float, int) or isinstance(reward, Real | np.bool_)
        if is_number and low <= reward <= high and (not is_binary or reward in (0, 1)):
            return float(reward)
        is_in_range = is_number and abs(reward) <= MAX_MAGNITUDE
        raise create_reward_error(
            self.policy, self._problem, float(reward) if is_in_range else reward
        )

    def to_json(self) -> str:
        """Serialise the agent's complete state, from which `from_json` continues exactly.

        Returns
        -------
        str
        """
        with self._lock:
            return saving.serialize_agent(
                self.policy,
                self._arguments,
                self._state,
                self._fitted,
                self._pending,
                self.applied_logs,
            )

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Restore an agent.

        Parameters
        ----------
        text : str or bytes
            The result of `to_json`.

        Returns
        -------
        LiveAgent
        """
        saved = saving.parse_agent(text)
        agent = cls(saved.policy, **saved.given)
        saving.restore_state(saved, agent._state, agent._fitted, agent._pending, agent._problem)
        agent._pull_count = int(agent._state.runs["step"][0])
        agent.applied_logs = saved.applied_logs
        if isinstance(agent.policy, IndexFormula):  # it caches indices, and may have been edited
            agent._call_kernel(REFRESH, 0.0)
        return agent

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_json, (self.to_json(),)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_json` to a file atomically.

        Parameters
        ----------
        path : path-like
            An existing file is replaced only if it is empty or a saved agent.
        """
        check_replaceable(path, saving.is_saved_agent, "agent")
        with self._save_lock:  # otherwise an older state could overwrite a newer one
            write_text(path, self.to_json())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read an agent from a file.

        Parameters
        ----------
        path : path-like
            A file that `save` wrote.

        Returns
        -------
        LiveAgent
        """
        try:
            return cls.from_json(Path(path).read_bytes())
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", str(path)) from None
        except InputError as error:
            raise InputError(str(error), str(path)) from None

    @property
    def rows(self) -> pd.DataFrame:  # type: ignore[override]
        """Each arm's pulls, pending rewards, total reward and estimate."""
        with self._lock:
            arms = self._state.arms[0].copy()
        pulls, seen = (arms[name][:, 0].astype(np.int64) for name in ("pulls", "seen"))
        columns = {"pulls": pulls, "waiting": pulls - seen, "total": arms["total_reward"][:, 0]}
        columns["estimate"] = arms["estimate"][:, 0]
        return pd.DataFrame(columns, pd.Index(self._problem.arm_names, name="name"))

    def format_heading(self, translate: Translate) -> str:
        size = translate(
            "{pulls:,} pulls of {arms:,} arms", pulls=self._pull_count, arms=self._problem.arms
        )
        return f"{next(self.policy.expand_sweep())[0]} · {size}"

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        if pending := self.rows["waiting"].sum():
            yield translate("Pulls with pending rewards: {count:,}.", count=pending)

    def describe(self) -> dict[str, Any]:
        return {"policy": self.policy.describe(), "arms": to_json_records(self.rows)}
