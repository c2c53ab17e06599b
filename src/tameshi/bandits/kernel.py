"""The compiled loop: at each step, a block of runs chooses, pulls, learns and is recorded.

`Problem`, `MeanDynamics` and `Feedback` stand for the classes that the kernel is linked with.
"""

from tameshi.bandits.feedback import Feedback, RewardQueue
from tameshi.bandits.mean_dynamics import MeanDynamics
from tameshi.bandits.policy_steps import choose_arms, count_pull
from tameshi.bandits.problem import Problem
from tameshi.bandits.pulled_arm import gather_pulled_arm, scatter_pulled_arm
from tameshi.bandits.recording import Recorder, record_step
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.record_tables import get_rows
from tameshi.engine.jit.vector_math import where
from tameshi.engine.jit.vectorization import set_vector_width


def advance_blocks(
    constants: Record,
    lookup_table: Record,
    all_runs: Record,
    all_arms: Record,
    queue: RewardQueue,
    recorder: Recorder,
    start: int,
    stop: int,
) -> None:
    """Advance every block from step `start` to `stop`. All state is in the arguments."""
    policy = at(constants[0], 0)
    for block in range(len(all_runs)):
        runs, arms = all_runs[block], all_arms[block]
        for step in range(start, stop):
            at(runs, 0).step = step
            MeanDynamics.update_means(runs, arms, get_rows(lookup_table))
            choose_arms(policy, runs, arms)
            _pull_arms(policy, runs, arms, get_rows(lookup_table))
            Feedback.deliver_rewards(policy, runs, arms, queue, block)
            record_step(policy, recorder, block, runs, arms, step + 1)


def _draw_reward_variates(runs: Record) -> None:
    for lane in lanes(runs):
        run = at(runs, lane)
        run.variate = Problem.draw_variate(run.reward_rng)


@set_vector_width(8)  # it works in double precision
def _pull_arms(policy: Record, runs: Record, arms: Record, lookup_table: Record) -> None:
    _draw_reward_variates(runs)
    gather_pulled_arm(runs, arms)
    for lane in lanes(runs):
        run = at(runs, lane)
        arm = run.pulled
        count_pull(policy, arm, run)
        run.reward = reward = Problem.compute_reward(arm, run, lookup_table)
        Feedback.on_pull(policy, arm, run, reward)
        run.total += reward
        run.regret += run.best_mean - arm.true_mean
        run.pulled_best = where(arm.true_mean == run.best_mean, 1.0, 0.0)
    scatter_pulled_arm(runs, arms)
    if runs.discount_factor > 1e-200:  # subnormals are slow; it is 0 without a discount
        for lane in lanes(runs):
            run = at(runs, lane)
            run.discounted += run.discount_factor * run.reward
        runs.discount_factor *= runs.discount
