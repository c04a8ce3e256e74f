"""Runs commands in turns and sums up their times."""

import contextlib
import fcntl
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

# Settings such as PYTHONDONTWRITEBYTECODE would slow the baseline alone.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYEMBED"))}
# Some programs print sets.
ENVIRONMENT["PYTHONHASHSEED"] = "0"


@dataclass
class Command:
    words: list[str | Path]
    variables: dict[str, str] = field(default_factory=dict)
    # What to do, untimed, before each run.
    prepare: Callable[[], None] = lambda: None
    # What it exits with when all is well.
    status: int = 0


class FailedError(Exception):
    pass


@dataclass
class Run:
    seconds: float
    output: bytes
    errors: bytes


def run(command: Command) -> Run:
    command.prepare()
    words, environment = [str(word) for word in command.words], ENVIRONMENT | command.variables
    reading, writing = os.pipe()
    # Room for all that it prints, so that nothing has to read while the clock runs.
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 1 << 20)
    with open(reading, "rb") as output, tempfile.TemporaryFile() as errors:
        streams = [(os.POSIX_SPAWN_DUP2, writing, 1), (os.POSIX_SPAWN_DUP2, errors.fileno(), 2)]
        started = time.perf_counter()
        _, status = os.waitpid(os.posix_spawnp(words[0], words, environment, file_actions=streams), 0)
        seconds = time.perf_counter() - started
        os.close(writing)
        errors.seek(0)
        finished = Run(seconds, output.read(), errors.read())
    if os.waitstatus_to_exitcode(status) != command.status:
        raise FailedError(f"`{' '.join(words)}` failed\n{finished.errors.decode(errors='replace')[-2000:]}")
    return finished


def in_turns(
    commands: dict[str, Command], rounds: int, figure: Callable[[Run], float] = lambda finished: finished.seconds
) -> dict[str, list[float]]:
    """Each command's figure in every round. All must print the same."""
    outputs = {name: run(command).output for name, command in commands.items()}
    if len(set(outputs.values())) != 1:
        raise FailedError(f"the commands print different things: {outputs}")
    figures: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(rounds):
        # Changing the order cancels what one run leaves in the caches for the next.
        for name in list(commands)[:: 1 if number % 2 else -1]:
            figures[name].append(figure(run(commands[name])))
    return figures


def ratio(figures: list[float], baseline: list[float]) -> str:
    """The median of the ratios within each round, and their middle half."""
    low, median, high = statistics.quantiles(figure / base for figure, base in zip(figures, baseline, strict=True))
    return f"{median:.2f} ({low:.2f}–{high:.2f})"


def ratios(figures: dict[str, list[float]]) -> dict[str, str]:
    """The first command's median, and the ratio of each other to it."""
    (first, baseline), *others = figures.items()
    return {first: duration(baseline)} | {name: ratio(it, baseline) for name, it in others}


def duration(seconds: list[float]) -> str:
    median = statistics.median(seconds)
    return f"{median * 1e3:.1f} ms" if median >= 1e-3 else f"{median * 1e6:.1f} µs"


def evict(files: Iterable[Path]) -> None:
    """Takes the files out of the page cache."""
    for file in files:
        descriptor = os.open(file, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


def await_recorders(store: Path) -> None:
    """Waits for the processes that a bundle has left to record an image in `store`."""
    mark = f"XDG_CACHE_HOME={store}\0".encode()
    for process in Path("/proc").glob("[0-9]*"):
        # It is another user's, or has ended.
        with contextlib.suppress(OSError):
            while mark in (process / "environ").read_bytes():
                time.sleep(0.01)


def check(*words: str | Path) -> None:
    subprocess.run(words, env=ENVIRONMENT, check=True)


def print_table(title: str, rows: dict[str, dict[str, str]]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"\n| {' | '.join([title, *columns])} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in rows.items():
        print(f"| {' | '.join([name, *(row.get(column, '') for column in columns)])} |", flush=True)
