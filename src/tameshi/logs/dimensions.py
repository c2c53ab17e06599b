"""Label columns that a reading leaves unused, but that could change its result."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from tameshi.core.errors import InputError
from tameshi.logs.ambiguity import AmbiguityError, Choice
from tameshi.logs.columns import Column, find_column
from tameshi.logs.layout import Layout
from tameshi.logs.vocabulary import normalize_words

_EXPERIMENT = re.compile(r"experiment( name| id| key)?|test (name|id)|実験 ?(名|id)?|テスト(名|id)")
_METRIC = re.compile(
    r"(metric|goal|kpi|event)( name)?|result (indicator|type)|(指標|目標|イベント)名?"
)
_MAX_COVARIATES, _MAX_LEVELS, _MAX_CHOICES = 3, 50, 6
_P_VALUE = 0.01


class Filter(NamedTuple):
    column: Column
    value: str


def find_filter(layout: Layout) -> Filter | None:
    """Parse `where`. If it is unset, raise for a table of several experiments or metrics."""
    if where := layout.options.where:
        name, separator, value = where.partition("=")
        if not separator:
            raise InputError(f"should be COLUMN=VALUE (got {where!r})", "where")
        return Filter(find_column(layout.columns, name.strip(), "where"), value.strip())
    for column in layout.get_unassigned() if where is None else ():
        name = normalize_words(column.name)
        is_metric = layout.shape == "totals" and _METRIC.fullmatch(name) and not column.is_numeric
        is_experiment = _EXPERIMENT.fullmatch(name) and (
            not column.is_unique and not _is_implied_by_arm(column, layout)
        )
        if len(column.distinct) > 1 and (is_metric or is_experiment):
            values = column.distinct[:_MAX_CHOICES]
            choices: list[Choice] = [{"where": f"{column.name}={each}"} for each in values]
            problem = f"{column.name!r} has several values, whose rows may not be comparable"
            raise AmbiguityError(problem, "where", [*choices, {"where": ""}])
    return None


def _is_implied_by_arm(column: Column, layout: Layout) -> bool:
    return "arm" in layout.roles and bool((_cross_tabulate(column, layout) > 0).sum(0).max() == 1)


def list_covariates(layout: Layout) -> list[Column]:
    """The unused columns with few values on which, in the sample, the arm depends."""
    if layout.shape == "columns" or layout.options.segment is not None:
        return []
    found = [
        each
        for each in layout.get_unassigned("covariate", "arm", "")
        if 1 < len(each.distinct) <= min(_MAX_LEVELS, len(each.texts) / 2)
        and not _is_implied_by_arm(each, layout)
    ]
    if layout.shape == "events" and "count" not in layout.roles:
        found = [each for each in found if _is_dependent(_cross_tabulate(each, layout))]
    else:
        found = [each for each in found if not each.is_numeric]
    return found[:_MAX_COVARIATES]


def _cross_tabulate(column: Column, layout: Layout) -> np.ndarray:
    """[value, arm]: the sampled rows."""
    values, arms = (pd.factorize(each.texts)[0] for each in (column, layout.roles["arm"]))
    arm_count = arms.max() + 1
    counts = np.bincount(values * arm_count + arms, minlength=(values.max() + 1) * arm_count)
    return counts.reshape(-1, arm_count)


def _is_dependent(counts: np.ndarray) -> bool:
    return compute_independence_p_value(counts) < _P_VALUE


def compute_independence_p_value(counts: np.ndarray) -> float:
    """Pearson's χ² test that the rows and columns of a contingency table are independent."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    degrees_of_freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    chi_squared = (np.square(counts - expected) / expected).sum()
    return float(chdtrc(degrees_of_freedom, chi_squared)) if degrees_of_freedom else 1.0
