"""How a policy declares its state: as annotated fields of the nested classes `Arm` and `Run`."""

from annotationlib import Format, get_annotations
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np

from tameshi.core.errors import InputError
from tameshi.core.introspection import is_built_in

Lifetime = Literal["run", "step", "pull", "choice"]
Target = Literal["arm", "run"]


class StateField(NamedTuple):
    initial: float = 0
    lifetime: Lifetime = "run"
    dtype: Any = None  # None stands for the kernel's floating-point type
    key: str = ""  # in a saved agent
    name: str = ""
    target: Target = "run"
    record_name: str = ""  # a user's field is qualified, so it cannot collide with the kernel's
    has_initial: bool = False
    is_built_in: bool = False


def field(
    initial: float = 0, *, lifetime: Lifetime = "run", dtype: Any = None, key: str = ""
) -> Any:
    """Set the options of a field of a policy's `Arm` or `Run` class.

    Parameters
    ----------
    initial : float
        The value before the first pull. A plain default, as in `bound: float = 1`, sets it too.
    lifetime : {"run", "step", "pull", "choice"}
        With "run", the value persists. With "step", `on_step` sets it once for all runs. With
        "pull", `on_pull` sets it, and `on_reward` gets that pull's value even after a delay. With
        "choice", it is scratch space for one choice. "step" and "pull" are only for `Run`.
    dtype : numpy dtype, optional
        The storage type. By default, `int` has 64 bits and `float` has the kernel's precision.
    key : str, optional
        The field's name in a saved live agent, so that the field can be renamed.

    Returns
    -------
    Any
        A description of the field, to assign to it in the class body.
    """
    if lifetime not in get_args(Lifetime):
        raise InputError(f"should be one of {get_args(Lifetime)} (got {lifetime!r})", "lifetime")
    return StateField(initial, lifetime, dtype, key)


class _State:
    _target: ClassVar[Target]
    _fields: ClassVar[tuple[StateField, ...]] = ()

    def __init_subclass__(cls) -> None:
        if _State in cls.__bases__:  # its annotations are the kernel's fields
            return
        annotations = get_annotations(cls, format=Format.FORWARDREF)
        inherited = [each for base in cls.__bases__ for each in getattr(base, "_fields", ())]
        for name, value in vars(cls).items():
            is_value = isinstance(value, int | float | StateField) and not name.startswith("_")
            if is_value and name not in annotations:
                raise InputError("has no type; annotate it as float or int", name)
        cls._fields = (*inherited, *(_parse_field(cls, *item) for item in annotations.items()))


class ArmState(_State):
    """The base of a policy's nested class `Arm`, whose annotated fields exist for each arm and run.

    Fields are `float` or `int`, and start at 0 unless they have a default; see `field`.

    Attributes
    ----------
    pulls : float
        How often the arm was pulled, including pulls whose rewards are pending.
    seen : float
        How many of its rewards have arrived.
    total_reward, estimate : float
        The sum and the mean of those rewards.
    true_mean, std : float
        The true mean, and the standard deviation if the problem provides it.
    """

    _target = "arm"

    pulls: float
    seen: float
    total_reward: float
    estimate: float
    true_mean: float
    std: float


class RunState(_State):
    """The base of a policy's nested class `Run`, whose annotated fields exist once for each run.

    Fields are `float` or `int`, and start at 0 unless they have a default; see `field`.

    Attributes
    ----------
    step : int
        The number of pulls before this one.
    rng
        The run's random stream, for the functions of `tm.rng`.
    best_mean : float
        The highest true mean.
    """

    _target = "run"

    step: int
    rng: Any
    best_mean: float


def _parse_field(owner: type[_State], name: str, annotation: Any) -> StateField:
    options = vars(owner).get(name, 0)
    options = options if isinstance(options, StateField) else StateField(options)
    location = f"{owner.__qualname__.rpartition('<locals>.')[2]}.{name}"
    if options.dtype is None and annotation in (int, "int"):
        options = options._replace(dtype=np.int64)
    elif options.dtype is None and annotation not in (float, "float"):
        raise InputError(f"should be annotated as float or int (got {annotation!r})", location)
    if not isinstance(options.initial, int | float | np.number):
        raise InputError(f"should start at a number (got {options.initial!r})", location)
    if annotation in (int, "int") and options.initial % 1:
        raise InputError(f"is an int, so it cannot start at {options.initial!r}", location)
    if owner._target == "arm" and options.lifetime in ("step", "pull"):
        raise InputError(f"has the lifetime {options.lifetime!r}; declare it in Run", location)
    if options.lifetime == "pull" and options.dtype is not None:
        raise InputError("has the lifetime 'pull', so it should be a float", location)
    options = options._replace(has_initial=name in vars(owner), is_built_in=is_built_in(owner))
    return options._replace(name=name, key=options.key or name, target=owner._target)


@lru_cache(maxsize=256)
def collect_state_fields(policy: type) -> tuple[StateField, ...]:
    """Return the fields of a policy's class and of all its bases.

    A saved agent's checksum depends on their order: `Arm` from base to subclass, `Run` in reverse.
    """
    fields: dict[tuple[str, str], StateField] = {}
    ranks: dict[tuple[str, str], int] = {}
    for depth, owner in enumerate(reversed(policy.__mro__)):
        for each in _iterate_declared_fields(owner):
            inherited = fields.get((each.target, each.name))
            if is_built_in(owner) or each.is_built_in:
                each = each._replace(record_name=each.name)
            elif inherited and _is_redeclaration(each, inherited):
                each = inherited._replace(initial=each.initial) if each.has_initial else inherited
            else:
                each = each._replace(record_name=f"policy.{each.name}")
            fields[each.target, each.record_name] = each
            ranks.setdefault((each.target, each.record_name), depth * (each.target == "run"))
    return tuple(fields[key] for key in sorted(fields, key=lambda key: -ranks[key]))


def _is_redeclaration(own: StateField, inherited: StateField) -> bool:
    """A built-in class's scratch fields, such as the argmax's, are never shared."""
    is_alike = (own.lifetime, own.dtype) == (inherited.lifetime, inherited.dtype)
    return is_alike and inherited.lifetime != "choice"


def _iterate_declared_fields(owner: type) -> Iterator[StateField]:
    """`arm_terms = ("x",)` is short for `class Arm(ArmState): x: float`; `run_terms` likewise."""
    for base, class_name in ((ArmState, "Arm"), (RunState, "Run")):
        state, shorthand = vars(owner).get(class_name, base), f"{base._target}_terms"
        if not (isinstance(state, type) and issubclass(state, base)):
            raise InputError(
                f"should subclass tm.{base.__name__}", f"{owner.__name__}.{class_name}"
            )
        if isinstance(names := vars(owner).get(shorthand, ()), str):
            raise InputError(
                f"should be a tuple; write ({names!r},)", f"{owner.__name__}.{shorthand}"
            )
        yield from (StateField(key=name, name=name, target=base._target) for name in names)
        yield from state._fields
