# arguments = ["array", "cmath", "fcntl", "grp", "mmap", "resource", "select", "syslog", "termios", "unicodedata"]
import ctypes
import importlib.util
import sys
import time


def never_called() -> None:
    """Tells PyInstaller what to include."""
    import array, cmath, fcntl, grp, mmap, resource, select, syslog, termios, unicodedata  # noqa: E401, F401, I001


specs = [importlib.util.find_spec(name) for name in sys.argv[1:] if name not in sys.modules]
paths = [spec.origin for spec in specs if spec and spec.has_location]
if not paths:
    sys.exit("error: this interpreter has these modules built in; use one that has them as files")
started = time.perf_counter()
for path in paths:
    ctypes.CDLL(path)
print((time.perf_counter() - started) / len(paths), file=sys.stderr)
