"""Decide whether a row is an event, a total or a frequency, and which column is the reward."""

import re

import numpy as np
import pandas as pd

from tameshi.core.errors import InputError
from tameshi.logs.ambiguity import AmbiguityError, Choice
from tameshi.logs.columns import Column, count_groups, select_best
from tameshi.logs.infer_totals import assign_totals, list_candidates
from tameshi.logs.layout import Layout
from tameshi.logs.numbers import parse_number
from tameshi.logs.propensity import is_propensity
from tameshi.logs.vocabulary import is_cumulative_heading, normalize_words

# A past participle over 0 and 1 is an outcome, unless it describes the user or the assignment.
_OUTCOME = re.compile(r"(?!is |has )(?!.*(expos|marri|logg|assign|employ|verifi))(.{3,}ed|.+済み?)")
_PLURAL = re.compile(r".*([^s]s|数)")


def infer_reward(layout: Layout) -> None:
    options, roles = layout.options, layout.roles
    _exclude_derived_columns(layout)
    if options.shape == "crosstab":
        layout.shape, layout.value_columns = "crosstab", _get_outcome_columns(layout)
        if not layout.value_columns:
            raise InputError("a crosstab needs columns whose headings are rewards", "shape")
    elif "count" in roles:
        _assign_event_reward(layout)
    elif options.shape == "totals" or roles.keys() & {"trials", "failures"}:
        assign_totals(layout, [])
    elif not _assign_frequency_table(layout):
        if options.shape != "events" and _is_aggregated(layout):
            has_several_rows = not roles["arm"].is_unique
            assign_totals(layout, [{"shape": "events"}] * has_several_rows)
        else:
            _assign_event_reward(layout)


def _exclude_derived_columns(layout: Layout) -> None:
    """A running total of another column, or a propensity, is not a candidate for the reward."""
    arm, measures = layout.roles["arm"].cells.codes, layout.get_measures()[:50]
    sums = [
        cumulative
        for series in (
            pd.Series(each.values) for each in measures if np.count_nonzero(each.values) > 1
        )
        for cumulative in (series.cumsum(), series.groupby(arm).cumsum())
        if not series.equals(cumulative)
    ]
    plain_roles = {each.role for each in measures if not is_cumulative_heading(each.name)}
    for column in measures:
        is_redundant = is_cumulative_heading(column.name) and column.role in plain_roles
        if is_redundant or any(np.allclose(column.values, each) for each in sums):
            column.role = "note"
        elif not column.role and is_propensity(column.values, arm, has_heading=False):
            column.role = "propensity"
            column.heading = column.heading._replace(rank=2)


def _get_outcome_columns(layout: Layout) -> list[Column]:
    return [
        each
        for each in layout.get_unassigned()
        if each.has_heading and each.is_count and abs(parse_number(each.name, "point")) <= 100
    ]


def _get_rewards(layout: Layout) -> list[Column]:
    """The named reward, or else the columns with the best reward headings."""
    if "reward" in layout.roles:
        return [layout.roles["reward"]]
    return select_best(layout.get_measures("reward"))


def _has_row_identifier(layout: Layout) -> bool:
    """Whether rows belong to users or events, and not to groups of them."""
    identifiers = [
        each for each in layout.get_unassigned("identifier") if not each.heading.is_exact
    ]
    return bool("unit" in layout.roles or layout.get_unassigned("unit") or identifiers)


def _assign_frequency_table(layout: Layout) -> bool:
    """A frequency table has one row for each arm and outcome, with a count of such events."""
    if layout.options.count == "" or layout.get_unassigned("unit"):
        return False
    keys = [layout.roles["arm"], *layout.get_dimensions()]
    row_count, group_count = len(keys[0].texts), count_groups(*keys)
    counts = [
        each
        for each in layout.get_measures("count", "trials", "")
        if each.is_count and not each.is_binary
    ]
    named = [layout.roles["reward"]] if "reward" in layout.roles else []
    pairs = [
        (outcome, count)
        for outcome in (named or layout.get_measures("reward", "amount", "cost", ""))[:20]
        if group_count < row_count == count_groups(*keys, outcome)
        for count in counts
        if count is not outcome and (count.role or count.numbers.mean() >= 5)
        # Outcomes recur across arms, unlike successes or amounts.
        if len(outcome.distinct) * group_count <= 1.5 * row_count or count.role == "count"
    ]
    pairs = [pair for pair in pairs if pair[1].role] or pairs
    if not pairs:
        return False
    outcome, count = pairs[0]
    rivals = [each for each in layout.get_measures("reward", "") if each.is_count]
    rivals = [each for each in rivals if each not in (outcome, count) and not named]
    if any(each.role == "reward" for each in rivals):
        return False  # the supposed outcome is a covariate of totals
    may_be_totals = count.role == "trials" and _PLURAL.fullmatch(normalize_words(outcome.name))
    is_evident = outcome.is_binary or (count.role and (outcome.role or named))
    if len(pairs) == 1 and is_evident and not (may_be_totals or rivals) and group_count > 1:
        layout.roles |= {"reward": outcome, "count": count}
        return True
    choices: list[Choice] = [{"reward": reward.name, "count": n.name} for reward, n in pairs]
    if may_be_totals:
        rivals.append(outcome)
    choices += [{"trials": count.name, "reward": each.name} for each in rivals]
    choices += [
        {"reward": each.name, "count": "", "shape": "events"} for each in named or (outcome, count)
    ]
    raise AmbiguityError(f"cannot tell whether {count.name!r} counts events", "count", choices)


