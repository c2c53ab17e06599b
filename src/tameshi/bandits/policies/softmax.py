"""Softmax, or Boltzmann, exploration."""

from typing import Any

from pydantic import Field

from tameshi.bandits.policy import ValueBased
from tameshi.bandits.policy_state import field
from tameshi.bandits.proportional import InProportion
from tameshi.engine.exploration import Decay, Temperature, apply_decay, compute_boltzmann_weight
from tameshi.engine.jit.lanes import Record


class Softmax(ValueBased, InProportion):
    """Pulls each arm with a probability proportional to exp(estimate / τ).

    Source: Sutton and Barto (1998), Reinforcement Learning: An Introduction, section 2.3.
    """

    temperature: Temperature = Field(default=0.1, description="τ; 0 is greedy")
    decay: Decay = Field(default=1.0, description="multiplies τ after each step")

    class Run(InProportion.Run):
        tau: float = field(lifetime="step")

    counts_only = True
    search_ranges = {"temperature": (0.001, 100), "decay": (0.9, 1)}

    def on_step(self, run: Run) -> None:
        run.tau = apply_decay(self.temperature, self.decay, run.step)

    def weight(self, arm: Record, run: Run) -> Any:
        return compute_boltzmann_weight(arm.estimate - run.top, run.tau)

    def changes_every_step(self) -> bool:
        return self.decay != 1
