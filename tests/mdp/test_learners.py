"""Each learner against a reference implementation of its rule, on the same trajectories."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from checks import assert_close, assert_frequencies
from games import compute_optimal_values, create_table, generate_random_rows
from hypothesis import given
from hypothesis import strategies as st

import tameshi as tm
from tameshi.mdp.catalogue import LEARNERS

GAMMA = 0.9
LOOP = create_table(("a", "go", "a", 1, 1), discount=0.9, max_steps=5)
EVERY_LEARNER = pytest.mark.parametrize("learner", LEARNERS.values())


def iterate_trajectories(result):
    """Each as a list of (state, action, reward, next state or None)."""
    data = result.data.isel(learner=0)
    states, actions = data.pair_state.values, data.pair_action.values
    assert data.sizes["told"] == 10
    for row in range(data.sizes["told"]):
        transcript = data.isel(told=row, move=slice(int(data.told_steps[row])))
        moves = zip(
            transcript.move_pair.values,
            transcript.move_reward.values,
            transcript.move_next.values,
            strict=True,
        )
        yield [(states[p], actions[p], r, n if n < 4 else None) for p, r, n in moves]


class ReferenceLearner:
    def __init__(self, learner, legal_actions):
        self.learner, self.legal_actions = learner, legal_actions
        self.q, self.n = defaultdict(lambda: learner.initial), Counter()
        self.is_control = hasattr(learner, "epsilon")

    def get_step_size(self, cell):
        size, n = self.learner.step_size, self.n[cell]
        rate = {"1/n": 1 / n, "1/n^0.7": n**-0.7}.get(size, size)
        return rate * self.learner.step_size_decay**self.episode

    def update_estimate(self, cell, target):
        self.n[cell] += 1
        self.q[cell] += self.get_step_size(cell) * (target - self.q[cell])

    def get_q_row(self, state):
        return [0] if state is None else [self.q[state, a] for a in self.legal_actions[state]]

    def replay(self, trajectories):
        for self.episode, steps in enumerate(trajectories):
            cells = [(s, a) if self.is_control else s for s, a, _, _ in steps]
            getattr(self, self.learner.kind.replace("-", "_"))(cells, steps)

    def monte_carlo(self, cells, steps):
        for t in reversed(range(len(cells))):
            if self.learner.visits == "every" or cells[t] not in cells[:t]:
                self.update_estimate(
                    cells[t], sum(GAMMA**k * step[2] for k, step in enumerate(steps[t:]))
                )

    def n_step_td(self, cells, steps):
        n = getattr(self.learner, "n", 1)
        for t, cell in enumerate(cells):
            next_value = self.q[cells[t + n]] if t + n < len(cells) else 0
            rewards = sum(GAMMA**k * step[2] for k, step in enumerate(steps[t : t + n]))
            self.update_estimate(cell, rewards + GAMMA**n * next_value)

    def td_lambda(self, cells, steps):
        z = Counter()
        for t, cell in enumerate(cells):
            next_value = self.q[cells[t + 1]] if t + 1 < len(cells) else 0
            delta = steps[t][2] + GAMMA * next_value - self.q[cell]
            z[cell] = 1 if self.learner.replacing else z[cell] + 1
            self.n[cell] += 1
            for each in z:
                self.q[each] += self.get_step_size(each) * delta * z[each]
                z[each] *= GAMMA * self.learner.trace_decay

    def q_learning(self, cells, steps):
        for cell, (_, _, reward, next_state) in zip(cells, steps, strict=True):
            self.update_estimate(cell, reward + GAMMA * max(self.get_q_row(next_state)))

    def expected_sarsa(self, cells, steps):
        for cell, (_, _, reward, next_state) in zip(cells, steps, strict=True):
            row, decay = np.array(self.get_q_row(next_state)), self.learner.decay**self.episode
            if self.learner.temperature:
                mean = np.average(row, weights=np.exp(row / (self.learner.temperature * decay)))
            else:
                mean = row.max() + self.learner.epsilon * decay * (row.mean() - row.max())
            self.update_estimate(cell, reward + GAMMA * mean)

    monte_carlo_control, td, sarsa = monte_carlo, n_step_td, n_step_td
    sarsa_lambda, dyna_q = td_lambda, q_learning


@pytest.mark.parametrize(
    "learner",
    [
        tm.MonteCarlo(),
        tm.MonteCarlo(visits="every", step_size=0.3, initial=2),
        tm.TD(step_size=0.5, step_size_decay=0.8),
        tm.TD(),
        tm.NStepTD(n=3, step_size="1/n", initial=-1),
        tm.TDLambda(trace_decay=0.7, step_size=0.2),
        tm.TDLambda(replacing=True),
        tm.MonteCarloControl(epsilon=0.5),
        tm.Sarsa(step_size=0.4, initial=1),
        tm.SarsaLambda(replacing=True, step_size=0.1, epsilon=0.4),
        tm.SarsaLambda(),
        tm.ExpectedSarsa(epsilon=0.6, decay=0.9, step_size=0.5),
        tm.ExpectedSarsa(temperature=2, decay=0.9, step_size=0.5),
        tm.QLearning(step_size=1, epsilon=0.5),
        tm.QLearning(initial=3),
        tm.DynaQ(planning=0, step_size=0.3),
    ],
    ids=lambda learner: learner.kind,
)
@given(st.integers(0, 10**6))
def test_the_update_matches_the_reference_implementation(learner, seed):
    problem = create_table(*generate_random_rows(seed), discount=GAMMA, start=[0, 1, 2, 3])
    result = tm.simulate(problem, learner, episodes=10, runs=1, seed=seed)
    data, trajectories = result.data.isel(learner=0), list(iterate_trajectories(result))
    pairs = list(zip(data.pair_state.values, data.pair_action.values, strict=True))
    reference = ReferenceLearner(
        learner, {state: [a for s, a in pairs if s == state] for state in range(4)}
    )
    reference.replay(trajectories)
    values = [
        max(reference.get_q_row(state)) if reference.is_control else reference.q[state]
        for state in range(4)
    ]
    # The power in a step size is computed in single precision.
    assert data.value[-1].values == pytest.approx(values, abs=2e-5)
    if reference.is_control:
        assert data.action_value.values == pytest.approx(
            [reference.q[pair] for pair in pairs], abs=2e-5
        )
    returns = [sum(step[2] for step in steps) for steps in trajectories]
    assert data.episode_return.values == pytest.approx(returns)
    assert result.summary().final_return.item() == pytest.approx(returns[-1])
    errors = np.array(values) - data.exact_value.values
    assert data.error[-1].item() == pytest.approx(np.sqrt(np.mean(errors**2)), abs=2e-5)


@EVERY_LEARNER
def test_every_learner_converges_to_its_exact_values(learner):
    rows, is_control = (
        generate_random_rows(5, termination=0.3),
        "epsilon" in learner.get_parameter_names(),
    )
    problem = create_table(*rows, discount=0.8, start=[0, 1, 2, 3])
    result = tm.simulate(
        problem, learner(**{"epsilon": 0.5} if is_control else {}), episodes=40_000, runs=16
    )
    values = result.values()
    assert (abs(values["mean"] - values.exact) < 1.5 * values["std"]).all()  # six standard errors
    assert values["std"].max() < 0.2
    if is_control and not learner.on_policy:
        assert values.exact.tolist() == pytest.approx(compute_optimal_values(rows, 0.8))
    row = result.summary().iloc[0]
    if is_control:  # early ranking errors no longer matter
        assert row.best_action_share > 0.9
    assert_close(row.final_return, row.exact_return, row.final_return_std / 4)


@EVERY_LEARNER
def test_truncation_bootstraps(learner):
    values = tm.simulate(LOOP, learner(step_size=0.2), episodes=2000, runs=1).values()
    assert values[["mean", "exact"]].values.tolist() == [pytest.approx([10, 10])]


@EVERY_LEARNER
def test_termination_does_not_bootstrap(learner):
    problem = create_table(("a", "go", "a", 1, 1, True))
    values = tm.simulate(problem, learner(initial=5, step_size=1), episodes=40, runs=1).values()
    assert values["mean"].item() == 1


def test_first_visit_and_every_visit():
    """One episode in eight sees its state three times; the seed of run 0 is searched for one."""
    problem = create_table(("a", "go", "a", 0.5, 1), ("a", "go", "end", 0.5, 1, True))
    learner = tm.MonteCarlo(visits=["first", "every"])
    results = (tm.simulate(problem, learner, episodes=1, runs=1, seed=seed) for seed in range(200))
    three_visits = next(each for each in results if each.data.told_steps[0, 0] == 3)
    assert three_visits.values()["mean"].tolist() == [3, 2]


@pytest.mark.parametrize("learner", [tm.TDLambda, tm.SarsaLambda])
def test_traces_are_reset_after_each_episode(learner):
    problem = create_table(
        ("A", "go", "end", 1, 0, True), ("B", "go", "end", 1, 1, True), start=["A", "B"]
    )
    values = tm.simulate(problem, learner(trace_decay=1), episodes=50, runs=5).values()
    assert values["mean"].tolist() == [0, 1]


@pytest.mark.parametrize("learner", [tm.TDLambda, tm.SarsaLambda])
def test_traces_accumulate_by_default(learner):
    """Two steps from one state, with δ = 1 and then 1 - 0.5 × 0.1, and traces of 1 and 1.45."""
    problem = create_table(("a", "go", "a", 1, 1), discount=0.5, max_steps=2)
    values = tm.simulate(problem, learner(step_size=0.1), episodes=1, runs=1).values()
    assert values["mean"].item() == pytest.approx(0.1 + 0.1 * 0.95 * 1.45)


@pytest.mark.parametrize(("uniform_pairs", "share"), [(False, 1 / 2), (True, 1 / 5)])
def test_dyna_q_replays_a_uniform_state_and_then_a_uniform_action(uniform_pairs, share):
    """State `one` has one action and `four` has four. With a tiny α, Q / α counts the updates."""
    rows = [("four", action, "end", 1, 0, True) for action in range(4)]
    problem = create_table(("one", 0, "four", 1, 1), *rows, start="one")
    alpha, planning, runs = 1e-12, 100, 50
    learner = tm.DynaQ(planning, step_size=alpha, epsilon=1, uniform_pairs=uniform_pairs)
    early, late = (
        tm.simulate(problem, learner, episodes=episodes, runs=runs).values()["mean"].max() / alpha
        for episodes in (100, 200)  # by episode 100, every pair has been tried
    )
    replay_count = 100 * 2 * planning
    standard_error = np.sqrt(replay_count * share * (1 - share) / runs)
    assert_close(late - early - 100, replay_count * share, standard_error)


def count_choices(episode, learner, runs=20_000):
    """How many runs took each of three actions, which pay 0, 1 and 1, in that episode."""
    problem = create_table(*[("s", action, "end", 1, min(action, 1), True) for action in range(3)])
    mean = (
        tm.simulate(problem, learner, episodes=episode, runs=runs).data.episode_return[0, -1].item()
    )
    return [round((1 - mean) * runs), round(mean * runs)]


def test_exploration_has_the_declared_probabilities():
    assert_frequencies(count_choices(1, tm.QLearning(epsilon=0)), [1, 2])
    assert_frequencies(count_choices(100, tm.QLearning(epsilon=0.6)), [0.2, 0.8])
    assert_frequencies(count_choices(100, tm.Sarsa(temperature=2)), [1, 2 * np.exp(0.5)])
    probability = 0.99**99 / 3
    assert_frequencies(
        count_choices(100, tm.QLearning(epsilon=1, decay=0.99)), [probability, 1 - probability]
    )
    assert count_choices(200, tm.QLearning(temperature=9, decay=0.001, initial=2))[0] == 0


def test_tied_actions_are_taken_equally_often_in_any_order():
    problem = create_table(*[("s", action, "end", 1, 1, True) for action in range(70)])
    shares = tm.simulate(problem, tm.QLearning(epsilon=0), episodes=1, runs=20_000).action_values()
    assert_frequencies((shares["mean"] * 20_000).round(), np.ones(70))


def test_double_q_learning_has_no_maximization_bias():
    """Ten fair bets: the highest of their noisy estimates is too high, but they are all worth 0."""
    rows = [("b", bet, "end", 0.5, reward, True) for bet in range(10) for reward in (-1, 1)]
    learners = [kind(epsilon=1, step_size=0.1) for kind in (tm.QLearning, tm.DoubleQLearning)]
    values = tm.simulate(
        create_table(("a", "go", "b"), *rows), learners, episodes=2000, runs=400
    ).values()
    assert values.loc[(slice(None), "a"), "mean"].iloc[0] > 0.3
    double = values.loc[(slice(None), "a"), :].iloc[1]
    assert_close(double["mean"], 0, double["std"] / 20)


def test_planning_learns_a_maze_in_fewer_episodes():
    maze = tm.GridWorld([".......#G", "..#....#.", "S.#....#.", "..#......", ".....#..."])
    returns = tm.simulate(maze, tm.DynaQ(planning=[0, 50], step_size=1), episodes=6).summary()
    assert returns.final_return_high.iloc[0] < -60 < -20 < returns.final_return_low.iloc[1]


def test_a_constant_step_size_follows_its_closed_form():
    values = tm.simulate(tm.HigherCard(), tm.MonteCarlo(step_size=0.001), episodes=20_000).values()
    expected = values.exact * (1 - (1 - 0.001 / 13) ** 20_000)
    assert_close(values["mean"], expected, values["std"] / 10)


def test_the_two_card_study_at_full_size():
    learners = [tm.TD(step_size=0.001), tm.MonteCarlo()]
    result = tm.simulate(tm.TwoCardSum(fold=False), learners, episodes=500_000, runs=100)
    constant_step, averaged = (result.values().loc[label] for label in result.summary().index)
    assert_close(averaged["mean"], averaged.exact, averaged["std"] / 10)
    hands = Counter(a + b for a in range(1, 14) for b in range(1, 14) if a != b)
    probabilities = np.array([hands[total] for total in range(3, 26)]) / 156
    sums = constant_step.iloc[13:]
    assert_close(
        sums["mean"], sums.exact * (1 - (1 - 0.001 * probabilities) ** 500_000), sums["std"] / 10
    )


def test_on_the_cliff_q_learning_is_optimal_and_sarsa_has_higher_returns():
    learners = [tm.QLearning(step_size=0.5), tm.ExpectedSarsa(step_size=0.5)]
    rows = tm.simulate(tm.Gymnasium("CliffWalking-v1"), learners, episodes=4000).summary()
    assert rows.exact_return.tolist() == pytest.approx([-50.8, -20.7077], abs=5e-5)
    assert_close(rows.final_return, rows.exact_return, rows.final_return_std / 10)
    assert (rows.start_value.iloc[0], rows.optimal_return.iloc[0]) == pytest.approx((-13, -13))


def test_results_do_not_depend_on_workers_other_learners_or_more_runs():
    taxi, sizes = tm.Gymnasium("Taxi-v4"), {"episodes": 300, "runs": 250, "seed": 3}
    one, many = (tm.simulate(taxi, tm.Sarsa(), workers=n, **sizes) for n in (1, 5))
    assert one == many
    more = tm.simulate(taxi, [tm.TD(), tm.Sarsa()], **sizes | {"runs": 300}).data
    assert (more.run_final_return[1, :250] == one.data.run_final_return[0].values).all()


def test_the_curves_merge_to_the_moments_of_the_runs():
    data = tm.simulate(tm.RandomWalk(), tm.TD(), episodes=10, runs=20_000).data.isel(learner=0)
    assert data.episode_return[-1].item() == pytest.approx(data.run_final_return.mean().item())
    assert data.episode_return_std[-1].item() == pytest.approx(
        data.run_final_return.std(ddof=1).item()
    )


def test_windows_of_episodes_cover_the_whole_run():
    data = tm.simulate(tm.HigherCard(), tm.TD(), episodes=123_457, runs=1).data.isel(learner=0)
    total = data.episode_return.values @ np.diff(data.episode, prepend=0)
    assert total == pytest.approx(data.told_total[-1].item())
    assert data.sizes["episode"] < 1000
