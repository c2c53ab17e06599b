"""Users' compiled learners: subclasses of `tm.Control` and `tm.Prediction`."""

import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
from checks import assert_close
from games import create_table

import tameshi as tm

GRID = tm.GridWorld("S.C.\n...G", slip=0.1, discount=0.9)
BANDIT = create_table(*[("s", action, "end", 1, action, True) for action in range(3)])


@pytest.mark.parametrize("is_stepped", [False, True])
def test_a_control_subclass_reproduces_q_learning(is_stepped):
    class Searching(tm.Control):
        def search_max_q(self, agent, state):
            max_q = -np.inf
            for offset in range(self.get_action_count(agent, state)):
                max_q = max(max_q, agent.table[self.get_pair(agent, state, offset)].value)
            return max_q

        def learn(self, agent, step):
            target = step.reward + step.discount * self.search_max_q(agent, step.next_state)
            self.update_estimate(agent, step.pair, target)

    problem = tm.Gymnasium(tm.TwoCardSum("1-4").to_gymnasium()) if is_stepped else GRID
    data = tm.simulate(problem, [Searching(), tm.QLearning()], episodes=50, runs=3).data
    np.testing.assert_equal(*data.action_value.values)


def test_a_subclass_has_parameters_state_and_random_numbers():
    class Noisy(tm.Prediction):
        scale: float = 1.0

        class Cell(tm.Prediction.Cell):
            reward: float  # also a field of `step`

        class Run(tm.Prediction.Run):
            offset: float

        def on_episode(self, run):
            super().on_episode(run)
            run.offset = self.scale * tm.rng.uniform(run.rng)

        def learn(self, agent, step):
            cell = agent.table[step.state]
            cell.reward += step.reward + agent.run.offset
            self.set_estimate(agent, step.state, cell.reward)

    values = tm.simulate(BANDIT, Noisy(scale=[0, 2], policy="2"), episodes=3, runs=900).values()
    assert values["mean"].iloc[0] == 6
    assert_close(values["mean"].iloc[1], 9, 1 / 30)
    assert values["std"].tolist() == pytest.approx([0, 1], abs=0.1)


def test_initial_values_may_differ_by_pair():
    class Biased(tm.QLearning):
        def initialize_table(self, table):
            table["value"] = [0, 9, 3]

    data = tm.simulate(BANDIT, Biased(epsilon=0, step_size=1), episodes=3, runs=20).data
    assert data.episode_return.values.tolist() == [[1, 2, 2]]


def create_learner(base=tm.QLearning, **members):
    return type("Mine", (base,), {"__module__": __name__, **members})


def create_cell_learner(annotations, **defaults):
    cell = type("Cell", (tm.Learner.Cell,), {"__annotations__": annotations, **defaults})
    cell.__module__, cell.__qualname__ = __name__, "Mine.Cell"
    return create_learner(Cell=cell, __qualname__="Mine")


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: create_learner(tm.Control), r"Mine should define learn\("),
        (lambda: create_learner(tm.Learner), r"should subclass tm\.Control or tm\.Prediction"),
        (lambda: create_cell_learner({"visits": int}), r"Mine\.Cell\.visits: is already a field"),
        (lambda: create_cell_learner({"past": list}), r"Cell\.past: should be float, int or bool"),
        (lambda: create_cell_learner({"z": float}, z=1), r"Cell\.z: cannot have a default"),
        (
            lambda: create_learner(__annotations__={"discount": float}, discount=0.9),
            r"Mine\.discount: this name is taken",
        ),
    ],
)
def test_an_invalid_declaration_is_reported(create, message):
    with pytest.raises(tm.InputError, match=message):
        tm.simulate(BANDIT, create(), episodes=1, runs=1)


MISSPELT = """
import tameshi as tm


class Misspelt(tm.Control):
    class Cell(tm.Control.Cell):
        trace: float

    def learn(self, agent: tm.AgentState[Cell], step: tm.Step) -> None:
        agent.table[step.pair].trace += agent.run.episode * self.discount
        self.update_estimate(agent, step.pair, agent.table[step.pair].trcae)
"""


def test_a_misspelt_field_is_reported_at_its_line(tameshi, tmp_path):
    (tmp_path / "mine.py").write_text(MISSPELT)
    error = tameshi(
        "run --plugin mine.py --problem gambler --learner misspelt --episodes 1", status=2
    )
    assert "did you mean 'trace'" in error
    assert "line 11" in error


def test_mypy_reports_a_misspelt_field(tmp_path):
    (tmp_path / "mine.py").write_text(MISSPELT)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "mine.py"]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    assert 'mine.py:11: error: "Cell" has no attribute "trcae"' in output
    assert "Found 1 error" in output


def test_a_learner_keeps_its_fields_when_pickled_by_value():
    class Local(tm.QLearning):
        class Cell(tm.Control.Cell):
            trace: float

    program = "import pickle, sys; print(*pickle.load(sys.stdin.buffer).state_fields['Cell'])"
    command = [sys.executable, "-c", program]
    output = subprocess.check_output(command, input=cloudpickle.dumps(Local()))
    assert output.split() == [b"value", b"visits", b"trace"]


def test_a_prediction_that_indexes_by_pair_is_rejected():
    class ByPair(tm.Prediction):
        def learn(self, agent, step):
            self.update_estimate(agent, step.pair, step.reward)

    with pytest.raises(tm.InputError, match=r"use step\.state"):
        ByPair()


def test_a_control_that_bypasses_the_cached_maximum_is_rejected():
    class Direct(tm.Control):
        def learn(self, agent, step):
            agent.table[step.pair].value += step.reward

    with pytest.raises(tm.InputError, match="set_estimate"):
        Direct()
