"""The Cyclopts application, and the options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Group, Parameter

app = App(
    name="tameshi",
    help="Simulate bandit policies and value learners over many runs, and plot the results.",
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

EXPERIMENT = Group("Experiment (these options override the file)", sort_key=1)
OUTPUT = Group("Output", sort_key=2)

ExperimentOption = Annotated[str | None, Parameter(group=EXPERIMENT, allow_leading_hyphen=True)]
RepeatedExperimentOption = Annotated[list[str] | None, Parameter(group=EXPERIMENT, json_list=False)]
Language = Annotated[
    Literal["en", "ja"], Parameter(group=OUTPUT, help="The language of tables and figures.")
]
Plugins = Annotated[
    list[Path] | None,
    Parameter(help="Execute this Python file to load your own policies or problems."),
]
Scheduler = Annotated[str | None, Parameter(help="Run on the Dask cluster at this address.")]
Workers = Annotated[
    int | None, Parameter(help="The number of threads. The default is one per core.")
]


@Parameter(name="*", group=EXPERIMENT)
@dataclass(kw_only=True)
class ExperimentOverrides:
    """
    Parameters
    ----------
    arms
        The arms' means, such as 0.3,0.7, or a number of arms whose means are drawn for each run.
    names
        The arms' names, such as A,B.
    log
        A log to fit and use as the problem. To name its columns, use
        --problem log:path=F,arm=A,reward=R instead.
    problem
        The problem, such as gaussian:std=2 or gymnasium:id=Taxi-v4,discount=0.99. The default is
        bernoulli.
    policy
        A bandit policy, such as ucb1 or epsilon-greedy:epsilon=0.01,0.1,decay=0.999. May be
        repeated.
    learner
        A learner for a problem with states, such as q-learning:step_size=0.1. May be repeated.
    steps
        The number of pulls in each run of a bandit.
    episodes
        The number of episodes in each run of a learner.
    batch
        The number of pulls between updates of the policy.
    delay
        The reward delay in pulls, or a distribution such as exponential:mean=4000.
    runs
        The number of independent runs. The default is 1,000 for a bandit and 100 for a learner.
    seed
        The random seed. The default is 0.
    traces
        The number of runs whose choices and rewards are recorded. The default is 10.
    """

    arms: ExperimentOption = None
    names: ExperimentOption = None
    log: ExperimentOption = None
    problem: ExperimentOption = None
    policy: RepeatedExperimentOption = None
    learner: RepeatedExperimentOption = None
    steps: ExperimentOption = None
    episodes: ExperimentOption = None
    batch: ExperimentOption = None
    delay: ExperimentOption = None
    runs: ExperimentOption = None
    seed: ExperimentOption = None
    traces: ExperimentOption = None


@Parameter(name="*", group=Group("Log format (inferred unless given)", sort_key=1))
@dataclass(kw_only=True)
class LogFormatOptions:
    """
    Parameters
    ----------
    arm
        The column that names the arm.
    reward
        The column of rewards, or of successes.
    trials
        The column of trials, where a row is an arm's totals.
    failures
        The column of failures, instead of the trials or the successes.
    count
        The column of each row's event count, or '' for none.
    columns
        The columns that are arms, such as A,B,C.
    time
        The column of dates, times or periods, or '' for none.
    unit
        The column of users or sessions, or '' for none.
    propensity
        The column of the logging policy's probability of each row's arm, or '' for none.
    segment
        The column to break results down by. It is never inferred.
    where
        Use only the rows with COLUMN=VALUE, or pass '' for all rows.
    shape
        The layout: one row per event (events), one row per arm (totals), one column per arm
        (columns), or one column per outcome (crosstab).
    cumulative
        Whether the counts are running totals.
    total_rows
        What to do with a row that equals the sum of others.
    date_order
        The order of month, day and year in dates such as 01/02/2026.
    blank
        The reward that a blank cell stands for, such as 0.
    skip_strays
        Skip the invalid rows, and list them.
    decimal
        The decimal mark.
    encoding
        The encoding of a text file, such as cp932.
    sheet
        The worksheet to read from a workbook.
    """

    arm: str | None = None
    reward: str | None = None
    trials: str | None = None
    failures: str | None = None
    count: str | None = None
    columns: str | None = None
    time: str | None = None
    unit: str | None = None
    propensity: str | None = None
    segment: str | None = None
    where: str | None = None
    shape: Literal["events", "totals", "columns", "crosstab"] | None = None
    cumulative: Annotated[bool | None, Parameter(negative="--no-cumulative")] = None
    total_rows: Literal["drop", "keep", "only"] | None = None
    date_order: Literal["mdy", "dmy", "ymd"] | None = None
    blank: float | None = None
    skip_strays: bool = False
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    sheet: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"columns": self.columns and self.columns.split(",")}


@Parameter(name="*", group=OUTPUT)
@dataclass(kw_only=True)
class OutputOptions:
    """
    Parameters
    ----------
    out
        The directory for the table and the figure. Without it, no file is written.
    json
        Print one JSON object instead of the table.
    """

    out: Path | None = None
    lang: Language = "en"
    json: bool = False
