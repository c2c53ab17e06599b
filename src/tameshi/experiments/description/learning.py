"""An experiment with learners on an MDP."""

import inspect
from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_validator

from tameshi.core.declaration import parse_declaration
from tameshi.core.errors import InputError
from tameshi.core.sweeps import Setting
from tameshi.engine.execution.jobs import Simulation
from tameshi.experiments.description.base import Experiment, Length, Runs, convert_entries
from tameshi.mdp.catalogue import LEARNERS
from tameshi.mdp.control import Control
from tameshi.mdp.learner import Learner
from tameshi.mdp.prediction import Prediction
from tameshi.mdp.python_learner import PythonLearner, agent_learner, is_learner_agent


class LearningExperiment(Experiment):
    episodes: Length = Field(description="the episodes in each run")
    runs: Runs = Field(default=100, description="how many runs")
    learner: Any = Field(description='one or more [[learner]] tables, such as kind = "q-learning"')

    algorithm_key, length_key, max_work = "learner", "episodes", 10**12

    def create_simulation(self, settings: list[Setting]) -> Simulation:
        from tameshi.mdp.study import LearningStudy  # SciPy's solvers are slow to import

        return LearningStudy(self.problem, settings, self.episodes, self.runs, self.seed)

    @field_validator("learner")
    @classmethod
    def _convert_learners(cls, value: Any) -> list[Learner | PythonLearner]:
        return convert_entries(value, _convert_learner, "q-learning")


def _convert_learner(entry: Any) -> Learner | PythonLearner:
    if isinstance(entry, str | Mapping):
        entry = parse_declaration({"kind": entry} if isinstance(entry, str) else entry, LEARNERS)
    elif inspect.isclass(entry) and issubclass(entry, Learner | PythonLearner):
        entry = entry()
    elif is_learner_agent(entry) or (callable(entry) and not inspect.isclass(entry)):
        entry = agent_learner(entry)()
    if isinstance(entry, PythonLearner):
        return entry
    if not isinstance(entry, Learner):
        raise InputError(
            "should be a learner, such as QLearning(), or a class with get_action(state) and "
            "update(state, action, reward, next_state, done), which tm.agent_learner can "
            f"parameterize (got {entry!r})"
        )
    if not isinstance(entry, Control | Prediction):
        raise InputError(f"{type(entry).__name__} should subclass tm.Control or tm.Prediction")
    if type(entry).learn is Learner.learn:
        raise InputError(f"{type(entry).__name__} should define learn(self, agent, step)")
    return entry
