"""Distributions of random reward delays."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from tameshi.bandits.problem import Floats
from tameshi.core.declaration import Declaration, parse_declaration
from tameshi.core.errors import InputError
from tameshi.core.values import Number

Duration = Annotated[Number, Field(ge=0, le=1e12)]


class Delay(Declaration):
    def invert_cdf(self, quantiles: Floats) -> Floats:
        raise NotImplementedError

    def scale_durations(self, unit: float) -> Self:
        """Return the distribution with its durations multiplied by `unit`."""
        durations = (name for name in self.get_parameter_names() if name != "sigma")
        return self.model_copy(update={name: getattr(self, name) * unit for name in durations})


class ExponentialDelay(Delay):
    """The delay is exponentially distributed: usually short, and occasionally much longer."""

    kind = "exponential"

    mean: Duration = Field(description="the mean delay")

    def invert_cdf(self, quantiles: Floats) -> Floats:
        return -self.mean * np.log1p(-quantiles)


class UniformDelay(Delay):
    """The delay is uniformly distributed between `low` and `high`."""

    kind = "uniform"

    low: Duration = Field(default=0, description="the shortest delay")
    high: Duration = Field(description="the longest delay")

    def invert_cdf(self, quantiles: Floats) -> Floats:
        return self.low + (self.high - self.low) * quantiles

    @model_validator(mode="after")
    def _check_bounds_order(self) -> Self:
        if self.high < self.low:
            raise InputError("should be at least low", "high")
        return self


class LognormalDelay(Delay):
    """The delay's logarithm is normal, which gives it a long tail."""

    kind = "lognormal"

    median: Duration = Field(description="the median delay")
    sigma: Annotated[Number, Field(ge=0, le=10)] = Field(
        default=1.0, description="the standard deviation of the logarithm"
    )

    def invert_cdf(self, quantiles: Floats) -> Floats:
        from scipy.special import ndtri

        return np.asarray(self.median * np.exp(self.sigma * ndtri(quantiles)))


DELAYS = {each.kind: each for each in (ExponentialDelay, UniformDelay, LognormalDelay)}


def validate_delay(given: Any, validate: Any) -> Any:
    """A wrap validator for a number, or a table that declares a random delay."""
    if isinstance(given, Delay):
        return given
    return parse_declaration(given, DELAYS) if isinstance(given, dict) else validate(given)
