"""Compile modules for the packager, which sends each one's path and source and reads back the result.

A request is three fields, each after its length: the path, the source and the level of `-O`. A reply is a report and
the bytecode. The report's first line is `invalid`, followed by the error, or `compiled`, followed by a line of
imports and a line of global names.

What `marshal` writes depends on the strings that were interned earlier, and the output must be reproducible. So each
module is compiled in a process of its own, where that is cheap.
"""

import ast
import importlib.util
import marshal
import os
import sys
import warnings
from collections.abc import Callable
from functools import partial
from types import CodeType

TYPE_CHECKING = False
if TYPE_CHECKING:
    # The packager runs these two just before this one, as one program.
    from imports import imports
    from patterns import pattern_table

UNCHECKED_HASH = (1).to_bytes(4, "little")


def global_names(code: CodeType, source: bytes, imported: list[str]) -> str:
    """The names that the module may define, or `*` if it can make some that its code does not show."""
    imports_all = any("*" in word for word in imported)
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
            imported = imports(tree, source)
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

    header = importlib.util.MAGIC_NUMBER + UNCHECKED_HASH + importlib.util.source_hash(source)
    bytecode = header + marshal.dumps(code) + patterns + len(patterns).to_bytes(4, "little")
    report = ["compiled", " ".join(imported), global_names(code, source, imported)]
    return "\n".join(report).encode(), bytecode


def receive() -> bytes | None:
    """The next field, or `None` once the packager has no more."""
    length = sys.stdin.buffer.read(8)
    return sys.stdin.buffer.read(int.from_bytes(length, "little")) if length else None


def send(fields: tuple[bytes, bytes]) -> None:
    sys.stdout.buffer.write(b"".join(len(field).to_bytes(8, "little") + field for field in fields))
    sys.stdout.buffer.flush()


if sys.platform == "win32":
    # Modules share only the strings of one character or none, so all of those are interned beforehand.
    SHARED_STRINGS = [sys.intern(text) for text in ["", *map(chr, range(256))]]

    def in_isolation(work: Callable[[], None]) -> None:
        work()

else:

    def in_isolation(work: Callable[[], None]) -> None:
        child = os.fork()
        if child == 0:
            work()
            os._exit(0)
        if os.waitpid(child, 0)[1] != 0:
            raise SystemExit(1)


def answer(path: bytes, source: bytes, level: int) -> None:
    send(compile_module(path.decode(errors="surrogateescape"), source, level))


def main() -> None:
    warnings.simplefilter("ignore")
    # Sets up what `ast` makes on first use, once instead of in every child.
    compile_module("", b"if a.b: import c", 0)
    while (path := receive()) is not None and (source := receive()) is not None and (level := receive()):
        in_isolation(partial(answer, path, source, level[0]))


main()
