"""Hoist the square root out of a formula's inner loop: √(x / pulls) becomes √x × 1/√pulls.

Most confidence bounds have this shape. Its first factor is then computed once per step and its
second once per pull, where a root and a division for every arm would take several times as long.
"""

import ast
import inspect
import math
import textwrap
from types import CodeType, FunctionType
from typing import Any

import numpy as np

INVERSE_SQRT = "_inverse_sqrt_pulls"


def hoist_square_roots(formula: Any) -> Any:
    """Return the formula with one more argument, `INVERSE_SQRT`, or else unchanged."""
    try:
        lines, first = inspect.getsourcelines(formula.__code__)
        definition = ast.parse(textwrap.dedent("".join(lines))).body[0]
    except OSError, SyntaxError:  # typed at a prompt, or a lambda within a longer expression
        return formula
    if not isinstance(definition, ast.FunctionDef) or not _binds_pulls_once(definition):
        return formula
    hoister = _Hoister(formula.__globals__)
    definition.body = [hoister.visit(statement) for statement in definition.body]
    if not hoister.has_hoisted or definition.name != formula.__code__.co_name:
        return formula
    definition.args.kwonlyargs.append(ast.arg(INVERSE_SQRT))
    definition.args.kw_defaults.append(None)
    return _compile_definition(formula, ast.increment_lineno(definition, first - 1))


class _Hoister(ast.NodeTransformer):
    def __init__(self, scope: dict[str, Any]) -> None:
        self.scope, self.has_hoisted = scope, False

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        is_root = len(node.args) == 1 and any(
            self._resolve_name(node.func) is f for f in (math.sqrt, np.sqrt)
        )
        if is_root and (numerator := _remove_division(node.args[0])):
            return self._scale_root(ast.Call(node.func, [numerator], []))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        is_root = isinstance(node.op, ast.Pow) and ast.unparse(node.right) == "0.5"
        if is_root and (numerator := _remove_division(node.left)):
            return self._scale_root(ast.BinOp(numerator, node.op, node.right))
        return node

    def _scale_root(self, root: ast.expr) -> ast.expr:
        self.has_hoisted = True
        return ast.BinOp(root, ast.Mult(), ast.Name(INVERSE_SQRT, ast.Load()))

    def _resolve_name(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(self._resolve_name(node.value), node.attr, None)
        return self.scope.get(node.id) if isinstance(node, ast.Name) else None


def _remove_division(node: ast.expr, is_divisor: bool = False) -> ast.expr | None:
    """Return a product or quotient without one division by `pulls`, or None if it has none."""
    if isinstance(node, ast.Name) and node.id == "pulls" and is_divisor:
        return ast.Constant(1.0)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        if left := _remove_division(node.left, is_divisor):
            return ast.BinOp(left, node.op, node.right)
        if right := _remove_division(node.right, is_divisor != isinstance(node.op, ast.Div)):
            return ast.BinOp(node.left, node.op, right)
    return None


def _binds_pulls_once(definition: ast.FunctionDef) -> bool:
    """Whether `pulls` is the formula's own argument throughout, never assigned or shadowed."""
    bindings = [
        node
        for node in ast.walk(definition)
        if (isinstance(node, ast.arg) and node.arg == "pulls")
        or (isinstance(node, ast.Name) and node.id == "pulls" and isinstance(node.ctx, ast.Store))
    ]
    return len(bindings) == 1 and bindings[0] in ast.walk(definition.args)


def _compile_definition(formula: Any, definition: ast.FunctionDef) -> Any:
    """Return the changed definition as a function with the same globals and enclosing names."""
    old = formula.__code__
    module: Any = ast.parse(f"def enclosing({', '.join(old.co_freevars)}): pass")
    module.body[0].body = [definition]
    code = compile(ast.fix_missing_locations(module), old.co_filename, "exec")
    for name in ("enclosing", old.co_name):
        code = next(c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name)
    if code.co_freevars != old.co_freevars:  # it calls itself
        return formula
    return FunctionType(code, formula.__globals__, closure=formula.__closure__)
