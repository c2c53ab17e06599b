"""Tables of formatted text, which the terminal and HTML renderers share."""

from typing import TYPE_CHECKING

from tameshi.core.translation import Translate
from tameshi.measures.common import is_bandit
from tameshi.reporting.tables.bandit import tabulate_bandit_result
from tameshi.reporting.tables.learning import tabulate_learning_result
from tameshi.reporting.tables.table import DisplayElements

if TYPE_CHECKING:
    from tameshi.experiments.result import Result


def tabulate_result(result: Result, translate: Translate) -> DisplayElements:
    tabulate = tabulate_bandit_result if is_bandit(result.data) else tabulate_learning_result
    return tabulate(result, translate)
