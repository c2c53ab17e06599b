"""Tables of records for compiled code that processes one run at a time.

`get_rows(array)[3].value` is one load. Indexing the array itself would test for a negative index,
and would not tell LLVM that different fields never alias.
"""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from tameshi.engine.jit.lanes import Lane


def create_table(shape: int | tuple[int, ...], **fields: Any) -> Any:
    """Return zeroed records with these fields, each given as a type or an array of values."""
    dtypes = [(name, v.dtype if isinstance(v, np.ndarray) else v) for name, v in fields.items()]
    records = np.zeros(shape, np.dtype(dtypes, align=True))
    for name, values in fields.items():
        if isinstance(values, np.ndarray):
            records[name] = values
    return records


class Rows(types.Type):
    """Numba's type for a pointer to consecutive records."""

    def __init__(self, record: types.Record) -> None:
        self.record = record
        super().__init__(f"Rows({record})")

    @property
    def mangling_args(self) -> tuple[str, tuple[types.Record]]:
        return "Rows", (self.record,)


@register_model(Rows)
class _RowsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, rows_type: Rows) -> None:
        super().__init__(manager, rows_type, manager[rows_type.record].get_value_type())


@intrinsic
def get_rows(_typing: Any, array: Any, *row_index: Any) -> Any:
    """Point to a contiguous array of records, or to one row of a 2-D one. No index is checked."""

    def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        parts = context.make_array(array)(context, builder, values[0])
        if not row_index:
            return parts.data
        index, width = builder.extract_value(values[1], 0), builder.extract_value(parts.shape, 1)
        return builder.gep(parts.data, [builder.mul(index, width)], inbounds=True)

    return Rows(array.dtype)(
        array, types.StarArgTuple.from_types([types.intp] * len(row_index))
    ), generate_code


@type_callable(operator.getitem)
def _type_getitem(_context: Any) -> Any:
    return lambda rows_type, index: Lane(rows_type.record) if isinstance(rows_type, Rows) else None


@lower_builtin(operator.getitem, Rows, types.Integer)
def _lower_getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    address = builder.gep(values[0], [index], inbounds=True)
    return cgutils.make_anonymous_struct(builder, [address, cgutils.intp_t(0)])
