"""The commands for board games. Imports are late, for a fast `--help`."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from tameshi.cli.app import Language, OutputOptions, Plugins, Scheduler, Workers, app
from tameshi.core.errors import InputError


@Parameter(name="*", group=Group("Game", sort_key=1))
@dataclass(kw_only=True)
class BoardOptions:
    """
    Parameters
    ----------
    board
        The numbers of rows and columns, as 3x4; 3x3 by default.
    line
        The length of a winning line; 3 by default.
    """

    board: str = "3x3"
    line: int = 3

    def create_game(self) -> Any:
        from tameshi.board_games.tic_tac_toe import TicTacToe

        sides = self.board.lower().replace("×", "x").split("x")
        if len(sides) != 2 or not all(side.strip().isdecimal() and len(side) < 9 for side in sides):
            raise InputError(f"should look like 3x4 (got {self.board!r})", "--board")
        return TicTacToe(rows=int(sides[0]), columns=int(sides[1]), line=self.line)


@app.command(sort_key=10)
def match(
    *,
    first: str,
    second: str,
    games: int = 1000,
    seed: int = 0,
    confidence: float = 0.95,
    board: BoardOptions | None = None,
    destination: OutputOptions | None = None,
    plugin: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Play many games of tic-tac-toe between two players.

    For example: `tameshi match --first uct:playouts=1000 --second perfect`

    Parameters
    ----------
    first
        The first player: random, perfect, primitive-monte-carlo, uct, q-learning, or any bandit
        policy, as ucb1:playouts=500.
    second
        The second player.
    games
        The number of games; 1,000 by default.
    seed
        The random seed; 0 by default.
    confidence
        The confidence level of the intervals; 0.95 by default.
    """
    from tameshi.board_games.match import Match, match
    from tameshi.cli.analysis_output import get_runner_arguments, run_analysis
    from tameshi.cli.options import parse_kind

    players = parse_kind(first, "--first"), parse_kind(second, "--second")
    arguments = get_runner_arguments(workers, scheduler, destination)
    arguments |= {"games": games, "seed": seed, "confidence": confidence}
    run_analysis(
        Match,
        lambda: match(*players, game=(board or BoardOptions()).create_game(), **arguments),
        destination,
        plugin,
    )


@app.command(sort_key=11)
def accuracy(
    *,
    player: Annotated[list[str] | None, Parameter(json_list=False)] = None,
    playouts: str | None = None,
    positions: int = 5000,
    runs: int = 1,
    seed: int = 0,
    board: BoardOptions | None = None,
    destination: OutputOptions | None = None,
    plugin: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure how often players pick a best move, for each number of playouts.

    Parameters
    ----------
    player
        A player, as for match. May be repeated. By default primitive-monte-carlo, ucb1 and uct.
    playouts
        The numbers of playouts, as 10,100,1000; by default seven from 3 to 3000.
    positions
        The maximum number of positions; a game with more is sampled; 5,000 by default.
    runs
        The number of moves made in each position; 1 by default.
    seed
        The random seed; 0 by default.
    """
    from tameshi.board_games.accuracy import DEFAULT_BUDGETS, DEFAULT_PLAYERS, Accuracy, accuracy
    from tameshi.cli.analysis_output import get_runner_arguments, run_analysis
    from tameshi.cli.options import parse_kind, parse_values

    players = [parse_kind(text, "--player") for text in player or DEFAULT_PLAYERS]
    arguments = get_runner_arguments(workers, scheduler, destination)
    arguments |= {"positions": positions, "runs": runs, "seed": seed}
    arguments["playouts"] = DEFAULT_BUDGETS if playouts is None else parse_values(playouts)
    run_analysis(
        Accuracy,
        lambda: accuracy(players, game=(board or BoardOptions()).create_game(), **arguments),
        destination,
        plugin,
    )


@app.command(sort_key=12)
def think(
    position: str | None = None,
    /,
    *,
    player: str = "uct",
    seed: int = 0,
    board: BoardOptions | None = None,
    destination: OutputOptions | None = None,
    plugin: Plugins = None,
) -> None:
    """Show a player's evaluation of each move, beside the exact value.

    For example: `tameshi think X../.O./..X --player primitive-monte-carlo`

    Parameters
    ----------
    position
        The board's rows, of X, O and dots; the empty board by default.
    player
        As for match; uct by default.
    seed
        The random seed; 0 by default.
    """
    from tameshi.board_games.move_evaluation import MoveAnalysis, think
    from tameshi.cli.analysis_output import run_analysis
    from tameshi.cli.options import parse_kind

    description = parse_kind(player, "--player")
    run_analysis(
        MoveAnalysis,
        lambda: think(
            description, position, game=(board or BoardOptions()).create_game(), seed=seed
        ),
        destination,
        plugin,
    )


@app.command(sort_key=13)
def play(
    *,
    player: Annotated[str, Parameter(alias="--against")] = "uct",
    second: bool = False,
    explain: bool = False,
    seed: int | None = None,
    board: BoardOptions | None = None,
    lang: Language = "en",
    plugin: Plugins = None,
) -> None:
    """Play tic-tac-toe yourself.

    Parameters
    ----------
    player
        Your opponent, as for match; uct by default.
    second
        Let the opponent move first.
    explain
        Show the opponent's evaluations at every move.
    seed
        The opponent's random seed; drawn at random by default.
    """
    import secrets

    from tameshi.board_games.move_evaluation import MoveAnalysis
    from tameshi.board_games.prepared_player import PreparedPlayer, SeedOptions
    from tameshi.board_games.specification import parse_player
    from tameshi.cli import interactive_game, options
    from tameshi.cli.plugins import load_plugins
    from tameshi.engine.execution.progress import track_progress

    load_plugins(plugin or [])
    game = (board or BoardOptions()).create_game()
    seed = SeedOptions(seed=secrets.randbits(53) if seed is None else seed).seed
    with track_progress(0, ""):
        description = options.parse_kind(player, "--player")
        prepared = PreparedPlayer(parse_player(description, "player"), game, seed, "player")
        MoveAnalysis(
            prepared, game.parse_position(None)
        )  # compiles, and raises any error, before the game
    interactive_game.play_interactive_game(prepared, int(second), explain, lang)
