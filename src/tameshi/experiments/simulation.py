"""Run an experiment and return its result."""

from typing import Any

from tameshi.bandits.problem import Problem
from tameshi.engine.execution.checkpoint import CheckpointPath
from tameshi.engine.execution.progress import track_progress
from tameshi.engine.execution.runner import Runner
from tameshi.experiments.checkpoint import omit_runs_and_title, open_experiment_checkpoint
from tameshi.experiments.description import (
    Experiment,
    ExperimentSource,
    as_problem,
    parse_experiment,
)
from tameshi.experiments.result import Result, create_attributes, to_json_text
from tameshi.mdp.problem import MDP


def simulate(
    problem: Problem | MDP,
    policies: Any,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    client: Any = None,
    checkpoint: CheckpointPath = None,
    **options: Any,
) -> Result:
    """Simulate policies on a bandit, or learners on a problem with states.

    Parameters
    ----------
    problem : problem, dict or fit
        The bandit or the Markov decision process.
    policies : policy, learner, str, dict or list
        The policies or learners. A list as the value of a parameter is a sweep.
    steps : int, optional
        The number of pulls in each run of a bandit.
    episodes : int, optional
        The number of episodes in each run of a learner.
    runs : int, optional
        The number of independent runs: by default 1,000 for a bandit and 100 for a learner.
    seed : int
        The random seed.
    workers, client, checkpoint : optional
        As in `run`.
    **options
        The other keys of an experiment file: `title`, and for bandits `batch`, `delay`, `traces`
        and `snapshots`.

    Returns
    -------
    Result

    Examples
    --------
    >>> import tameshi as tm
    >>> result = tm.simulate(tm.Bernoulli([0.9, 0.4]), [tm.Fixed(arm=1)], steps=100, runs=50)
    >>> float(result.summary().loc["fixed (arm=1)", "regret"])
    50.0
    """
    problem = as_problem(problem)
    description = {
        "problem": problem,
        "learner" if isinstance(problem, MDP) else "policy": policies,
    }
    sizes = {"steps": steps, "episodes": episodes, "runs": runs, "seed": seed}
    description |= {name: size for name, size in sizes.items() if size is not None}
    return run(description | options, workers=workers, client=client, checkpoint=checkpoint)


def run(
    experiment: ExperimentSource,
    *,
    workers: int | None = None,
    client: Any = None,
    checkpoint: CheckpointPath = None,
    overwrite: bool = False,
) -> Result:
    """Run an experiment. The keyword arguments never change its result.

    Parameters
    ----------
    experiment : path or dict
        A TOML experiment file, or a dict with the same keys.
    workers : int, optional
        The number of threads; one for each core by default.
    client : distributed.Client or str, optional
        A Dask client or a scheduler's address, to run on that cluster.
    checkpoint : path, optional
        A directory in which work is saved, and from which it is resumed.
    overwrite : bool
        Whether to discard another experiment's work in `checkpoint`.

    Returns
    -------
    Result
    """
    experiment = parse_experiment(experiment)
    storage = open_experiment_checkpoint(checkpoint, experiment, overwrite)
    with Runner(workers, client, storage) as runner:
        return execute_experiment(experiment, runner)


def execute_experiment(experiment: Experiment, runner: Runner) -> Result:
    with track_progress(experiment.total_work, f" {experiment.length_key}") as report:
        workload = experiment.create_simulation(experiment.expand_settings())
        runner.execute(
            workload,
            range(experiment.runs),
            inputs=to_json_text(omit_runs_and_title(experiment.describe())),
            work_per_run=getattr(experiment, experiment.length_key),
            report=report,
        )
    attributes = create_attributes(experiment.describe(), experiment.get_user_sources())
    return Result(workload.build_dataset(create_row_coordinates(experiment), attributes))


def create_row_coordinates(experiment: Experiment) -> dict[str, Any]:
    dimension, rows = experiment.algorithm_key, experiment.expand_settings()
    return {
        dimension: [setting.label for setting in rows],
        "entry": (dimension, [setting.entry for setting in rows]),
        "setting": (dimension, [to_json_text(setting.declaration.describe()) for setting in rows]),
    }
