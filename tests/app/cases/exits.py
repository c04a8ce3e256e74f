"""Each case leaves one thing unfinished in each place, in a process of its own, so that no other masks it."""

import sys

LEFTOVERS = {
    "nothing": "thing = 1",
    "file": "thing = open('out', 'w'); thing.write('kept')",
    "gzip": "import gzip; thing = gzip.GzipFile('out', 'w', mtime=0); thing.write(b'kept')",
    "database": (
        "import sqlite3; thing = sqlite3.connect('db'); thing.execute('pragma journal_mode=wal');"
        "thing.execute('create table t(a)')"
    ),
    "generator": "def g(say=print):\n try: yield\n finally: say('closed')\nthing = g(); next(thing)",
    "__del__": "class C:\n def __del__(self, say=print): say('deleted')\nthing = C()",
    "callback": (
        "import sys, weakref\nclass C: pass\nthing = C(); sys.stdout.keep = weakref.ref(thing, lambda _: 1 / 0)"
    ),
    "finalize": "import weakref\nclass C: pass\nthing = C(); weakref.finalize(thing, print, 'finalized')",
    "atexit": "import atexit; thing = atexit.register(print, 'at exit')",
    "thread": "import threading; threading.Timer(0.05, print, ['joined']).start(); thing = 1",
    "native": (
        "import importlib.machinery as m, importlib.util as u, cases, sys\n"
        "name = 'noisy-t' if 't' in sys.abiflags else 'noisy'\n"
        "loader = m.ExtensionFileLoader('noisy', f'{cases.HERE}/native/{name}.so')\n"
        "thing = u.module_from_spec(u.spec_from_loader('noisy', loader)).make()"
    ),
    "stdio": "import ctypes; thing = ctypes.CDLL(None).printf(b'from C')",
}
PLACES = ("main", "module", "cycle", "tuple")


def leave():
    """Arguments: the leftover and the place."""
    code, place = LEFTOVERS[sys.argv[2]], sys.argv[3]
    namespace = vars(sys.modules["__main__" if place == "main" else "cases"])
    exec(code, namespace)
    if place == "cycle":
        cycle = [namespace.pop("thing")]
        cycle.append(cycle)
    elif place == "tuple":
        namespace["thing"] = ((namespace["thing"],),)


def list_leftovers():
    print(*(f"{leftover} {place}" for leftover in LEFTOVERS for place in PLACES), sep="\n")


def same_long_chain():
    import gc

    chain = ()
    for number in range(100_000):
        chain = (chain, number)
        # Without the GIL there are no generations, so each collection would take the whole heap.
        if "t" not in sys.abiflags:
            gc.collect(0)
    sys.holder = [chain]


def same_death_in_a_native_hook():
    import ctypes
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.pythonapi.Py_AtExit(ctypes.CDLL(None).abort)


def same_output_lost_in_the_last_flush():
    """More than the buffer holds, so that a second flush finds nothing left to fail on."""
    import atexit
    import os

    atexit.register(os.dup2, os.open("/dev/full", os.O_WRONLY), 1)
    atexit.register(print, "x" * 5000)


def same_status_of_a_stream_that_cannot_flush():
    sys.stderr = type("Stream", (), {"flush": lambda _: 1 / 0})()


def same_status_from_the_exception_hook():
    sys.excepthook = lambda *_: sys.exit(5)
    raise ValueError


def same_output_left_in_a_replaced_stream():
    import io

    print("kept")
    sys.stdout = io.StringIO()


def leave_flag():
    """A native object and a callback that sets a flag. With the argument `watched`, a property sees that."""
    import weakref

    class Owner:
        def note(self, _reference=None):
            self.is_stale = True

    if sys.argv[2] == "watched":
        Owner.is_stale = property(None, lambda *_: None)
    sys.reference = weakref.ref(Owner, Owner().note)
    exec(LEFTOVERS["native"], vars(sys.modules["__main__"]))


def same_when_ctrl_c_ends_the_wait_for_threads():
    import os
    import signal
    import threading
    import time
    from concurrent.futures import ThreadPoolExecutor

    def work():
        while not threading._SHUTTING_DOWN:
            time.sleep(0.01)
        time.sleep(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(20)
        os.write(1, b"still waited for\n")

    sys.unraisablehook = lambda unraisable: os.write(1, unraisable.exc_type.__name__.encode())
    sys.pool = ThreadPoolExecutor()
    sys.pool.submit(work)


def same_large_file_opened_by_a_finaliser():
    import os

    from cases import DATA

    class Late:
        def __del__(self, open=open, write=os.write):
            with open(f"{DATA}/large.text", "rb") as file:
                write(1, file.read(4))

    sys.modules["__main__"].late = Late()


def save_through_variables():
    """The oldest object is used last, through the variable of a module."""
    library = sys.modules["library"] = type(sys)("library")
    code = (
        "import gzip\n"
        "class Log:\n def __del__(self): self.file.close()\n"
        "class User:\n def __del__(self): log.file.write('kept')\n"
        "log = Log(); log.file = gzip.open('out', 'wt')"
    )
    exec(code, vars(library))
    sys.modules["__main__"].user = library.User()


def leave_threads_in_streams():
    """Stock CPython aborts on either thread's lock."""
    import gzip
    import os
    import threading
    import time

    os.dup2(os.pipe()[0], 0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    threading.Thread(target=sys.stdin.buffer.read, daemon=True).start()
    threading.Thread(target=lambda: [print("x" * 9000) for _ in iter(int, 1)], daemon=True).start()
    sys.out = gzip.open("out", "wt")  # noqa: SIM115
    sys.out.write("kept")
    time.sleep(0.1)
