"""Graph algorithms on the transitions of an MDP. They ignore the rewards."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from tameshi.engine.jit.compiler import compile_kernel
from tameshi.mdp.exact.equations import BellmanEquations
from tameshi.mdp.model import BoolArray, FloatArray, IntArray

_MAX_ITERATIONS = 200


def find_reachable_states(equations: BellmanEquations, start: FloatArray) -> BoolArray:
    edges, state_count = equations.transitions.tocoo(), len(equations.states)
    graph = _create_graph(
        equations.pair_state[edges.row], edges.col, np.ones(edges.nnz), state_count
    )
    steps = csgraph.dijkstra(graph, indices=np.flatnonzero(start), min_only=True, unweighted=True)
    return np.asarray(np.isfinite(steps))


def find_proper_policy(equations: BellmanEquations) -> IntArray:
    """[state]: the first pair on a shortest path to termination, or -1 if there is no path.

    An edge's length is the inverse of its probability, so unlikely paths are avoided.
    """
    state_count, pair_count = len(equations.states), len(equations.pair_state)
    edges, terminating = equations.transitions.tocoo(), np.flatnonzero(equations.termination)
    sink = state_count + pair_count  # the nodes are the states, the pairs and this one
    probabilities = [edges.data, equations.termination[terminating], np.ones(pair_count)]
    reverse_graph = _create_graph(
        np.concatenate([edges.col, np.full(len(terminating), sink), np.arange(state_count, sink)]),
        np.concatenate([state_count + edges.row, state_count + terminating, equations.pair_state]),
        1 / np.concatenate(probabilities).clip(1e-9),
        sink + 1,
    )
    _, predecessors = csgraph.dijkstra(reverse_graph, indices=sink, return_predecessors=True)
    return np.asarray(predecessors[:state_count] - state_count, np.int64).clip(-1)


def find_non_terminating_pairs(equations: BellmanEquations, allowed: BoolArray) -> BoolArray:
    """[pair]: the `allowed` pairs from which an episode can continue forever within `allowed`."""
    kept: BoolArray = allowed & (equations.termination == 0)
    counts = np.bincount(equations.pair_state[kept], minlength=len(equations.states))
    if kept.any():
        matrix = equations.transitions.tocsc()
        incoming = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        compile_kernel(_prune_pairs)(
            *incoming, equations.pair_state, kept, counts, np.empty_like(counts)
        )
    return kept


def _prune_pairs(
    offsets: Any, incoming_pairs: Any, pair_state: Any, kept: Any, kept_counts: Any, stack: Any
) -> None:
    """Repeatedly remove the pairs that lead to a state with no remaining pair."""
    stack_size = 0
    for state in range(len(kept_counts)):
        if kept_counts[state] == 0:
            stack[stack_size], stack_size = state, stack_size + 1
    while stack_size:
        stack_size -= 1
        state = stack[stack_size]
        for pair in incoming_pairs[offsets[state] : offsets[state + 1]]:
            if kept[pair]:
                kept[pair] = False
                kept_counts[pair_state[pair]] -= 1
                if kept_counts[pair_state[pair]] == 0:
                    stack[stack_size], stack_size = pair_state[pair], stack_size + 1


def find_end_component_pairs(equations: BellmanEquations, allowed: BoolArray) -> BoolArray | None:
    """[pair]: the `allowed` pairs that can recur forever, or None at the iteration limit."""
    edges, state_count = equations.transitions.tocoo(), len(equations.states)
    pair, source, target = edges.row, equations.pair_state[edges.row], edges.col
    is_self_loop = np.bincount(pair[source != target], minlength=len(allowed)) == 0
    kept = allowed & ~is_self_loop
    for _ in range(_MAX_ITERATIONS):
        kept = find_non_terminating_pairs(equations, kept)
        active = kept[pair]
        graph = _create_graph(source[active], target[active], np.ones(active.sum()), state_count)
        _, component = csgraph.connected_components(graph, connection="strong")
        leaving = pair[active & (component[source] != component[target])]
        if not len(leaving):
            return np.asarray(kept | (allowed & is_self_loop & (equations.termination == 0)))
        kept[leaving] = False
    return None


def minimize_bandwidth(equations: BellmanEquations) -> tuple[IntArray, float]:
    """An order of the states with short edges, and the mean edge length in Cuthill-McKee order."""
    edges, state_count = equations.transitions.tocoo(), len(equations.states)
    # A hub, such as a state to which every failure returns, would hide the local structure.
    is_hub = np.bincount(edges.col, minlength=state_count) > 10 * state_count**0.5
    is_local = ~is_hub[edges.col]
    source, target = equations.pair_state[edges.row[is_local]], edges.col[is_local]
    graph = _create_graph(source, target, np.ones(len(source)), state_count)
    order = csgraph.reverse_cuthill_mckee(graph)
    rank = np.argsort(order)
    length, original_length = (
        float(abs(gaps).sum() / (len(source) or 1))
        for gaps in (rank[source] - rank[target], source - target)
    )
    # The original order has better cache locality, so it is kept unless it is much worse.
    return order if original_length > 2 * length else np.arange(state_count), length


def _create_graph(sources: Any, targets: Any, weights: FloatArray, node_count: int) -> Any:
    indices = sources.astype(np.int32), targets.astype(np.int32)
    return sparse.csr_array((weights, indices), shape=(node_count, node_count))
