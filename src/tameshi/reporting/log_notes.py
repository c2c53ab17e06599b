"""Describe how a log was parsed, from the `reading` record that results store."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tameshi.core.translation import Translate, mark_translatable

_SHAPES = {
    "events": mark_translatable("Read as a row an event."),
    "totals": mark_translatable("Read as each arm's totals."),
    "columns": mark_translatable("Read as a column an arm."),
}
_ROLES = {
    "arm": mark_translatable("the arm"),
    "reward": mark_translatable("the reward"),
    "trials": mark_translatable("the trials"),
    "failures": mark_translatable("the failures"),
    "rate": mark_translatable("the rate"),
    "propensity": mark_translatable("the propensity"),
    "ticket": mark_translatable("the ticket"),
    "count": mark_translatable("the frequency"),
    "time": mark_translatable("the time"),
    "clock": mark_translatable("the time of day"),
    "unit": mark_translatable("the unit"),
    "segment": mark_translatable("the segment"),
}
_ARM_SOURCES = {
    "file": mark_translatable("Arms are named by their files."),
    "headings": mark_translatable("Arms are named by the headings."),
}
_NOTES = {
    "cumulative": mark_translatable("{column!r} holds running totals, which were differenced."),
    "excess-successes": mark_translatable(
        "{column!r} exceeds the trials in row {rows}; the excess was moved to nearby rows."
    ),
    "time-unused": mark_translatable(
        "{column!r} was not used as the time: row {rows} cannot be parsed."
    ),
    "time-as-labels": mark_translatable(
        "{column!r} cannot be parsed in row {rows}, so periods are in order of appearance."
    ),
    "time-filled": mark_translatable(
        "{column!r} cannot be parsed in row {rows}, so the time of the previous row was used."
    ),
    "date-order": mark_translatable(
        "The dates in {column!r} were read as {order}; the rows are in the same order either way."
    ),
    "propensity-unused": mark_translatable(
        "{column!r} was not used as the propensity: it does not match how often each arm appears."
    ),
}
_MAX_LISTED = 8


def describe_experiment_log(experiment: dict[str, Any], translate: Translate) -> Iterator[str]:
    with suppress(LookupError, TypeError):  # the problem was not fitted to a log
        reading = experiment["problem"]["reading"]
        if checks := reading.get("failed_checks"):
            yield translate(
                "The log fails a check ({checks}), so this may be biased; fit explains it.",
                checks=", ".join(checks),
            )
        yield from describe_log_reading(reading, translate)


def describe_log_reading(reading: dict[str, Any], translate: Translate) -> Iterator[str]:
    shape, encoding = reading["shape"], reading.get("encoding", "utf-8")
    layout = [translate(_SHAPES[shape])]
    if source := reading.get("arm_source"):
        layout.append(translate(_ARM_SOURCES[source]))
    for key, column in reading["columns"].items():
        role = translate(_ROLES[key])
        layout.append(translate("{column!r} is {role}.", column=column, role=role))
    yield " ".join(layout)
    if not encoding.startswith(("utf", "ascii")):
        yield translate("The encoding was taken to be {encoding}.", encoding=encoding)
    if unused := reading["unused"]:
        yield translate("Not used: {names}.", names=_format_list(unused))
    if merged := reading.get("merged"):
        yield translate("Taken as other spellings of an arm: {names}.", names=_format_list(merged))
    for group in reading["left_out"]:
        reason, rows = group["why"], _format_list(group["rows"], group["count"])
        reason = translate(reason)
        yield translate("Left out as {why}: row {rows}.", why=reason, rows=rows)
    if excluded := reading.get("excluded"):
        yield translate("Excluded: {arms}.", arms=_format_list(excluded))
    if reading.get("minimize"):
        yield translate("Lower is better, so policies are paid the opposite of the reward.")
    for note in reading.get("notes", ()):  # results saved by 0.1.0 have none
        fields = note | {"rows": _format_list(note.get("rows", []), note.get("count", 0))}
        phrase = _NOTES[note["kind"]]
        yield translate(phrase, **fields)


def _format_list(items: list[Any], total_count: int = 0) -> str:
    """`total_count` is the original length, if `items` is already truncated."""
    count, items = total_count or len(items), items[:_MAX_LISTED]
    return ", ".join(map(str, items)) + f", … ({count:,})" * (count > len(items))
