"""Structure-of-arrays state: a block of runs shares one record, and each run is a SIMD lane of it.

A field is an array with one entry per lane, or a single value that all lanes share. `at(block, 3)`
shows lane 3 as if it were an ordinary object, so a formula says `arm.pulls` while memory is laid
out for the processor's vector instructions.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)
from numpy.typing import DTypeLike, NDArray

from tameshi.engine.jit.namespaces import find_aliases, resolve_field

type Record = Any
"""A NumPy record, or one lane of it. Its fields are known only once a kernel is linked."""

CACHE_LINE = 64
LANE_RANGE = types.range_state32_type  # most ranges count in 64 bits, so this marks a lane loop
_ZERO = cgutils.intp_t(0)


def create_layout(
    width: int,
    per_lane: Mapping[str, DTypeLike],
    shared: Mapping[str, DTypeLike] | None = None,
    synonyms: Mapping[str, str] | None = None,
) -> np.dtype[np.void]:
    """Return the dtype for `width` lanes: the `per_lane` fields, followed by the `shared` ones.

    Each of `synonyms` is a second name for a field, at the same offset.
    """
    fields = [(name, dtype, (width,)) for name, dtype in per_lane.items()]
    packed: Any = np.dtype([*fields, *(shared or {}).items()], align=True)
    line_count = -(-packed.itemsize // CACHE_LINE) | 1  # an odd stride uses all cache sets
    names = {name: name for name in packed.names} | dict(synonyms or {})
    names |= find_aliases(packed.names, reserved=names)
    return np.dtype(
        {
            "names": list(names),
            "formats": [packed[name] for name in names.values()],
            "offsets": [packed.fields[name][1] for name in names.values()],
            "itemsize": line_count * CACHE_LINE,
        }
    )


def allocate_records(shape: tuple[int, ...], record: np.dtype[np.void]) -> NDArray[np.void]:
    """Return zeroed records that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * record.itemsize
    buffer = np.zeros(size + CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE
    return buffer[start : start + size].view(record).reshape(shape)


class Lane(types.Type):
    """Numba's type for one lane of a record."""

    def __init__(self, record: types.Record) -> None:
        self.record = record
        super().__init__(f"Lane({record})")

    @property
    def mangling_args(self) -> tuple[str, tuple[types.Record]]:
        return "Lane", (self.record,)

    def typeof(self, name: str) -> types.Type:
        field = self.record.typeof(name)
        if isinstance(field, types.Record):
            return Lane(field)
        return field.dtype if isinstance(field, types.NestedArray) else field


@intrinsic
def at(_typing: Any, record: Any, lane: Any) -> Any:
    """One lane of a record. Reading and assigning its fields reads and writes the record.

    Given a lane, this is another lane of the same record.
    """
    is_lane = isinstance(record, Lane)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.extract_value(values[0], 0) if is_lane else values[0]
        return cgutils.make_anonymous_struct(builder, [address, values[1]])

    return (record if is_lane else Lane(record))(record, types.intp), generate_code


def get_lane_count(block: types.Record) -> int:
    return int(block.members[0][1].nitems)


@intrinsic
def lanes(_typing: Any, block: Any) -> Any:
    """The range of lane numbers of a record. A loop over it is vectorised."""
    bounds = [cgutils.int32_t(n) for n in (0, get_lane_count(block), 1)]
    return LANE_RANGE(block), lambda _c, builder, *_: cgutils.make_anonymous_struct(builder, bounds)


@intrinsic
def reduce_max(_typing: Any, field: Any) -> Any:
    """The maximum of a field's lanes, none of which may be NaN."""

    def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        vector = load_vector(context, builder, field, values[0])
        llvm_type = ir.FunctionType(vector.type.element, [vector.type])
        name = f"llvm.vector.reduce.fmax.v{field.nitems}f{field.dtype.bitwidth}"
        reduce = cgutils.get_or_insert_function(builder.module, llvm_type, name)
        return builder.call(reduce, [vector], fastmath=["nnan"])

    return field.dtype(field), generate_code


def load_vector(context: Any, builder: Any, field: Any, value: Any) -> Any:
    """For an intrinsic: load all lanes of a field."""
    start = context.make_array(field)(context, builder, value).data
    llvm_type = ir.VectorType(context.get_data_type(field.dtype), field.nitems)
    return builder.load(builder.bitcast(start, llvm_type.as_pointer()), align=4)


@register_model(Lane)
class _LaneModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lane: Lane) -> None:
        address = manager[lane.record].get_value_type()
        super().__init__(manager, lane, ir.LiteralStructType([address, cgutils.intp_t]))


