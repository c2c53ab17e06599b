"""A position as a bandit problem: each move is an arm, and a random playout is a pull."""

from typing import Any

import numpy as np
from numpy import uint64

from tameshi.bandits.policy import Policy
from tameshi.bandits.problem import Problem
from tameshi.board_games.game import BoardGame, Positions
from tameshi.board_games.playout import simulate_playout
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.record_tables import create_table
from tameshi.engine.jit.vectorization import set_vector_width
from tameshi.engine.rng.streams import mix_bits

NO_CHILD = -1  # in the padding lanes of a block
_EXACT, _BINARY, _CONTINUOUS = range(3)


class RootBandit(Problem):
    """A win pays 1, a draw ½ and a loss 0.

    For a policy that assumes binary rewards, a draw pays a Bernoulli(½) variate. For one that
    assumes continuous rewards, uniform noise is added. Neither changes a move's mean.
    """

    game: Any
    arms: int
    reward_type: int
    children: Any
    """The position after each move of each run, indexed by an arm's `child_index`."""

    kind = "playout"
    arm_terms = ("std", "child_index")

    @classmethod
    def create_for_policy(
        cls, policy: Policy, game: BoardGame, arms: int, children: Positions
    ) -> RootBandit:
        if policy.get_reward_assumption() == "continuous":
            reward_type = _CONTINUOUS
        elif policy.get_reward_assumption() == "binary" or policy.requires_noise_scale():
            reward_type = _BINARY
        else:
            reward_type = _EXACT
        columns = {name: game.rules[name] for name in game.constants()}
        columns |= children._asdict() | {"reward_type": np.array(reward_type)}
        child_table = create_table(len(children.mine), **columns)
        return cls.model_construct(
            game=game, arms=arms, reward_type=reward_type, children=child_table
        )

    @staticmethod
    @set_vector_width(0)
    def reward(arm: Record, uniform: float, children: Record) -> float:
        if arm.child_index == NO_CHILD:
            return 0.0
        child = children[int(arm.child_index)]
        score = simulate_playout(
            child, child.mine, child.theirs, mix_bits(uint64(uniform * 2.0**52))
        )
        if child.reward_type == _BINARY:
            return 1.0 if uniform < score else 0.0
        return float(score + (child.reward_type == _CONTINUOUS) * (uniform - 0.5) / 2)

    def get_linked_classes(self) -> tuple[type, ...]:
        return *super().get_linked_classes(), type(self.game)

    def get_lookup_table(self) -> Record:
        return self.children

    def get_arm_terms(self) -> dict[str, Any]:
        return {"std": 0.5, "child_index": NO_CHILD}

    def fixed_means(self) -> list[float]:
        return [0.0] * self.arms

    def bounds(self) -> tuple[float, float]:
        return (-0.25, 1.25) if self.is_continuous() else (0, 1)

    def is_binary(self) -> bool:
        return self.reward_type == _BINARY

    def is_continuous(self) -> bool:
        return self.reward_type == _CONTINUOUS
