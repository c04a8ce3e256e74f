"""Fits the standard streams in a start-up image to the descriptors of the process that resumes it."""

import _io
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # The runtime sets this.
    import image


def install() -> None:
    for number, text in enumerate([sys.stdin, sys.stdout, sys.stderr]):
        stream = Stream(number, text)
        image.watches.append(stream.flush)
        image.repairs.append(stream.reopen)


class Stream:
    """A standard stream. Its layers remember whether it can seek, so they are opened again, in place."""

    def __init__(self, number: int, text: "Any") -> None:
        self.number, self.text, self.buffer = number, text, text.buffer
        self.raw = getattr(text.buffer, "raw", text.buffer)
        self.could_seek = self.raw.seekable()
        # Once the image depends on the stream's state, that needs no renewing.
        self.is_input = False
        image.replace(self.raw, "seekable", self.seekable)
        image.replace(text, "reconfigure", self.reconfigure)

    def depend(self) -> None:
        if image.is_recording:
            self.is_input = True
            image.depend_on_stream(self.number)

    def seekable(self) -> bool:
        self.depend()
        return _io.FileIO.seekable(self.raw) if image.is_recording else self.raw.seekable()

    def reconfigure(self, **options: "Any") -> None:
        # This is the one setting that cannot be read back.
        if "newline" in options:
            self.depend()
        _io.TextIOWrapper.reconfigure(self.text, **options)

    def flush(self) -> None:
        """Buffered output is an effect that has yet to happen."""
        for layer in (self.text, self.buffer):
            try:
                layer.flush()
            except ValueError:
                # It is closed or detached.
                continue

    def reopen(self) -> None:
        raw, buffer, text = self.raw, self.buffer, self.text
        if raw.closed:
            return
        name, mode = raw.name, raw.mode
        raw.__init__(self.number, mode, closefd=False)
        raw.name = name
        if self.is_input:
            return
        fresh = _io.FileIO(self.number, mode, closefd=False)
        if fresh.seekable() != self.could_seek:
            raw.seekable = fresh.seekable
        if buffer is not raw and buffer.raw is raw:
            size = raw._blksize
            if sys.version_info >= (3, 14):
                size = max(min(size, 8 << 20), _io.DEFAULT_BUFFER_SIZE)
            buffer.__init__(raw, size)
        if text.buffer is buffer:
            text.__init__(buffer, text.encoding, text.errors, "\n", text.line_buffering, text.write_through)
