#!/usr/bin/env python3
"""Reproduce the figures in `docs/performance.md`, as Markdown tables. Needs uv, and root for `memory`."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import chart
from builds import Tools, Workload, import_stdlib
from timing import ENVIRONMENT, Command, evict, in_turns, print_table, ratio, ratios, run

REPOSITORY = Path(__file__).resolve().parent.parent
FAST_EXIT = "[startup]\nfast-exit = true"
APPS = {"black": "format_code", "Django": "render_template", "pandas": "group_rows"}
COMMAND_LINES = {
    "mkdocs": ("mkdocs.__main__", "cli"),
    "sphinx": ("sphinx.cmd.build", "main"),
    "twine": ("twine.__main__", "main"),
}
OPTIMISATIONS = ["importer", "re", "site"]


def start_up_workloads(tools: Tools) -> dict[str, Workload]:
    apps = {title: Workload(tools, name) for title, name in APPS.items()}
    return {"508 standard modules": import_stdlib(tools), "Hello world": Workload(tools, "hello")} | apps


def startup(tools: Tools, rounds: int) -> None:
    rows = {}
    for title, workload in start_up_workloads(tools).items():
        forms = {"Stock": workload.stock(), "Bundle": workload.bundle()}
        forms |= {"`fast-exit`": workload.bundle("fast", FAST_EXIT), "`python -I -S`": workload.without_site()}
        rows[title] = ratios(in_turns(forms, rounds * (5 if workload.name == "hello" else 1)))
    print_table("Warm start", rows)
    (tools.directory / "startup.svg").write_text(chart.draw(rows, ["Bundle", "`fast-exit`"]))


def pyinstaller(tools: Tools, rounds: int) -> None:
    rows = {}
    for title, workload in start_up_workloads(tools).items():
        forms = {f"PyInstaller {mode}": workload.pyinstaller(mode) for mode in ("onedir", "onefile")}
        rows[title] = ratios(in_turns({"Stock": workload.stock()} | forms, max(rounds // 4, 4)))
    print_table("Warm start", rows)


def cold(tools: Tools, rounds: int) -> None:
    workload = import_stdlib(tools)
    stock, bundle = workload.stock(), workload.bundle()
    prefix = tools.python.resolve().parent.parent
    code = [*prefix.glob("lib/*.so*"), *prefix.glob("lib/python3*/**/*"), tools.python, workload.script]
    if Path(sys.executable).resolve().is_relative_to(prefix):
        raise SystemExit("error: this script's own interpreter cannot be evicted; run it with another one")
    stock.prepare = partial(evict, [file for file in code if file.is_file()])
    bundle.prepare = partial(evict, [Path(bundle.words[0])])
    print_table("Cold start", {"508 standard modules": ratios(in_turns({"Stock": stock, "Bundle": bundle}, rounds))})


def imports(tools: Tools, rounds: int) -> None:
    rows = {}
    for title, workload in start_up_workloads(tools).items():
        if workload.name != "hello":
            timed = workload.with_timed_imports()
            forms = {"Stock": timed.stock(), "Bundle": timed.bundle()}
            rows[title] = ratios(in_turns(forms, rounds, lambda finished: float(finished.errors.split()[-1])))
    print_table("Inside the imports", rows)


def contributions(tools: Tools, rounds: int) -> None:
    rows = {}
    for title, workload in start_up_workloads(tools).items():
        bundle = workload.bundle()
        switches = {"All on": ""} | {f"No `{name}`": name for name in OPTIMISATIONS}
        switches["All off"] = ",".join(OPTIMISATIONS)
        forms = {name: replace(bundle, variables={"PYEMBED_DISABLE": value}) for name, value in switches.items()}
        figures = in_turns({"Stock": workload.stock()} | forms, rounds * (5 if workload.name == "hello" else 1))
        rows[title] = {name: ratio(figures[name], figures["Stock"]).split()[0] for name in forms}
    print_table("Ratio to stock", rows)


def running(tools: Tools, rounds: int) -> None:
    rows = {}
    for title, name in {"CPU-bound script": "compute", "`stat` and `open` loop": "touch_files"}.items():
        workload = Workload(tools, name)
        rows[title] = ratios(in_turns({"Stock": workload.stock(), "Bundle": workload.bundle()}, max(rounds // 2, 4)))
    print_table("Once running", rows)


def placed(tools: Tools, rounds: int) -> None:
    store = {"XDG_CACHE_HOME": str(tools.directory / "store")}
    workload = Workload(tools, "start_children")
    forms = {"Stock": workload.stock(), "Bundle": workload.bundle()}
    rows = {}
    for title, count in {"The first child of a process": 1, "A hundred children": 100}.items():
        commands = {name: Command([*form.words, str(count)], store) for name, form in forms.items()}
        figures = in_turns(commands, rounds * (5 if count == 1 else 1), lambda finished: float(finished.errors))
        rows[title] = ratios(figures)
    hello = Workload(tools, "hello")
    on_disk = replace(hello.bundle("disk", '[bundle]\nfiles = "disk"'), variables=store)
    rows['Hello world with `files = "disk"`'] = ratios(
        in_turns({"Stock": hello.stock(), "Bundle": on_disk}, rounds * 5)
    )
    print_table("Once placed", rows)


def private_bytes(command: Command) -> int:
    """The anonymous memory and in-memory files of a program that stops itself."""
    run(command)
    environment = ENVIRONMENT | {"STOP_AT_EXIT": "1"}
    with subprocess.Popen(command.words, env=environment, stdout=subprocess.DEVNULL) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        try:
            directory = Path(f"/proc/{process.pid}")
            anonymous = int((directory / "status").read_text().partition("RssAnon:")[2].split()[0]) * 1024
            links = [*directory.glob("map_files/*"), *directory.glob("fd/*")]
            files = [link.stat() for link in links if str(link.readlink()).startswith("/memfd:")]
            return anonymous + sum({file.st_ino: file.st_blocks * 512 for file in files}.values())
        finally:
            process.kill()


def memory(tools: Tools, _rounds: int) -> None:
    stop = "import atexit, os\nif 'STOP_AT_EXIT' in os.environ: atexit.register(os.kill, os.getpid(), 19)\n"
    rows = {}
    for title, name in APPS.items():
        workload = Workload(tools, f"{name}_stopping", stop + Workload(tools, name).source)
        stock, bundle = private_bytes(workload.stock()), private_bytes(workload.bundle())
        rows[title] = {"Stock": f"{stock / 1e6:.1f} MB", "Bundle": f"{bundle / stock:.2f}"}
    print_table("Private memory", rows)


def lazy(tools: Tools, rounds: int) -> None:
    rows = {}
    for package, (module, function) in COMMAND_LINES.items():
        call = f"import sys\nfrom {module} import {function}\nsys.argv[1:] = ['--help']\nsys.exit({function}())\n"
        workload = Workload(tools, f"{package}_help", f"# dependencies = ['{package}']\n{call}")
        forms = {"Stock": workload.stock(), "Bundle": workload.bundle()}
        forms["`lazy-imports`"] = workload.bundle("lazy", "[startup]\nlazy-imports = true")
        forms["That and `fast-exit`"] = workload.bundle("lazy-fast", FAST_EXIT + "\nlazy-imports = true")
        rows[package] = ratios(in_turns(forms, max(rounds // 2, 4)))
    print_table("`--help`", rows)


def scale(tools: Tools, rounds: int) -> None:
    workload = Workload(tools, "hello")
    ballast = workload.directory / "ballast"
    if not (ballast / "data.bin").exists():
        for number in range(100_000):
            module = ballast / f"package_{number // 1000}/module_{number}.py"
            module.parent.mkdir(parents=True, exist_ok=True)
            module.write_text(f"NUMBER = {number}\n")
        with (ballast / "data.bin").open("wb") as data:
            data.writelines(os.urandom(1_000_000) for _ in range(2000))
    forms = {
        "Plain": workload.bundle(),
        "With 100,000 modules and 2 GB": workload.bundle("big", 'sources = ["ballast"]'),
    }
    print_table("Size of the bundle", {"Hello world": ratios(in_turns(forms, rounds * 10))})


def rebuild(tools: Tools, rounds: int) -> None:
    rows = {}
    for title, name in {"Hello world": "hello", "Django": "render_template"}.items():
        original = Workload(tools, name).source
        workload = Workload(tools, f"{name}_edited", original)
        forms = {"PyInstaller onefile": workload.pyinstaller_command("onefile"), "`packager`": workload.build_command()}
        for command in forms.values():
            command.prepare = partial(edit, workload.script, original)
        rows[title] = ratios(in_turns(forms, max(rounds // 5, 4)))
    print_table("Rebuild after an edit", rows)


def edit(script: Path, original: str) -> None:
    script.write_text(f"{original}edited = {time.time_ns()}\n")


def sizes(tools: Tools, _rounds: int) -> None:
    workload, smallest = Workload(tools, "hello"), '[bundle]\ncompression = "max"'
    forms = {
        "Default": workload.bundle(),
        '`compression = "max"`': workload.bundle("max", smallest),
        'That and `stdlib = "used"`': workload.bundle("used", smallest + '\nstdlib = "used"'),
    }
    figures = in_turns({"Stock": workload.stock()} | forms, 50)
    rows = {
        name: {
            "Size": f"{Path(it.words[0]).stat().st_size / 1e6:.2f} MB",
            "Start": ratio(figures[name], figures["Stock"]),
        }
        for name, it in forms.items()
    }
    print_table("Hello world", rows)


SECTIONS: list[Callable[[Tools, int], None]] = [
    *(startup, pyinstaller, cold, imports, contributions, running, placed, memory, lazy, scale, rebuild, sizes)
]


def main() -> None:
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="the interpreter's executable")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default, all")
    parser.add_argument("--packager", type=Path, default=REPOSITORY / "target/release/packager")
    parser.add_argument("--directory", type=Path, default=REPOSITORY / "target/benchmarks", help="on a real disk")
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.sections if name not in sections]:
        parser.error(f"there is no section `{unknown[0]}`")
    if not options.packager.is_file():
        parser.error(f"there is no `{options.packager}`; run `cargo build --release`")
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    tools = Tools(options.python.absolute(), options.packager.absolute(), options.directory.absolute())
    for name in options.sections or sections:
        sections[name](tools, options.rounds)


if __name__ == "__main__":
    main()
