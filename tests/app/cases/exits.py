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
        "import importlib.machinery as m, importlib.util as u, cases\n"
        "loader = m.ExtensionFileLoader('noisy', cases.HERE + '/native/noisy.so')\n"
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
