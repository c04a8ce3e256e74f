#!/usr/bin/env python3
"""Reproduce the figures in `docs/performance.md`, as Markdown tables. Needs uv, and root for `memory`."""

import argparse
import os
import random
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import chart
from builds import FAST_EXIT, IMAGE, IMAGE_AND_FAST_EXIT, Tools, Workload, import_stdlib, write_if_changed
from memory import private_bytes
from popular import POPULAR, asking_for_help
from rivals import rivals
from timing import Command, FailedError, Run, await_recorders, duration, evict, in_turns, print_table, ratio, ratios

REPOSITORY = Path(__file__).resolve().parent.parent
WITH_FILES = 'sources = ["source"]'
APPS = {"black": "format_code", "Django request": "serve_request", "pandas": "group_rows"}
OPTIMISATIONS = ["importer", "re", "site"]


def start_up_workloads(tools: Tools) -> dict[str, Workload]:
    workloads = {"Hello world": Workload(tools, "hello"), "508 standard modules": import_stdlib(tools)}
    workloads |= {title: Workload(tools, name) for title, name in APPS.items()}
    return {title: workload for title, workload in workloads.items() if tools.wants(title)}


def own_figure(finished: Run) -> float:
    """The seconds that a workload has timed itself."""
    return float(finished.errors.split()[-1])


def bundles_of(workload: Workload) -> dict[str, Command]:
    return {
        "Bundle": workload.bundle(),
        "`fast-exit`": workload.bundle("fast", FAST_EXIT),
        "`image`": workload.with_image("image", IMAGE),
        "`image` and `fast-exit`": workload.with_image("image-fast", IMAGE_AND_FAST_EXIT),
    }


def startup(tools: Tools, rounds: int) -> None:
    rows = {}
    for title, workload in start_up_workloads(tools).items():
        bundles = bundles_of(workload)
        forms = {"Stock": workload.stock()} | bundles | {"`python -I -S`": workload.without_site()}
        rows[title] = ratios(in_turns(forms, rounds * (5 if workload.name == "hello" else 1)))
    print_table("Warm start", rows)
    if rows:
        picture = tools.directory / "startup.svg"
        picture.write_text(chart.draw(rows, list(bundles)))
        print(f"The chart is in {picture}", file=sys.stderr)


