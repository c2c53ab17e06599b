"""No command replaces or deletes a file that Tameshi did not write."""

from pathlib import Path

import pytest
import xarray as xr

import tameshi as tm
from tameshi.cli import output_files
from tameshi.core.output_directory import OutputDirectory
from tameshi.experiments import simulation

RUN = "run --arms 0.3,0.7 --steps 20 --runs 8 --policy ucb1 --out o"
LOG = "arm,reward\nA,1\nB,0\nA,0\nB,0\n"


def read_files(directory="o"):
    return {path.name: path.read_bytes() for path in Path(directory).glob("*") if path.is_file()}


@pytest.fixture
def saved_inputs(tameshi):
    tm.simulate(tm.Bernoulli([0.3, 0.7]), tm.UCB1(), steps=20, runs=8).save("saved.nc")
    Path("log.csv").write_text(LOG)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{RUN} --overwrite", "result.nc"),
        (f"{RUN} --overwrite", "report.html"),
        (f"{RUN} --overwrite", "regret.png"),
        ("run --log o/summary.csv --steps 20 --policy ucb1 --out o --overwrite", "summary.csv"),
        ("run --problem gambler --learner td --episodes 5 --out o", "transcript.txt"),
        ("demo --out o --overwrite", "cliff/returns.png"),
        ("demo --out o --overwrite", "three-arms/one-run-pulls.png"),
        ("solve --problem gambler --out o", "exact.csv"),
        ("solve --problem gambler --out o", "exact-values.png"),
        ("fit o/fit-table.csv --out o", "fit-table.csv"),
        ("compare saved.nc --out o", "compare.png"),
        ("tune --arms 2 --steps 20 --policy ucb1 --out o", "tune.png"),
        ("plan --rates 1%,2% --visitors 10 --days 2 --out o", "plan-table.csv"),
        ("replay log.csv --policy random --out o", "replay.png"),
        ("match --first random --second random --out o", "match.png"),
        ("accuracy --out o", "mistakes.png"),
        ("think --out o", "think-table.csv"),
        ("plot saved.nc regret --out o/mine.png", "mine.png"),
        ("report saved.nc --out o", "report.html"),
        ("report saved.nc --out o/index.html", "index.html"),
        ("live start --policy ucb1 --names A,B --out o", "agent.json"),
        ("live show --out o", "live.png"),
    ],
)
def test_a_file_conflict_stops_the_command_before_the_work(
    tameshi, saved_inputs, monkeypatch, command, name
):
    (path := Path("o", name)).parent.mkdir(parents=True)
    path.write_text(LOG)
    monkeypatch.setattr(simulation.Runner, "execute", lambda *_: pytest.fail("the work began"))
    assert path.name in tameshi(command, status=2)  # the fixture checks that nothing was printed
    assert path.read_text() == LOG
    assert [
        each for each in Path("o").rglob("*") if ".tameshi" not in each.parts and each.is_file()
    ] == [path]


def test_an_edited_output_becomes_the_users(tameshi):
    tameshi(f"{RUN} --figure regret --figure pulls")
    for name in ("summary.csv", "pulls.png"):
        with Path("o", name).open("ab") as file:
            file.write(b"my note")
    before = read_files()
    assert "o/summary.csv" in tameshi(f"{RUN} --figure regret --overwrite", status=2)
    assert read_files() == before
    Path("o/summary.csv").unlink()
    tameshi(f"{RUN} --figure regret --overwrite")
    assert read_files()["pulls.png"] == before["pulls.png"]


@pytest.mark.parametrize("option", ["", "--overwrite"])
def test_an_annotated_result_loads_and_is_never_replaced(tameshi, option):
    tameshi(f"{RUN} --figure regret")
    xr.load_dataset("o/result.nc").assign(my_note=7).to_netcdf("o/result.nc", engine="h5netcdf")
    assert "o/result.nc" in tameshi(f"{RUN} --figure regret {option}", status=2)
    assert tm.load("o/result.nc").data.my_note == 7


def test_commands_share_a_directory_and_replace_their_own_files(tameshi, saved_inputs):
    commands = "fit log.csv --out o", "plot saved.nc pulls --out o/p.svg", "report saved.nc --out o"
    for command in (*commands, *commands, f"{RUN} --figure pulls", f"{RUN} --figure regret"):
        tameshi(command)
    expected = "fit-table.csv fit.png p.svg regret.png report.html result.nc summary.csv"
    assert sorted(read_files()) == expected.split()


