"""Report a failure to compile a user's function as an `InputError`, with its line and cause."""

import difflib
import dis
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, ModuleType
from typing import Any

from numba import types
from numba.core import compiler, event
from numba.core.errors import ForceLiteralArg, NumbaError, UnsupportedBytecodeError

from tameshi.core.errors import InputError, format_source_line

_SUPPORTED_CODE = "Compiled code may use numbers, math, NumPy, tm.rng and helper functions"


class CompileError(InputError):
    """A user's function cannot be compiled."""


class UnseededRandomnessError(CompileError):
    """Compiled code would draw from Numba's own generator, which the seed does not control."""


def describe_failure(code: CodeType, problem: str, line: int | None = None) -> str:
    """Return a message that names the function and quotes `line`, by default its first."""
    name = code.co_qualname.rpartition("<locals>.")[2]
    return f"{name} {problem}\n{format_source_line(code.co_filename, line or code.co_firstlineno)}"


def find_lines(code: CodeType, opname: str) -> list[int]:
    """Return the lines on which an instruction such as RETURN_VALUE occurs."""
    instructions = (each for each in dis.get_instructions(code) if each.opname == opname)
    return sorted({each.line_number for each in instructions if each.line_number})


def summarize_error(error: Exception) -> str:
    """Return the cause of an exception in one line, without Numba's passes and record types."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        return f"{error.name} is undefined in {error.obj.__name__}. {_SUPPORTED_CODE}"
    if not isinstance(error, NumbaError | UnsupportedBytecodeError):
        return repr(error)
    if found := re.search(r"Unknown attribute '(?P<name>.+?)' of type (?P<type>Lane.*)", text) or (
        found := re.search(r"Cannot resolve setattr: \((?P<type>Lane.*)\)\.(?P<name>\S+) = ", text)
    ):
        return _describe_field_error(found["name"], re.findall(r"(\w+)\[type=", found["type"]))
    lines = (line.strip() for line in text.splitlines())
    reason = next(
        (each for each in lines if each and not each.startswith("Failed in")), repr(error)
    )
    if reason.startswith("No implementation") and (call := re.search(r">>> (.*)", text)):
        reason = f"unsupported call {call[1]}"
    elif found := re.search(r"Unknown attribute '(.+?)' of type Module\(<module '(.+?)'", reason):
        reason = f"{found[2]}.{found[1]} is undefined or unsupported"
    elif found := re.match(
        r"Cannot bind .* to signature '(.*?)' due to \"TypeError: (.*)\"", reason
    ):
        reason = f"a call does not match the signature {found[1]}: {found[2]}"
    elif found := re.match(r"Cannot cast (.*) to (\w+)", reason):
        reason = f"expected a {found[2]}, not {found[1]}"
    reason = re.sub(r"(Lane\()?Record\(.*;\d+;(True|False)\)(?(1)\))", "record", reason)
    reason = reason.partition(" Raised from ")[0].partition(": Cannot determine Numba type")[0]
    return f"{reason.rstrip('.:')[:200]}. {_SUPPORTED_CODE}"


def _describe_field_error(name: str, field_names: list[str]) -> str:
    name = name.rpartition(".")[2]
    if name == "s0":  # the first word of a random stream
        return "the first argument of a tm.rng function should be run.rng"
    if "s0" in field_names:
        return f"run.rng has no methods; write tm.rng.{name}(run.rng, ...)"
    if matches := difflib.get_close_matches(name, field_names, n=1, cutoff=0.7):
        return f"there is no field {name!r}; did you mean {matches[0]!r}?"
    return (
        f"there is no field {name!r}; declare state in the class, and note that compiled code "
        "sees only the numeric parameters and the methods of self"
    )


class UserCodeCompiler(compiler.Compiler):
    """Numba's default pipeline. A `CompileError` passes through the callers' unchanged."""

    def compile_extra(self, function: Any) -> Any:
        code = function.__code__
        try:
            result = super().compile_extra(function)
        except ForceLiteralArg, CompileError:  # the first is how Numba requests a retry
            raise
        except Exception as error:
            problem = f"cannot be compiled: {summarize_error(error)}"
            raise CompileError(describe_failure(code, problem, _find_line(error, code))) from None
        return_type = result.signature.return_type
        is_number = isinstance(return_type, types.Integer | types.Float | types.Boolean)
        if getattr(function, "returns_number", False) and not is_number:
            raise CompileError(_describe_return_error(code, return_type))
        return result


def _find_line(error: Exception, code: CodeType) -> int | None:
    location = getattr(error, "loc", None)
    if location and location.filename == code.co_filename:
        return int(location.line)
    if isinstance(error, AttributeError):
        lines = (
            each.line_number for each in dis.get_instructions(code) if each.argval == error.name
        )
        return next(lines, None)
    found = re.search(rf'{re.escape(code.co_filename)}(?:", line | \()(\d+)', str(error))
    return int(found[1]) if found else None


def _describe_return_error(code: CodeType, return_type: types.Type) -> str:
    if isinstance(return_type, types.Optional | types.NoneType):
        actual = "None; end every branch with a return statement"
    else:
        is_text = isinstance(types.unliteral(return_type), types.UnicodeType)
        actual = "a string" if is_text else re.sub(r"Lane\(.*", "a record", str(return_type))
    line = max(find_lines(code, "RETURN_VALUE"), default=None)
    return describe_failure(code, f"should return one number, not {actual}", line)


class _CompileListener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self.pending_callbacks = [callback]

    def on_start(self, _event: event.Event) -> None:
        if self.pending_callbacks:
            self.pending_callbacks.pop()()

    def on_end(self, _event: event.Event) -> None:
        pass


@contextmanager
def notify_first_compilation(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` once, when a kernel is compiled rather than read from the cache."""
    with event.install_listener("numba:compile", _CompileListener(callback)):
        yield
