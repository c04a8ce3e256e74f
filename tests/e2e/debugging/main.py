"""Does the work that its arguments name in native code, for a debugger or a profiler to see."""

import _ctypes
import ctypes
import os
import sys
import time

import outer

HERE = os.path.dirname(__file__)


def wait():
    outer.run("wait")


def crash():
    outer.run("crash")


def spin():
    while time.process_time() < 0.4:
        outer.run("spin")
        for _ in range(100_000):
            pass


def reload():
    """Two copies of the library take turns at one address."""
    for name in ("first", "second", "first"):
        _ctypes.dlclose(ctypes.CDLL(f"{HERE}/{name}.so")._handle)
    ctypes.CDLL(f"{HERE}/second.so").second_run(b"wait")


def idle():
    print("waiting", flush=True)
    while True:
        time.sleep(0.01)


def allocate():
    import memray

    with memray.Tracker("capture", native_traces=True):
        outer.run("allocate")
    for record in memray.FileReader("capture").get_allocation_records():
        if record.size == 12345678:
            print(*[frame[0] for frame in record.native_stack_trace()])
            print(*[frame[0] for frame in record.hybrid_stack_trace()])


globals()[sys.argv[1]]()
