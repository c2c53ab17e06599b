"""Sum several quantities over the lanes of a block, at every recorded step.

A row of a table holds, for each quantity whose variance is needed, the first run's value, and the
sums of deviations from that and of their squares. The simple sums come last.
"""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from tameshi.engine.jit.lanes import load_vector

Floats = NDArray[np.float64]


def allocate_sums(shape: tuple[int, ...], moment_count: int, sum_count: int) -> Floats:
    """Return a table for `moment_count` quantities with a variance and `sum_count` without."""
    return np.zeros((*shape, 3 * moment_count + sum_count))


def read_sums(table: Floats, moment_count: int, run_count: int) -> list[Floats]:
    """Return the moments of each quantity with a variance, and then the sums of the others."""
    columns = np.moveaxis(table, -1, 0).copy()  # so that this and every merge is contiguous
    for k in range(moment_count):
        origin, deviations, squares = columns[k : 3 * moment_count : moment_count]
        offset = deviations / run_count
        origin += offset
        squares -= np.multiply(deviations, offset, out=offset)
    return [
        *(columns[k :: 2 * moment_count][:2] for k in range(moment_count)),
        *columns[3 * moment_count :],
    ]


@intrinsic
def add_lanes(
    _typing: Any, table: Any, row: Any, moment_fields: Any, sum_fields: Any, block: Any
) -> Any:
    """Add two tuples of fields to a row. `block` is (runs added so far, lanes that hold a run).

    Padding lanes must repeat the first run of all, so that their deviations are 0.
    """
    width = (*moment_fields, *sum_fields)[0].nitems

    def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        def load_fields(field_types: Any, packed: Any) -> list[Any]:
            arrays = zip(field_types, cgutils.unpack_tuple(builder, packed), strict=True)
            return [
                load_vector(context, builder, field_type, value) for field_type, value in arrays
            ]

        previous_count, count = cgutils.unpack_tuple(builder, values[4])
        cells = context.make_array(table)(context, builder, values[0]).data
        first = builder.mul(values[1], values[1].type(3 * len(moment_fields) + len(sum_fields)))
        origins = builder.gep(cells, [first])
        sums = builder.gep(origins, [cgutils.intp_t(len(moment_fields))])
        moment_vectors, others = (
            load_fields(moment_fields, values[2]),
            load_fields(sum_fields, values[3]),
        )
        with builder.if_then(cgutils.is_null(builder, previous_count)):
            for index, field in enumerate(moment_vectors):
                builder.store(
                    _extract_lane(builder, field, 0), cgutils.gep(builder, origins, index)
                )
        terms = []
        for index, field in enumerate(moment_vectors):
            origin = builder.load(cgutils.gep(builder, origins, index))
            terms.append(builder.fsub(field, _pack_vector(builder, [origin] * width)))
        terms += [builder.fmul(x, x, flags=["contract"]) for x in terms]
        totals = _sum_vectors(builder, terms + _mask_padding(builder, others, count))
        pointer = builder.bitcast(sums, totals.type.as_pointer())
        builder.store(builder.fadd(builder.load(pointer, align=8), totals), pointer, align=8)

    return types.none(
        table, types.intp, moment_fields, sum_fields, types.UniTuple(types.intp, 2)
    ), generate_code


def _mask_padding(builder: Any, vectors: list[Any], count: Any) -> list[Any]:
    """Zero the lanes from `count` on. Most blocks are full, and a branch skips the work."""
    width, cells = vectors[0].type.count, [cgutils.alloca_once_value(builder, x) for x in vectors]
    with builder.if_then(builder.icmp_signed("<", count, count.type(width)), likely=False):
        indices = ir.VectorType(count.type, width)([count.type(lane) for lane in range(width)])
        is_used = builder.icmp_signed("<", indices, _pack_vector(builder, [count] * width))
        for vector, cell in zip(vectors, cells, strict=True):
            builder.store(builder.select(is_used, vector, vector.type(None)), cell)
    return [builder.load(cell) for cell in cells]


def _sum_vectors(builder: Any, vectors: list[Any]) -> Any:
    """Return a vector of the vectors' sums, each by pairwise addition of halves."""

    def add(x: Any, y: Any) -> Any:
        return builder.fadd(x, y, flags=["contract"])

    while (half := vectors[0].type.count // 2) > 1:
        low, high = range(half), range(half, 2 * half)
        vectors = [
            add(_select_lanes(builder, x, low), _select_lanes(builder, x, high)) for x in vectors
        ]
    indices = range(vectors[0].type.count)
    return reduce(
        add,
        [_pack_vector(builder, [_extract_lane(builder, x, k) for x in vectors]) for k in indices],
    )


def _select_lanes(builder: Any, vector: Any, lanes: range) -> Any:
    indices = ir.VectorType(cgutils.int32_t, len(lanes))([cgutils.int32_t(k) for k in lanes])
    return builder.shuffle_vector(vector, vector, indices)


def _extract_lane(builder: Any, vector: Any, lane: int) -> Any:
    return builder.extract_element(vector, cgutils.int32_t(lane))


def _pack_vector(builder: Any, values: list[Any]) -> Any:
    vector = ir.VectorType(values[0].type, len(values))(None)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, cgutils.int32_t(lane))
    return vector
