"""Compile modules for the packager, which sends each one's path and source and reads back the result.

Each message is a list of byte strings, each after its length. Every module is compiled in a process of its own:
what `marshal` writes depends on the strings that were interned earlier, and the output must be reproducible.
"""

import ast
import importlib.util
import marshal
import os
import re
import sys
import warnings
from collections.abc import Iterator

TYPE_CHECKING = False
if TYPE_CHECKING:
    # The packager runs that file just before this one, as one program.
    from patterns import pattern_table

UNCHECKED_HASH = (1).to_bytes(4, "little")
IMPORT_CALL = re.compile(rb"""(?:import_module|__import__)\(\s*["']([\w.]+)["']""")
NEVER_TRUE_ON_IMPORT = {"TYPE_CHECKING", "typing.TYPE_CHECKING", "t.TYPE_CHECKING"}
SELF_TESTS = {"test", "_test", "_demo"}

# When an import runs: as its module is imported, later, or only when the module is run or tested by hand.
EAGER, LATER, UNUSUAL = "!", "?", "~"


def timing_of(node: ast.AST, outer: str) -> str:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return UNUSUAL if outer == UNUSUAL or node.name in SELF_TESTS else LATER
    if isinstance(node, ast.If) and isinstance(node.test, ast.Name | ast.Attribute | ast.Compare):
        test = ast.unparse(node.test)
        return UNUSUAL if test in NEVER_TRUE_ON_IMPORT or test == "__name__ == '__main__'" else outer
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


def compile_module(path: str, source: bytes) -> list[bytes]:
    """Gives an error message, or nothing followed by the bytecode, the imports and the names at the top level."""
    try:
        try:
            tree = ast.parse(source, path)
            found = list(imports(tree, EAGER))
            code = compile(tree, path, "exec", dont_inherit=True)
            table = pattern_table(tree) if b"re.compile(" in source else b""
        except RecursionError:
            found, table, code = [], b"", compile(source, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = f"\n    {error.text.strip()}" if error.text else ""
        return [f"{error.lineno or 1}: {error.msg}{line}".encode(errors="replace")]
    except (ValueError, RecursionError, MemoryError) as error:
        return [f"1: {error}".encode(errors="replace")]
    found += [LATER + name.decode() for name in IMPORT_CALL.findall(source)]
    bytecode = importlib.util.MAGIC_NUMBER + UNCHECKED_HASH + importlib.util.source_hash(source) + marshal.dumps(code)
    bytecode += table + len(table).to_bytes(4, "little")
    is_dynamic = any(name.endswith("*") for name in found) or b"global" in source or b"sys.modules" in source
    names = ["*"] if is_dynamic or "__getattr__" in code.co_names else code.co_names
    return [b"", bytecode, " ".join(dict.fromkeys(found)).encode(), " ".join(names).encode()]


def receive() -> bytes | None:
    length = sys.stdin.buffer.read(8)
    return sys.stdin.buffer.read(int.from_bytes(length, "little")) if length else None


def send(parts: list[bytes]) -> None:
    message = b"".join(len(part).to_bytes(8, "little") + part for part in parts)
    sys.stdout.buffer.write(len(message).to_bytes(8, "little") + message)
    sys.stdout.buffer.flush()


def main() -> None:
    warnings.simplefilter("ignore")
    # Sets up what `ast` makes on first use, once instead of in every child.
    compile_module("", b"if a.b: import c")
    while (path := receive()) is not None and (source := receive()) is not None:
        child = os.fork()
        if child == 0:
            send(compile_module(path.decode(errors="surrogateescape"), source))
            os._exit(0)
        if os.waitpid(child, 0)[1] != 0:
            raise SystemExit(1)


main()
