"""The form that describes an experiment. It stores the raw text of each field, valid or not."""

import inspect
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from tameshi.bandits.catalogue import POLICIES, PROBLEMS
from tameshi.core.declaration import FrozenModel
from tameshi.core.errors import InputError
from tameshi.core.translation import get_translator
from tameshi.experiments import examples
from tameshi.experiments.description import Experiment, read_experiment_file
from tameshi.experiments.description.bandit import BanditExperiment
from tameshi.experiments.description.learning import LearningExperiment
from tameshi.explorer.widgets import Widget, format_value, get_widgets
from tameshi.mdp.catalogue import LEARNERS, MDPS

_FIELD_NAME = re.compile(r"(?:(problem|policy|learner)(?:\[(\d+)\])?\.)?(\w+)")
_COMMON_KEYS = {
    "means",
    "arms",
    "names",
    "steps",
    "episodes",
    "runs",
    "epsilon",
    "step_size",
    "discount",
    "a",
    "b",
}
_INITIAL_VALUES: dict[str, dict[str, Any]] = {  # for the kinds that have required parameters
    "bernoulli": {"means": [0.3, 0.5, 0.7]},
    "gaussian": {"means": [0, 0.5, 1]},
    "uniform": {"low": [0, 0.2], "high": [1, 0.9]},
    "beta": {"a": [2, 3], "b": [3, 2]},
    "exponential": {"means": [1, 1.5]},
    "poisson": {"means": [2, 3]},
    "cards": {"boxes": ["1-10", "4-8"]},
    "discrete": {"values": [[0, 10], [4, 5]]},
    "resampled": {"data": [[0, 0, 9], [2, 3, 3]]},
    "mixed": {"arms": [{"kind": "bernoulli", "means": 0.5}, {"kind": "beta", "a": 3, "b": 2}]},
    "reward-table": {"rewards": [[1, 0], [0, 1], [0, 1]], "repeat": True},
    "fitted-rates": {"trials": [500, 500], "successes": [10, 15]},
    "fitted-means": {"trials": [50, 50], "means": [1, 1.2], "std": [1, 1]},
    "table": read_experiment_file(examples.get_path("robot"))["problem"],
    "grid-world": {"map": ["....", ".#.H", "S..G"]},
    "gymnasium": {"id": "FrozenLake-v1", "discount": 0.99},
    "fixed": {"arm": 0},
    "explore-then-commit": {"explore": 100},
}


@dataclass
class Section:
    """The fields of one declaration: the problem, a player, or the experiment itself."""

    name: str
    declared: Any
    texts: dict[str, str]

    @classmethod
    def from_values(cls, name: str, declared: type[FrozenModel], values: Mapping[str, Any]) -> Self:
        keys = get_widgets(declared).keys() & values.keys()
        return cls(name, declared, {key: format_value(key, values[key]) for key in keys})

    def list_fields(self, primary: bool) -> Iterator[tuple[str, Widget, str]]:
        """Yield the name, widget and text of the primary fields, or of the collapsed ones."""
        search_ranges = getattr(self.declared, "search_ranges", {})
        own_keys = inspect.get_annotations(self.declared)
        for key, widget in get_widgets(self.declared).items():
            has_slider = key in own_keys and widget.default not in ("", "0") and widget.ticks
            is_common = key in _COMMON_KEYS and (
                widget.default or key in ("means", "arms", "names")
            )
            is_filled = self.texts.get(key) and key not in ("title", "seed")
            is_primary = (
                is_filled or widget.is_required or key in search_ranges or has_slider or is_common
            )
            if bool(is_primary) == primary:
                yield f"{self.name}.{key}".lstrip("."), widget, self.texts.get(key, "")

    def parse_values(self) -> dict[str, Any]:
        widgets = get_widgets(self.declared)
        stripped = {key: text.strip() for key, text in self.texts.items() if key in widgets}
        return {key: widgets[key].parse_value(text) for key, text in stripped.items() if text}


