"""The Python half of the host that `tests/embedding.rs` builds."""

import atexit
import os
import signal
import subprocess
import sys
import threading
import time

import native


def main() -> int:
    print(sys.argv)
    return 7


def libraries() -> str:
    import ctypes
    import decimal
    import lzma
    import sqlite3
    import ssl
    import xml.etree.ElementTree as tree
    import zlib

    assert ctypes.pythonapi.Py_IsInitialized() == 1
    assert ssl.create_default_context().check_hostname
    assert lzma.decompress(lzma.compress(b"x")) == zlib.decompress(zlib.compress(b"x")) == b"x"
    assert tree.fromstring("<a b='c'/>").get("b") == "c"
    (answer,) = sqlite3.connect(":memory:").execute("select 6 * 7").fetchone()
    return f"{answer} {decimal.Decimal(1) / 4} {sys.prefix}"


def paths_outside() -> str:
    return str([path for path in sys.path if not path.startswith(sys.prefix)])


def double(number: int) -> int:
    return native.double(number)


def pools() -> str:
    import multiprocessing

    results = []
    for method in ["fork", "spawn", "forkserver"]:
        with multiprocessing.get_context(method).Pool(2) as pool:
            results.append(pool.map_async(double, [1, 2]).get(60))
    return str(results)


def spawn_one() -> str:
    import multiprocessing

    process = multiprocessing.get_context("spawn").Process(target=double, args=[1])
    process.start()
    process.join()
    return str(process.exitcode)


def child() -> str:
    if not sys.executable:
        return "no executable"
    return subprocess.check_output([sys.executable, "-c", "import native; print(native.double(4), end='')"], text=True)


def interrupt() -> str:
    try:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.2)
    except KeyboardInterrupt:
        return "KeyboardInterrupt"
    return "not raised"


def has_own_date() -> str:
    return str(os.stat(__file__).st_mtime_ns == os.stat("/proc/self/exe").st_mtime_ns)


def leave_work() -> str:
    atexit.register(print, "atexit")
    threading.Timer(0.1, print, ["thread"]).start()
    return "left"


def settings() -> str:
    return f"{time.tzname[0]} {os.environ['TZ']} {sys.get_int_max_str_digits()}"


def small_blocks() -> str:
    return str(sys.getallocatedblocks() > 0)


def chosen_by_caller() -> str:
    """What the environment has made of the search path, and which variables are left."""
    names = ["PYTHONPATH", "PYTHONEXECUTABLE", "_PYTHON_SYSCONFIGDATA_PATH", "LC_CTYPE", "APP_DATA"]
    return f"{paths_outside()} {[name for name in names if name in os.environ]}"
