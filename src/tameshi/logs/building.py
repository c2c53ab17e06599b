"""Read every row under a chosen layout, and assemble the `Log`."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tameshi.core.errors import InputError, suggest_choice
from tameshi.logs.arm_names import encode_labels, join_lines
from tameshi.logs.cleaning import NOT_A_NUMBER, clean_rows, get_label_columns
from tameshi.logs.columns import Column
from tameshi.logs.counts import (
    compute_counts,
    difference_running_columns,
    difference_running_totals,
    move_excess_successes,
    reject_non_counts,
)
from tameshi.logs.dimensions import find_filter, list_covariates
from tameshi.logs.layout import Layout
from tameshi.logs.log import Log
from tameshi.logs.numbers import parse_number
from tameshi.logs.propensity import is_propensity
from tameshi.logs.rows import Rows
from tameshi.logs.table import Floats, Request, Table, check_row_count
from tameshi.logs.times import Times, get_time_requests, read_times
from tameshi.logs.total_rows import find_labelled_totals, is_total_hint
from tameshi.logs.units import list_unit_candidates, read_unit
from tameshi.logs.vocabulary import normalize_words

_NUMERIC_ROLES = ("trials", "reward", "failures", "rate", "count", "propensity", "ticket")
BLANK_SEGMENT = "(blank)"


def _is_weight(column: Column) -> bool:
    """Whether the heading suggests an inverse propensity."""
    return bool(re.search(r"\b(weight|ipw)\b|重み|ウェイト", normalize_words(column.name)))


class LogBuilder:
    """Arrays have one entry for each row of the table, until they are indexed by an order."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.layout, roles = layout, layout.roles
        self.numeric = {role: roles[role] for role in _NUMERIC_ROLES if role in roles}
        self.numeric |= {str(each.index): each for each in layout.value_columns}
        self.units, self.propensities = list_unit_candidates(layout), self._list_propensities()
        self.time_requests = (
            get_time_requests(roles["time"], layout.options.date_order) if "time" in roles else {}
        )
        self.labels = get_label_columns(layout)
        texts = [*self.labels, *(roles[role] for role in ("segment", "clock") if role in roles)]
        self.filter, self.covariates = find_filter(layout), list_covariates(layout)
        texts += [*self.covariates, *([self.filter.column] if self.filter else [])]
        requests = {
            *(Request(each.index) for each in texts),
            *(
                Request(each.index, "number")
                for each in (*self.numeric.values(), *self.propensities)
            ),
            *(Request(each.index, "identifier") for each in self.units),
            *self.time_requests.values(),
        }
        self.rows = Rows(table, requests, layout.options)
        self.times: Times | None = None

    def _list_propensities(self) -> list[Column]:
        layout = self.layout
        if (
            layout.options.propensity is not None
            or layout.shape != "events"
            or "count" in layout.roles
        ):
            return []
        found = [each for each in layout.get_unassigned("propensity") if each.is_numeric]
        found.sort(key=lambda each: each.heading.rank)
        return [*found[:3], *filter(_is_weight, layout.get_measures(""))]

    def build(self) -> Log:
        if self.filter:
            is_selected = self.rows.get_labels(self.filter.column).match(self.filter.value.__eq__)
            if not is_selected.any():
                hint = suggest_choice(self.filter.value, self.filter.column.distinct)
                raise InputError(f"no row has {self.filter.value!r}; {hint}", "where")
            self.rows.drop(~is_selected, "not selected")
        is_wide = self.layout.shape == "columns"
        log, source_rows = self._build_from_columns() if is_wide else self._build_from_rows()
        if not len(log.arm):
            raise InputError("has no rows of data")
        return self._add_row_attributes(log, source_rows)

    def _read_times(self) -> None:
        if self.time_requests:
            self.times = read_times(self.rows, self.layout, self.time_requests)
            for request in self.time_requests.values():
                if request.kind == "date":
                    self.rows.data.cells.pop(request, None)
        if self.times is None:
            self.layout.roles.pop("time", None)
            self.layout.roles.pop("clock", None)

    def _get_time_order(self) -> Any:
        """The kept rows, stably sorted by time. A slice if that is all the rows as they stand."""
        kept = self.rows.kept
        if self.times is not None:
            times = self.rows.select(self.times.values)
            if (times[1:] < times[:-1]).any():
                order = np.argsort(times, kind="stable").astype(np.int32)
                return order if kept.all() else np.flatnonzero(kept)[order]
        return slice(None) if kept.all() else np.flatnonzero(kept)

    def _build_from_rows(self) -> tuple[Log, Any]:
        """The log, and the table's row for each of its rows."""
        rows, layout = self.rows, self.layout
        values = clean_rows(rows, layout, self.numeric)
        if "count" in values:
            reject_non_counts(rows, layout, "count", values["count"])
        counts = compute_counts(rows, layout, values) if layout.shape == "totals" else {}
        self._read_times()
        labels = rows.get_labels(layout.roles["arm"])
        is_events = layout.shape == "events" and "count" not in values
        names, indices, merged = encode_labels(
            rows.select(labels.codes), labels.texts, "arm", sort=is_events, known=layout.known
        )
        order = self._get_time_order()
        arm = indices.astype(np.int32 if is_events else np.intp)[labels.codes]
        log = Log("events", names, arm, np.empty(0), reading={"merged": merged})
        if is_events:
            rewards = {"reward": values["reward"]}
            difference_running_totals(rows, layout, rewards, arm, order)
            extras = {
                role: values[role][order] for role in values.keys() & {"propensity", "ticket"}
            }
            values.clear()
            reward = rewards.pop("reward")[order]
            return replace(log, arm=arm[order].astype(np.intp), reward=reward, extras=extras), order
        order = np.arange(len(arm))[order]
        if layout.shape == "totals":
            return self._build_totals(log, counts, order)
        if layout.shape == "crosstab":
            outcomes = [parse_number(each.name, "point") for each in layout.value_columns]
            frequencies = np.column_stack(
                [values[str(each.index)] for each in layout.value_columns]
            )
            for column, each in zip(layout.value_columns, frequencies.T, strict=True):
                rows.reject((each < 0) | (each % 1 != 0), column, "{cell} should be a count")
            order = order[rows.kept[order]]
            source = np.repeat(order, len(outcomes))
            return self._expand(
                log, source, np.tile(outcomes, len(order)), frequencies[order].ravel()
            )
        return self._expand(log, order, values["reward"][order], values["count"][order])

    def _get_groups(self, arm: Any, columns: list[Column]) -> Any:
        """A code for each combination of the arm and the labels in `columns`."""
        for column in columns:
            labels = self.rows.get_labels(column)
            arm = pd.factorize(arm * len(labels.texts) + labels.codes + 1)[0]
        return arm

    def _build_totals(self, log: Log, counts: dict[str, Floats], order: Any) -> tuple[Log, Any]:
        rows, layout = self.rows, self.layout
        series = [
            each
            for each in self.labels[1:]
            if each.role not in ("time", "cyclic", "identifier") and not each.is_unique
            if each is not layout.roles.get("time")
        ]
        self._reject_duplicates(counts, log.arm)
        order = order[rows.kept[order]]
        difference_running_totals(rows, layout, counts, self._get_groups(log.arm, series), order)
        move_excess_successes(rows, layout, counts, log.arm, order)
        rows.drop(counts["trials"] == 0, "without trials")
        order = order[rows.kept[order]]
        trials, reward = counts["trials"][order], counts["reward"][order]
        return replace(log, shape="totals", arm=log.arm[order], reward=reward, trials=trials), order

    def _reject_duplicates(self, counts: dict[str, Floats], arm: Any) -> None:
        """Overlapping exports repeat a period's rows. Small counts may be equal by chance."""
        sample = self.rows.table.sample
        has_time = self.time_requests or self.layout.get_unassigned("time")
        if has_time and len(set(map(tuple, sample))) < len(sample):
            keys = {"labels": self._get_groups(arm, self.labels[1:])}
            keys |= {} if self.times is None else {"time": self.times.values}
            is_repeat = pd.DataFrame(counts | keys).duplicated().to_numpy()
            is_repeat = is_repeat & (counts["trials"] >= 100) & (not self.units)
            problem = "{cell} repeats an earlier row, with the same time and counts"
            self.rows.reject(is_repeat, self.layout.roles["arm"], problem, "delete it")

    def _expand(self, log: Log, source: Any, reward: Floats, count: Floats) -> tuple[Log, Any]:
        """Frequencies of 0 and 1 become totals, and those of other rewards become events."""
        source, reward, count = source[count > 0], reward[count > 0], count[count > 0]
        if not np.isin(reward, (0, 1)).all():
            check_row_count(count.sum())
            if self.rows.table.is_preview:
                return replace(
                    log, arm=log.arm[source], reward=reward * count, trials=count
                ), source
            source, reward = (np.repeat(each, count.astype(np.intp)) for each in (source, reward))
            return replace(log, arm=log.arm[source], reward=reward), source
        keys = [each for each in self.labels[1:] if each is not self.layout.roles.get("reward")]
        # Rows of different units must stay apart, to be clustered.
        groups = pd.factorize(source if self.units else self._get_groups(log.arm, keys)[source])[0]
        source = source[np.unique(groups, return_index=True)[1]]
        trials, successes = np.bincount(groups, count), np.bincount(groups, count * reward)
        return replace(
            log, shape="totals", arm=log.arm[source], reward=successes, trials=trials
        ), source

    def _build_from_columns(self) -> tuple[Log, Any]:
        """A blank is a pull that was not made, since arms may have unequal numbers of pulls."""
        rows, layout, arms = self.rows, self.layout, self.layout.value_columns
        values, blanks = map(np.array, zip(*map(rows.parse_numbers, arms), strict=True))
        rows.drop(blanks.all(axis=0))
        rows.drop_repeated_headers(arms[0])
        is_text = np.isnan(values).all(axis=0) & ((~blanks).sum(axis=0) == 1) & ~blanks[0]
        labels = rows.get_labels(self.labels[0])
        rows.drop(find_labelled_totals(labels), "a total")
        rows.drop(is_text, "not data")
        self._drop_unlabelled_sums(values)
        rows.reject_overflow(arms[0])
        for column, own, blank in zip(arms, values, blanks, strict=True):
            rows.reject(np.isnan(own) & ~blank, column, NOT_A_NUMBER)
        if layout.options.blank is not None:
            values[blanks] = layout.options.blank
        self._read_times()
        order = np.arange(len(rows.kept))[self._get_time_order()]
        difference_running_columns(layout, values, order)
        is_pull = ~np.isnan(values[:, order])
        arm, position = np.nonzero(is_pull) if self.times is None else np.nonzero(is_pull.T)[::-1]
        names = [join_lines(each.name) for each in arms]
        for name, pulls in zip(names, is_pull, strict=True):
            if names.count(name) > 1:
                raise InputError("heads two columns; rename one", name)
            if not pulls.any():
                raise InputError("has no rewards; leave it out", name)
        return Log("columns", names, arm, values[arm, order[position]]), order[position]

    def _drop_unlabelled_sums(self, values: Floats) -> None:
        """The first or last row is a total if it is the sum of the others in every column."""
        rows = self.rows
        indices = np.flatnonzero(rows.kept)
        if len(indices) < 3 or self.layout.options.total_rows == "keep":
            return
        for index in indices[[-1, 0]]:
            own, label = values[:, index], rows.get_labels(self.labels[0]).get_text(index)
            is_sum = np.allclose(np.nansum(values[:, rows.kept], axis=1), 2 * own)
            is_unlabelled = self.labels[0] in self.layout.value_columns or is_total_hint(label)
            if is_sum and (own > 1).any() and (is_unlabelled or len(indices) > 3):
                rows.drop(np.arange(len(rows.kept)) == index, "a total")

    def _add_row_attributes(self, log: Log, source_rows: Any) -> Log:
        rows, layout = self.rows, self.layout
        if self.times is not None:
            log.time, log.has_dates = self.times.values[source_rows], self.times.has_dates
            self.times = None  # releases the unsorted copy
        if segment := layout.roles.get("segment"):
            labels = rows.get_labels(segment)
            codes = labels.codes[source_rows]
            names, indices, _ = encode_labels(codes, labels.texts, "segment", sort=True)
            log.segment, log.segment_names = indices[codes], [n or BLANK_SEGMENT for n in names]
        for column in self.covariates:
            log.covariates[column.name] = rows.get_labels(column).codes[source_rows] + 1
        for column in self.propensities:
            values = rows.parse_numbers(column)[0][source_rows]
            if _is_weight(column):
                values = 1 / np.maximum(values, 1e-12)
            if is_propensity(values, log.arm, has_heading=column.heading.role == "propensity"):
                log.extras["propensity"], layout.roles["propensity"] = values, column
                break
            if column.heading.role == "propensity":
                rows.add_note("propensity-unused", column=column.name)
        log.unit = read_unit(rows, layout, self.units, log.arm, source_rows)
        return log
