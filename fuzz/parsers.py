"""Coverage-guided fuzzing of the parsers. Any exception other than `InputError` is a bug.

`python fuzz/parsers.py log -max_total_time=60`; the other options are libFuzzer's.
"""

import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

import tameshi as tm

INSTRUMENTED = (  # only these, since Numba cannot compile instrumented functions
    "tameshi.core.declaration",
    "tameshi.core.sweeps",
    "tameshi.core.values",
    "tameshi.logs",
    "tameshi.experiments.description",
    "tameshi.cli.options",
    "tameshi.explorer.form",
    "tameshi.explorer.widgets",
    "tameshi.live.saving",
    "tameshi.mdp.transitions",
)
SOURCE_DIRECTORY = Path(tm.__file__).parent
MODULES = [
    ".".join(file.relative_to(SOURCE_DIRECTORY.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )
    for file in SOURCE_DIRECTORY.rglob("*.py")
]
UNINSTRUMENTED = [name for name in MODULES if not name.startswith(INSTRUMENTED)]

with atheris.instrument_imports(include=["tameshi"], exclude=UNINSTRUMENTED):
    from tameshi.bandits.catalogue import POLICIES, PROBLEMS
    from tameshi.cli import options
    from tameshi.experiments import examples
    from tameshi.experiments.description import Experiment, as_problem, parse_experiment
    from tameshi.experiments.description.bandit import as_policy
    from tameshi.explorer.form import Form
    from tameshi.live.agent import LiveAgent
    from tameshi.logs import LogOptions, read_log
    from tameshi.mdp.catalogue import MDPS

WORK_DIRECTORY = Path(tempfile.mkdtemp())
KINDS = PROBLEMS | MDPS | POLICIES


def write_input_file(data: bytes) -> Path:
    (WORK_DIRECTORY / "input").write_bytes(data)
    return WORK_DIRECTORY / "input"


def prepare_experiment(experiment: Experiment) -> None:
    """Run all the setup that precedes simulation, at a small size."""
    small = experiment.model_copy(update={"runs": 1, experiment.length_key: 3, "snapshots": None})
    if getattr(small.problem, "arm_count", 0) < 1000:
        small.create_simulation(small.expand_settings()[:3])


def fuzz_log(data: bytes) -> None:
    log = read_log(write_input_file(data), LogOptions(skip_strays=len(data) % 2 == 0))
    assert len(log.arm) == len(log.reward) > 0
    assert log.pulls.min() >= 0
    assert log.trials is None or (log.reward <= log.trials).all()
    assert log.time is None or (log.time[1:] >= log.time[:-1]).all()
    assert abs(log.reward).max() <= 1e30


def fuzz_experiment(data: bytes) -> None:
    prepare_experiment(parse_experiment(write_input_file(data)))


def fuzz_option(data: bytes) -> None:
    text = data.decode(errors="replace")
    for parse in (
        lambda: list(as_policy(options.parse_kind(text, "")).expand_sweep()),
        lambda: "path" in text.lower() or as_problem(options.parse_kind(text, "")),  # no files
        lambda: options.parse_delay(text),
        lambda: options.parse_search([text]),
        lambda: options.parse_rates(text),
    ):
        with suppress(tm.InputError):
            parse()


def fuzz_form(data: bytes) -> None:
    lines = (line.partition("=") for line in data.decode(errors="replace").split("\n"))
    form = Form({name: text for name, _, text in lines})
    prepare_experiment(parse_experiment(form.to_table()))


def fuzz_agent(data: bytes) -> None:
    agent = LiveAgent.from_json(data)
    agent.update(agent.choose(), 1)
    agent.summary()


def create_option_seeds() -> list[str]:
    return [
        f"{kind}:{name}=0.5,1"
        for kind, each in KINDS.items()
        for name in each.get_parameter_names()
    ]


def create_form_seeds() -> list[str]:
    forms = (Form.from_example(name, "en") for name in examples.NAMES)
    return [
        "\n".join(
            f"{part.name}.{key}={' '.join(text.split())}".lstrip(".")
            for part in (each.general, each.problem, *each.players)
            for key, text in (part.texts | {"kind": getattr(part.declared, "kind", "")}).items()
        )
        for each in forms
    ]


SEED_FACTORIES = {
    fuzz_log: lambda: [
        "time,ad,click\n2026-03-01,A,1\n2026-03-02,B,0\n2026-03-02,b,yes\nTotal,,2\n",
        "Report\n\nVariant;Visitors;CTR (%)\nA;1.200;2,5\nB;900;3,1%\nTotal;2.100;\n",
        "広告\t表示回数\tクリック数\n赤\t400\t8\n青\t500\t20\n合計\t900\t28\n",
        'A,B,C\n1.5,"2,000",$3\n,0,1e3\n',
        "day,views_A,clicks_A,views_B,clicks_B\n1/5/26,9,1,8,2\n2/6/26,7,0,9,3\n",
        "user,variant,converted,count,prob\nu1,A,0,9,0.5\nu1,A,1,2,0.5\nu2,B,0,7,0.5\n",
        ",A,B\nviews,10,20\nclicks,1,2\n",
    ],
    fuzz_experiment: lambda: [
        examples.get_path(name).read_text("utf-8") for name in examples.NAMES
    ],
    fuzz_option: create_option_seeds,
    fuzz_form: create_form_seeds,
    fuzz_agent: lambda: [
        LiveAgent(policy, ["A", "B"], seed=0).to_json()
        for policy in (tm.Thompson(), tm.Exp3(gamma=0.1), tm.SlidingWindowUCB(window=3))
    ],
}


if __name__ == "__main__":
    target = next(each for each in SEED_FACTORIES if each.__name__ == f"fuzz_{sys.argv[1]}")
    (corpus := WORK_DIRECTORY / "corpus").mkdir()
    for index, seed in enumerate(SEED_FACTORIES[target]()):
        (corpus / str(index)).write_text(seed, "utf-8")

    def run_target(data: bytes) -> None:
        with suppress(tm.InputError), warnings.catch_warnings(action="error"):
            target(data)

    atheris.Setup(
        [sys.argv[0], str(corpus), "-timeout=30", "-len_control=0", *sys.argv[2:]], run_target
    )
    atheris.Fuzz()
