"""List the ways to read aggregated rows as trials and successes, and weigh the evidence."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from tameshi.core.errors import InputError
from tameshi.logs.ambiguity import AmbiguityError, Choice
from tameshi.logs.columns import Column
from tameshi.logs.layout import Layout
from tameshi.logs.table import Floats
from tameshi.logs.total_rows import is_total_label
from tameshi.logs.vocabulary import is_negation

_MAX_COLUMNS = 16
_MIN_EVIDENCE = 2
# In a funnel, clicks may be the trials of conversions, and views the successes of messages sent.
_COMPATIBLE_ROLES = {
    "trials": ("", "reward", "identifier"),
    "reward": ("", "trials", "count"),
    "failures": ("",),
    "rate": ("",),
}


@dataclass
class Candidate:
    roles: dict[str, Column]
    evidence: float
    """About 1 for each heading that agrees, and for each arithmetic check that passes."""

    def get_choice(self) -> Choice:
        return {role.replace("rate", "reward"): each.name for role, each in self.roles.items()}


def assign_totals(layout: Layout, other_choices: list[Choice]) -> None:
    """Assign two of trials, successes, failures and rate, or raise with the rival readings."""
    layout.shape, roles = "totals", layout.roles
    if "reward" in roles and _is_rate(roles["reward"]):
        roles["rate"] = roles.pop("reward")
    if len(roles.keys() & {"trials", "reward", "failures", "rate"}) >= 2:
        return
    candidates = sorted(list_candidates(layout), key=lambda each: -each.evidence)
    if not candidates:
        raise _describe_missing_column(layout)
    best = candidates[0]
    rivals = [each for each in candidates[1:] if _is_rival(each, best)]
    is_forced = len(candidates) == 1 and best.evidence == 1 and "failures" in best.roles
    if rivals or (best.evidence < _MIN_EVIDENCE and not is_forced):
        shown = [best, *rivals] if best.evidence >= _MIN_EVIDENCE else candidates
        field = "reward" if len({each.roles.get("trials") for each in shown}) == 1 else "trials"
        choices = [each.get_choice() for each in shown] + other_choices
        raise AmbiguityError("cannot tell which columns count trials and successes", field, choices)
    roles |= best.roles


def _is_rate(column: Column) -> bool:
    if column.role in ("amount", "cost"):  # a mean amount below 1 is not a share
        return False
    return column.role == "rate" or bool(
        not column.is_count and len(column.numbers) and column.numbers.max() <= 1
    )


def _describe_missing_column(layout: Layout) -> InputError:
    if "trials" in layout.roles or layout.get_measures("trials", "count"):
        problem = (
            "no column counts successes; name it, write outcomes as 0 and 1, "
            "or give a row an event for amounts"
        )
        return InputError(problem, "reward")
    cause = "each arm has one row" if layout.roles["arm"].is_unique else "the rows are totals"
    return InputError(f"{cause}, so a column should count its trials; add it", "trials")


def _get_counts(roles: dict[str, Column]) -> Floats:
    """The trials and the successes (or the rate) that these roles imply."""
    values = {role: column.values for role, column in roles.items()}
    trials = values["trials"] if "trials" in values else values["reward"] + values["failures"]
    if "rate" in values:
        return np.array([trials, values["rate"]])
    return np.array(
        [trials, values["reward"] if "reward" in values else trials - values["failures"]]
    )


def _is_rival(other: Candidate, best: Candidate) -> bool:
    if np.array_equal(_get_counts(other.roles), _get_counts(best.roles), equal_nan=True):
        return False
    ours, theirs = best.roles.get("reward"), other.roles.get("reward")
    # Arithmetic cannot say whether clicks or purchases are the goal.
    is_other_goal = bool(
        theirs
        and theirs.role == "reward"
        and theirs is not ours
        and theirs.heading.rank <= (ours.heading.rank if ours and ours.role == "reward" else 9)
    )
    return other.evidence >= (_MIN_EVIDENCE if is_other_goal else best.evidence - 0.1)


def list_candidates(layout: Layout) -> Iterator[Candidate]:
    named = {
        role: column
        for role, column in layout.roles.items()
        if role in ("trials", "reward", "failures", "rate")
    }
    measures = layout.get_measures()
    # A headed column with bad cells stays a candidate, so that the bad row is reported.
    counts = [
        each
        for each in measures
        if each.role in ("trials", "reward", "failures")
        or (each.is_count and each.role in ("", "count", "amount"))
    ]
    if layout.is_keyed():  # five-digit trials look like codes, and 2,000 like a year
        identifiers = layout.get_unassigned("identifier")
        counts += [each for each in identifiers if each.is_count and not each.heading.role]
    counts = sorted(counts, key=lambda each: not each.role)[:_MAX_COLUMNS]
    rates = [each for each in measures if each.role == "rate" or not (each.role or each.is_count)]
    rates = rates[:_MAX_COLUMNS]
    pairs = [
        {first_role: first, second_role: second}
        for first, second in permutations([*counts, *named.values()], 2)
        for first_role, second_role in (
            ("trials", "reward"),
            ("reward", "failures"),
            ("trials", "failures"),
        )
    ]
    pairs += [
        {"trials": trials, "rate": rate}
        for trials in [*counts, *named.values()]
        for rate in [*rates, *named.values()]
        if rate is not trials and _is_rate(rate)
    ]
    for pair in pairs:
        has_named = all(pair.get(role) is column for role, column in named.items())
        if has_named and (supported := _check_headings(pair, named)) is not None:
            others = [each for each in counts if each not in pair.values()]
            evidence = _Evidence(pair, named, supported, others, rates).weigh()
            if evidence is not None:
                yield Candidate(pair, evidence)


def _check_headings(pair: dict[str, Column], named: dict[str, Column]) -> set[str] | None:
    """The roles that an option or a heading supports. None if a heading contradicts its role."""
    supported = {role for role, column in pair.items() if role in named or column.role == role}
    if "trials" in pair and (pair["trials"].role == "count" or is_total_label(pair["trials"].name)):
        supported.add("trials")
    other = "reward" if "reward" in pair else "trials"
    if "failures" in pair and is_negation(pair["failures"].name, pair[other].name):
        if other == "trials" and other not in named:
            return None
        supported |= {other, "failures"}
    is_compatible = all(
        pair[role].role in _COMPATIBLE_ROLES[role] for role in pair.keys() - supported
    )
    return supported if is_compatible else None


@dataclass
class _Evidence:
    """Each `weigh` method returns the evidence for a reading, or None if it is ruled out."""

    pair: dict[str, Column]
    named: dict[str, Column]
    supported: set[str]
    others: list[Column]
    """The columns of counts that this reading leaves unused."""
    rates: list[Column]

    def __post_init__(self) -> None:
        self.trials, self.successes = _get_counts(self.pair)
        self.other_roles = {each.role for each in self.others}
        self.score = float(len(self.supported))

    def weigh(self) -> float | None:
        trials = self.pair.get("trials")
        if trials and trials.role == "trials" and "trials" in self.other_roles:
            self.score -= 0.25 * (trials.heading.rank == 2)  # impressions outrank reach
        if "rate" in self.pair:
            return self._weigh_rate()
        if "reward" not in self.pair:  # trials and failures
            has_reward = bool(self.other_roles & {"reward", ""})
            return self.score - 0.5 * has_reward if "failures" in self.supported else None
        if np.nansum(self.successes) > np.nansum(self.trials):  # kept only to report the bad row
            return self.score if self.score >= _MIN_EVIDENCE and not self.others else None
        return self._weigh_failures() if "failures" in self.pair else self._weigh_trials()

    def _is_confirmed(self) -> bool:
        return any(_matches_rate(rate, self.successes, self.trials) for rate in self.rates)

    def _weigh_rate(self) -> float | None:
        if "rate" in self.named:
            return self.score
        if any(_matches_rate(self.pair["rate"], each.values, self.trials) for each in self.others):
            return None  # that count is the same reading, without the rounding
        return self.score - 0.5 * ("reward" in self.other_roles)

    def _weigh_failures(self) -> float | None:
        if any(np.array_equal(each.values, self.trials) for each in self.others):
            return None  # the same reading as with that column as the trials
        # An unused count may be the trials, or a third outcome such as draws.
        has_rival = bool(self.other_roles & {"trials", ""}) and "failures" not in self.named
        score = self.score - 0.5 * has_rival
        is_designed = not self.others and _is_designed(self.trials, self.successes)
        if self._is_confirmed() or (is_designed and "reward" in self.supported):
            return max(score + 1, _MIN_EVIDENCE)
        return score

    def _weigh_trials(self) -> float:
        if self._is_confirmed():
            return max(self.score + 1, _MIN_EVIDENCE)
        is_designed = _is_designed(self.trials, self.successes)
        if "reward" not in self.supported and not self.pair["reward"].role:
            # With the trials known, a smaller count under an unknown heading is the successes.
            are_known = "trials" in self.supported or (is_designed and not self.others)
            return _MIN_EVIDENCE if are_known and "reward" not in self.other_roles else self.score
        if self.supported == {"reward"} and self.pair["trials"].role != "reward":
            failures = self.trials - self.successes
            is_sum = any(np.array_equal(each.values, failures) for each in self.others)
            return self.score + ("trials" not in self.other_roles and (is_sum or is_designed))
        return self.score


def _is_designed(trials: Floats, successes: Floats) -> bool:
    """Equal or round sample sizes are chosen; a count of failures would not be either."""
    if len(set(successes)) < 2 or not (trials >= 20).all():
        return False
    if len(set(trials)) == 1:
        return bool(len(trials) > 2 or trials[0] % 100 == 0)
    return bool((trials % 500 == 0).all() and (successes % 10).any())


def _matches_rate(rate: Column, successes: Floats, trials: Floats) -> bool:
    """Whether the column is `successes / trials`, as a share or a percentage, after rounding."""
    rows = (trials > 0) & (successes > 0) & ~np.isnan(rate.values)
    if not rows.any():
        return False
    shown, exact = rate.values[rows], successes[rows] / trials[rows]
    decimals = next((d for d in range(7) if np.allclose(shown, shown.round(d), 1e-9, 0)), 7)
    tolerance = 0.51 * 10.0**-decimals
    return any(
        np.mean((abs(shown - scale * exact) <= tolerance) & (shown > 2 * tolerance)) >= 0.9
        for scale in (1, 100)
    )
