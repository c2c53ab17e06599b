"""The base class of board games, in which two sides alternately place a stone on a cell.

Each side's stones are a 64-bit bitboard, with cell 0 as the lowest bit. The rules are bitwise
arithmetic, so the same functions run in compiled code and on NumPy arrays of positions.
"""

import re
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from tameshi.core.declaration import Declaration
from tameshi.core.errors import InputError
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.record_tables import create_table

MAX_CELLS = 64
MARKS = "XO"
_MARK_VARIANTS = str.maketrans("x×ＸｘoＯｏ○〇-_・ 　", "XXXXOOOOO.....")


class Positions(NamedTuple):
    """Arrays of bitboards: `mine` for the side to move, and `theirs` for its opponent."""

    mine: Any
    theirs: Any

    @classmethod
    def empty(cls, count: int) -> Positions:
        return cls(*np.zeros((2, count), uint64))

    def take(self, indices: Any) -> Positions:
        return Positions(self.mine[indices], self.theirs[indices])

    def apply_moves(self, cells: Any) -> Positions:
        return Positions(self.theirs, self.mine | uint64(1) << np.asarray(cells, uint64))

    @property
    def plies(self) -> Any:
        return np.bitwise_count(self.mine | self.theirs)


class BoardGame(Declaration):
    """The base class of games in which two sides alternately place a stone on a cell.

    A subclass declares its parameters as fields, and defines `shape`, `constants`, `moves` and
    `has_won`. The last two are compiled, and are also called with NumPy arrays, so they must not
    branch on their bitboards.
    """

    @staticmethod
    def moves(rules: Record, mine: Any, theirs: Any) -> Any:
        """Return the legal moves. The game is drawn when there are none.

        Parameters
        ----------
        rules : Record
            The values from `constants`, as attributes.
        mine, theirs : uint64 or ndarray
            The bitboards of the side to move and of its opponent. Cell 0 is the lowest bit.

        Returns
        -------
        uint64 or ndarray
            The bitboard of the cells where the side to move may play.
        """
        raise NotImplementedError

    @staticmethod
    def has_won(rules: Record, stones: Any) -> Any:
        """Test whether a side has won.

        Parameters
        ----------
        rules : Record
            The values from `constants`, as attributes.
        stones : uint64 or ndarray
            That side's bitboard.

        Returns
        -------
        bool or ndarray
        """
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, int]:
        """The row count and the column count."""
        raise NotImplementedError

    def constants(self) -> dict[str, int]:
        """Return the unsigned 64-bit values that `moves` and `has_won` read from `rules`."""
        raise NotImplementedError

    def list_symmetries(self) -> list[Any]:
        """Return the permutations of the cells that leave the game unchanged."""
        return [np.arange(self.cell_count)]

    @property
    def cell_count(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def rules(self) -> Record:
        values = {name: np.array([value], uint64) for name, value in self.constants().items()}
        return create_table(1, **values).view(np.recarray)

    def is_lost(self, positions: Positions) -> Any:
        return self.has_won(self.rules[0], positions.theirs)

    def get_move_bitboards(self, positions: Positions) -> Any:
        """Return each position's legal moves, which are 0 in a terminal position."""
        return self.moves(self.rules[0], *positions) * ~self.is_lost(positions)

    def get_legal_mask(self, positions: Positions) -> Any:
        """Return whether each move is legal, shaped [position, cell]."""
        return self._unpack_bitboards(self.get_move_bitboards(positions))

    def get_marks(self, positions: Positions) -> Any:
        """Return "X" (first side), "O" (second side) or "." (empty), shaped [position, cell]."""
        mine, theirs = map(self._unpack_bitboards, positions)
        side = positions.plies[:, None] % 2
        return np.array([*MARKS, "."])[np.where(mine, side, np.where(theirs, 1 - side, 2))]

    def format_positions(self, positions: Positions) -> list[str]:
        """Return each position as rows such as "X.O/.X./..."."""
        boards = self.get_marks(positions).reshape(-1, *self.shape)
        return ["/".join(map("".join, board_rows)) for board_rows in boards]

    def parse_position(self, text: str | None) -> Positions:
        """Parse a nonterminal position such as "X.O/.X./...". None is the empty board."""
        marks = re.sub(r"[/|,\n]", "", str(text or "." * self.cell_count).translate(_MARK_VARIANTS))
        if len(marks) != self.cell_count or set(marks) - set("XO."):
            (example,) = self.format_positions(Positions.empty(1).apply_moves(0))
            raise InputError(
                f"should give all {self.cell_count} cells, as in {example} (got {text!r})",
                "position",
            )
        if (side := marks.count("X") - marks.count("O")) not in (0, 1):
            raise InputError(
                "should have as many X as O, or one more, since X moves first", "position"
            )
        stones = [
            sum(1 << cell for cell, each in enumerate(marks) if each == mark) for mark in MARKS
        ]
        position = Positions(*np.array([[stones[side]], [stones[1 - side]]], uint64))
        if (
            not self.get_legal_mask(position).any()
            or self.has_won(self.rules[0], position.mine).any()
        ):
            raise InputError(f"is terminal, so it has no legal move (got {text!r})", "position")
        return position

    def _unpack_bitboards(self, bitboards: Any) -> Any:
        return (bitboards[:, None] >> np.arange(self.cell_count, dtype=uint64)) & uint64(1) != 0
