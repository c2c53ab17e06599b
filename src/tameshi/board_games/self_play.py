"""Tabular Q-learning by self-play.

The game is zero-sum and the sides alternate, so the ordinary update runs with a discount of -1:
Q(S, A) moves towards R - max Q(S′, ·).
"""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tameshi.board_games.exact import GameSolution, solve_game
from tameshi.board_games.game import BoardGame, Positions
from tameshi.board_games.player import Evaluator, MoveEvaluations, Player
from tameshi.core.errors import InputError
from tameshi.core.values import Integer, Probability
from tameshi.engine.execution.thread_pool import iterate_time_slices
from tameshi.engine.jit.compiler import compile_kernel
from tameshi.engine.jit.record_tables import get_rows
from tameshi.engine.jit.vector_math import where
from tameshi.mdp.kernel import get_agent_state
from tameshi.mdp.learner import STEP_SIZE_DESCRIPTION, Learner, Step, StepSize
from tameshi.mdp.learners import QLearning
from tameshi.mdp.model import Model
from tameshi.mdp.state import LearnerState, ModelArrays, create_learner_state

MAX_TABULAR_CELLS = 12


class SelfPlay(Player):
    """Learns Q by ε-greedy self-play, and then plays greedily."""

    kind = "q-learning"

    episodes: Annotated[Integer, Field(ge=0, le=10**10)] = Field(
        default=1_000_000, description="the number of training games"
    )
    epsilon: Probability = Field(
        default=0.7, description="the probability of a random move in training"
    )
    step_size: StepSize = Field(
        default=1.0, description=f"{STEP_SIZE_DESCRIPTION}; 1 suits a deterministic game"
    )

    def create_evaluator(self, game: BoardGame, seed: int) -> Evaluator:
        if game.cell_count > MAX_TABULAR_CELLS:
            raise InputError(f"q-learning supports up to {MAX_TABULAR_CELLS} cells; use uct")
        solution, learner = (
            solve_game(game),
            QLearning(epsilon=self.epsilon, step_size=self.step_size),
        )
        model = _build_model(solution)
        learner_state = create_learner_state(
            learner, model, {"max_episode_length": game.cell_count}, seed, range(1)
        )
        model_arrays = ModelArrays.from_spaces(model)
        for start, stop in iterate_time_slices(self.episodes, 10_000):
            compile_kernel(_train_episodes, QLearning)(learner_state, model_arrays, stop - start)
        q, visits = np.zeros((2, len(model.states), game.cell_count))
        pairs = model.pair_state, model.pair_action
        q[pairs] = learner_state.tables["value"][0]
        visits[pairs] = learner_state.tables["visits"][0]

        def evaluate_moves(positions: Positions, stream_keys: Any) -> MoveEvaluations:
            state = solution.get_state_indices(positions)
            scores = np.where(visits[state], (q[state] + 1) / 2, np.nan)
            return MoveEvaluations(scores, visits[state], q[state])

        return evaluate_moves


def _build_model(solution: GameSolution) -> Model:
    """Build an MDP in which a win pays 1. It uses the solution's positions, not its scores."""
    states = solution.nonterminal_positions
    parents, cells = np.nonzero(solution.game.get_legal_mask(states))
    children, state_count = states.take(parents).apply_moves(cells), len(states.mine)
    next_states, pairs = solution.get_state_indices(children), np.arange(len(parents))
    return Model(
        states=[""] * state_count,
        terminal_states=[""],
        actions=[""] * solution.game.cell_count,
        pair_state=parents,
        pair_action=cells,
        grid_map=None,
        start=np.eye(1, state_count)[0],
        pair=pairs,
        probability=np.ones(len(pairs)),
        next=np.where(next_states < 0, state_count, next_states),
        reward=1.0 * solution.game.is_lost(children),
        done=next_states < 0,
    )


def _train_episodes(learner_state: LearnerState, model_arrays: ModelArrays, episodes: int) -> None:
    learner, agent = (
        get_rows(learner_state.constants)[0],
        get_agent_state(learner_state, model_arrays, 0),
    )
    agent.run.step_size = learner.step_size
    Learner.on_episode(learner, agent.run)
    for _ in range(episodes):
        state, done = 0, False
        while not done:
            pair = Learner.choose_pair(learner, agent, state)
            transition = agent.pairs[pair]
            discount, done = where(transition.done, 0.0, -1.0), transition.done
            Learner.learn(
                learner,
                agent,
                Step(state, pair, transition.reward, transition.next_state, discount, done),
            )
            state = transition.next_state
