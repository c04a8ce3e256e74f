"""Closes the files that a program left open, for `fast-exit`, where no destructor will."""

from __future__ import annotations

import _io
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from io import IOBase


def close_all(files: list[IOBase], referents: Callable[..., list[object]]) -> None:
    """Closes each wrapper before what it writes to, so that nothing it holds back is lost."""
    # In a cycle, such as a compressor with a buffer that feeds it, the last of these is closed first.
    files.sort(key=lambda file: (not isinstance(file, _io._RawIOBase), type(file).__module__ != "_io"))
    by_id = {id(file): file for file in files}
    inner_first: list[IOBase] = []

    def visit(file: IOBase) -> None:
        direct = referents(file)
        attributes = referents(*(member for member in direct if type(member) is dict))
        for member in direct + attributes:
            if (inner := by_id.pop(id(member), None)) is not None:
                visit(inner)
        inner_first.append(file)

    while by_id:
        visit(by_id.popitem()[1])
    for file in reversed(inner_first):
        try:
            file.close()
        except OSError as error:
            print(f"Exception ignored while closing {file!r}: {error}", file=sys.stderr)
        except ValueError:
            # It was detached from its file, or never finished opening.
            pass
