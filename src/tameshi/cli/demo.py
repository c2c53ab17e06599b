"""`tameshi demo`: run the example experiments, and write selected figures of each."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tameshi.cli import json_output, output
from tameshi.cli.output_files import ResultWriter
from tameshi.core.translation import get_translator
from tameshi.experiments import examples, simulation
from tameshi.experiments.description import parse_experiment, read_experiment_file

FIGURES_BY_EXAMPLE = {
    "three-arms": ["best-looking", "best-found", "primitive-monte-carlo"],
    "ten-arms": ["regret", "best-arm-share", "reward-per-step", "mean-reward"],
    "ten-arms-sweep": ["oracle-share", "sweep", "parameter-study"],
    "hundred-arms": ["oracle-share", "regret", "best-arm-share", "pulls", "estimates"],
    "expectation": ["expectation"],
    "higher-card": ["values", "value-curves"],
    "two-card-sum": ["values", "error", "actions"],
    "tie-pays": ["values", "actions"],
    "cliff": ["returns", "value-map"],
}
TRANSCRIPT_EXAMPLE = "two-card-sum"
RANDOM_PLAY_FIGURES: dict[str, dict[str, Any]] = {
    f"one-run-{name}": {"name": name, "policy": "random", "run": 0}
    for name in ("total-reward", "reward-per-step", "pulls", "estimates")
} | {
    name: {"name": name, "policy": "random"}
    for name in ("runs", "reward-spread", "estimate-spread", "histograms")
}


def run_demo(
    output_directory: Path, lang: str, workers: int | None, overwrite: bool, is_json: bool
) -> None:
    writers = {name: _create_writer(output_directory, name, lang) for name in FIGURES_BY_EXAMPLE}
    serialized_results = {}
    with ExitStack() as reservations:
        for writer in writers.values():
            reservations.enter_context(writer.reserve(overwrite))
        for name, writer in writers.items():
            result = simulation.run(writer.experiment, workers=workers)
            if is_json:
                serialized_results[name] = json_output.serialize_result(result)
            else:
                output.print_result(result, lang)
                if name == TRANSCRIPT_EXAMPLE:
                    output.print_transcript(result, lang, episodes=2)
                print(flush=True)
            writer.write(result, lang)
    if is_json:
        json_output.print_json(serialized_results)
    else:
        output.print_output_path(output_directory, lang)


def _create_writer(output_directory: Path, name: str, lang: str) -> ResultWriter:
    table = read_experiment_file(examples.get_path(name))
    experiment = parse_experiment(table | {"title": get_translator(lang)(table["title"])})
    extra_figures = RANDOM_PLAY_FIGURES if name == "three-arms" else None
    return ResultWriter(
        output_directory / name, experiment, FIGURES_BY_EXAMPLE[name], extra_figures
    )
