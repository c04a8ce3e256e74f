"""Each `same_*` function must print the same and end alike on stock CPython and in a bundle."""

import atexit
import ctypes
import importlib
import importlib.metadata
import importlib.resources
import inspect
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
import traceback
from pathlib import Path

HERE = Path(__file__).parent


def same_arguments():
    print(ascii(sys.argv[2:]))


def same_imports():
    import by_pth
    import Tools.Cased

    print(by_pth.NAME, sys.has_read_pth, importlib.metadata.version("tool"))
    print(Path(Tools.Cased.__file__).relative_to(HERE), inspect.getsource(Tools.Cased.fail))
    print([module.name for module in pkgutil.iter_modules(Tools.__path__)])
    for name in ("tools", "Tools.cased"):
        try:
            importlib.import_module(name)
        except ImportError as error:
            print(error)
    try:
        Tools.Cased.fail()
    except ValueError:
        print(traceback.format_exc().replace(str(HERE), ""))


def same_files():
    note = HERE / "DATA/note.TXT"
    print(note.read_text(), sorted(os.listdir(HERE / "data")), note.stat().st_size)
    print(subprocess.check_output(["cmd", "/c", "type", note], text=True))
    print(importlib.resources.files("Tools").joinpath("Cased.py").is_file())


def same_native_modules():
    import bz2
    import decimal
    import hashlib
    import lzma
    import sqlite3
    import ssl
    import uuid
    import xml.etree.ElementTree
    import zlib

    print([len(module.compress(b"a" * 99)) for module in (bz2, lzma, zlib)], decimal.Decimal(1) / 7)
    print(ssl.OPENSSL_VERSION, hashlib.sha3_224().hexdigest(), uuid.uuid1().version)
    print(sqlite3.connect(":memory:").execute("select sqlite_version()").fetchall())
    print(xml.etree.ElementTree.fromstring("<a b='c'/>").attrib, ctypes.pythonapi.Py_IsInitialized())


def same_tkinter():
    import tkinter.ttk

    root = tkinter.Tk()
    print(root.eval("info patchlevel"), root.eval("clock format 0 -gmt 1 -format %Y"), tkinter.ttk.Button(root))
    root.destroy()


def same_settings():
    print(sys.flags.utf8_mode, sys.platform, sys.winver, sys.getwindowsversion()[:2], sys.getfilesystemencoding())
    print(sysconfig.get_platform(), sysconfig.get_config_var("EXT_SUFFIX"), hasattr(sys, "frozen"))
    print(ctypes.windll.kernel32.GetDllDirectoryW(0, None) <= 1, "pyembed" in os.environ["PATH"])


def square(number):
    return number * number


def same_pool():
    with multiprocessing.Pool(2) as pool:
        print(pool.map(square, range(5)))


def same_children():
    code = "import sys, tool; print(ascii(sys.argv), tool.__name__)"
    subprocess.check_call([sys.executable, "-c", code, "é"])
    subprocess.check_call([Path(sys.executable), "-I", "-m", "calendar", "2000", "1"])
    subprocess.check_call(f'"{sys.executable}" -c "print(1)"', shell=True)


def same_redirection():
    with tempfile.TemporaryFile() as file:
        saved = os.dup(1)
        os.dup2(file.fileno(), 1)
        subprocess.check_call(["cmd", "/c", "echo", "redirected"], close_fds=False)
        os.dup2(saved, 1)
        file.seek(0)
        print(file.read())


def same_deep_recursion():
    nested = []
    for _ in range(100_000):
        nested = [nested]
    try:
        repr(nested)
    except RecursionError:
        print("too deep")


def same_ending():
    global unclosed
    unclosed = open(1, "w", closefd=False)  # noqa: SIM115
    unclosed.write("never flushed\n")
    atexit.register(print, "at exit")
    threading.Thread(target=lambda: (time.sleep(0.1), print("thread"))).start()
    raise SystemExit("a message")


def interrupt():
    """It needs a console of its own."""
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
    try:
        ctypes.windll.kernel32.GenerateConsoleCtrlEvent(0, 0)
        time.sleep(30)
    finally:
        print("cleaned up")


def exit():
    sys.exit(int(sys.argv[2]))


def console_script():
    sys.exit(subprocess.call([Path(sysconfig.get_path("scripts")) / "tool", "é 日本", ""]))


def search_path():
    print(*sys.path, sep="\n")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
