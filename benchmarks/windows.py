"""Count the file-system calls of a Flask app's start under Wine, and time it. Needs uv and perf.

It runs after `.ci/install` and `source .ci/environment`. The times are Wine's, without its server's.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from builds import WORKLOADS
from timing import ENVIRONMENT, Command, Run, check, duration, in_turns, print_table, ratio, run

TARGET = "x86_64-pc-windows-msvc"
WINE = Path(os.environ["PACKAGER_TEST_WINE"])
PYTHON = Path(os.environ["PACKAGER_TEST_WINDOWS_PYTHON"])
CALLS = ["CreateFile", "OpenFile", "ReadFile", "WriteFile"]
CALLS += ["QueryAttributesFile", "QueryFullAttributesFile", "QueryDirectoryFile"]


def spelled(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def wine(*words: str | Path, **variables: str) -> Command:
    return Command([WINE / "bin/wine", *(spelled(it) if isinstance(it, Path) else it for it in words)], variables)


def environment(root: Path, *requirements: str) -> Path:
    run(wine(PYTHON / "python.exe", "-m", "venv", "--without-pip", root))
    platform = ["--python-platform", TARGET, "--python-version", "3.13"]
    check("uv", "pip", "install", "--quiet", *platform, "--target", root / "Lib/site-packages", *requirements)
    return root / "Scripts/python.exe"


def forms_in(directory: Path, packager: Path) -> dict[str, Command]:
    script = Path(shutil.copy(WORKLOADS / "render_template.py", directory / "main.py"))
    stock = environment(directory / "stock", "flask")
    check(packager, "build", "--quiet", script, "--target", TARGET, "--python", PYTHON, "-o", directory / "app.exe")
    places: list[str | Path] = ["--distpath", directory, "--workpath", directory / "work", "--specpath", directory]
    builder = environment(directory / "builder", "flask", "pyinstaller")
    # PyInstaller finds conda's DLLs as an activated environment would.
    libraries = spelled(PYTHON / "Library/bin")
    run(wine(builder, "-m", "PyInstaller", "--onefile", "--log-level=ERROR", *places, script, WINEPATH=libraries))

    bundle = wine(directory / "app.exe", XDG_CACHE_HOME=spelled(directory / "store"))
    first = wine(directory / "app.exe", XDG_CACHE_HOME=spelled(directory / "empty"))
    first.prepare = lambda: shutil.rmtree(directory / "empty", ignore_errors=True)
    return {
        # This gives it the environment without the cost of the environment's launcher.
        "Stock": wine(PYTHON / "python.exe", script, __PYVENV_LAUNCHER__=spelled(stock)),
        "Bundle": bundle,
        "Bundle, first start": first,
        "PyInstaller onefile": wine(directory / "main.exe"),
    }


def calls(finished: Run) -> float:
    return finished.errors.count(b":Call ntdll.Nt")


def processor_seconds(finished: Run) -> float:
    [milliseconds] = re.findall(rb"([\d.]+),msec", finished.errors)
    return float(milliseconds) / 1000


def measure(forms: dict[str, Command], rounds: int) -> dict[str, dict[str, str]]:
    for name, value in {"RelayInclude": ";".join(f"ntdll.Nt{it}" for it in CALLS), "RelayFromExclude": "none"}.items():
        run(wine("reg", "add", r"HKCU\Software\Wine\Debug", "/v", name, "/d", value, "/f"))
    traced = {name: replace(it, variables=it.variables | {"WINEDEBUG": "-all,+relay"}) for name, it in forms.items()}
    timed = {name: replace(it, words=["perf", "stat", "-x,", "-etask-clock", *it.words]) for name, it in forms.items()}
    counts, times = in_turns(traced, 3, calls), in_turns(timed, rounds, processor_seconds)
    return {
        name: {
            "File-system calls": f"{statistics.median(counts[name]):,.0f}",
            "Wine's CPU time": duration(times[name]),
            "To stock": ratio(times[name], times["Stock"]),
        }
        for name in forms
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packager", type=Path)
    parser.add_argument("--rounds", type=int, default=12)
    options = parser.parse_args()
    ENVIRONMENT.update(WINEPREFIX=str(WINE / "prefix"), WINEDEBUG="-all")
    ENVIRONMENT["WINEDLLOVERRIDES"] = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe="
    check(WINE / "bin/wineserver", "--persistent")
    try:
        # Wine's services would otherwise hold the first command's pipe open.
        quiet = subprocess.DEVNULL
        subprocess.check_call(wine("cmd", "/c", "exit").words, env=ENVIRONMENT, stdout=quiet, stderr=quiet)
        with tempfile.TemporaryDirectory() as scratch:
            print_table("Flask", measure(forms_in(Path(scratch), options.packager.absolute()), options.rounds))
    finally:
        check(WINE / "bin/wineserver", "--kill")


if __name__ == "__main__":
    main()
