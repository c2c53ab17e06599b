"""Parse board games and players from Python objects, kind names or tables."""

from collections.abc import Mapping
from typing import Any

from tameshi.bandits.catalogue import POLICIES
from tameshi.board_games.bandit_player import BanditPlayer, PrimitiveMonteCarloPlayer
from tameshi.board_games.game import BoardGame
from tameshi.board_games.player import Perfect, Player, RandomPlayer
from tameshi.board_games.self_play import SelfPlay
from tameshi.board_games.tic_tac_toe import TicTacToe
from tameshi.board_games.uct import UCT
from tameshi.core.declaration import Declaration, normalize_keys, normalize_name, parse_declaration
from tameshi.core.errors import InputError, prefix_errors
from tameshi.experiments.description.bandit import as_policy

BOARD_GAMES = {TicTacToe.kind: TicTacToe}
PLAYERS: dict[str, type[Player]] = {
    each.kind: each for each in (RandomPlayer, Perfect, PrimitiveMonteCarloPlayer, UCT, SelfPlay)
}


def parse_board_game(spec: Any) -> BoardGame:
    if isinstance(spec, BoardGame):
        return spec
    with prefix_errors("game"):
        return TicTacToe() if spec is None else parse_declaration(spec, BOARD_GAMES)


def parse_player(spec: Any, field: str) -> Player:
    """A bandit policy, given as an object or by its kind, becomes a `BanditPlayer`."""
    with prefix_errors(field):
        player = _create_player(spec)
        if player.get_swept_parameters() or (
            isinstance(player, BanditPlayer) and player.policy.get_swept_parameters()
        ):
            raise InputError("should be one setting, and not a list of values")
        return player


def _create_player(spec: Any) -> Player:
    if isinstance(spec, type) and issubclass(spec, Declaration):
        spec = spec()
    if isinstance(spec, BanditPlayer):
        return spec.model_copy(update={"policy": as_policy(spec.policy)})
    if isinstance(spec, Player):
        return spec
    if isinstance(spec, Declaration) and spec.kind in PLAYERS:  # such as tm.Random()
        spec = {"kind": spec.kind} | {name: getattr(spec, name) for name in spec.model_fields_set}
    if not isinstance(spec, str | Mapping):
        return BanditPlayer(policy=as_policy(spec))
    options = normalize_keys({"kind": spec} if isinstance(spec, str) else spec)
    is_policy = normalize_name(str(options.get("kind"))) in map(
        normalize_name, POLICIES.keys() - PLAYERS.keys()
    )
    player_options = (
        {"playouts": options.pop("playouts")} if is_policy and "playouts" in options else {}
    )
    kinds: dict[str, Any] = POLICIES | PLAYERS
    instance = parse_declaration(options, kinds)
    return BanditPlayer(policy=instance, **player_options) if is_policy else instance
