"""Tic-tac-toe, generalised to the m,n,k-game: k in a row on an m × n board."""

from typing import Annotated, Any, Self

import numpy as np
from numpy import uint64
from pydantic import Field, model_validator

from tameshi.board_games.game import MAX_CELLS, BoardGame
from tameshi.core.errors import InputError
from tameshi.core.values import Integer
from tameshi.engine.jit.lanes import Record

SideLength = Annotated[Integer, Field(ge=1, le=16)]
_ONE = uint64(1)


class TicTacToe(BoardGame):
    """The first to have `line` stones in a row, across, down or diagonally, wins."""

    rows: SideLength = Field(default=3, description="the row count, m")
    columns: SideLength = Field(default=3, description="the column count, n; m × n is at most 64")
    line: SideLength = Field(default=3, description="the length of a winning line, k")

    @staticmethod
    def moves(rules: Record, mine: Any, theirs: Any) -> Any:
        return rules.board & ~(mine | theirs)

    @staticmethod
    def has_won(rules: Record, stones: Any) -> Any:
        # Each bitboard keeps the cells at which a line starts in its direction.
        horizontal = vertical = diagonal = antidiagonal = stones
        for _ in range(1, int(rules.line)):
            horizontal = stones & rules.has_right & (horizontal >> _ONE)
            vertical = stones & (vertical >> rules.columns)
            diagonal = stones & rules.has_right & (diagonal >> (rules.columns + _ONE))
            antidiagonal = stones & rules.has_left & (antidiagonal >> (rules.columns - _ONE))
        return (horizontal | vertical | diagonal | antidiagonal) != 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    def constants(self) -> dict[str, int]:
        board = 2**self.cell_count - 1
        left_edge = sum(1 << cell for cell in range(0, self.cell_count, self.columns))
        masks = {
            "has_left": board - left_edge,
            "has_right": board - (left_edge << self.columns - 1),
        }
        return {"board": board, "columns": self.columns, "line": self.line} | masks

    def list_symmetries(self) -> list[Any]:
        grid = np.arange(self.cell_count).reshape(self.shape)
        flips = [grid, grid[::-1], grid[:, ::-1], grid[::-1, ::-1]]
        return [
            each.ravel() for each in flips + [each.T for each in flips if self.rows == self.columns]
        ]

    @model_validator(mode="after")
    def _check_board_size(self) -> Self:
        if self.cell_count > MAX_CELLS:
            raise InputError(
                f"make {self.cell_count} cells, and the limit is {MAX_CELLS}", "rows × columns"
            )
        if self.line > max(self.shape):
            raise InputError(f"should be at most {max(self.shape)}, to fit the board", "line")
        return self
