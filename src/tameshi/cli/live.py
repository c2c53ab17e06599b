"""`tameshi live`: drive an agent that is saved in a directory between commands."""

import csv
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from tameshi.cli.app import Language, LogFormatOptions, OutputOptions, Plugins, app
from tameshi.core.errors import InputError
from tameshi.core.escaping import escape_cell

if TYPE_CHECKING:
    from tameshi.live.agent import LiveAgent

AGENT_FILE = "agent.json"
MAX_PULL_COUNT = 10**7

live = App(name="live", help="Run a policy on real arms: start, choose, update, show.", sort_key=8)
app.command(live)

AgentDirectory = Annotated[Path, Parameter(help=f"The directory that contains {AGENT_FILE}.")]
JsonFlag = Annotated[bool, Parameter(help="Print one JSON object.")]


@live.command(sort_key=0)
def start(
    *,
    out: AgentDirectory,
    policy: str,
    names: str,
    steps: int | None = None,
    std: float | None = None,
    seed: int | None = None,
    plugin: Plugins = None,
) -> None:
    """Create an agent.

    Parameters
    ----------
    policy
        The policy, such as thompson or epsilon-greedy:epsilon=0.05.
    names
        The arms' names, such as A,B.
    steps
        The horizon in pulls, for a policy that requires one.
    std
        The standard deviation of non-binary rewards, for a policy that requires it.
    seed
        The random seed. By default it is drawn at random.
    """
    from tameshi.cli import options
    from tameshi.cli.plugins import load_plugins
    from tameshi.live.agent import LiveAgent

    load_plugins(plugin or [])
    arms = [name.strip() for name in names.split(",")]
    agent = LiveAgent(options.parse_kind(policy, "--policy"), arms, steps=steps, std=std, seed=seed)
    with _lock_directory(out):
        if (out / AGENT_FILE).exists(follow_symlinks=False):
            raise InputError(
                f"{out} already holds an {AGENT_FILE}; choose another directory", "--out"
            )
        agent.save(out / AGENT_FILE)


@live.command(sort_key=1)
def choose(
    *, out: AgentDirectory, count: int = 1, json: JsonFlag = False, plugin: Plugins = None
) -> None:
    """Print the next pulls as CSV, each with its ticket.

    Parameters
    ----------
    count
        The number of pulls. The default is 1.
    """
    if not 1 <= count <= MAX_PULL_COUNT:
        raise InputError(f"should be from 1 to {MAX_PULL_COUNT:,} (got {count})", "--count")
    # The pulls are saved before they are printed, so that no crash can issue a ticket twice.
    with _open_agent(out, plugin) as agent:
        saved_before = (out / AGENT_FILE).read_bytes()
        pulls = [(arm.ticket, str(arm)) for arm in (agent.choose() for _ in range(count))]
        agent.save(out / AGENT_FILE)
        saved_after = (out / AGENT_FILE).read_bytes()
    try:
        _print_pulls(pulls, json)  # without the lock, which the reader of a pipe may need
    except BrokenPipeError:
        raise  # the reader may already have used some pulls
    except OSError as error:
        error.add_note(_undo_pulls(out, saved_before, saved_after))
        raise


def _print_pulls(pulls: list[tuple[int, str]], is_json: bool) -> None:
    from tameshi.cli.json_output import print_json

    if is_json:
        print_json({"pulls": [{"ticket": ticket, "arm": arm} for ticket, arm in pulls]})
    else:
        cells = {arm: escape_cell(arm) for arm in {arm for _, arm in pulls}}
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(("ticket", "arm"))
        writer.writerows((ticket, cells[arm]) for ticket, arm in pulls)
    sys.stdout.flush()


def _undo_pulls(out: Path, before: bytes, after: bytes) -> str:
    """Restore the agent unless another command has changed it since. Return a message."""
    from tameshi.core.files import write_text

    with suppress(InputError), _lock_directory(out):
        if (out / AGENT_FILE).read_bytes() == after:
            write_text(out / AGENT_FILE, before.decode())
            return "the pulls could not be printed, so none was made; discard any output"
    return "the pulls could not be printed, and stay pending"


@live.command(sort_key=2)
def update(
    arm: str | None = None,
    reward: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    out: AgentDirectory,
    log: Path | None = None,
    ticket: str | None = None,
    repeat: bool = False,
    log_options: LogFormatOptions | None = None,
    plugin: Plugins = None,
) -> None:
    """Record one reward, or a log of rewards. If any reward is invalid, none is recorded.

    Parameters
    ----------
    arm
        The arm's name.
    reward
        The reward of that pull.
    log
        A file with one row per event, instead of an arm and a reward.
    ticket
        The ticket that `choose` printed. With --log, it is the column of tickets, or '' for none;
        the default is the column named ticket.
    repeat
        Count a log without tickets even if it begins with one that was counted before.
    """
    from tameshi.cli.terminal import create_console
    from tameshi.core.translation import get_translator
    from tameshi.live.log_update import get_arm_spellings, update_from_log
    from tameshi.logs import LogOptions
    from tameshi.reporting.log_notes import describe_log_reading

    if (log is None) == (reward is None) or (log and arm):
        raise InputError("give either an arm and its reward, or --log FILE")
    notes: Iterable[str] = ()
    with _open_agent(out, plugin) as agent:
        if log:
            options = LogOptions(ticket=ticket, **(log_options or LogFormatOptions()).to_dict())
            events = update_from_log(agent, log, options, allow_repeat=repeat)
            notes = describe_log_reading(events.reading, get_translator("en"))
        else:
            ticket_id: Any = int(ticket) if ticket and ticket.isdecimal() else ticket
            agent.update(get_arm_spellings(agent).get(arm or "", arm), reward or 0.0, ticket_id)
        agent.save(out / AGENT_FILE)
    for note in notes:
        create_console().print(note, soft_wrap=True)


@live.command(sort_key=3)
def show(
    *, out: AgentDirectory, lang: Language = "en", json: JsonFlag = False, plugin: Plugins = None
) -> None:
    """Print each arm's pulls and estimate, and write a table and a figure to its directory."""
    from tameshi.cli.analysis_output import run_analysis
    from tameshi.live.agent import LiveAgent

    output_options = OutputOptions(out=out, lang=lang, json=json)
    run_analysis(LiveAgent, lambda: LiveAgent.load(out / AGENT_FILE), output_options, plugin)


def _lock_directory(out: Path) -> AbstractContextManager[None]:
    """Serialise concurrent commands, so that neither overwrites the other's update."""
    from tameshi.core.output_directory import OutputDirectory

    directory = OutputDirectory(out, "live")
    directory.check_names()
    return directory.lock()


@contextmanager
def _open_agent(out: Path, plugins: list[Path] | None) -> Iterator[LiveAgent]:
    from tameshi.cli.plugins import use_plugins
    from tameshi.live.agent import LiveAgent

    if not (out / AGENT_FILE).is_file():
        raise InputError(f"{out} contains no agent; create one with tameshi live start", "--out")
    with use_plugins(plugins), _lock_directory(out):
        yield LiveAgent.load(out / AGENT_FILE)
