"""The structured arrays that the kernel reads and writes: the model, and the learner's state."""

from typing import Any, NamedTuple

import numpy as np

from tameshi.core.errors import InputError
from tameshi.core.introspection import is_built_in
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.record_tables import create_table
from tameshi.engine.rng.categorical import compute_cdf
from tameshi.engine.rng.streams import Purpose, generate_keyed_bits, seed_streams
from tameshi.mdp.control import Control
from tameshi.mdp.enumeration import MAX_OUTCOMES
from tameshi.mdp.learner import Capacity, Learner
from tameshi.mdp.max_q import MAXIMA_FIELDS, initialize_maxima
from tameshi.mdp.model import FloatArray, Model, Spaces, compute_offsets

BETWEEN_EPISODES = -1  # a value of `run.state`
_DERIVED_CONSTANTS = ("buffer_size", "step_size_exponent", "uses_softmax", "initial_exploration")


class ModelArrays(NamedTuple):
    """A pair's row is a copy of its first outcome's, which saves a load if it is deterministic."""

    states: Record  # `first` pair, and `count` of pairs
    pairs: Record  # `state`; `first` outcome and `count`; a fixed policy's `cumulative` probability
    outcomes: Record  # `cumulative`, `reward`, `done`, `next`; `next_state` is `state` if done
    starts: Record  # `cumulative` probability, and `state`

    @classmethod
    def from_spaces(cls, spaces: Spaces) -> ModelArrays:
        offsets = spaces.pair_offsets.astype(np.int32)
        states = create_table(len(spaces.states), first=offsets[:-1], count=np.diff(offsets))
        if not isinstance(spaces, Model):
            pairs = create_table(len(spaces.pair_state), state=spaces.pair_state, cumulative=float)
            return cls(states, pairs, pairs[:0], pairs[:0])
        offsets = compute_offsets(spaces.pair).astype(np.int32)
        state = spaces.pair_state[spaces.pair].astype(np.int32)
        outcomes = create_table(
            len(spaces.pair),
            cumulative=compute_cdf(spaces.probability, spaces.pair),
            reward=spaces.reward,
            next=spaces.next.astype(np.int32),
            next_state=np.where(spaces.done, state, spaces.next).astype(np.int32),
            state=state,
            first=offsets[spaces.pair],
            count=np.diff(offsets)[spaces.pair],
            done=spaces.done,
        )
        (support,) = np.nonzero(spaces.start)
        start_cdf = compute_cdf(spaces.start[support], np.zeros_like(support))
        starts = create_table(len(support), cumulative=start_cdf, state=support)
        return cls(states, outcomes[offsets[:-1]], outcomes, starts)

    def attach_policy(self, policy: FloatArray | None) -> ModelArrays:
        """A copy whose pairs hold the policy that a prediction learner follows."""
        if policy is None:
            return self
        pairs = self.pairs.copy()
        pairs["cumulative"] = compute_cdf(policy, pairs["state"])
        return self._replace(pairs=pairs)


class LearnerState(NamedTuple):
    """The state of a batch of runs."""

    constants: Record  # [1]: the `self` of compiled methods
    runs: Record  # [run]
    tables: Record  # [run, cell]
    maxima: Record  # [run, state]
    buffer: Record  # [item]: shared by the runs, which execute one at a time


def count_cells(learner: Learner, spaces: Spaces) -> int:
    return len(spaces.pair_state) if isinstance(learner, Control) else len(spaces.states)


def create_learner_state(
    learner: Learner, spaces: Spaces, settings: dict[str, Any], seed: int, batch: range
) -> LearnerState:
    """The state before the first episode. `settings` are added to the learner's constants."""
    learner_class, run_indices = type(learner), np.asarray(batch)
    for name in {*settings, *_DERIVED_CONSTANTS}.intersection(learner.get_parameter_names()):
        field = f"{learner_class.__name__}.{name}"
        raise InputError("this name is taken; rename the parameter", field)
    cell_count = count_cells(learner, spaces)
    outcome_count = len(spaces.pair) if isinstance(spaces, Model) else MAX_OUTCOMES
    buffer_size = learner.get_buffer_size(
        Capacity(cell_count, settings["max_episode_length"], outcome_count)
    )
    values = learner.get_constants() | settings | {"buffer_size": buffer_size}
    constants = create_table(1, **{name: np.array([value]) for name, value in values.items()})

    runs = create_table(len(batch), **learner.state_fields["Run"])
    for name, purpose in (("learner", Purpose.LEARNER), ("transition", Purpose.TRANSITIONS)):
        runs[f"{name}_stream"]["counter"] = generate_keyed_bits(seed, purpose, run_indices, 1)[:, 0]
    if not is_built_in(learner_class):  # the built-in learners use `learner_stream`
        seed_streams(runs["rng"], seed, Purpose.POLICY, run_indices[:, None])
    runs["has_transcript"], runs["state"] = run_indices == 0, BETWEEN_EPISODES

    tables = create_table((len(batch), cell_count), **learner.state_fields["Cell"])
    learner.initialize_table(tables)
    maxima = create_table(
        (len(batch), len(spaces.states) * isinstance(learner, Control)), **MAXIMA_FIELDS
    )
    if isinstance(learner, Control):
        initialize_maxima(maxima, tables["value"], spaces)
    buffer_fields = learner.state_fields["BufferItem"] or {"unused": np.int32}
    return LearnerState(constants, runs, tables, maxima, create_table(buffer_size, **buffer_fields))
