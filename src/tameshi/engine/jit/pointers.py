"""Access an array whose size is unknown at compile time, through an address stored in a record.

Whoever stores the address must keep the array alive. No index is checked.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _get_item_pointer(context: Any, builder: Any, values: Any, dtype: Any) -> Any:
    start = builder.inttoptr(values[0], context.get_value_type(dtype).as_pointer())
    return builder.gep(start, [values[1]], inbounds=True)


@intrinsic
def load_item(_typing: Any, address: Any, index: Any, dtype: Any) -> Any:
    """`array.flat[index]`, for an array of this dtype."""

    def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_get_item_pointer(context, builder, values, dtype.instance_type))

    return dtype.instance_type(types.intp, types.intp, dtype), generate_code


@intrinsic
def get_record(_typing: Any, address: Any, index: Any, template: Any) -> Any:
    """`array[index]`, for an array of records of the same type as `template`."""

    def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        start = builder.inttoptr(values[0], context.get_value_type(template))
        return builder.gep(start, [values[1]], inbounds=True)

    return template(types.intp, types.intp, template), generate_code


@intrinsic
def store_item(_typing: Any, address: Any, index: Any, value: Any) -> Any:
    """`array.flat[index] = value`, for an array of doubles."""

    def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(values[2], _get_item_pointer(context, builder, values, types.float64))

    return types.none(types.intp, types.intp, types.float64), generate_code
