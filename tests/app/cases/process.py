"""Imports nothing at the top, since what is loaded at start-up is part of what is tested."""

import sys


def same_arguments_and_input():
    print(ascii(sys.argv[2:]), sys.stdin.read(), sys.getfilesystemencoding(), sys.stdout.encoding)


def same_status():
    print("before")
    sys.exit(3)


def same_status_of_a_message():
    sys.exit("went wrong")


def same_traceback():
    print("before")
    print({"a": 1}["a"] + {}["missing"])


def same_interrupt():
    import signal

    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        print("cleaned up")


def same_death_by_signal():
    import signal

    print(signal.getsignal(signal.SIGPIPE), flush=True)
    signal.raise_signal(signal.SIGTERM)


def same_lost_output():
    import os

    print("never written")
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)


def same_environment_and_descriptors():
    import os

    print(sorted(os.environ.items()), os.listdir("/proc/self/fd"))


def same_site():
    import builtins

    print(exit, quit, help, str(copyright)[:9], type(credits), type(license))
    builtins.exit = "mine"
    sys.path[:] = ["relative", *sys.path[:-1]]
    before = sys.path[:]
    import site

    print(exit, sys.path == before, sys.flags.no_site, callable(site.addsitedir))


def same_native_modules():
    import ctypes
    import decimal
    import hashlib
    import lzma
    import sqlite3
    import ssl

    print(ssl.OPENSSL_VERSION, sqlite3.connect(":memory:").execute("select 6 * 7").fetchone(), decimal.Decimal(1) / 8)
    print(lzma.decompress(lzma.compress(b"x")), ctypes.CDLL(None).abs(-1), hashlib.sha256().hexdigest())


def same_time_zones():
    import datetime
    import zoneinfo

    print(datetime.datetime(2020, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")).utcoffset())


def same_terminal_database():
    import curses

    curses.setupterm("xterm", 1)
    print(curses.tigetnum("colors"))


def same_tcl():
    import tkinter

    print(tkinter.Tcl().eval("clock format 0 -gmt 1 -format %Y"))


def same_daemon_thread_at_exit():
    import threading
    import time

    class Slow:
        def __del__(self, sleep=time.sleep):
            sleep(0.05)

    sys.slow = Slow()
    threading.Thread(target=lambda: [time.sleep(0.001) for _ in iter(int, 1)], daemon=True).start()
    print("done")


def same_subinterpreter():
    import importlib

    module = importlib.import_module("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    interpreter = module.create()
    print(module.run_string(interpreter, "import json; print(json.dumps([1]), flush=True)"))
    module.destroy(interpreter)


def count_authorities():
    import ssl

    print(ssl.create_default_context().cert_store_stats()["x509_ca"])


def show_search_path():
    import os

    print(sys.path, os.environ["PYTHONPATH"], os.environ["PYTHONHOME"], sys.stdout.write_through)


def show_variables():
    """Those of the named variables that Python sees, those that C sees, and what `uname` on `PATH` prints."""
    import ctypes
    import os
    import subprocess

    print(*(name for name in sys.argv[2:] if name in os.environ))
    print(*(name for name in sys.argv[2:] if ctypes.CDLL(None).getenv(name.encode())), flush=True)
    subprocess.run(["uname"], check=True)


def exit_with_a_new_descriptor():
    import os

    sys.exit(10 + os.open(os.devnull, os.O_RDONLY))


def same_arguments_in_a_subinterpreter():
    import importlib

    module = importlib.import_module("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    interpreter = module.create()
    module.run_string(interpreter, "import sys; print(sys.argv[1:], flush=True)")
    module.destroy(interpreter)
