"""Compile modules for the packager, which sends each one's path and source and reads back the result.

A request is three fields, each after its length: the path, the source and the level of `-O`. A reply is a report and
the bytecode. The report's first line is `invalid`, followed by the error, or `compiled`, followed by a line of
imports and a line of global names.

Every module is compiled in a process of its own: what `marshal` writes depends on the strings that were
interned earlier, and the output must be reproducible.
"""

import ast
import importlib.util
import marshal
import os
import re
import sys
import warnings
from collections.abc import Iterator
from types import CodeType

TYPE_CHECKING = False
if TYPE_CHECKING:
    # The packager runs `patterns.py` just before this one, as one program.
    from patterns import pattern_table

UNCHECKED_HASH = (1).to_bytes(4, "little")
IMPORT_CALL = re.compile(rb"""(?:import_module|__import__)\(\s*["']([\w.]+)["']""")
NEVER_TRUE_ON_IMPORT = {"TYPE_CHECKING", "typing.TYPE_CHECKING", "t.TYPE_CHECKING"}
SELF_TESTS = {"test", "_test", "_demo"}

# When an import runs: as its module is imported, later, or only when the module is run or tested by hand.
EAGER, LATER, UNUSUAL = "!", "?", "~"


def timing_of(node: ast.AST, outer: str) -> str:
    """When the body of `node` runs, given when `node` itself does."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return UNUSUAL if outer == UNUSUAL or node.name in SELF_TESTS else LATER
    if isinstance(node, ast.If) and isinstance(node.test, ast.Name | ast.Attribute | ast.Compare):
        test = ast.unparse(node.test)
        if test in NEVER_TRUE_ON_IMPORT or test == "__name__ == '__main__'":
            return UNUSUAL
    return outer


def imports(node: ast.AST, timing: str) -> Iterator[str]:
    """Yields each name that might be a module, after its timing. A relative one starts with dots."""
    if isinstance(node, ast.Import):
        yield from (timing + alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module + "." if node.module else "")
        yield from (timing + module + alias.name for alias in node.names)
    for field in ("body", "handlers", "orelse", "finalbody", "cases"):
        children = getattr(node, field, ())
        inner = timing_of(node, timing) if children and field == "body" else timing
        for child in children:
            yield from imports(child, inner)


def global_names(code: CodeType, source: bytes, imported: list[str]) -> str:
    """The names that the module may define, or `*` if it can make some that its code does not show."""
    imports_all = any(name.endswith("*") for name in imported)
    if imports_all or b"global" in source or b"sys.modules" in source or "__getattr__" in code.co_names:
        return "*"
    return " ".join(code.co_names)


def invalid(error: str) -> tuple[bytes, bytes]:
    return f"invalid\n{error}".encode(errors="replace"), b""


def compile_module(path: str, source: bytes, level: int) -> tuple[bytes, bytes]:
    """Gives the report and the bytecode."""
    try:
        try:
            tree = ast.parse(source, path)
            imported = list(imports(tree, EAGER))
            code = compile(tree, path, "exec", dont_inherit=True, optimize=level)
            patterns = pattern_table(tree) if b"re.compile(" in source else b""
        except RecursionError:
            # The compiler itself takes deeper nesting than a tree of Python objects can.
            code = compile(source, path, "exec", dont_inherit=True, optimize=level)
            imported = []
            patterns = b""
    except SyntaxError as error:
        line = f"\n    {error.text.strip()}" if error.text else ""
        return invalid(f"{error.lineno or 1}: {error.msg}{line}")
    except (ValueError, RecursionError, MemoryError) as error:
        return invalid(f"1: {error}")
    imported += [LATER + name.decode() for name in IMPORT_CALL.findall(source)]

    header = importlib.util.MAGIC_NUMBER + UNCHECKED_HASH + importlib.util.source_hash(source)
    bytecode = header + marshal.dumps(code) + patterns + len(patterns).to_bytes(4, "little")
    report = ["compiled", " ".join(dict.fromkeys(imported)), global_names(code, source, imported)]
    return "\n".join(report).encode(), bytecode


def receive() -> bytes | None:
    """The next field, or `None` once the packager has no more."""
    length = sys.stdin.buffer.read(8)
    return sys.stdin.buffer.read(int.from_bytes(length, "little")) if length else None


def send(fields: tuple[bytes, bytes]) -> None:
    sys.stdout.buffer.write(b"".join(len(field).to_bytes(8, "little") + field for field in fields))
    sys.stdout.buffer.flush()


def main() -> None:
    warnings.simplefilter("ignore")
    # Sets up what `ast` makes on first use, once instead of in every child.
    compile_module("", b"if a.b: import c", 0)
    while (path := receive()) is not None and (source := receive()) is not None and (level := receive()):
        child = os.fork()
        if child == 0:
            send(compile_module(path.decode(errors="surrogateescape"), source, level[0]))
            os._exit(0)
        if os.waitpid(child, 0)[1] != 0:
            raise SystemExit(1)


main()
