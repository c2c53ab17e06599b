"""Problems fitted to a log. Each run draws its true means from the posterior.

The prior is hierarchical: all arms come from one population with an uncertain mean and spread, so
sampling noise does not make equal arms look different. The spread has a half-Cauchy prior, and its
posterior is evaluated on a grid.
"""

from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tameshi.bandits.problem import Floats, PerArm, Problem
from tameshi.bandits.problems.classic import BinaryProblem, Gaussian
from tameshi.core.errors import InputError
from tameshi.core.values import DataValue
from tameshi.engine.rng.streams import Purpose, generate_keyed_uniforms

Count = Annotated[int | float, Field(ge=0, le=10**15)]  # an effective count may be fractional
ParameterPair = tuple[Floats, Floats]
PRIOR_SCALE_IN_LOG_ODDS = 0.1
PRIOR_SCALE_IN_SIGMAS = 0.1
_SPREADS = np.geomspace(1e-3, 1e4, 100)[:, None]  # as multiples of the half-Cauchy scale


class _Population(NamedTuple):
    """The posterior of the population mean, for each spread on the grid."""

    spread: Floats
    mean: Floats
    weight: Floats  # the effective trial count, or the precision
    log_likelihood: Floats


class FittedProblem(Problem):
    trials: Annotated[list[Count], PerArm] = Field(description="each arm's number of pulls")
    reading: dict[str, Any] | None = Field(
        default=None, description="the options that its log was read with"
    )

    @property
    def arm_count(self) -> int:
        return len(self.trials)

    def fixed_means(self) -> None:
        return None

    def get_true_means(self, seed: int, runs: NDArray[Any]) -> Floats:
        quantiles = generate_keyed_uniforms(seed, Purpose.PROBLEM, runs, self.arm_count)
        return self._invert_cdf(*self._draw_posteriors(seed, runs), quantiles)

    def sample_posterior_means(self, count: int) -> Floats:
        """Return `count` posterior draws of the means. They match no run, but are much faster."""
        return self._sample(np.random.default_rng(0), *self._draw_posteriors(0, np.arange(count)))

    def _draw_posteriors(self, seed: int, runs: NDArray[Any]) -> ParameterPair:
        """Draw a population for each run, and return the parameters of each arm's posterior."""
        quantiles = generate_keyed_uniforms(seed, Purpose.PRIOR, runs, 2)
        spread, mean, weight, log_likelihood = self._population
        probabilities = np.exp(log_likelihood - log_likelihood.max()) * _SPREADS / (1 + _SPREADS**2)
        row = np.searchsorted(probabilities.cumsum()[:-1] / probabilities.sum(), quantiles[..., 0])
        return self._compute_posterior(spread[row], mean[row], weight[row], quantiles[..., 1:])

    @cached_property
    def _population(self) -> _Population:
        raise NotImplementedError

    def _compute_posterior(
        self, spread: Floats, mean: Floats, weight: Floats, quantile: Floats
    ) -> ParameterPair:
        """Condition on the population mean at the given `quantile` of its posterior."""
        raise NotImplementedError

    def _invert_cdf(self, first: Floats, second: Floats, quantile: Floats) -> Floats:
        raise NotImplementedError

    def _sample(self, rng: np.random.Generator, first: Floats, second: Floats) -> Floats:
        raise NotImplementedError


