"""The base class of bandit problems: arms with true means and a reward function."""

import math
from collections import Counter
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator

from tameshi.bandits.arm_labels import align_arms, convert_samples
from tameshi.bandits.mean_dynamics import MeanDynamics, ScheduledDynamics
from tameshi.core.declaration import Declaration
from tameshi.core.errors import InputError
from tameshi.core.labels import convert_mapping
from tameshi.core.values import MAX_ARMS, Number, Text
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.record_tables import create_table
from tameshi.engine.rng.streams import Purpose, generate_keyed_uniforms, uniform

PerArm = Field(min_length=1, max_length=MAX_ARMS, fail_fast=True)
ScalarAsList = BeforeValidator(lambda given: [given] if type(given) in (int, float) else given)
"""Accepts a scalar as the list for a single arm."""
Floats = NDArray[np.float64]
_EMPTY_LOOKUP = create_table(0, unused=float)


class Problem(Declaration):
    """Base class of bandit problems.

    A subclass declares its parameters as pydantic fields, and defines `fixed_means`, `bounds` and
    `reward`. One random variate is drawn at each step, whichever arm is pulled, and `reward`
    transforms it. All policies are therefore compared on common random numbers.
    """

    names: Annotated[list[Text], PerArm] | None = Field(default=None, description="each arm's name")
    discount: Annotated[Number, Field(gt=0, le=1)] | None = Field(
        default=None, description="γ, to also report the discounted sum of rewards"
    )

    arm_terms: ClassVar[tuple[str, ...]] = ("std",)
    """The per-arm values that `reward` and policies may read, in addition to `true_mean`."""
    run_terms: ClassVar[dict[str, type]] = {}
    term_scope: ClassVar[str] = "problem"
    """The namespace of the terms that a user's subclass declares."""
    term_declarations: ClassVar[tuple[str, ...]] = ("arm_terms", "run_terms")
    per_arm_fields: ClassVar[tuple[str, ...]] = (
        "means",
        "low",
        "high",
        "a",
        "b",
        "trials",
        "successes",
        "std",
    )
    """List fields with one entry for each arm. Their labels are aligned, and name the arms."""
    sample_fields: ClassVar[tuple[str, ...]] = ()
    """Fields with one list for each arm. A DataFrame supplies these as its columns."""

    draw_variate = staticmethod(uniform)
    """Draws each step's variate from a random stream. The default is uniform on [0, 1)."""

    @staticmethod
    def reward(arm: Record, variate: float, lookup: Record) -> float:
        """Return the reward of a pull. This static method is compiled.

        Parameters
        ----------
        arm : record
            The pulled arm, with `true_mean` and the `arm_terms` as attributes.
        variate : float
            This step's random number, uniform on [0, 1) by default.
        lookup : structured array
            The result of `get_lookup_table`, shared by all runs.

        Returns
        -------
        float
        """
        raise NotImplementedError

    @staticmethod
    def compute_reward(arm: Record, run: Record, lookup: Record) -> float:
        """The kernel's entry point. Override it if the reward depends on `run_terms`."""
        return Problem.reward(arm, run.variate, lookup)

    def start(self, runs: Record, seed: int, numbers: NDArray[Any]) -> None:
        """Initialise the `run_terms` that do not start at 0.

        Parameters
        ----------
        runs : structured array
            The runs' state. Each field has the shape [block, lane].
        seed : int
            The experiment's seed.
        numbers : ndarray
            The index of the run in each lane.
        """

    def get_linked_classes(self) -> tuple[type, ...]:
        """Return the classes that the kernel is linked with."""
        return type(self), type(self.dynamics)

    def get_arm_terms(self) -> dict[str, Any]:
        """Return each of the `arm_terms` by name, as a scalar or one value for each arm."""
        return {name: getattr(self, name) for name in self.arm_terms}

    def get_lookup_table(self) -> Record:
        """Return the read-only structured array that `reward` receives as `lookup`."""
        return (
            self.dynamics.segments
            if isinstance(self.dynamics, ScheduledDynamics)
            else _EMPTY_LOOKUP
        )

    @cached_property
    def dynamics(self) -> MeanDynamics:
        """How the true means change between steps. By default they are constant."""
        return MeanDynamics()

    def fixed_means(self) -> list[float] | None:
        """Return the arms' means at the first step, or None if each run draws its own."""
        raise NotImplementedError

    def draw_means(self, quantiles: Floats) -> Floats:
        """Return random means, for a problem whose `fixed_means` is None.

        Parameters
        ----------
        quantiles : ndarray
            Independent uniform variates, with the arms on the last axis.
        """
        raise NotImplementedError

    def compute_reward_std(self, means: Floats) -> Floats:
        """Return the standard deviation of each arm's reward, in the shape of `means`.

        Parameters
        ----------
        means : ndarray
            True means, with the arms on the last axis.
        """
        return np.broadcast_to(self.get_arm_terms()["std"], means.shape)

    def bounds(self) -> tuple[float, float]:
        """Return the lowest and highest possible rewards, which may be infinite."""
        raise NotImplementedError

    def is_binary(self) -> bool:
        """Whether every reward is 0 or 1."""
        return False

    def is_continuous(self) -> bool:
        """Whether every arm has a continuous distribution, so that rewards never repeat."""
        return False

    def compute_noise_scale(self) -> float:
        """Return the σ of a normal distribution whose tails are about as wide as any arm's."""
        low, high = self.bounds()
        return (
            (high - low) / 2
            if math.isfinite(high - low)
            else float(np.max(self.get_arm_terms()["std"]))
        )

    def suits_single_precision(self) -> bool:
        """Whether float32 rounding of an estimate is negligible against the reward noise."""
        return False

    def compute_kl_divergence(self, means: Floats, best: float) -> Floats:
        """Return each arm's KL divergence from an arm of its family with the highest mean.

        Parameters
        ----------
        means : ndarray
            The arms' means.
        best : float
            The highest mean.
        """
        raise InputError(
            "has no Lai-Robbins bound; use bernoulli, gaussian, poisson or exponential arms",
            "problem",
        )

    def check_horizon(self, steps: int) -> None:
        """Raise an `InputError` if the problem cannot supply this many steps.

        Parameters
        ----------
        steps : int
            The horizon of a run.
        """

    @property
    def arm_count(self) -> int:
        """The number of arms."""
        return len(self.fixed_means() or ())

    @property
    def arm_names(self) -> list[str]:
        """The arms' `names`, or else their indices as text."""
        return self.names or [str(arm) for arm in range(self.arm_count)]

    def get_true_means(self, seed: int, runs: NDArray[Any]) -> Floats:
        """Return the true means of the given runs, with the arms on a new last axis.

        Parameters
        ----------
        seed : int
            The experiment's seed.
        runs : ndarray
            The indices of the runs.
        """
        if (means := self.fixed_means()) is None:
            return self.draw_means(
                generate_keyed_uniforms(seed, Purpose.PROBLEM, runs, self.arm_count)
            )
        return np.broadcast_to(means, (*runs.shape, self.arm_count))

    def check_per_arm_length(self, field: str, values: Any) -> None:
        """Raise an `InputError` for `field` if `values` is a list of the wrong length."""
        if isinstance(values, list):
            self.check_same_length(field, values, range(self.arm_count))

    @staticmethod
    def check_same_length(field: str, values: Any, arms: Any) -> None:
        """Raise an `InputError` for `field` unless `values` is as long as `arms`."""
        if len(values) != len(arms):
            raise InputError(
                f"has {len(values)} entries; give one for each of the {len(arms)} arms", field
            )

    @classmethod
    def _extract_per_arm_parameters(cls, given: dict[str, Any]) -> dict[str, Any]:
        parameters = {
            name: convert_samples(given[name]) for name in cls.sample_fields if name in given
        }
        for name in cls.per_arm_fields:
            if name in given and name in cls.model_fields:
                annotation = str(cls.model_fields[name].annotation)
                if "list" in annotation and "dict" not in annotation:  # a subclass may redefine it
                    parameters[name] = convert_mapping(given[name])
        return parameters

    @model_validator(mode="before")
    @classmethod
    def _align_labels(cls, given: dict[str, Any]) -> dict[str, Any]:
        aligned, names = align_arms(cls._extract_per_arm_parameters(given), given.get("names"))
        return given | aligned | ({} if names is None else {"names": names})

    @model_validator(mode="after")
    def _check_arms(self) -> Self:
        if not self.arm_count:
            raise InputError("is missing; give means = [0.3, 0.7], or arms = 10", "means")
        self.check_per_arm_length("means", self.fixed_means())
        self.check_per_arm_length("names", self.names)
        for name, count in Counter(self.names or ()).most_common(1):
            if count > 1:
                raise InputError(f"{name!r} names {count} arms; give each its own", "names")
        return self
