import csv
import json
import os
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tameshi as tm
from tameshi.bandits.catalogue import BUILT_IN_POLICIES
from tameshi.figures import FIGURES
from tameshi.mdp.catalogue import LEARNERS, MDPS

SMALL_RUN = "run --arms 0.3,0.7 --steps 50 --runs 20"
ROOT = Path(__file__).parents[2]


def test_json_matches_the_library_and_writes_no_file(tameshi, tmp_path):
    printed = json.loads(
        tameshi(f"{SMALL_RUN} --policy ucb1 --policy epsilon-greedy:epsilon=0.2,0.4 --json")
    )
    result = tm.simulate(
        tm.Bernoulli([0.3, 0.7]), [tm.UCB1(), tm.EpsilonGreedy([0.2, 0.4])], steps=50, runs=20
    )
    assert [policy["label"] for policy in printed["policies"]] == result.summary().index.tolist()
    policy, row = printed["policies"][2], result.summary().iloc[2]
    assert (policy["regret"]["mean"], policy["total_reward"]["std"]) == (
        row.regret,
        row.total_reward_std,
    )
    assert policy["pulls"] == result.data.pulls.values[2, -1].tolist()
    assert policy["estimate"]["std"] == result.data.estimate_std.values[2, -1].tolist()
    assert not list(tmp_path.iterdir())


def test_one_run_has_null_for_std(tameshi):
    command = "run --arms -1,2 --problem gaussian:std=2 --steps 5 --runs 1 --policy random"
    policy = json.loads(tameshi(f"{command} --json"))["policies"][0]
    assert (policy["regret"]["std"], policy["estimate"]["std"]) == (None, [None, None])
    assert "nan" not in tameshi(command)


def test_options_override_the_file(tameshi, tmp_path):
    (tmp_path / "e.toml").write_text(tameshi("example ten-arms"), "utf-8")
    printed = json.loads(tameshi("run e.toml --steps 1e1 --runs 3 --arms 0.1,1 --names A,B --json"))
    assert (printed["arms"], printed["experiment"]["steps"], len(printed["policies"])) == (
        ["A", "B"],
        10,
        3,
    )


def test_out_contains_the_result_table_and_figures(tameshi, tmp_path):
    printed = tameshi(f"{SMALL_RUN} --policy 'greedy:label==1+[bold]1' --out output --lang ja")
    assert "=1+[bold]1" in printed
    assert "リグレット" in printed
    bandit_figures = {name for name, kind in FIGURES.items() if kind.required_variable == "regret"}
    figures = {
        f"{name}.png"
        for name in bandit_figures - {"expectation", "primitive-monte-carlo", "parameter-study"}
    }
    assert figures
    assert set(os.listdir("output")) == {
        "result.nc",
        "summary.csv",
        "report.html",
        ".checkpoint",
        ".tameshi",
        *figures,
    }
    (row,) = csv.DictReader((tmp_path / "output/summary.csv").read_text("utf-8-sig").splitlines())
    assert row["policy"] == "'=1+[bold]1"
    assert float(row["regret"]) == tm.load("output/result.nc").summary().regret.item()
    tameshi("plot output estimates --run 1 --policy greedy --out one.svg")
    assert "<svg" in (tmp_path / "one.svg").read_text()


def test_replacing_another_experiment_requires_overwrite(tameshi):
    first = f"{SMALL_RUN} --policy greedy --out output --figure pulls"
    second = f"{SMALL_RUN} --policy ucb1 --out output --figure regret"
    tameshi(first)
    tameshi(first)
    assert "--overwrite" in tameshi(second, status=2)
    assert tm.load("output/result.nc").summary().index.tolist() == ["greedy"]
    tameshi(f"{second} --overwrite")
    assert sorted(os.listdir("output")) == [
        ".checkpoint",
        ".tameshi",
        "regret.png",
        "report.html",
        "result.nc",
        "summary.csv",
    ]


def test_rerun_preserves_user_files(tameshi, tmp_path):
    command = f"{SMALL_RUN} --policy greedy --out output --figure pulls"
    tameshi(command)
    user_files = [tmp_path / "output" / name for name in ("values.csv", "error.png")]
    for file in user_files:
        file.write_text("user data")
    tameshi(command)
    assert [file.read_text() for file in user_files] == ["user data", "user data"]


