"""UCT: Monte Carlo tree search that selects children with the bandits' UCB1 functions."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy import int32, uint64
from pydantic import Field

from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policies import UCB1
from tameshi.bandits.policy_steps import apply_reward, count_pull
from tameshi.board_games.game import BoardGame, Positions
from tameshi.board_games.player import PLAYOUTS_FIELD, Evaluator, MoveEvaluations, Player, Playouts
from tameshi.board_games.playout import sample_move, simulate_playout
from tameshi.core.values import Number
from tameshi.engine.jit.compiler import compile_kernel
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.record_tables import create_table, get_rows
from tameshi.engine.jit.vector_math import count_ones, where
from tameshi.engine.jit.vectorization import set_vector_width
from tameshi.engine.rng.streams import Purpose, generate_keyed_bits, next_uint64

_ROOT = _NONE = 0
_NODE_FIELDS = {  # a node is an arm of its parent's bandit, and a bandit over its children
    **dict.fromkeys(("pulls", "seen", "total_reward", "estimate", "mean", "width"), float),
    **dict.fromkeys(("stone", "untried"), uint64),
    **dict.fromkeys(("parent", "first_child", "sibling"), int32),
}


class UCT(Player):
    """Monte Carlo tree search: selects by UCB1, expands a node, plays out and backs up the score.

    By default it plays the move with the highest mean score. Source: Kocsis and Szepesvári (2006),
    Bandit Based Monte-Carlo Planning.
    """

    playouts: Playouts = PLAYOUTS_FIELD
    alpha: Annotated[Number, Field(ge=0)] = Field(default=2.0, description="UCB1's α")
    final_move: Literal["mean", "visits"] = Field(
        default="mean", description="whether the highest mean or the most visits decide the move"
    )

    def create_evaluator(self, game: BoardGame, seed: int) -> Evaluator:
        kernel = compile_kernel(_search_trees, UCB1, type(game))
        constants = UCB1(alpha=self.alpha).constants()
        policy = create_table(1, **{name: np.array(value) for name, value in constants.items()})

        def evaluate_moves(positions: Positions, stream_keys: Any) -> MoveEvaluations:
            counter = generate_keyed_bits(seed, Purpose.SEARCH, stream_keys, 1)[:, 0]
            runs = create_table(
                len(stream_keys), **positions._asdict(), counter=counter, step=float, scale=float
            )
            visits, estimate = np.zeros((2, len(stream_keys), game.cell_count))
            tree = create_table(self.playouts + 1, **_NODE_FIELDS)
            kernel(policy, np.asarray(game.rules), runs, tree, visits, estimate)
            if self.final_move == "visits":
                scores = visits + estimate / 2  # the mean breaks ties
            else:
                scores = np.where(visits, estimate, -1.0)
            return MoveEvaluations(np.where(visits, estimate, np.nan), visits, scores)

        return evaluate_moves


@set_vector_width(0)
def _search_trees(
    constants: Record, rules_table: Record, runs: Record, tree: Record, visits: Any, estimate: Any
) -> None:
    policy, rules, nodes = get_rows(constants)[0], get_rows(rules_table)[0], get_rows(tree)
    for index in range(len(runs)):
        run, node_count = get_rows(runs)[index], 1
        _initialize_node(nodes[_ROOT], BoardGame.moves(rules, run.mine, run.theirs), _NONE, _NONE)
        for _ in range(len(tree) - 1):
            node_count += _run_iteration(policy, rules, nodes, node_count, run)
        child = nodes[_ROOT].first_child
        while child != _NONE:
            cell = count_ones(nodes[child].stone - uint64(1))
            visits[index, cell], estimate[index, cell] = nodes[child].pulls, nodes[child].estimate
            child = nodes[child].sibling


def _run_iteration(
    policy: Record, rules: Record, nodes: Record, node_count: int, run: Record
) -> bool:
    """Select, expand, play out and back up. Return False if the leaf was terminal."""
    current, mine, theirs = _ROOT, run.mine, run.theirs
    while nodes[current].untried == 0 and nodes[current].first_child != _NONE:
        current = _select_child(policy, nodes, current, run)
        mine, theirs = theirs, mine | nodes[current].stone

    is_expandable = nodes[current].untried != 0
    if is_expandable:
        parent = nodes[current]
        nodes[node_count].stone = stone = sample_move(parent.untried, next_uint64(run))
        mine, theirs = theirs, mine | stone
        moves = where(BoardGame.has_won(rules, theirs), 0, BoardGame.moves(rules, mine, theirs))
        _initialize_node(nodes[node_count], moves, current, parent.first_child)
        parent.untried ^= stone
        parent.first_child = current = node_count

    score = simulate_playout(rules, mine, theirs, next_uint64(run))
    while current != _ROOT:
        node = nodes[current]
        count_pull(policy, node, run)
        node.seen += 1
        apply_reward(policy, node, run, score)
        current, score = node.parent, 1 - score
    nodes[_ROOT].pulls += 1
    return bool(is_expandable)


def _select_child(policy: Record, nodes: Record, parent: int, run: Record) -> int:
    """Children were expanded in random order, so taking the first maximum breaks ties fairly."""
    run.step = nodes[parent].pulls
    HighestScore.on_step(policy, run)
    best_child, best_score, child = _NONE, -math.inf, nodes[parent].first_child
    while child != _NONE:
        child_score = HighestScore.score(policy, nodes[child], run)
        best_child = where(child_score > best_score, child, best_child)
        best_score = max(child_score, best_score)
        child = nodes[child].sibling
    return best_child


def _initialize_node(node: Record, moves: Any, parent: int, sibling: int) -> None:
    node.untried, node.parent, node.sibling, node.first_child = moves, parent, sibling, _NONE
    node.pulls = node.seen = node.total_reward = node.estimate = 0
