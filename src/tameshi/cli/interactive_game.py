"""`tameshi play`: one interactive game in the terminal."""

import unicodedata

import numpy as np

from tameshi.board_games.game import MARKS, Positions
from tameshi.board_games.move_evaluation import MoveAnalysis
from tameshi.board_games.prepared_player import PreparedPlayer
from tameshi.board_games.tables import create_board
from tameshi.cli import terminal
from tameshi.cli.output import print_analysis
from tameshi.cli.terminal import create_console
from tameshi.core.translation import get_translator


def play_interactive_game(
    opponent: PreparedPlayer, human_side: int, always_explain: bool, lang: str
) -> None:
    """`human_side` is 0 if the user moves first, and 1 otherwise."""
    translate = get_translator(lang)
    game, console, position, analysis = opponent.game, create_console(), Positions.empty(1), None
    console.print(
        translate(
            "You are {mark}. Type a cell's number, ? for its last evaluation, or q to quit.",
            mark=MARKS[human_side],
        )
    )
    while legal_moves := (np.flatnonzero(game.get_legal_mask(position)[0]) + 1).tolist():
        if position.plies[0] % 2 == human_side:
            terminal.print_section("", [create_board(game.get_marks(position)[0], game.shape)])
            if (move := _read_move(legal_moves, analysis, lang)) is None:
                console.print(translate("The game is left unfinished."))
                return
        else:
            analysis = MoveAnalysis(opponent, position)
            move = analysis.move
            if always_explain:
                print_analysis(analysis, lang)
            console.print(
                translate("{player} plays {move}.", player=opponent.player.name, move=move)
            )
        position = position.apply_moves(move - 1)
    terminal.print_section("", [create_board(game.get_marks(position)[0], game.shape)])
    if not game.is_lost(position)[0]:
        outcome = translate("It is a draw.")
    elif position.plies[0] % 2 == human_side:
        outcome = translate("You lose.")
    else:
        outcome = translate("You win.")
    console.print(outcome, style="bold")


def _read_move(legal_moves: list[int], analysis: MoveAnalysis | None, lang: str) -> int | None:
    """Return a legal move, or None if the user quits."""
    translate = get_translator(lang)
    while True:
        try:
            text = unicodedata.normalize("NFKC", input(translate("Your move: "))).strip().lower()
        except EOFError:
            print()
            return None
        if text in ("q", "quit", "exit"):
            return None
        if text in map(str, legal_moves):
            return int(text)
        if text != "?":
            choices = translate(", ").join(map(str, legal_moves))
            create_console().print(
                translate(
                    "{text!r} is not a free cell; choose from {legal_moves}.",
                    text=text[:20],
                    legal_moves=choices,
                )
            )
        elif analysis:
            print_analysis(analysis, lang)
        else:
            create_console().print(translate("It has not moved yet."))
