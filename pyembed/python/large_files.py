"""File objects that read a large bundled file in place, until something asks for their descriptor."""

from __future__ import annotations

import errno
import io
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from _typeshed import WriteableBuffer

    def window(path: str, position: int) -> tuple[int, bytes | memoryview, int]:
        """Set by the runtime. Gives the offset and bytes of a part that holds the position, and the file's size."""


class BundledFile(io.FileIO):
    """Stays an unopened `FileIO` for as long as it can. Once opened, it leaves everything to that class."""

    def __init__(self, path: str) -> None:
        self.name = self._path = path
        self._in_place = True
        self._position = 0
        self._start, part, self._size = window(path, 0)
        self._part = memoryview(part)

    def _open(self) -> None:
        if self._in_place:
            super().__init__(self._path)
            self._in_place = False
            super().seek(self._position)

    def _next(self, limit: int) -> memoryview:
        if self._position < self._size and not 0 <= self._position - self._start < len(self._part):
            self._start, part, _ = window(self._path, self._position)
            self._part = memoryview(part)
        piece = self._part[self._position - self._start :][:limit]
        self._position += len(piece)
        return piece

    def fileno(self) -> int:
        self._open()
        return super().fileno()

    def readinto(self, buffer: WriteableBuffer, /) -> int:
        if not self._in_place:
            return super().readinto(buffer) or 0
        target = memoryview(buffer).cast("B")
        filled = 0
        while piece := self._next(len(target) - filled):
            target[filled : filled + len(piece)] = piece
            filled += len(piece)
        return filled

    def read(self, size: int | None = -1, /) -> bytes:
        if not self._in_place:
            return super().read(-1 if size is None else size)
        limit = self._size if size is None or size < 0 else size
        gathered = io.BytesIO()
        while piece := self._next(limit - gathered.tell()):
            gathered.write(piece)
        return gathered.getvalue()

    def readall(self) -> bytes:
        return self.read() if self._in_place else super().readall()

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if not self._in_place or whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            self._open()
            return super().seek(offset, whence)
        position = (0, self._position, self._size)[whence] + offset.__index__()
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def tell(self) -> int:
        return self._position if self._in_place else super().tell()

    def readable(self) -> bool:
        return self._in_place or super().readable()

    def seekable(self) -> bool:
        return self._in_place or super().seekable()

    def writable(self) -> bool:
        return not self._in_place and super().writable()

    def isatty(self) -> bool:
        return not self._in_place and super().isatty()

    def write(self, data: Any, /) -> int:
        self._open()
        return super().write(data)

    def truncate(self, size: int | None = None, /) -> int:
        self._open()
        return super().truncate(size)

    def close(self) -> None:
        self._in_place = False
        self._part = memoryview(b"")
        super().close()

    @property
    def closed(self) -> bool:
        return not self._in_place and super().closed

    @property
    def mode(self) -> str:  # type: ignore[override]
        return "rb"

    def __repr__(self) -> str:
        return f"<_io.FileIO name={self._path!r} mode='rb' closefd=True>" if self._in_place else super().__repr__()


def open_in_place(
    file: str | os.PathLike[str],
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: object = None,
) -> io.IOBase | None:
    """Does what `open` would, or gives `None` to leave anything unusual, and every mistake, to `open`."""
    is_binary = mode in ("rb", "br") and encoding is None and errors is None and newline is None and buffering != 1
    is_text = mode in ("r", "rt", "tr") and buffering not in (0, 1)
    if not (is_binary or is_text) or not closefd or opener is not None:
        return None
    raw = BundledFile(os.fspath(file))
    if buffering == 0:
        return raw
    buffered = io.BufferedReader(raw, buffering if buffering > 0 else io.DEFAULT_BUFFER_SIZE)
    if is_binary:
        return buffered
    text = io.TextIOWrapper(buffered, encoding, errors, newline)
    text.mode = mode  # type: ignore[misc]
    return text
