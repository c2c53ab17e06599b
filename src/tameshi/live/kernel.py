"""The live agent's kernel: one choice or update per call. `Policy` is bound when linking."""

from tameshi.bandits.policy import Policy
from tameshi.bandits.policy_steps import apply_delayed_reward, choose_arms, count_pull
from tameshi.engine.jit.lanes import Record, at
from tameshi.engine.jit.vectorization import set_vector_width

CHOOSE, REFRESH = -1, -2


@set_vector_width(0)
def choose_or_update(
    constants: Record, all_runs: Record, all_arms: Record, pulls: Record, arm: int, reward: float
) -> int:
    """`arm` is `CHOOSE`, `REFRESH` or the rewarded arm, which gains a pull if none is pending."""
    policy, runs, arms = at(constants[0], 0), all_runs[0], all_arms[0]
    run, pull = at(runs, 0), at(pulls[0], 0)
    if arm == REFRESH:
        for index in range(len(arms)):
            if at(arms[index], 0).pulls:
                Policy.refresh(policy, at(arms[index], 0), run)
        return 0
    if arm == CHOOSE or at(arms[arm], 0).seen == at(arms[arm], 0).pulls:
        choose_arms(policy, runs, arms)  # also for an external pull: policies must see every step
        if arm == CHOOSE:
            pulled = at(arms[min(max(run.choice, 0), len(arms) - 1)], 0)
            count_pull(policy, pulled, run)
            Policy.refresh(policy, pulled, run)
        else:
            run.tries_end += (
                at(arms[arm], 0).pulls >= Policy.first_tries and run.step < run.tries_end
            )
            at(arms[arm], 0).pulls += 1
        run.step += 1
    if arm != CHOOSE:
        pull.arm, pull.pending_reward = arm, reward
        apply_delayed_reward(policy, runs, arms, 0, pull)
    return int(run.choice)
