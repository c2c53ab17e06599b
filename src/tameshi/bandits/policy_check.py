"""Reject a user's policy class that would compile, but silently do something else."""

import dis
from functools import lru_cache
from itertools import filterfalse
from types import FunctionType

from tameshi.bandits.policy import Policy
from tameshi.core.errors import InputError
from tameshi.core.hook_check import get_methods, reject_attribute
from tameshi.core.introspection import is_built_in
from tameshi.engine.jit.compiler import find_callees
from tameshi.engine.jit.diagnostics import describe_failure

_RESERVED_FIELDS = {
    "arm": {"pulls", "seen", "total_reward", "estimate", "true_mean"},
    "run": {"step", "rng", "tries_end"},
}
_COUNT_FIELDS = {"pulls", "seen", "total_reward", "true_mean", "step"}
_RESERVED_PARAMETERS = {"arms", "steps", "random_ties", "spans"}
_OBSOLETE_NAMES = {
    "run_counts": "declare int fields in the class Run",
    "step_terms": 'declare them in the class Run, with tm.field(lifetime="step")',
    "pull_terms": 'declare them in the class Run, with tm.field(lifetime="pull")',
    "drawn_terms": 'declare them in the class Arm, with tm.field(lifetime="choice")',
    "scratch": 'declare fields in the class Arm or Run, with tm.field(lifetime="choice")',
    "on_nan": "rename score to fast_score, and this to score",
    "merit": "rename it to recommendation_score",
    "assumption": "rename it to get_reward_assumption",
    "needs_the_length": "rename it to requires_horizon",
    "needs_the_noise": "rename it to requires_noise_scale",
    "bytes_a_run": "rename it to get_bytes_per_run",
}


def check_user_policy(policy: Policy, statistics: tuple[str, ...]) -> None:
    """`statistics` are the fields of a run that the kernel reports."""
    for name in policy.constants().keys() & policy.get_parameter_names() & _RESERVED_PARAMETERS:
        location = f"{type(policy).__name__}.{name}"
        raise InputError("this name is reserved; rename the parameter", location)
    _check_policy_class(type(policy), statistics)


@lru_cache(maxsize=256)
def _check_policy_class(policy: type[Policy], statistics: tuple[str, ...]) -> None:
    user_methods = get_methods(policy, built_in=False)
    called_names = {name for each in user_methods.values() for name in each.__code__.co_names}
    for name, advice in _OBSOLETE_NAMES.items():
        if hasattr(policy, name) and not (name in called_names or hasattr(Policy, name)):
            raise InputError(f"is no longer used; {advice}", f"{policy.__name__}.{name}")
    for name in ("choose", "weight", "reduce_arm"):
        hook = getattr(policy, name, None)
        if hook and is_built_in(hook) and "NotImplementedError" in hook.__code__.co_names:
            raise InputError("is missing; define this method", f"{policy.__name__}.{name}")
    for owner in filterfalse(is_built_in, policy.__mro__[: policy.__mro__.index(Policy)]):
        for name in called_names & vars(owner).keys():
            if isinstance(vars(owner)[name], classmethod):
                problem = "is a classmethod, which cannot be compiled; make it a plain method"
                raise InputError(problem, f"{owner.__name__}.{name}")
    _check_state_fields(policy)
    _check_field_accesses(policy, user_methods, called_names)
    declared_names = {each.name for each in policy.get_state_fields()}
    for method in user_methods.values():
        for instruction in dis.get_instructions(method):
            name = instruction.argval
            if instruction.opname == "STORE_ATTR" and name in {*statistics} - declared_names:
                problem = f"sets {name!r}, which is not declared; add it to the class Run or Arm"
                raise InputError(
                    describe_failure(method.__code__, problem, instruction.line_number)
                )


def _check_field_accesses(
    policy: type[Policy], methods: dict[str, FunctionType], called_names: set[str]
) -> None:
    """The compiler accepts these, but runs would share values or lose their statistics."""
    run_fields = [each for each in policy.get_state_fields() if each.target == "run"]
    step_names = {each.name for each in run_fields if each.lifetime == "step"}
    other_names = {each.name for each in policy.get_state_fields()} - step_names
    callees = find_callees(policy, "on_step") if "on_step" in methods else ()
    on_step = [each for each in methods.values() if each in callees]
    shared = "{name}, but on_step is called once for all runs; do that in on_pull or on_reward"
    per_run_names = {each.name for each in run_fields} - step_names - {*policy.model_fields}
    reject_attribute(on_step, "STORE_ATTR", other_names, f"sets {shared}")
    reject_attribute(on_step, "LOAD_ATTR", {"rng", *per_run_names}, f"uses {shared}")
    others = [each for name, each in methods.items() if each not in on_step and name != "start"]
    problem = "sets {name}, whose lifetime is 'step'; only on_step may set it"
    reject_attribute(others, "STORE_ATTR", step_names - other_names - _COUNT_FIELDS, problem)
    problem = "sets {name}, which the kernel maintains; declare a field of your own"
    reject_attribute(others, "STORE_ATTR", _COUNT_FIELDS - step_names, problem)
    if "choose" in methods:
        return
    for hook, base in (("weight", "InProportion"), ("score", "HighestScore")):
        if hook in methods.keys() - called_names - get_methods(policy, built_in=True).keys():
            raise InputError(f"is never called; subclass tm.{base}", f"{policy.__name__}.{hook}")
    if all(
        each.is_built_in and each.lifetime == "choice"
        for each in policy.get_state_fields()
        if each.name == "top"
    ):
        problem = "uses {name}, which only InProportion provides; keep a maximum in the class Run"
        reject_attribute(methods.values(), "LOAD_ATTR", {"top"} - {*policy.model_fields}, problem)


def _check_state_fields(policy: type[Policy]) -> None:
    """Saved fields need distinct names, since a live agent stores them by name."""
    fields = policy.get_state_fields()
    for each in fields:
        reserved = _RESERVED_FIELDS[each.target] | {
            other.key
            for other in fields
            if other.target == each.target and other.lifetime != "choice" and other is not each
        }
        if each.record_name != each.name and {each.name, each.key} & reserved:
            location = f"{policy.__name__}.{each.target.title()}"
            raise InputError(f"{each.name!r} is reserved; remove it, or rename it", location)
