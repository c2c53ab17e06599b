"""Two small card games, in which cards are drawn without replacement."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import combinations
from typing import Annotated, Any

from pydantic import Field

from tameshi.core.decks import Deck
from tameshi.core.values import Number
from tameshi.mdp.problem import MDP, Outcome

_Cards = Annotated[
    Deck,
    Field(min_length=2, max_length=200, validate_default=True, description="a list or a range"),
]
_SUIT: Any = "1-13"


class _CardGame(MDP):
    deck: _Cards
    win: Number = Field(default=100.0, description="the payoff for the higher hand")
    lose: Number = Field(default=-100.0, description="the payoff for the lower hand")
    tie: Number = Field(default=0.0, description="the payoff for equal hands")

    def starts(self) -> dict[Any, float]:
        return {
            ("card", card): probability for card, probability in _compute_distribution(self.deck)
        }

    def format_state(self, state: Any) -> str:
        stage, *cards = state
        return f"{stage}={'+'.join(f'{card:.12g}' for card in cards)}".removesuffix("=")

    def _get_second_card_distribution(self, first: float) -> list[tuple[float, float]]:
        remaining = list(self.deck)
        remaining.remove(first)
        return _compute_distribution(remaining)

    def _get_payoff(self, own_score: float, other_score: float) -> float:
        return (
            self.win
            if own_score > other_score
            else self.lose
            if own_score < other_score
            else self.tie
        )


_FOLD = Outcome("fold", ("folded",), done=True)


class HigherCard(_CardGame):
    """Draw two cards, and win if the first is the higher."""

    deck: _Cards = _SUIT
    fold: bool = Field(default=False, description="whether one may fold, for 0, after the first")

    def outcomes(self, state: Any) -> Iterator[Outcome]:
        _, first = state
        for second, probability in self._get_second_card_distribution(first):
            yield Outcome(
                "play", ("second", second), probability, self._get_payoff(first, second), done=True
            )
        if self.fold:
            yield _FOLD


class TwoCardSum(_CardGame):
    """Two players each draw two cards from a deck of their own, and the higher sum wins."""

    deck: _Cards = _SUIT
    fold: bool = Field(default=True, description="whether one may fold, for 0, after one card")

    def outcomes(self, state: Any) -> Iterator[Outcome]:
        stage, own_score = state
        if stage == "sum":
            for hand, probability in self._hand_distribution:
                payoff = self._get_payoff(own_score, _sum_cards(*hand))
                yield Outcome("show", ("opponent", *hand), probability, payoff, done=True)
            return
        for second, probability in self._get_second_card_distribution(own_score):
            yield Outcome("play", ("sum", _sum_cards(own_score, second)), probability)
        if self.fold:
            yield _FOLD

    @cached_property
    def _hand_distribution(self) -> list[tuple[Any, float]]:
        return _compute_distribution(combinations(sorted(self.deck), 2))


def _sum_cards(first: float, second: float) -> float:
    return float(f"{first + second:.12g}")  # so that 0.1 + 0.2 ties with 0.3


def _compute_distribution(equally_likely: Iterable[Any]) -> list[tuple[Any, float]]:
    counts = Counter(equally_likely)
    total = counts.total()
    return [(each, count / total) for each, count in counts.items()]
