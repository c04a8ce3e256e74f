"""One workload in each of the forms that are compared."""

import ast
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from timing import Command, check

WORKLOADS = Path(__file__).with_name("workloads")


@dataclass
class Tools:
    python: Path
    packager: Path
    directory: Path


class Workload:
    def __init__(self, tools: Tools, name: str, source: str | None = None) -> None:
        self.tools, self.name = tools, name
        self.source = source or (WORKLOADS / f"{name}.py").read_text()
        listed = re.search(r"^# (dependencies = .*)", self.source, re.MULTILINE)
        self.requirements: list[str] = tomllib.loads(listed[1])["dependencies"] if listed else []
        self.directory = tools.directory / name
        # Alone in its directory, which Python searches first.
        self.script = self.directory / "source/main.py"
        self.script.parent.mkdir(parents=True, exist_ok=True)
        self.script.write_text(self.source)

    def environment(self, name: str, *extra: str) -> Path:
        """The interpreter of a virtual environment that holds the requirements and `extra`, without even pip."""
        directory = self.tools.directory / "environments" / "-".join([name, *self.requirements])
        python = directory / "bin/python"
        if not python.exists():
            check(self.tools.python, "-m", "venv", "--without-pip", directory)
        if self.requirements or extra:
            check("uv", "pip", "install", "--quiet", "--link-mode=copy", "--python", python, *self.requirements, *extra)
        return python

    def stock(self) -> Command:
        return Command([self.environment("stock"), self.script])

    def without_site(self) -> Command:
        if not self.requirements:
            return Command([self.tools.python, "-I", "-S", self.script])
        [packages] = self.environment("stock").parent.parent.glob("lib/*/site-packages")
        script = self.directory / "without_site.py"
        script.write_text(f"import sys\nsys.path.append({str(packages)!r})\n{self.source}")
        return Command([self.tools.python, "-I", "-S", script])

    def build_command(self, form: str = "default", settings: str = "") -> Command:
        """`settings` continue the `[app]` table."""
        config = self.directory / f"{form}.toml"
        config.write_text(f'[app]\nscript = "source/main.py"\nrequirements = {self.requirements}\n{settings}')
        options: list[str | Path] = ["--python", self.tools.python, "--output", self.directory / form / "main.py"]
        return Command([self.tools.packager, "build", "--quiet", config, *options])

    def bundle(self, form: str = "default", settings: str = "") -> Command:
        words = self.build_command(form, settings).words
        check(*words)
        os.sync()
        return Command([words[-1]])

    def pyinstaller_command(self, mode: str) -> Command:
        python, directory = self.environment("pyinstaller", "pyinstaller"), self.directory / mode
        places = [f"--{place}path={directory / place}" for place in ("dist", "work", "spec")]
        hints = [f"--collect-all={name}" for name in PYINSTALLER_HINTS.get(self.name, [])]
        # mypyc's shared module has a name that changes with each release.
        hints += [f"--hidden-import={it.name.split('.')[0]}" for it in python.parent.parent.rglob("*__mypyc.*.so")]
        options = [f"--{mode}", "--noconfirm", "--log-level=ERROR", *places, *hints]
        return Command([python, "-m", "PyInstaller", *options, self.script])

    def pyinstaller(self, mode: str) -> Command:
        program = self.directory / mode / ("dist/main" if mode == "onefile" else "dist/main/main")
        if not program.exists():
            check(*self.pyinstaller_command(mode).words)
        return Command([program])

    def with_timed_imports(self) -> "Workload":
        """The same, but it writes the seconds that its import statements took to standard error."""
        imports = [node for node in ast.parse(self.source).body if isinstance(node, ast.Import | ast.ImportFrom)]
        lines = self.source.splitlines()
        lines.insert(imports[-1].end_lineno or 0, "print(time.perf_counter() - started, file=sys.stderr)")
        lines.insert(imports[0].lineno - 1, "import sys, time; started = time.perf_counter()")
        return Workload(self.tools, f"{self.name}_timed", "\n".join(lines) + "\n")


# What PyInstaller has to be told for these workloads to run at all.
PYINSTALLER_HINTS = {"format_code": ["black", "blib2to3"]}


def import_stdlib(tools: Tools) -> Workload:
    modules = (WORKLOADS / "stdlib_modules.txt").read_text().split()
    return Workload(tools, "import_stdlib", "".join(f"import {module}\n" for module in modules))