class FittedRates(FittedProblem, BinaryProblem):
    """Rewards are 0 or 1, at rates that each run draws from a pooled Beta posterior."""

    successes: Annotated[list[Count], PerArm] = Field(description="each arm's number of successes")

    def suits_single_precision(self) -> bool:
        return bool((np.add(self.successes, 1) < 0.999 * np.add(self.trials, 2)).all())

    @cached_property
    def _population(self) -> _Population:
        """The spread is expressed as the prior's concentration, a + b."""
        from scipy.special import betaln

        counts = np.array([self.successes, self.trials], float)
        (successes, trials), multiplicity = np.unique(counts, axis=1, return_counts=True)
        rate = (successes @ multiplicity + 0.5) / (trials @ multiplicity + 1)
        rate = max(min(rate, 1 - rate), 1e-12)
        concentration = 1 / ((PRIOR_SCALE_IN_LOG_ODDS * _SPREADS) ** 2 * rate * (1 - rate))
        arm_weight = multiplicity * (concentration + 1) / (concentration + trials)  # of one trial
        weight = arm_weight @ trials[:, None] + 1
        mean = (arm_weight @ successes[:, None] + 0.5) / weight
        a, b = concentration * mean, concentration * (1 - mean)
        log_marginals = betaln(a + successes, b + (trials - successes)) - betaln(a, b)
        log_likelihood = log_marginals @ multiplicity[:, None]
        return _Population(concentration, mean, weight, log_likelihood - np.log(weight) / 2)

    def _compute_posterior(
        self, spread: Floats, mean: Floats, weight: Floats, quantile: Floats
    ) -> ParameterPair:
        successes, trials = np.array(self.successes), np.array(self.trials)
        centre = self._invert_cdf(weight * mean, weight * (1 - mean), quantile)
        centre = centre.clip(1e-15, 1 - 1e-15)
        return spread * centre + successes, spread * (1 - centre) + (trials - successes)

    def _invert_cdf(self, first: Floats, second: Floats, quantile: Floats) -> Floats:
        from scipy.special import betaincinv

        return np.asarray(betaincinv(first, second, quantile))

    def _sample(self, rng: np.random.Generator, first: Floats, second: Floats) -> Floats:
        return rng.beta(first, second)

    @model_validator(mode="after")
    def _check_successes(self) -> Self:
        self.check_per_arm_length("successes", self.successes)
        if np.greater(self.successes, self.trials).any():
            raise InputError("should not be more than the trials", "successes")
        return self


class FittedMeans(FittedProblem):
    """Rewards are normal, with means that each run draws from a pooled normal posterior."""

    means: Annotated[list[DataValue], PerArm] = Field(description="each arm's sample mean")
    std: Annotated[list[Annotated[DataValue, Field(ge=1e-30)]], PerArm] = Field(
        description="each arm's sample standard deviation"
    )

    draw_variate, reward = staticmethod(Gaussian.draw_variate), staticmethod(Gaussian.reward)

    def bounds(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def is_continuous(self) -> bool:
        return True

    @cached_property
    def _variances(self) -> Floats:
        """The sampling variance of each arm's mean."""
        return np.asarray(np.square(self.std) / np.maximum(self.trials, 1e-12))

    @cached_property
    def _population(self) -> _Population:
        prior_scale = max(PRIOR_SCALE_IN_SIGMAS * np.mean(self.std), 1e-3 * np.std(self.means))
        spread = prior_scale * _SPREADS
        arm_weight = 1 / (spread**2 + self._variances)
        weight = arm_weight.sum(axis=1, keepdims=True)
        mean = (arm_weight * self.means).sum(axis=1, keepdims=True) / weight
        log_terms = np.log(arm_weight) - arm_weight * (self.means - mean) ** 2
        log_likelihood = (log_terms.sum(axis=1, keepdims=True) - np.log(weight)) / 2
        return _Population(spread, mean, weight, log_likelihood)

    def _compute_posterior(
        self, spread: Floats, mean: Floats, weight: Floats, quantile: Floats
    ) -> ParameterPair:
        centre = self._invert_cdf(mean, 1 / np.sqrt(weight), quantile)
        data_weight = spread**2 / (spread**2 + self._variances)
        return centre + data_weight * (self.means - centre), np.sqrt(data_weight * self._variances)

    def _invert_cdf(self, first: Floats, second: Floats, quantile: Floats) -> Floats:
        from scipy.special import ndtri

        return np.asarray(first + second * ndtri(quantile))

    def _sample(self, rng: np.random.Generator, first: Floats, second: Floats) -> Floats:
        return rng.normal(first, second)

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        self.check_per_arm_length("means", self.means)
        self.check_per_arm_length("std", self.std)
        return self
