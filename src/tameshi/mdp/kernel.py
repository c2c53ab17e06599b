"""The compiled loop: act, sample a transition, learn and record. All state is in the arguments.

Linking substitutes the learner's class for `Learner`. `learner` is the record of its constants.
"""

from typing import Any

from tameshi.engine.exploration import apply_decay
from tameshi.engine.jit.record_tables import get_rows
from tameshi.engine.jit.vector_math import where
from tameshi.engine.rng.categorical import sample_categorical
from tameshi.engine.rng.streams import next_double
from tameshi.mdp.learner import AgentState, Learner, Step
from tameshi.mdp.recording import (
    Recorder,
    record_episode,
    record_transcript_step,
    select_transcript_row,
)
from tameshi.mdp.state import BETWEEN_EPISODES, LearnerState, ModelArrays

type _Transition = tuple[int, int, float, bool, bool]
"""The observation, the next state (arbitrary if terminated), reward, terminated and truncated."""


def run_steps(
    learner_state: LearnerState,
    model: ModelArrays,
    recorder: Recorder,
    first_run: int,
    step_count: int,
) -> int:
    """Execute `step_count` steps, one run after another. Return the first unfinished run."""
    learner = get_rows(learner_state.constants)[0]
    for run_index in range(first_run, len(learner_state.runs)):
        agent = get_agent_state(learner_state, model, run_index)
        while agent.run.episode < learner.episodes:
            if step_count == 0:
                return run_index
            step_count -= 1
            if agent.run.state == BETWEEN_EPISODES:
                _start_episode(learner, agent, _sample_start_state(agent, model))
            agent.run.pair = Learner.get_next_pair(learner, agent)
            _process_transition(learner, agent, recorder, _sample_transition(agent, model))
    return len(learner_state.runs)


def apply_action(
    learner_state: LearnerState,
    model: ModelArrays,
    recorder: Recorder,
    pair_actions: Any,
    action: int,
) -> tuple[int, float, bool, bool]:
    """Execute an action that Python chose, or start an episode if none is in progress.

    An illegal action is replaced by the state's first. Returns the observation, the reward, whether
    the episode terminated, and whether it ended in either way.
    """
    learner, agent = get_rows(learner_state.constants)[0], get_agent_state(learner_state, model, 0)
    run = agent.run
    if run.state == BETWEEN_EPISODES:
        _start_episode(learner, agent, _sample_start_state(agent, model))
        return int(run.state), 0.0, False, False
    span = agent.states[run.state]
    run.pair = span.first
    for pair in range(span.first, span.first + span.count):
        if pair_actions[pair] == action:
            run.pair = pair
    transition = _sample_transition(agent, model)
    _process_transition(learner, agent, recorder, transition)
    return int(transition[0]), transition[2], transition[3], run.state == BETWEEN_EPISODES


def process_observation(
    learner_state: LearnerState,
    model: ModelArrays,
    recorder: Recorder,
    state: int,
    view: int,
    next_state: int,
    reward: float,
    done: bool,
    truncated: bool,
) -> int:
    """Learn from a stepped environment's transition, or start an episode in `state`.

    Returns the next pair to execute, or `BETWEEN_EPISODES`. `view` is the row of `model.states`
    with this visit's legal actions (see `masks.py`), and `next_state` is the row that the update
    rule gets: `state` or `view`.
    """
    learner, agent = get_rows(learner_state.constants)[0], get_agent_state(learner_state, model, 0)
    if not done:
        agent.states[state].legal_first = agent.states[view].legal_first
        agent.states[state].legal_count = agent.states[view].legal_count
    if agent.run.state == BETWEEN_EPISODES:
        _start_episode(learner, agent, state)
    else:
        transition = state, where(done, agent.run.state, next_state), reward, done, truncated
        _process_transition(learner, agent, recorder, transition)
        if agent.run.state == BETWEEN_EPISODES:
            learner.timeout_state = where(learner.timeout_state < 0, -1, state)
            return BETWEEN_EPISODES
        agent.run.state = state
    agent.run.pair = Learner.get_next_pair(learner, agent)
    return int(agent.run.pair)


def get_agent_state(learner_state: LearnerState, model: ModelArrays, run_index: int) -> AgentState:
    return AgentState(
        get_rows(learner_state.runs)[run_index],
        get_rows(learner_state.tables, run_index),
        get_rows(learner_state.buffer),
        get_rows(learner_state.maxima, run_index),
        get_rows(model.states),
        get_rows(model.pairs),
    )


def _sample_start_state(agent: AgentState, model: ModelArrays) -> int:
    starts, variate = get_rows(model.starts), next_double(agent.run.transition_stream)
    return int(starts[sample_categorical(starts, 0, len(model.starts), variate)].state)


def _sample_transition(agent: AgentState, model: ModelArrays) -> _Transition:
    outcome = pair = agent.pairs[agent.run.pair]
    if pair.count > 1:
        outcomes, variate = get_rows(model.outcomes), next_double(agent.run.transition_stream)
        outcome = outcomes[sample_categorical(outcomes, pair.first, pair.count, variate)]
    return outcome.next, outcome.next_state, outcome.reward, outcome.done, False


def _start_episode(learner: Any, agent: AgentState, state: int) -> None:
    run = agent.run
    run.state, run.step, run.episode_return = state, 0, 0
    run.step_size = apply_decay(learner.step_size, learner.step_size_decay, run.episode)
    Learner.on_episode(learner, run)
    select_transcript_row(learner, run)


def _process_transition(
    learner: Any, agent: AgentState, recorder: Recorder, transition: _Transition
) -> None:
    run, (observation, next_state, reward, done, truncated) = agent.run, transition
    is_at_limit = run.step + 1 == learner.max_episode_length
    is_last = done | truncated | is_at_limit
    discount = learner.discount * (1 - done)
    Learner.learn(learner, agent, Step(run.state, run.pair, reward, next_state, discount, is_last))
    run.episode_return += reward
    if run.transcript_row >= 0:
        record_transcript_step(recorder, run, observation, reward, done)
    run.state = next_state
    run.step += 1
    if is_last:
        run.episode += 1
        record_episode(learner, agent, recorder)
        run.state = BETWEEN_EPISODES
        if is_at_limit and not (done or truncated or learner.has_step_limit):
            learner.timeout_state, learner.episodes = next_state, 0  # this stops every run
