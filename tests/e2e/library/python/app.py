"""What the tests' hosts call."""

import os
import sys
from _thread import _local
from pathlib import Path

import pyembed_host as host

HERE = Path(__file__).parent
LOCAL = _local()


class Counter:
    count = 0

    def __del__(self, write=os.write):
        write(1, b"freed\n")


def count_locally(_):
    if not hasattr(LOCAL, "counter"):
        LOCAL.counter = Counter()
    LOCAL.counter.count += 1
    return b"%d" % LOCAL.counter.count


def echo(data):
    return data


def evaluate(code):
    return repr(eval(code)).encode()


def execute(code):
    exec(code, globals())


def fail(data):
    raise ValueError(data.decode())


def through_host(data):
    return host.call_back(data)


def while_attached(_):
    """Calls the library as native code does that keeps Python's lock."""
    import ctypes

    status = ctypes.PyDLL(None).pyembed_call(b"app:echo", None, ctypes.c_size_t(0), None)
    return b"%d" % status


def outlast(_):
    host.await_shut_down()
    return host.call_back(b"finished")


def native(_):
    import ctypes
    import sqlite3
    import ssl
    import zoneinfo

    reader = ctypes.CDLL(str(HERE / "reader.so"))
    reader.read_both.restype = ctypes.c_char_p
    assert sqlite3.connect(":memory:").execute("select 6 * 7").fetchone() == (42,)
    assert ssl.create_default_context().check_hostname
    assert zoneinfo.ZoneInfo("Europe/Paris").key
    assert ctypes.pythonapi.Py_IsInitialized()
    return reader.read_both(bytes(HERE / "data.txt"))


def in_child(number):
    try:
        host.prefix(b"")
    except RuntimeError as error:
        return f"{number * 2} {(HERE / 'data.txt').read_text().strip()}; {error}"


def children(_):
    import multiprocessing
    import subprocess

    code = "import app, sqlite3; print(app.HERE.name)"
    lines = [subprocess.check_output([sys.executable, "-c", code], text=True, env={})]
    lines.append(subprocess.check_output(["sh", "-c", '"$0" -c "print(1 + 1)"', sys.executable], text=True))
    lines.append(subprocess.check_output(["cat", HERE / "data.txt"], text=True))
    for method in ["spawn", "forkserver"]:
        with multiprocessing.get_context(method).Pool(1) as pool:
            lines.append(pool.apply(in_child, [21]) + "\n")
    return "".join(lines).strip().encode()


def leave_work(_):
    """Leaves something for each step of the shutdown."""
    import atexit
    import threading
    import time

    def nap_for_ever():
        while True:
            host.nap()

    def finish_late():
        time.sleep(0.1)
        print("thread finished")

    threading.Thread(target=nap_for_ever, daemon=True).start()
    threading.Thread(target=finish_late, daemon=False).start()
    atexit.register(lambda: print(host.call_back(b"atexit ran").decode()))


def main():
    print(sys.argv, os.environ["APP_DEFAULT"], flush=True)
    sys.exit(5)
