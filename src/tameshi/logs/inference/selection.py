"""Select rows and arms of a log."""

from dataclasses import replace
from typing import Any

import numpy as np

from tameshi.core.declaration import normalize_name
from tameshi.core.errors import InputError, suggest_choice
from tameshi.logs import Log
from tameshi.logs.vocabulary import is_control_name


def select_rows(log: Log, rows: Any) -> Log:
    """The log restricted to `rows`, a mask or a slice. It keeps all arms."""
    names = ("arm", "reward", "trials", "time", "unit", "segment")
    columns = {name: column[rows] for name in names if (column := getattr(log, name)) is not None}
    extras = {name: column[rows] for name, column in log.extras.items()}
    covariates = {name: column[rows] for name, column in log.covariates.items()}
    return replace(log, **columns, extras=extras, covariates=covariates)


def exclude_arms(log: Log, excluded: list[str]) -> Log:
    if not excluded:
        return log
    is_kept = np.ones(len(log.names), bool)
    is_kept[[find_arm(log.names, name, "exclude") for name in excluded]] = False
    if not log.pulls[is_kept].any():
        raise InputError("leaves no rows; exclude fewer arms", "exclude")
    kept = select_rows(log, is_kept[log.arm])
    names = [name for name, keep in zip(log.names, is_kept, strict=True) if keep]
    reading = log.reading | {"excluded": sorted(set(log.names) - set(names))}
    return replace(kept, names=names, arm=(is_kept.cumsum() - 1)[kept.arm], reading=reading)


def find_arm(names: list[str], name: str, field: str) -> int:
    if name in names:
        return names.index(name)
    if (
        len(
            alike := [
                index
                for index, each in enumerate(names)
                if normalize_name(each) == normalize_name(name)
            ]
        )
        == 1
    ):
        return alike[0]
    raise InputError(f"the log has no arm {name!r}; {suggest_choice(name, names)}", field)


def find_compared_arms(log: Log) -> Any:
    """An arm without traffic, such as a paused ad, does not keep two others from a decision."""
    return np.flatnonzero((log.pulls > 0) | (np.count_nonzero(log.pulls) < 2))


def find_control(log: Log, control: str | None) -> int:
    """The arm named by `control`; else one with pulls, preferably named like a control."""
    if control is not None:
        return find_arm(log.names, control, "control")

    def get_rank(arm: int) -> tuple[bool, bool]:
        return "control" not in normalize_name(log.names[arm]), not is_control_name(log.names[arm])

    return int(min(find_compared_arms(log)[:100], key=get_rank))
