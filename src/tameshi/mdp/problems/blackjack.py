"""Blackjack from an infinite deck, where the player hits or sticks."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from pydantic import Field

from tameshi.mdp.problem import MDP, Outcome

CARD_PROBABILITIES = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
DEALER_THRESHOLD = 17


class Hand(NamedTuple):
    kind: str  # "hard"; "soft", with an ace that counts 11; or "natural", 21 in two cards
    total: int

    def add_card(self, card: int) -> Hand:
        hard_total = self.total - 10 * (self.kind != "hard") + card
        has_ace = self.kind != "hard" or card == 1
        return (
            Hand("soft", hard_total + 10)
            if has_ace and hard_total <= 11
            else Hand("hard", hard_total)
        )


class Blackjack(MDP):
    """Beat the dealer's total without passing 21, for +1; a draw pays 0, and a loss -1.

    Source: Sutton and Barto (2018), Reinforcement Learning: An Introduction, example 5.1.
    """

    natural_wins: bool = Field(
        default=True, description="whether a player's 21 in two cards beats a dealer's drawn 21"
    )

    def starts(self) -> dict[Any, float]:
        probabilities: dict[Any, float] = defaultdict(float)
        for first, second, shown in product(CARD_PROBABILITIES, repeat=3):
            hand = _deal_hand(first, second)
            hand = hand if self.natural_wins or hand.total < 21 else Hand("soft", 21)
            probabilities[hand, shown] += (
                CARD_PROBABILITIES[first] * CARD_PROBABILITIES[second] * CARD_PROBABILITIES[shown]
            )
        return probabilities

    def outcomes(self, state: tuple[Hand, int]) -> Iterator[Outcome]:
        hand, shown = state
        for hidden, hidden_probability in CARD_PROBABILITIES.items():
            for dealer, probability in _compute_dealer_distribution(
                _deal_hand(shown, hidden)
            ).items():
                terminal = f"dealer has {dealer.total}"
                yield Outcome(
                    "stick",
                    terminal,
                    hidden_probability * probability,
                    _get_reward(hand, dealer),
                    True,
                )
        for card, probability in CARD_PROBABILITIES.items():
            if (next_hand := hand.add_card(card)).total > 21:
                yield Outcome(
                    "hit", f"bust at {next_hand.total}", probability, reward=-1, done=True
                )
            else:
                yield Outcome("hit", (next_hand, shown), probability)

    def format_state(self, state: Any) -> str:
        if isinstance(state, str):
            return state
        hand, shown = state
        return f"{hand.kind}={hand.total},dealer={shown}"


def _deal_hand(first: int, second: int) -> Hand:
    hand = Hand("hard", 0).add_card(first).add_card(second)
    return Hand("natural", 21) if hand.total == 21 else hand


def _get_reward(hand: Hand, dealer: Hand) -> int:
    if dealer.total > 21 or (hand.kind == "natural" and dealer.kind != "natural"):
        return 1
    return (hand.total > dealer.total) - (hand.total < dealer.total)


@cache
def _compute_dealer_distribution(hand: Hand) -> dict[Hand, float]:
    if hand.total >= DEALER_THRESHOLD:
        return {hand: 1}
    probabilities: dict[Hand, float] = defaultdict(float)
    for card, card_probability in CARD_PROBABILITIES.items():
        for final_hand, probability in _compute_dealer_distribution(hand.add_card(card)).items():
            probabilities[final_hand] += card_probability * probability
    return probabilities
