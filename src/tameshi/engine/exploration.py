"""Exploration formulas that bandit policies and value learners share."""

from typing import Annotated, Any

from numpy import float32, uint64
from pydantic import Field

from tameshi.core.values import Number
from tameshi.engine.jit.vector_math import exp, where

Temperature = Annotated[Number, Field(ge=0)]
Decay = Annotated[Number, Field(gt=0, le=1)]


def apply_decay(start: float, decay: float, count: int) -> float:
    """Return `start` multiplied `count` times by `decay`."""
    return start if decay == 1 else float(start * decay ** float(count))


def compute_bit_threshold(epsilon: float) -> Any:
    """Return the value that 32 random bits fall below with probability ε."""
    return uint64(epsilon * 2.0**32)


def compute_boltzmann_weight(advantage: float, tau: float) -> Any:
    """exp(advantage / τ). The advantage is Q minus a reference Q, which prevents overflow."""
    return exp(float32(where(advantage == 0, 0, advantage * (1 / tau))))  # τ may have reached 0