@infer_getattr
class _LaneFields(AttributeTemplate):
    key = Lane

    def generic_resolve(self, lane: Lane, name: str) -> types.Type | None:
        name = resolve_field(lane.record.fields, name)
        return lane.typeof(name) if name in lane.record.fields else None


def _get_field_pointer(context: Any, builder: Any, lane: Lane, value: Any, name: str) -> Any:
    record, index = cgutils.unpack_tuple(builder, value, 2)
    field = lane.record.typeof(name)
    has_lanes = isinstance(field, types.NestedArray)
    item = context.get_data_type(field.dtype if has_lanes else field)
    start = cgutils.get_record_member(builder, record, lane.record.offset(name), item)
    return builder.gep(start, [index], inbounds=True) if has_lanes else start


def _mark_no_alias(access: Any, lane: Lane, name: str) -> Any:
    """Tell LLVM that different fields never alias, which it needs in order to vectorise."""
    module = access.module
    location = f"{lane.record.offset(name)} of {lane}"
    field = module.add_metadata([location, module.add_metadata(["lanes"]), _ZERO])
    access.set_metadata("tbaa", module.add_metadata([field, field, _ZERO]))
    return access


@lower_getattr_generic(Lane)
def _lower_getattr(context: Any, builder: Any, lane: Lane, value: Any, name: str) -> Any:
    name = resolve_field(lane.record.fields, name)
    address = _get_field_pointer(context, builder, lane, value, name)
    if isinstance(lane.typeof(name), Lane):
        return cgutils.make_anonymous_struct(builder, [address, builder.extract_value(value, 1)])
    stored = _mark_no_alias(builder.load(address), lane, name)
    return context.data_model_manager[lane.typeof(name)].from_data(builder, stored)


@lower_setattr_generic(Lane)
def _lower_setattr(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    lane, value_type = signature.args
    name = resolve_field(lane.record.fields, name)
    value = context.cast(builder, values[1], value_type, lane.typeof(name))
    stored = context.data_model_manager[lane.typeof(name)].as_data(builder, value)
    _mark_no_alias(
        builder.store(stored, _get_field_pointer(context, builder, lane, values[0], name)),
        lane,
        name,
    )


def _list_fields(record: types.Record) -> list[str]:
    """One name for each field: its qualified name, if it has one."""
    names = sorted(record.fields, key=lambda name: "." in name)
    return list({record.offset(name): name for name in names}.values())


@intrinsic(prefer_literal=True)
def copy_fields(_typing: Any, source: Lane, target: Lane, condition: Any, excluded: Any) -> Any:
    """If `condition`, copy the fields that both lanes have, but for the names in `excluded`."""
    names = [name for name in _list_fields(target.record) if name in _list_fields(source.record)]

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for name in names:
            if name not in excluded.literal_value.split():
                new = _get_field_pointer(context, builder, source, values[0], name)
                old = _get_field_pointer(context, builder, target, values[1], name)
                if isinstance(condition, types.Literal):  # a scalar copy, and integers move faster
                    word = ir.IntType(8 * context.get_abi_sizeof(new.type.pointee)).as_pointer()
                    new, old = builder.bitcast(new, word), builder.bitcast(old, word)
                value = builder.select(
                    values[2],
                    _mark_no_alias(builder.load(new), source, name),
                    _mark_no_alias(builder.load(old), target, name),
                )
                _mark_no_alias(builder.store(value, old), target, name)

    return types.none(source, target, types.boolean, excluded), generate_code
