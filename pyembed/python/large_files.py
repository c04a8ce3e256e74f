"""File objects that read a large bundled file in place, until something asks for their descriptor.

This imports only `_io` and `_thread`, which are always loaded: a program may open a file when it can import nothing.
"""

from _io import DEFAULT_BUFFER_SIZE, BufferedReader, BytesIO, FileIO, TextIOWrapper
from _thread import RLock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from _typeshed import ReadableBuffer, WriteableBuffer

    def window(entry: int, position: int, wanted: int) -> tuple[int, bytes | memoryview]:
        """Set by the runtime. Gives the offset and bytes of a part from the position on, as long as is convenient."""


SEEK_SET, SEEK_CUR, SEEK_END = 0, 1, 2


class BundledFile(FileIO):
    """Stays an unopened `FileIO` for as long as it can. Once opened, it leaves everything to that class."""

    def __init__(self, path: str, entry: int, size: int, buffer_size: int) -> None:
        self.name = self._path = path
        self._entry, self._size, self._buffer_size = entry, size, buffer_size
        self._in_place = True
        # The kernel moves a real file's position in one step, however many threads read it.
        self._lock = RLock()
        self._position = self._start = 0
        self._part = memoryview(b"")

    def _open(self) -> None:
        with self._lock:
            if self._in_place:
                super().__init__(self._path)
                super().seek(self._position)
                self._in_place = False

    def _next(self, wanted: int, limit: int) -> memoryview:
        """At most `limit` bytes. If it has to decompress, it stops soon after `wanted`."""
        offset = self._position - self._start
        if not 0 <= offset < len(self._part):
            if self._position >= self._size or limit == 0:
                return self._part[:0]
            self._start, part = window(self._entry, self._position, wanted)
            self._part = memoryview(part)
            offset = self._position - self._start
        piece = self._part[offset : offset + limit]
        self._position += len(piece)
        return piece

    def fileno(self) -> int:
        self._open()
        return super().fileno()

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        with self._lock:
            if self._in_place:
                return self._fill(memoryview(buffer).cast("B"))
        return super().readinto(buffer) or 0

    def _fill(self, target: memoryview) -> int:
        length = len(target)
        if length <= self._buffer_size:
            # The buffer above is only reading ahead, and asks again if it needs more.
            piece = self._next(1, length)
            target[: len(piece)] = piece
            return len(piece)
        filled = 0
        while piece := self._next(length - filled, length - filled):
            target[filled : filled + len(piece)] = piece
            filled += len(piece)
        return filled

    def read(self, size: int | None = -1, /) -> bytes:
        with self._lock:
            if self._in_place:
                return self._gather(self._size if size is None or size < 0 else min(size, self._size))
        return super().read(-1 if size is None else size)

    def _gather(self, left: int) -> bytes:
        gathered = BytesIO()
        while piece := self._next(left, left):
            left -= gathered.write(piece)
        return gathered.getvalue()

    def readall(self) -> bytes:
        return self.read() if self._in_place else super().readall()

    def seek(self, offset: int, whence: int = SEEK_SET, /) -> int:
        with self._lock:
            if self._in_place and whence in (SEEK_SET, SEEK_CUR, SEEK_END) and type(offset) is int:
                position = (0, self._position, self._size)[whence] + offset
                if 0 <= position < 1 << 62:
                    self._position = position
                    return position
        # A real file does anything unusual, and reports every mistake.
        self._open()
        return super().seek(offset, whence)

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

    def write(self, data: "ReadableBuffer", /) -> int:
        self._open()
        return super().write(data)

    def truncate(self, size: int | None = None, /) -> int:
        self._open()
        return super().truncate(size)

    def close(self) -> None:
        # This takes no lock: at exit, a daemon thread may have been stopped with it.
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


def opener(path: str, entry: int, size: int) -> "Callable[..., object]":
    """A function that takes the arguments of `open` but the first."""
    return lambda *arguments, **options: open_in_place(path, entry, size, *arguments, **options)


def open_in_place(
    path: str,
    entry: int,
    size: int,
    /,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: object = None,
) -> object:
    """Does what `open` would, or gives `None` to leave anything unusual, and every mistake, to `open`."""
    is_binary = mode in ("rb", "br") and encoding is None and errors is None and newline is None and buffering != 1
    is_text = mode in ("r", "rt", "tr") and buffering not in (0, 1)
    if not (is_binary or is_text) or not closefd or opener is not None:
        return None
    buffer_size = DEFAULT_BUFFER_SIZE if buffering < 0 else buffering
    raw = BundledFile(path, entry, size, buffer_size)
    if buffering == 0:
        return raw
    buffered = BufferedReader(raw, buffer_size)
    if is_binary:
        return buffered
    text = TextIOWrapper(buffered, encoding, errors, newline)
    text.mode = mode  # type: ignore[misc]
    return text
