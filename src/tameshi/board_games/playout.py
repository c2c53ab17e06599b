"""Random playouts. `BoardGame` resolves to the subclass that the kernel is linked with."""

from typing import Any

from numpy import uint32, uint64

from tameshi.board_games.game import BoardGame
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import count_ones
from tameshi.engine.jit.vectorization import set_vector_width
from tameshi.engine.rng.streams import GOLDEN_GAMMA, mix_bits, scale_to_range

_ONE = uint64(1)


@set_vector_width(0)
def simulate_playout(rules: Record, mine: Any, theirs: Any, rng_state: Any) -> float:
    """Play at random to the end, and return the score of the side that had just moved."""
    score = 1.0
    while not BoardGame.has_won(rules, theirs):
        moves = BoardGame.moves(rules, mine, theirs)
        if moves == 0:
            return 0.5
        rng_state += GOLDEN_GAMMA
        mine, theirs, score = theirs, mine | sample_move(moves, mix_bits(rng_state)), 1 - score
    return score


def sample_move(moves: Any, random_bits: Any) -> Any:
    """Return one of the set bits of `moves`, uniformly at random."""
    move_count = count_ones(moves)
    skip_count = scale_to_range(uint32(random_bits), move_count)
    for index in range(1, move_count):  # a random loop length would be mispredicted
        moves &= moves - uint64(index <= skip_count)
    return moves & ~(moves - _ONE)
