"""File objects that read a large bundled file in place, until something asks for their descriptor.

This imports only `_io` and `_thread`, which are always loaded: a program may open a file when it can import nothing.
"""

from _io import DEFAULT_BUFFER_SIZE, BufferedReader, FileIO, TextIOWrapper
from _thread import RLock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from _typeshed import ReadableBuffer, WriteableBuffer

    # The runtime sets these.
    def window(entry: int, position: int, wanted: int) -> tuple[int, bytes | memoryview]:
        """Gives the offset and bytes of a part from the position on, as long as is convenient."""

    def fill(target: memoryview, next: Callable[[int], memoryview]) -> None:
        """Fills the target with what `next` gives when it is told how many bytes are missing."""

    def gather(size: int, next: Callable[[int], memoryview]) -> bytes:
        """The same into new bytes."""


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

    def _left(self) -> int:
        return max(self._size - self._position, 0)

    def _at_hand(self, wanted: int) -> memoryview:
        """Some bytes from the position on. If it has to decompress, it stops soon after `wanted`."""
        if not 0 <= self._position - self._start < len(self._part):
            self._start, part = window(self._entry, self._position, wanted)
            self._part = memoryview(part)
        return self._part[self._position - self._start :]

    def _next(self, limit: int) -> memoryview:
        piece = self._at_hand(limit)[:limit]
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
        length = min(len(target), self._left())
        if length and len(target) <= self._buffer_size:
            # The buffer above is only reading ahead, and asks again if it needs more.
            length = min(length, len(self._at_hand(1)))
        if length:
            fill(target[:length], self._next)
        return length

    def read(self, size: int | None = -1, /) -> bytes:
        with self._lock:
            if self._in_place:
                return gather(self._left() if size is None or size < 0 else min(size, self._left()), self._next)
        return super().read(-1 if size is None else size)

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