def test_solve_deletes_only_its_own_stale_figures(tameshi):
    tameshi("solve --problem grid-world:map=SG --out o")
    Path("o/exact-regret.png").write_text("mine")
    tameshi("solve --problem random-walk --out o")
    assert sorted(read_files()) == ["exact-regret.png", "exact-values.png", "exact.csv"]


def test_a_file_saved_during_the_work_is_kept(tameshi, monkeypatch):
    def save_then_run(*arguments, run=simulation.run, **options):
        Path("o/report.html").write_text("mine")
        return run(*arguments, **options)

    monkeypatch.setattr(simulation, "run", save_then_run)
    monkeypatch.setattr("tameshi.cli.json_output.print_json", lambda _outcome: None)
    assert "o/report.html" in tameshi(f"{RUN} --figure regret --json", status=2)
    assert Path("o/report.html").read_text() == "mine"
    assert tm.load("o/result.nc").data.sizes["run"] == 8


def test_a_second_run_is_refused_while_the_first_draws(tameshi, monkeypatch):
    errors = []

    def start_second_run(*arguments, write_figure=output_files._write_figure):
        with (
            pytest.raises(tm.InputError, match="another run is writing here") as error,
            OutputDirectory(Path("o"), "run").reserve(),
        ):
            pass
        errors.append(error)
        write_figure(*arguments)

    monkeypatch.setattr(output_files, "_write_figure", start_second_run)
    tameshi(f"{RUN} --figure regret")
    assert len(errors) == 1


def test_a_crash_before_the_rename_leaves_the_old_file_recognised(tmp_path, monkeypatch):
    def crash_on_table(source, target, replace=Path.replace):
        if target.name == "table.csv":
            raise KeyboardInterrupt
        return replace(source, target)

    directory = OutputDirectory(tmp_path, "fit")
    with directory.lock():
        directory.write_text("table.csv", "first")
        monkeypatch.setattr(Path, "replace", crash_on_table)
        with pytest.raises(KeyboardInterrupt):
            directory.write_text("table.csv", "second")
        monkeypatch.undo()
        directory.write_text("table.csv", "third")
    assert read_files(tmp_path) == {"table.csv": b"third"}


def test_a_link_to_a_users_file_is_not_followed(tameshi, saved_inputs):
    Path("o").mkdir()
    Path("o/fit-table.csv").symlink_to("../log.csv")
    assert "fit-table.csv" in tameshi("fit log.csv --out o", status=2)
    assert Path("log.csv").read_text() == LOG


def test_a_checkpoint_leaves_the_users_files(tmp_path):
    for name in ("experiment.json", "lock", "row-0.npz"):
        (tmp_path / name).write_text("mine")
    before = read_files(tmp_path)
    for steps in (5, 6):
        table = {"problem": tm.Bernoulli(arms=2), "policy": "ucb1", "steps": steps}
        tm.run(table, checkpoint=tmp_path, overwrite=True)
    assert read_files(tmp_path) == before


def test_saving_from_python_replaces_only_a_file_of_the_same_kind(tmp_path):
    result = tm.simulate(tm.Bernoulli([0.3, 0.7]), tm.UCB1(), steps=20, runs=8)
    agent, log = tm.LiveAgent(tm.Thompson(), 2), tmp_path / "log.csv"
    log.write_text(LOG)
    for index, save in enumerate((result.save, result.report, agent.save)):
        (path := tmp_path / str(index)).touch()
        save(path)
        save(path)
        with pytest.raises(tm.InputError, match=r"log\.csv: exists and is not a Tameshi"):
            save(log)
    assert log.read_text() == LOG


def test_control_characters_from_a_log_or_a_game_are_escaped(tameshi):
    Path("log.csv").write_text("arm,reward,\x1b[2Jnote\nA,1,x\nB,0,y\nA,0,z\n")
    Path("mine.py").write_text(
        "import tameshi as tm\n"
        "@tm.game(start='\\x1b[2Jstart')\n"
        "def noisy(state):\n"
        "    yield tm.Outcome('go', done=True)\n"
    )
    for printed in (
        tameshi("fit log.csv --arm arm"),
        tameshi("fit log.csv --arm other", status=2),
        tameshi("solve --plugin mine.py --problem noisy --out o"),
        Path("o/exact.csv").read_text("utf-8"),
    ):
        assert "\x1b" not in printed
        assert r"\x1b[2J" in printed