def test_a_plugin_adds_formulas_and_agents(tameshi, tmp_path):
    (tmp_path / "plugin.py").write_text(
        "import tameshi as tm\n"
        "@tm.index_policy\n"
        "def worst(mean, sign=-1.0):\n"
        "    return sign * mean\n"
        "class ConstantArm:\n"
        "    def __init__(self, arm=0): self.arm = arm\n"
        "    def get_action(self): return self.arm\n"
        "    def update(self, action, reward): pass\n"
    )
    command = "run --arms 0,1 --steps 10 --runs 2 --plugin plugin.py --json"
    printed = json.loads(tameshi(f"{command} --policy worst --policy constant-arm:arm=0,1"))
    assert [policy["pulls"] for policy in printed["policies"]] == [[9, 1], [10, 0], [0, 10]]
    assert "constant-arm" in tameshi("list --plugin plugin.py")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run", "give an experiment file"),
        ("run --arms 0.3,1.2 --steps 5 --policy ucb1", "problem.means[1]"),
        ("run --arms 0.3,x --steps 5 --policy ucb1", "should be a number (got 'x')"),
        ("run --arms 2 --steps 0 --policy ucb1", "steps:"),
        (f"{SMALL_RUN} --policy ucb1:0.5", "--policy: should look like"),
        (f"{SMALL_RUN} --policy ucb1:alpha=1,alpha=2", "gives alpha twice"),
        (f"{SMALL_RUN} --policy ucb1 --workers 0", "workers:"),
        (f"{SMALL_RUN} --policy ucb1 --out broken.py/output", "--out:"),
        (f"{SMALL_RUN} --policy ucb1 --out output --figure regert", "did you mean 'regret'"),
        (f"{SMALL_RUN} --plugin broken.py", "broken.py, line 2: def oops(:"),
        (f"{SMALL_RUN} --plugin missing.py", "missing.py: there is no such file"),
        (f"{SMALL_RUN} --polcy ucb1", "--policy"),
        ("plot broken.py regret --out x.png", "is not a result file"),
        ("example ten-arm", "did you mean 'ten-arms'"),
    ],
)
def test_invalid_input_exits_2_with_one_message(tameshi, tmp_path, command, message):
    (tmp_path / "broken.py").write_text("import math\ndef oops(:\n")
    printed = tameshi(command, status=2)
    assert printed.startswith("tameshi: ")
    assert message in printed
    assert os.listdir() == ["broken.py"]


def test_list_shows_every_kind_and_parameter(tameshi):
    words = set(tameshi("list").split())
    assert {
        *BUILT_IN_POLICIES,
        *MDPS,
        *LEARNERS,
        *FIGURES,
        "gaussian",
        "epsilon",
        "step_size",
        "three-arms",
    } <= words


def test_the_catalogue_page_is_up_to_date(tameshi):
    assert (ROOT / "docs/catalogue.md").read_text("utf-8") == tameshi("list --markdown")


def test_the_demo_writes_every_kind_of_figure(tameshi, tmp_path):
    assert "100本のアーム" in tameshi("demo --lang ja")
    written = {file.stem.removeprefix("one-run-") for file in tmp_path.glob("tameshi-demo/*/*.png")}
    assert written == set(FIGURES)
    assert tm.load("tameshi-demo/three-arms/result.nc").data.sizes["run"] == 1000


def test_help_imports_no_slow_dependency():
    code = "import sys; from tameshi.cli import main; main(['run', '--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "--steps" in loaded
    assert not {"numpy", "numba", "pydantic", "xarray"} & set(loaded)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_terminal_shows_compilation_and_progress_and_sigint_exits_130(tmp_path):
    import termios

    controller_fd, terminal_fd = os.openpty()
    termios.tcsetwinsize(terminal_fd, (24, 80))
    long_command = "run --arms 0.3,0.7 --steps 1e10 --runs 64 --policy random --out output"
    process = subprocess.Popen(
        [sys.executable, "-m", "tameshi", *long_command.split()],
        cwd=tmp_path,
        stderr=terminal_fd,
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal_fd)
    try:
        terminal_output = b""
        while b"/s" not in terminal_output:
            terminal_output += os.read(controller_fd, 1024)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130  # uninterrupted, it takes half an hour
    finally:
        process.kill()
        os.close(controller_fd)
    assert b"Compiling" in terminal_output
    assert set(os.listdir(tmp_path / "output")) == {".checkpoint", ".tameshi"}


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/policies.md",
        "docs/results.md",
        "docs/value-learning.md",
        "docs/games.md",
        "docs/exact.md",
        "docs/theory.md",
        "docs/guide.md",
        "docs/logs.md",
        "docs/fit.md",
        "docs/deciding.md",
        "docs/live.md",
        "docs/scale.md",
        "docs/sharing.md",
        "docs/tic-tac-toe.md",
        "docs/extending.md",
    ],
)
def test_python_blocks_in_the_docs_run(page, tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    (tmp_path / "page.py").write_text("\n".join(blocks), "utf-8")
    monkeypatch.chdir(tmp_path)
    runpy.run_path("page.py", run_name="__main__")


def test_inapplicable_figure_is_rejected_before_simulating(tameshi):
    error = tameshi("run --arms 2 --policy ucb1 --steps 5 --out output --figure values", status=2)
    assert "another type of study" in error
    assert not Path("output").exists()


def test_fuzzing_regressions_exit_2(tameshi):
    assert "gives a twice" in tameshi("run --arms 2 --policy ucb1:a=1,a.b=2 --steps 5", status=2)
    Path("malformed.csv").write_text("$3\n,,AB\nviews,10,20\nclicks,1.20,x\n")
    assert "malformed.csv" in tameshi("fit malformed.csv", status=2)
    Path("wide.csv").write_text(f"{'column,' * 200_000}\n1,0\n")
    assert "rows of over 500 kB" in tameshi("fit wide.csv", status=2)


@pytest.mark.parametrize(
    ("names", "arm", "index"),
    [
        ("1,01,2", "01", 1),
        ("A,B,C", "１", 1),
        ("2,1,0", "２", 0),
        ("１,2,3", "１", 0),
        ("A,B,C", "' 2'", 2),
    ],
)
def test_fixed_arm_matches_a_name_before_an_index(tameshi, names, arm, index):
    means = ",".join("1" if each == index else "0" for each in range(3))
    out = tameshi(f"run --arms {means} --names {names} --policy fixed:arm={arm} --steps 5 --json")
    assert json.loads(out)["policies"][0]["total_reward"]["mean"] == 5
