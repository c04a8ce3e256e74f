import importlib
import importlib.util
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

kind, thread_count, module_count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
directory = os.path.dirname(__file__)


def read(name: str) -> None:
    with open(f"{directory}/{name}.py", "rb") as file:
        file.read()


def work(first: int) -> None:
    """A thread has modules of its own, as it would have objects of its own."""
    actions: dict[str, tuple[int, Callable[[str], object]]] = {
        "stat": (100, lambda name: os.stat(f"{directory}/{name}.py")),
        "read": (10, read),
        "find": (10, importlib.util.find_spec),
        "import": (1, importlib.import_module),
    }
    repeats, action = actions[kind]
    for name in [f"module_{number}" for number in range(first, module_count, thread_count)] * repeats:
        action(name)


with ThreadPoolExecutor(thread_count) as pool:
    started = time.perf_counter()
    list(pool.map(work, range(thread_count)))
    print(time.perf_counter() - started, file=sys.stderr)
