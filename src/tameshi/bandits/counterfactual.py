"""Counterfactual rewards: every arm's reward at each step, from the kernel's random numbers."""

from typing import NamedTuple

import numpy as np

from tameshi.bandits.feedback import Feedback, RewardQueue, draw_due_boundary
from tameshi.bandits.mean_dynamics import MeanDynamics
from tameshi.bandits.problem import Floats, Problem
from tameshi.bandits.state import Setup, State
from tameshi.engine.jit.compiler import compile_kernel
from tameshi.engine.jit.lanes import Record, at
from tameshi.engine.jit.record_tables import get_rows


class Counterfactuals(NamedTuple):
    rewards: Floats  # [lane, step, arm]
    means: Floats  # [lane, step, arm]
    delay_steps: Floats  # [lane, step]: the steps until that pull's reward is observed


def compute_counterfactuals(setup: Setup, state: State, steps: range) -> Counterfactuals:
    """Evaluate the first block of `state`, which must be at `steps.start` and is not modified."""
    problem, shape = setup.problem, (len(np.unique(state.run_indices[0])), len(steps))
    rewards, means = np.zeros((2, *shape, problem.arm_count))
    output = Counterfactuals(rewards, means, np.zeros(shape))
    kernel = compile_kernel(
        _fill_counterfactuals, *problem.get_linked_classes(), type(setup.feedback)
    )
    kernel(
        problem.get_lookup_table(),
        state.runs.copy(),
        state.arms.copy(),
        state.reward_queue,
        steps.start,
        output,
    )
    return output


def _fill_counterfactuals(
    lookup: Record,
    all_runs: Record,
    all_arms: Record,
    queue: RewardQueue,
    start: int,
    output: Counterfactuals,
) -> None:
    runs, arms = all_runs[0], all_arms[0]
    for step in range(output.delay_steps.shape[1]):
        runs.step = start + step
        MeanDynamics.update_means(runs, arms, get_rows(lookup))
        for lane in range(len(output.delay_steps)):
            run = at(runs, lane)
            variate = np.float64(Problem.draw_variate(run.reward_rng))
            if Feedback.is_delayed:
                due_step = draw_due_boundary(run, queue) * queue.batch
                output.delay_steps[lane, step] = due_step - runs.step - 1
            for index in range(len(arms)):
                arm = at(arms[index], lane)
                output.rewards[lane, step, index] = Problem.reward(arm, variate, get_rows(lookup))
                output.means[lane, step, index] = arm.true_mean
