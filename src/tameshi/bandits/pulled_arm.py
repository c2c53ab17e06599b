"""Each run works on a copy of the arm it pulls, since vector code needs contiguous data.

With few arms and masked instructions it is fastest to pass over all the arms, each run keeping the
one that it chose. The result is the same either way.
"""

from numpy import int32, uint32

from tameshi.engine.jit.lanes import Record, at, copy_fields, lanes
from tameshi.engine.jit.vectorization import HAS_MASKS, set_vector_width

MAX_MASKED_ARMS = 6 if HAS_MASKS else 0
_READ_ONLY_FIELDS = "true_mean std mean_total"  # a pull does not change these


@set_vector_width(8)
def gather_pulled_arm(runs: Record, arms: Record) -> None:
    if _uses_indexed_copy(runs, arms):
        _gather_by_index(runs, arms)
        return
    for lane in lanes(runs):
        copy_fields(at(arms[0], lane), at(runs, lane).pulled, True, "")
    for index in range(1, len(arms)):
        for lane in lanes(runs):
            run = at(runs, lane)
            copy_fields(at(arms[index], lane), run.pulled, run.choice == int32(index), "")


@set_vector_width(8)
def scatter_pulled_arm(runs: Record, arms: Record) -> None:
    if _uses_indexed_copy(runs, arms):
        _scatter_by_index(runs, arms)
        return
    for index in range(len(arms)):
        for lane in lanes(runs):
            run = at(runs, lane)
            copy_fields(
                run.pulled, at(arms[index], lane), run.choice == int32(index), _READ_ONLY_FIELDS
            )


def _uses_indexed_copy(runs: Record, arms: Record) -> bool:
    return len(arms) > MAX_MASKED_ARMS or len(runs.choice) == 1


@set_vector_width(1 if HAS_MASKS else 8)  # the gather instruction is slower than plain loads
def _gather_by_index(runs: Record, arms: Record) -> None:
    for lane in lanes(runs):
        run = at(runs, lane)
        copy_fields(at(arms[uint32(run.choice)], lane), run.pulled, True, "")


@set_vector_width(1)
def _scatter_by_index(runs: Record, arms: Record) -> None:
    for lane in lanes(runs):
        run = at(runs, lane)
        copy_fields(run.pulled, at(arms[uint32(run.choice)], lane), True, _READ_ONLY_FIELDS)