class Form:
    def __init__(self, fields: Mapping[str, str]) -> None:
        """`fields` are keyed like `InputError.field`: steps, problem.means, policy[0].epsilon."""
        texts: dict[tuple[str, int], dict[str, str]] = {}
        for name, text in fields.items():
            if match := _FIELD_NAME.fullmatch(name):
                texts.setdefault((match[1] or "", int(match[2] or 0)), {})[match[3]] = text
        self.problem = _create_section("problem", texts.get(("problem", 0), {}), PROBLEMS | MDPS)
        self.general = Section("", self.experiment_class, texts.get(("", 0), {}))
        self.players = [
            _create_section("", player_texts, self.kinds)
            for (prefix, _), player_texts in sorted(texts.items())
            if prefix == self.experiment_class.algorithm_key
        ]
        self._renumber_players()

    @classmethod
    def from_example(cls, name: str, lang: str) -> Self:
        table = read_experiment_file(examples.get_path(name))
        form = cls({"problem.kind": table["problem"]["kind"]})
        form.problem = Section.from_values("problem", form.problem.declared, table["problem"])
        title = get_translator(lang)(table["title"])
        form.general = Section.from_values("", form.experiment_class, table | {"title": title})
        for player in table[form.experiment_class.algorithm_key]:
            values = {"kind": player} if isinstance(player, str) else player
            form.players.append(Section.from_values("", form.kinds[values["kind"]], values))
        form._renumber_players()
        return form

    @property
    def is_bandit(self) -> bool:
        return self.problem.declared.kind in PROBLEMS

    @property
    def experiment_class(self) -> type[Experiment]:
        return BanditExperiment if self.is_bandit else LearningExperiment

    @property
    def kinds(self) -> Mapping[str, Any]:
        return POLICIES if self.is_bandit else LEARNERS

    def to_table(self) -> dict[str, Any]:
        """Return the equivalent table of an experiment file."""
        problem, *players = (
            {"kind": each.declared.kind} | each.parse_values()
            for each in (self.problem, *self.players)
        )
        return self.general.parse_values() | {
            "problem": problem,
            self.experiment_class.algorithm_key: players,
        }

    def to_json(self) -> str:
        return json.dumps(self.to_table(), default=str)  # TOML also has dates

    def apply_action(self, action: str, name: str) -> None:
        """Add a player, or remove the section `name`, or reset it after its kind has changed."""
        if action == "add":
            self._add_player()
        elif action == "remove":
            self.players = [each for each in self.players if each.name != name]
        elif action == "reset":
            for each in (each for each in (self.problem, *self.players) if each.name == name):
                each.texts = _create_initial_section(each.declared).texts
            self.general.texts.pop("title", None)  # an example's title no longer applies
            is_blank = not self.general.texts.get(self.experiment_class.length_key)
            if name == "problem" and is_blank and not self.players:
                # The problem changed from a bandit to an MDP, or the reverse.
                self.general.texts = {self.experiment_class.length_key: "1000"}
                self._add_player()
        self._renumber_players()

    def _add_player(self) -> None:
        defaults = (
            ("epsilon-greedy", "ucb1", "thompson", "softmax", "auto")
            if self.is_bandit
            else ("q-learning", "sarsa")
        )
        present = {each.declared.kind for each in self.players}
        kind = next((kind for kind in defaults if kind not in present), defaults[0])
        self.players.append(_create_initial_section(self.kinds[kind]))

    def _renumber_players(self) -> None:
        for index, player in enumerate(self.players):
            player.name = f"{self.experiment_class.algorithm_key}[{index}]"


def _create_section(name: str, texts: dict[str, str], kinds: Mapping[str, Any]) -> Section:
    """Accept only the given `kinds`, so that no request can read a file through the `log` kind."""
    if texts.get("kind") not in kinds:
        raise InputError("is not a kind that the explorer knows; reload the page", "kind")
    return Section(name, kinds[texts["kind"]], texts)


def _create_initial_section(declared: Any) -> Section:
    return Section.from_values("", declared, _INITIAL_VALUES.get(declared.kind, {}))