def pyinstaller(tools: Tools, rounds: int) -> None:
    rows = {}
    for title, workload in start_up_workloads(tools).items():
        forms = {"Stock": workload.stock()} | workload.pyinstaller("onedir", "onefile")
        rows[title] = ratios(in_turns(forms, max(rounds // 4, 3)))
    print_table("Warm start", rows)


def popular(tools: Tools, rounds: int) -> None:
    rows = {}
    for package in filter(tools.wants, POPULAR):
        workload = asking_for_help(tools, package)
        forms = {"Stock": workload.stock(), "Bundle": workload.bundle()}
        forms["`image` and `fast-exit`"] = workload.with_image("image-fast", IMAGE_AND_FAST_EXIT)
        if not POPULAR[package].runs_python:
            forms |= workload.pyinstaller("onedir")
        rows[package] = ratios(in_turns(forms, max(rounds // 2, 3)))
    columns: dict[str, list[float]] = {}
    for row in rows.values():
        for column in list(row)[1:]:
            columns.setdefault(column, []).append(float(row[column].split()[0]))
    rows["Median"] = {column: f"{statistics.median(figures):.2f}" for column, figures in columns.items()}
    rows["Worst"] = {column: f"{max(figures):.2f}" for column, figures in columns.items()}
    print_table("`--help`", rows)


def misses(tools: Tools, rounds: int) -> None:
    store = tools.directory / "empty-store"

    def start_afresh() -> None:
        await_recorders(store)
        shutil.rmtree(store, ignore_errors=True)

    rows = {}
    for title, workload in start_up_workloads(tools).items():
        bundle = replace(workload.bundle("image-fast", IMAGE_AND_FAST_EXIT), prepare=start_afresh)
        forms = {
            name: replace(bundle, variables={"XDG_CACHE_HOME": str(store), "PYEMBED_IMAGE": mode})
            for name, mode in {"`PYEMBED_IMAGE=off`": "off", "A miss": ""}.items()
        }
        rows[title] = ratios(in_turns(forms, rounds * 3 if workload.name == "hello" else max(rounds // 3, 3)))
    start_afresh()
    print_table("With no image yet", rows)


def carried(tools: Tools, rounds: int) -> None:
    """It carries this machine's glibc."""
    workload = Workload(tools, "hello")
    forms = {"never": workload.bundle()}
    for when in ("auto", "always"):
        forms[when] = workload.bundle(when, f'[bundle]\ncarry-glibc = "{when}"\nglibc-directory = "/"')
    figures = in_turns(forms, rounds * 10)
    rows = {f'`"{when}"`': {"Size": size(command), "Start": duration(figures[when])} for when, command in forms.items()}
    print_table("`carry-glibc`", rows)


def size(command: Command) -> str:
    return f"{Path(command.words[0]).stat().st_size / 1e6:.2f} MB"


def cold(tools: Tools, rounds: int) -> None:
    workload = import_stdlib(tools)
    prefix = tools.python.resolve().parent.parent
    if Path(sys.executable).resolve().is_relative_to(prefix):
        raise FailedError("this script's own interpreter cannot be evicted; run it with another one")
    code = [*prefix.glob("lib/*.so*"), *prefix.glob("lib/python3*/**/*"), tools.python, workload.script]
    forms = {"Stock": workload.stock(), "Bundle": workload.bundle(), "`fast-exit`": workload.bundle("fast", FAST_EXIT)}
    forms |= workload.pyinstaller("onedir")
    for name, command in forms.items():
        files = code if name == "Stock" else Path(command.words[0]).parent.rglob("*")
        command.prepare = partial(evict, [file for file in files if file.is_file()])
    print_table("Cold start", {"508 standard modules": ratios(in_turns(forms, rounds))})


def imports(tools: Tools, rounds: int) -> None:
    rows = {}
    for title, workload in start_up_workloads(tools).items():
        if workload.name != "hello":
            timed = workload.with_timed_imports()
            forms = {"Stock": timed.stock(), "Bundle": timed.bundle()}
            rows[title] = ratios(in_turns(forms, rounds, own_figure))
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


def files(tools: Tools, rounds: int) -> None:
    reading, loading = Workload(tools, "read_files"), Workload(tools, "load_libraries")
    data = reading.script.with_name("data")
    for number in range(int(reading.arguments[0])):
        # Noise does not compress, so it is stored raw.
        write_if_changed(data / f"{number}.bin", random.Random(number).randbytes(16_000))
    reading.hints = [f"--add-data={data}:data"]
    rows = {}
    for title, workload in {"`open().read()` of 16 kB": reading, "Loading a shared library": loading}.items():
        forms = {"Stock": workload.stock(), "Bundle": workload.bundle("default", WITH_FILES)}
        rows[title] = ratios(in_turns(forms | workload.pyinstaller("onedir"), rounds * 2, own_figure))
    print_table("Bundled files", rows)


def threads(tools: Tools, rounds: int) -> None:
    """For a free-threaded interpreter. Two threads share the work of one, so 0.50 would be perfect."""
    workload, module_count = Workload(tools, "share_work"), 400
    body = "".join(f"class Class{number}:\n    def method(self):\n        return {number}\n" for number in range(10))
    for number in range(module_count):
        write_if_changed(workload.script.with_name(f"module_{number}.py"), f"{body}NUMBER = {number}\n".encode())
    forms = {"Stock": workload.stock(), "Bundle": workload.bundle("default", WITH_FILES)}
    kinds = {"`os.stat`": "stat", "`open().read()`": "read", "`find_spec`": "find", "`import`": "import"}
    rows: dict[str, dict[str, str]] = {}
    for title, kind in kinds.items():
        commands = {
            f"{name}, {count}": Command([*form.words, kind, str(count), str(module_count)])
            for name, form in forms.items()
            for count in (1, 2)
        }
        figures, rows[title] = in_turns(commands, rounds, own_figure), {}
        for name in forms:
            one, two = figures[f"{name}, 1"], figures[f"{name}, 2"]
            rows[title] |= {f"{name}, one thread": duration(one), f"{name}, two": ratio(two, one)}
    print_table("Threads", rows)


def placed(tools: Tools, rounds: int) -> None:
    store = {"XDG_CACHE_HOME": str(tools.directory / "store")}
    workload = Workload(tools, "start_children")
    forms = {"Stock": workload.stock(), "Bundle": workload.bundle()}
    rows = {}
    for title, count in {"The first child of a process": 1, "A hundred children": 100}.items():
        commands = {name: Command([*form.words, str(count)], store) for name, form in forms.items()}
        figures = in_turns(commands, rounds * (5 if count == 1 else 1), own_figure)
        rows[title] = ratios(figures)
    hello = Workload(tools, "hello")
    on_disk = replace(hello.bundle("disk", '[bundle]\nfiles = "disk"'), variables=store)
    rows['Hello world with `files = "disk"`'] = ratios(
        in_turns({"Stock": hello.stock(), "Bundle": on_disk}, rounds * 5)
    )
    print_table("Once placed", rows)


def memory(tools: Tools, _rounds: int) -> None:
    rows = {}
    for title, workload in start_up_workloads(tools).items():
        forms = {"Bundle": workload.bundle(), "`image`": workload.with_image("image", IMAGE)}
        stock = private_bytes(workload.stock())
        rows[title] = {"Stock": f"{stock / 1e6:.1f} MB"}
        for name, command in (forms | workload.pyinstaller("onedir")).items():
            rows[title][name] = f"{private_bytes(command) / stock:.2f}"
    print_table("Private memory", rows)


def lazy(tools: Tools, rounds: int) -> None:
    rows = {}
    for package in filter(tools.wants, ["mkdocs", "sphinx", "twine"]):
        workload = asking_for_help(tools, package)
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
    for title, name in {"Hello world": "hello", "Django": "serve_request"}.items():
        original = Workload(tools, name).source
        workload = Workload(tools, f"{name}_edited", original)
        forms = {"PyInstaller onefile": workload.pyinstaller_command("onefile"), "`packager`": workload.build_command()}
        for command in forms.values():
            command.prepare = partial(edit, workload.script, original)
        rows[title] = ratios(in_turns(forms, max(rounds // 5, 4)))
    print_table("Rebuild after an edit", rows)


def edit(script: Path, original: str) -> None:
    script.write_text(f"{original}edited = {time.time_ns()}\n")


def sizes(tools: Tools, rounds: int) -> None:
    workload, smallest = Workload(tools, "hello"), '[bundle]\ncompression = "max"'
    forms = {
        "Default": workload.bundle(),
        '`compression = "max"`': workload.bundle("max", smallest),
        'That and `stdlib = "used"`': workload.bundle("used", smallest + '\nstdlib = "used"'),
        '`compression = "max"` and `image`': workload.with_image("max-image", f"{smallest}\n{IMAGE}"),
    } | workload.pyinstaller("onefile")
    figures = in_turns({"Stock": workload.stock()} | forms, rounds * 2)
    rows = {name: {"Size": size(it), "Start": ratio(figures[name], figures["Stock"])} for name, it in forms.items()}
    print_table("Hello world", rows)


SECTIONS: list[Callable[[Tools, int], None]] = [
    *(startup, pyinstaller, popular, misses, cold, imports, contributions, running, files, threads, placed),
    *(memory, lazy, scale, rebuild, sizes, carried, rivals),
]


def main() -> None:
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="the interpreter's executable")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default, all")
    parser.add_argument("--packager", type=Path, default=REPOSITORY / "target/release/packager")
    parser.add_argument("--directory", type=Path, default=REPOSITORY / "target/benchmarks", help="on a real disk")
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--row", action="append", default=[], help="only the apps and tools with this in their titles")
    parser.add_argument("--without-pyinstaller", action="store_true", help="leave out its columns and its slow builds")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.sections if name not in sections]:
        parser.error(f"there is no section `{unknown[0]}`")
    if not options.packager.is_file():
        parser.error(f"there is no `{options.packager}`; run `cargo build --release`")
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    python = options.python.absolute()
    # What was built for one version of Python is of no use to another.
    directory = options.directory.absolute() / python.resolve().name
    tools = Tools(python, options.packager.absolute(), directory, options.row, not options.without_pyinstaller)
    try:
        for name in options.sections or sections:
            sections[name](tools, options.rounds)
    except FailedError as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    main()
