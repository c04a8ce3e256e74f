"""Each case has threads meet in one part of the runtime. It prints nothing unless something is wrong."""

import _imp
import hashlib
import importlib
import importlib.util
import io
import os
import random
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

THREADS = 8
HERE = os.path.dirname(__file__)
STANDARD = ["asyncio", "ctypes", "decimal", "email.message", "http.server", "json", "lzma", "sqlite3", "unittest"]


def together(work):
    barrier = threading.Barrier(THREADS)

    def start(number):
        barrier.wait()
        return work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(start, range(THREADS)))


def imports():
    def work(_):
        return {name: importlib.import_module(name) for name in random.sample(STANDARD, len(STANDARD))}

    first, *others = together(work)
    assert all(modules == first for modules in others)


def imports_while_sys_changes():
    def work(number):
        for _ in range(2000):
            if number % 2:
                sys.path, sys.meta_path = sys.path[:], sys.meta_path[:]
            else:
                assert importlib.util.find_spec("target_0").origin == f"{HERE}/target_0.py"

    together(work)


def search_under_the_import_lock():
    _imp.acquire_lock()
    found = []
    searching = threading.Thread(target=lambda: found.append(importlib.util.find_spec("target_0")), daemon=True)
    searching.start()
    searching.join(20)
    assert found
    _imp.release_lock()


def patterns():
    """Every module waits for the others to begin before it compiles a pattern of its own."""
    sys.barrier = threading.Barrier(THREADS)
    re._parser.parse = None
    modules = together(lambda number: importlib.import_module(f"pattern_{number}"))
    assert all(module.PATTERN.match(f"{number}xx") for number, module in enumerate(modules))


def compressed_files():
    directory = os.path.dirname(os.__file__)
    paths = [f"{directory}/{name}" for name in os.listdir(directory) if name.endswith(".py")]

    def digests(_):
        result = {}
        for path in random.sample(paths, len(paths)):
            with open(path, "rb") as file:
                contents = file.read()
            assert contents == __loader__.get_data(path)
            result[path] = hashlib.md5(contents).digest()
        return result

    assert together(digests) == [digests(0)] * THREADS


def one_large_file():
    """As from disk, each line goes to one thread, also when another asks for the descriptor meanwhile."""
    with open(f"{HERE}/numbers.txt", "rb", buffering=0) as file:

        def work(number):
            lines = []
            while line := file.read(8):
                lines.append(int(line))
                if len(lines) == 10_000 + number:
                    file.fileno()
            return lines

        numbers = sorted(number for lines in together(work) for number in lines)
    assert numbers == list(range(150_000))


def lazy_names():
    user = importlib.import_module("user")
    assert "target_0" not in sys.modules
    assert together(lambda _: user.numbers()) == [list(range(100))] * THREADS


def exit_among_daemons():
    shared = {}

    # Not made by the threads: stock CPython can hang at its exit if a daemon thread is making a class.
    class Made:
        pass

    def churn():
        while True:
            key = random.randrange(500)
            shared[key] = [Made(), io.BytesIO(), {key: [key]}]

    for _ in range(4):
        threading.Thread(target=churn, daemon=True).start()
    sys.out = open("out", "w")  # noqa: SIM115
    sys.out.write("kept")
    time.sleep(0.05)


vars()[sys.argv[1]]()
assert not sys._is_gil_enabled()
