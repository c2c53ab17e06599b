"""Grid worlds, defined by a text map."""

import unicodedata
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from tameshi.core.errors import InputError
from tameshi.core.values import Number, Probability
from tameshi.mdp.enumeration import MAX_STATES
from tameshi.mdp.model import GridMap
from tameshi.mdp.problem import MDP, Outcome

Cell = tuple[int, int]
Letter = Annotated[str, Field(min_length=1, max_length=1)]

MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
START, WALL, CLIFF, TERMINAL, FLOOR = "S", "#", "C", "GH", ".F"
_PENALTIES = {"H": -100.0, CLIFF: -100.0}


class GridWorld(MDP):
    """Move up, right, down or left on a map. States are labelled `row,column`, from the top left.

    S is a start, G a goal and H a hole, which both end the episode, C a cliff, which sends one
    back to the start, # a wall, and . or F the floor. With no S, an episode starts anywhere.
    """

    map: list[str] = Field(description="the rows, as a list or as lines of one text")
    step_reward: Number = Field(default=-1.0, description="the reward for a move")
    rewards: dict[Letter, Number] = Field(
        default={},
        description="by letter, the reward for entering it instead; # is a bump; H and C pay -100",
    )
    jumps: dict[Letter, Letter] = Field(
        default={}, description="by letter, where any move from it leads; it pays on leaving"
    )
    slip: Probability = Field(
        default=0.0, description="the probability of moving sideways, half to each side"
    )

    def starts(self) -> dict[Cell, float]:
        return dict.fromkeys(self._starts, 1 / len(self._starts))

    def outcomes(self, state: Cell) -> Iterator[Outcome]:
        (row, column), letters, rewards = state, self._letters, self._rewards
        if (letter := letters[state]) in self.jumps:
            target, reward = self._jump_targets[letter], self.rewards.get(letter, self.step_reward)
            yield from (
                Outcome(action, target, 1, reward, letters[target] in TERMINAL) for action in MOVES
            )
            return
        for action, down, right, probability in self._moves:
            cell = row + down, column + right
            letter = letters.get(cell, WALL)
            reward = rewards.get(letter, self.step_reward)
            if letter == CLIFF:
                for start, start_probability in self.starts().items():
                    yield Outcome(action, start, probability * start_probability, reward)
            else:
                yield Outcome(
                    action,
                    state if letter == WALL else cell,
                    probability,
                    reward,
                    letter in TERMINAL,
                )

    def get_grid_map(self, states: list[Cell]) -> GridMap:
        return GridMap(self.map, states, MOVES)

    @cached_property
    def _jump_targets(self) -> dict[str, Cell]:
        return {letter: self._find_cells(target)[0] for letter, target in self.jumps.items()}

    def _find_cells(self, letter: str) -> list[Cell]:
        return [cell for cell, cell_letter in self._letters.items() if cell_letter == letter]

    @cached_property
    def _starts(self) -> list[Cell]:
        excluded = WALL + CLIFF + TERMINAL
        return self._find_cells(START) or [
            cell for cell, letter in self._letters.items() if letter not in excluded
        ]

    @cached_property
    def _letters(self) -> dict[Cell, str]:
        rows = enumerate(self.map)
        return {(row, column): each for row, line in rows for column, each in enumerate(line)}

    @cached_property
    def _rewards(self) -> dict[str, float]:
        return _PENALTIES | {
            key: reward for key, reward in self.rewards.items() if key not in self.jumps
        }

    @cached_property
    def _moves(self) -> list[tuple[str, int, int, float]]:
        moves = []
        for action, (down, right) in MOVES.items():
            moves.append((action, down, right, 1 - self.slip))
            moves += [(action, sign * right, sign * down, self.slip / 2) for sign in (-1, 1)]
        return [move for move in moves if move[-1]]

    @field_validator("map", mode="before")
    @classmethod
    def _parse_map(cls, value: Any) -> Any:
        lines = value.splitlines() if isinstance(value, str) else value
        if not (isinstance(lines, list) and all(isinstance(line, str) for line in lines)):
            return value
        stripped = ("".join(unicodedata.normalize("NFKC", line).split()) for line in lines)
        return [line for line in stripped if line]

    @model_validator(mode="after")
    def _check_map(self) -> Self:
        if sum(map(len, self.map)) > MAX_STATES:
            raise InputError(f"should have at most {MAX_STATES:,} cells", "map")
        custom_letters = {*self.rewards, *self.jumps, *self.jumps.values()}
        for row, line in enumerate(self.map):
            if len(line) != len(self.map[0]):
                raise InputError(
                    f"has {len(line)} cells, and the first row {len(self.map[0])}; "
                    "pad the rows with . or #",
                    f"map[{row}]",
                )
            for letter in set(line) - custom_letters - {START, WALL, CLIFF, *TERMINAL, *FLOOR}:
                raise InputError(
                    f"{letter!r} is not a known letter; use S, G, H, C, # or . or give it a reward",
                    f"map[{row}]",
                )
        if not self._starts:
            raise InputError("has no possible start cell; add an S", "map")
        for letter in custom_letters - {WALL, *self._letters.values()}:
            field = "rewards" if letter in self.rewards else "jumps"
            raise InputError(
                f"the map has no {letter!r}; add it to the map, or remove it here", field
            )
        for letter, target in self.jumps.items():
            if (
                len(self._find_cells(target)) != 1
                or target in WALL + CLIFF
                or letter in WALL + CLIFF + TERMINAL
            ):
                raise InputError(
                    f"{letter!r} to {target!r} should lead from the floor to exactly one open cell",
                    "jumps",
                )
        return self
