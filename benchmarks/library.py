"""Time one C host with `packager build --library`, and linked to the same distribution's stock libpython.

A start is the whole process: it starts Python, imports a module, calls it once and shuts down. A call is compared
with a stock host that also finds the function by its name, and with one that keeps the function from the first call.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import Command, Run, check, in_turns, print_table, ratio

SOURCES = Path(__file__).resolve().parent / "c-host"
REQUIREMENT = "markupsafe==3.0.3"
# Each module, and how many calls take about a twentieth of a second.
CALLS = {"echo": 300_000, "escape": 15_000}
DESCRIBE = "import json, sysconfig; print(json.dumps(sysconfig.get_config_vars('INCLUDEPY', 'LIBDIR', 'LDVERSION')))"


def build_with_library(directory: Path, packager: Path, python: Path) -> Path:
    config = directory / "app.toml"
    config.write_text(f"[app]\nsources = [{json.dumps(str(SOURCES))}]\nrequirements = ['{REQUIREMENT}']\n")
    check(packager, "build", "--library", config, "--python", python, "-o", directory / "libapp.so")
    host = directory / "host"
    linking = [f"-L{directory}", "-lapp", "-Wl,-rpath,$ORIGIN"]
    check("cc", "-O2", f"-I{directory}", SOURCES / "host.c", *linking, "-o", host)
    return host


def build_with_stock(directory: Path, python: Path) -> tuple[Path, Path]:
    """Gives the host that finds the function by name, and the one that keeps it."""
    modules = shutil.copytree(SOURCES, directory / "modules")
    check(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--target", modules, REQUIREMENT)
    headers, libraries, version = json.loads(subprocess.check_output([python, "-c", DESCRIBE]))
    command: list[str | Path] = ["cc", "-O2", f"-I{directory}", f"-I{headers}", SOURCES / "host.c", SOURCES / "stock.c"]
    command += [f'-DPYTHON="{python}"', f'-DMODULES="{modules}"']
    command += [f"-L{libraries}", f"-lpython{version}", f"-Wl,-rpath,{libraries}"]
    by_name, keeping = directory / "by-name", directory / "keeping"
    check(*command, "-o", by_name)
    check(*command, "-DKEEP_FUNCTION", "-o", keeping)
    return by_name, keeping


def nanoseconds(finished: Run) -> float:
    return float(finished.errors)


def measure(module: str, ours: Path, by_name: Path, keeping: Path, rounds: int) -> dict[str, str]:
    def commands(count: int, *hosts: Path) -> dict[str, Command]:
        return {host.name: Command([host, f"{module}:call", str(count)]) for host in hosts}

    starts, stock_starts = in_turns(commands(0, ours, by_name), rounds).values()
    timed = commands(CALLS[module], ours, by_name, keeping)
    calls, named_calls, kept_calls = in_turns(timed, max(rounds // 10, 2), nanoseconds).values()
    return {
        "Start": f"{statistics.median(starts) * 1000:.1f} ms",
        "To stock": ratio(starts, stock_starts),
        "Call": f"{statistics.median(calls):.0f} ns",
        "To stock by name": ratio(calls, named_calls),
        "To stock with the function kept": ratio(calls, kept_calls),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packager", type=Path)
    parser.add_argument("python", type=Path, help="an interpreter that has a shared libpython and its headers")
    parser.add_argument("--rounds", type=int, default=200)
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    python = options.python.absolute()
    with tempfile.TemporaryDirectory() as scratch:
        ours = build_with_library(Path(scratch), options.packager.absolute(), python)
        by_name, keeping = build_with_stock(Path(scratch), python)
        print_table("Module", {module: measure(module, ours, by_name, keeping, options.rounds) for module in CALLS})


if __name__ == "__main__":
    main()
