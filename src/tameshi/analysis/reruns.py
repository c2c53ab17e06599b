"""Run an experiment again after a small change, reusing the policies that did not change."""

import xarray as xr

from tameshi.bandits.policies import PrimitiveMonteCarlo
from tameshi.engine.execution.progress import redirect_progress, track_progress
from tameshi.experiments.description import ExperimentSource, parse_experiment
from tameshi.experiments.result import Result, create_attributes, to_json_text
from tameshi.experiments.simulation import create_row_coordinates, run


class IncrementalRunner:
    """Caches each policy's dataset, which is independent of the other policies."""

    def __init__(self) -> None:
        self._datasets: dict[str, xr.Dataset] = {}

    def run(self, source: ExperimentSource) -> Result:
        """Return the same result as `tameshi.run`."""
        experiment = parse_experiment(source)
        parts = [experiment]
        # Primitive Monte Carlo changes the steps at which all the other policies are recorded.
        if experiment.algorithm_key == "policy" and not any(
            isinstance(each, PrimitiveMonteCarlo) for each in experiment.algorithms
        ):
            experiment.create_simulation(
                experiment.expand_settings()
            )  # so that an error has the policy's own index
            parts = [
                experiment.model_copy(update={"policy": [each]}) for each in experiment.algorithms
            ]
        keys = [to_json_text(part.describe()) for part in parts]
        uncached = {
            key: part for key, part in zip(keys, parts, strict=True) if key not in self._datasets
        }
        total_work = sum(part.total_work for part in uncached.values())
        with (
            track_progress(total_work, "") as report,
            redirect_progress(lambda work, _total: report(work)),
        ):
            datasets = self._datasets | {key: run(part).data for key, part in uncached.items()}
        self._datasets = {key: datasets[key] for key in keys}
        data = xr.concat(
            [datasets[key] for key in keys],
            experiment.algorithm_key,
            data_vars="minimal",
            coords="minimal",
            compat="override",
            join="override",
        )
        attributes = create_attributes(experiment.describe(), experiment.get_user_sources())
        return Result(
            data.assign_coords(create_row_coordinates(experiment)).assign_attrs(attributes)
        )
