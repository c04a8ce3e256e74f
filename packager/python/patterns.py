"""Compile the regular expressions that a module seems to make as it is imported.

The runtime looks each up by the text and flags that the module really passes, so a wrong guess only goes unused.
"""

import ast
import importlib
import marshal
import re
import types
import warnings
from collections.abc import Iterator

LONGEST_TEXT = 50_000
CONSTANT_NODES = (
    *(ast.Constant, ast.Name, ast.Load, ast.Tuple, ast.List, ast.Dict, ast.JoinedStr, ast.FormattedValue),
    *(ast.BinOp, ast.Add, ast.Mod, ast.BitOr, ast.Call, ast.keyword, ast.Attribute),
)
HARMLESS_ATTRIBUTES = {"encode", "escape", "format", "join", "replace", *re.RegexFlag.__members__}


def constant_value(node: ast.expr, known: dict[str, object]) -> object:
    """The value of an expression that only puts text or flags together, or `None`."""
    if isinstance(node, ast.Constant):
        return node.value
    for part in ast.walk(node):
        is_unknown = isinstance(part, ast.Name) and part.id not in known
        is_risky = isinstance(part, ast.Attribute) and part.attr not in HARMLESS_ATTRIBUTES
        if is_unknown or is_risky or not isinstance(part, CONSTANT_NODES):
            return None
    try:
        return eval(compile(ast.Expression(node), "", "eval"), {"__builtins__": {}}, known)
    except Exception:
        # The guess was wrong, or the module will meet the same error when it runs.
        return None


def simple_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """The assignments and expression statements outside functions, in order."""
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr):
        yield node
    elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from simple_statements(child)


def compiled_pattern(node: ast.AST, known: dict[str, object]) -> tuple[str | bytes, int] | None:
    """The text and flags, if `node` is a call such as `re.compile(...)` whose arguments are known."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "compile"):
        return None
    arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
    values = [constant_value(argument, known) for argument in arguments]
    pattern = values[0] if values else None
    flags = values[1] if len(values) > 1 else 0
    if isinstance(pattern, str | bytes) and len(pattern) <= LONGEST_TEXT and isinstance(flags, int):
        return pattern, int(flags)
    return None


def guessed_patterns(tree: ast.Module) -> Iterator[tuple[str | bytes, int]]:
    known: dict[str, object] = {"re": re, "_re": re}
    for statement in simple_statements(tree):
        for node in ast.walk(statement):
            if guess := compiled_pattern(node, known):
                yield guess
        # A later pattern may be put together from this constant.
        if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
            value = constant_value(statement.value, known)
            if isinstance(value, int) or (isinstance(value, str | bytes) and len(value) <= LONGEST_TEXT):
                known[target.id] = value


def engine_arguments(pattern: str | bytes, flags: int) -> tuple[object, ...] | None:
    """What `re` passes to `_sre.compile` after the pattern. None, if compiling fails or says anything."""
    compiler = vars(importlib.import_module("re._compiler"))
    engine = compiler["_sre"]
    compiler["_sre"] = types.SimpleNamespace(**vars(engine) | {"compile": lambda _, *arguments: arguments})
    try:
        with warnings.catch_warnings(action="error"):
            all_flags, code, *groups = compiler["compile"](pattern, flags)
        return int(all_flags), [int(word) for word in code], *groups
    except Exception:
        # The pattern is left to run time, where the app sees the error or the warning.
        return None
    finally:
        compiler["_sre"] = engine


def pattern_table(tree: ast.Module) -> bytes:
    """A marshalled dictionary by whether the pattern is bytes, its flags and its text; nothing, if it is empty."""
    table = {
        (isinstance(pattern, bytes), flags, pattern): arguments
        for pattern, flags in guessed_patterns(tree)
        if not flags & re.DEBUG and (arguments := engine_arguments(pattern, flags))
    }
    return marshal.dumps(table) if table else b""
