"""How compiled code enumerates the actions that are legal in a state.

Compiled code calls `Actions`. Linking a kernel with `MaskedActions` substitutes that class, so the
kernel for tabular models contains no test for masks.
"""

from tameshi.mdp.learner import AgentState


class Actions:
    """Every pair of a state is legal."""

    @staticmethod
    def is_masked(agent: AgentState, state: int) -> bool:
        return False

    @staticmethod
    def get_count(agent: AgentState, state: int) -> int:
        return int(agent.states[state].count)

    @staticmethod
    def get_first_row(agent: AgentState, state: int) -> int:
        """The first of the `get_count` consecutive rows of `agent.pairs` that are legal."""
        return int(agent.states[state].first)

    @staticmethod
    def get_pair(agent: AgentState, row: int) -> int:
        return row

    @staticmethod
    def was_ever_legal(agent: AgentState, pair: int) -> bool:
        return True


class MaskedActions(Actions):
    """Reads the rows and fields that `masks.MaskTable` adds."""

    @staticmethod
    def is_masked(agent: AgentState, state: int) -> bool:
        return bool(agent.states[state].legal_first != agent.states[state].first)

    @staticmethod
    def get_count(agent: AgentState, state: int) -> int:
        return int(agent.states[state].legal_count)

    @staticmethod
    def get_first_row(agent: AgentState, state: int) -> int:
        return int(agent.states[state].legal_first)

    @staticmethod
    def get_pair(agent: AgentState, row: int) -> int:
        return int(agent.pairs[row].pair)

    @staticmethod
    def was_ever_legal(agent: AgentState, pair: int) -> bool:
        return bool(agent.pairs[pair].was_legal)