def _is_aggregated(layout: Layout) -> bool:
    arm, rewards = layout.roles["arm"], _get_rewards(layout)
    measures = layout.get_measures()
    outcomes = _get_outcome_columns(layout)
    if (
        "reward" not in layout.roles
        and len(outcomes) > 1
        and not all(each.role for each in outcomes)
    ):
        problem = "cannot tell whether the numeric headings are rewards, with counts below them"
        raise AmbiguityError(problem, "shape", [{"shape": "crosstab"}, {"shape": "events"}])
    counts = layout.get_measures("trials", "count", "failures")
    is_one_row_each = len(arm.distinct) == len(arm.texts)
    if not counts and is_one_row_each:
        is_named_event = "reward" in layout.roles and not measures
        return not is_named_event and not any(each.is_binary for each in [*measures, *rewards])
    if not counts:
        if any(each.is_binary or not each.is_count or each.role == "amount" for each in rewards):
            return False
        if not rewards and (layout.get_measures("amount") or any(e.is_binary for e in measures)):
            return False
        candidates = list(list_candidates(layout))
        if any(each.evidence >= 2 for each in candidates):
            return True
        is_bounded = any(
            (each.roles["reward"].values <= each.roles["trials"].values).all()
            for each in candidates
            if each.roles.keys() == {"trials", "reward"}
        )
        return (
            bool(candidates)
            and not _has_row_identifier(layout)
            and (layout.is_keyed() or is_bounded)
        )
    reward = next(iter(rewards or layout.get_measures("amount", "")), None)
    if reward is None or not (reward.is_binary or reward.role == "amount" or not reward.is_count):
        return True
    return _is_aggregated_despite(reward, counts[0], layout)


def _is_aggregated_despite(reward: Column, count: Column, layout: Layout) -> bool:
    """For a reward that could be one event's, beside a column that could count events."""
    arm = layout.roles["arm"]
    if len(arm.distinct) == len(arm.texts):
        return True
    if count.is_binary:  # a flag for whether the arm was shown
        return count.role == "trials" and 0 in count.numbers and reward.is_binary
    is_plural = reward.is_binary and _PLURAL.fullmatch(normalize_words(reward.name))
    is_boolean = reward.is_binary and not any(map(str.isdecimal, reward.distinct))
    is_frequency = count.role == "count" and count.heading.is_exact and reward.is_binary
    if not count.is_count or (_has_row_identifier(layout) and not (is_plural or is_frequency)):
        return False
    if is_boolean and count.role != "count":
        return False
    if count.role == "trials" and layout.is_keyed():
        return True
    choices: list[Choice] = [
        {"shape": "events", "count": ""},
        {"count": count.name},
        {"failures" if count.role == "failures" else "trials": count.name},
    ]
    problem = f"a row may be one event, or as many as its {count.name!r} says"
    raise AmbiguityError(problem, "shape", choices)


def _assign_event_reward(layout: Layout) -> None:
    if "reward" in layout.roles:
        return
    found = _find_event_rewards(layout)
    distinct = list({each.values.tobytes(): each for each in reversed(found)}.values())[::-1]
    if len(distinct) == 1:
        layout.roles["reward"] = distinct[0]
        return
    if distinct:
        choices = [{"reward": each.name} for each in distinct]
        raise AmbiguityError("cannot tell which column is the reward", "reward", choices)
    names = ", ".join(each.name for each in layout.get_unassigned()[:20] if each.name)
    problem = "no column holds a reward; add one"
    detail = f", or name one of {names} (identifiers, dates and covariates are not chosen)"
    raise InputError(problem + detail * bool(names), "reward")


def _find_event_rewards(layout: Layout) -> list[Column]:
    """One column if it is evident, and else all the rivals."""
    unknown = layout.get_measures("", "rate")
    binary = [each for each in unknown if each.is_binary]
    outcomes = [each for each in binary if _OUTCOME.fullmatch(normalize_words(each.name))]
    if headed := _get_rewards(layout):
        flags = [each for each in headed if each.is_binary]
        if not flags and headed[0].heading.rank:  # past orders may be a covariate of an outcome
            return headed + outcomes
        return [each for each in headed if each in flags or each.heading.is_exact] or headed
    # A reward column that is not numeric is still chosen, so that its first bad row is reported.
    unreadable = [
        each
        for each in layout.get_unassigned("", "note")
        if each.heading.role == "reward" and not each.is_numeric
    ]
    amounts = layout.get_measures("amount")
    if evident := [each for each in amounts if each.heading.is_exact]:
        return evident + outcomes
    if len(outcomes) == 1 and not amounts:
        return outcomes
    return unreadable + amounts + unknown + layout.get_measures("cost", "failures")
