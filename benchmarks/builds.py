"""One workload in each of the forms that are compared. What an earlier run has built is reused."""

import ast
import os
import re
import sys
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from timing import Command, FailedError, check, run

WORKLOADS = Path(__file__).with_name("workloads")
FAST_EXIT = "[startup]\nfast-exit = true"
IMAGE = "[startup]\nimage = true"
IMAGE_AND_FAST_EXIT = IMAGE + "\nfast-exit = true"


@dataclass
class Tools:
    python: Path
    packager: Path
    directory: Path
    # Parts of the titles of the rows to measure. With none, all are.
    rows: list[str]
    with_pyinstaller: bool

    def wants(self, title: str) -> bool:
        return not self.rows or any(part.lower() in title.lower() for part in self.rows)


def write_if_changed(file: Path, contents: bytes) -> None:
    """Keeps the file's date, by which builds are known to be up to date."""
    if not file.exists() or file.read_bytes() != contents:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(contents)


def is_newer(product: Path, *inputs: Path) -> bool:
    return product.exists() and all(product.stat().st_mtime_ns > file.stat().st_mtime_ns for file in inputs)


class Workload:
    def __init__(self, tools: Tools, name: str, source: str | None = None) -> None:
        self.tools, self.name = tools, name
        self.source = source or (WORKLOADS / f"{name}.py").read_text()
        self.requirements, self.arguments = self.listed("dependencies"), self.listed("arguments")
        self.status = 0
        # Options without which PyInstaller's build of it would not run.
        self.hints = [f"--collect-all={package}" for package in PYINSTALLER_PACKAGES.get(name, [])]
        self.directory = tools.directory / name
        # Alone in its directory, which Python searches first.
        self.script = self.directory / "source/main.py"
        write_if_changed(self.script, self.source.encode())

    def listed(self, key: str) -> list[str]:
        """The list in a comment such as `# arguments = ["--help"]`."""
        line = re.search(rf"^# ({key} = .*)", self.source, re.MULTILINE)
        return list(tomllib.loads(line[1])[key]) if line else []

    def command(self, *program: str | Path) -> Command:
        return Command([*program, *self.arguments], status=self.status)

    def environment(self, name: str, *extra: str) -> Path:
        """The interpreter of a virtual environment that holds the requirements and `extra`, without even pip."""
        directory = self.tools.directory / "environments" / "-".join([name, *self.requirements])
        python, finished = directory / "bin/python", directory / "finished"
        if not finished.exists():
            check(self.tools.python, "-m", "venv", "--without-pip", directory)
            if packages := [*self.requirements, *extra]:
                check("uv", "pip", "install", "--quiet", "--link-mode=copy", "--python", python, *packages)
            finished.touch()
        return python

    def stock(self) -> Command:
        return self.command(self.environment("stock"), self.script)

    def without_site(self) -> Command:
        if not self.requirements:
            return self.command(self.tools.python, "-I", "-S", self.script)
        [packages] = self.environment("stock").parent.parent.glob("lib/*/site-packages")
        script = self.directory / "without_site.py"
        script.write_text(f"import sys\nsys.path.append({str(packages)!r})\n{self.source}")
        return self.command(self.tools.python, "-I", "-S", script)

    def build_command(self, form: str = "default", settings: str = "") -> Command:
        """`settings` continue the `[app]` table."""
        config = self.directory / f"{form}.toml"
        text = f'[app]\nscript = "source/main.py"\nrequirements = {self.requirements}\n{settings}'
        write_if_changed(config, text.encode())
        options: list[str | Path] = ["--python", self.tools.python, "--output", self.directory / form / "main.py"]
        return Command([self.tools.packager, "build", "--quiet", config, *options])

    def bundle(self, form: str = "default", settings: str = "") -> Command:
        words = self.build_command(form, settings).words
        program = Path(words[-1])
        if not is_newer(program, self.tools.packager, self.script, self.directory / f"{form}.toml"):
            check(*words)
            # Or it would be written to the disk while it is being timed.
            with program.open("rb") as file:
                os.fsync(file)
        return self.command(program)

    def with_image(self, form: str, settings: str) -> Command:
        """A bundle whose `settings` ask for a start-up image, with that image recorded."""
        command = self.bundle(form, settings)
        command.variables = {"XDG_CACHE_HOME": str(self.tools.directory / "store")}
        run(replace(command, variables=command.variables | {"PYEMBED_IMAGE": "record"}, status=0))
        explained = run(replace(command, variables=command.variables | {"PYEMBED_IMAGE": "explain"}))
        # A miss is measured like any other start, so this is where it shows.
        first_line = explained.errors.decode(errors="replace").partition("\n")[0]
        print(f"{self.name}, {form}: {first_line}", file=sys.stderr)
        return command

    def pyinstaller_command(self, mode: str) -> Command:
        python, directory = self.environment("pyinstaller", "pyinstaller"), self.directory / "pyinstaller"
        # Both modes use one analysis.
        places = [f"--distpath={directory / mode}", f"--workpath={directory / 'work'}", f"--specpath={directory}"]
        # mypyc's shared module has a name that changes with each release.
        hints = [f"--hidden-import={it.name.split('.')[0]}" for it in python.parent.parent.rglob("*__mypyc.*.so")]
        options = [f"--{mode}", "--name=main.py", "--noconfirm", "--log-level=ERROR", *places, *hints, *self.hints]
        return Command([python, "-m", "PyInstaller", *options, self.script])

    def pyinstaller(self, *modes: str) -> dict[str, Command]:
        """By the titles of their columns. A form that does not run is reported, and left out."""
        forms = {}
        for mode in modes if self.tools.with_pyinstaller else ():
            directory = self.directory / "pyinstaller" / mode
            command = self.command(directory / ("main.py" if mode == "onefile" else "main.py/main.py"))
            try:
                if not is_newer(Path(command.words[0]), self.script):
                    run(self.pyinstaller_command(mode))
                if run(command).output != run(self.stock()).output:
                    raise FailedError(f"PyInstaller's {mode} build of `{self.name}` prints something else")
                forms[f"PyInstaller {mode}"] = command
            except FailedError as error:
                print(f"warning: {error}", file=sys.stderr)
        return forms

    def with_timed_imports(self) -> "Workload":
        """The same, but it writes the seconds that its import statements took to standard error."""
        imports = [node for node in ast.parse(self.source).body if isinstance(node, ast.Import | ast.ImportFrom)]
        lines = self.source.splitlines()
        lines.insert(imports[-1].end_lineno or 0, "print(time.perf_counter() - started, file=sys.stderr)")
        lines.insert(imports[0].lineno - 1, "import sys, time; started = time.perf_counter()")
        return Workload(self.tools, f"{self.name}_timed", "\n".join(lines) + "\n")


# What PyInstaller has to be told to collect for these workloads to run at all.
PYINSTALLER_PACKAGES = {"format_code": ["black", "blib2to3"]}


def import_stdlib(tools: Tools) -> Workload:
    imports = "".join(f"import {module}\n" for module in (WORKLOADS / "stdlib_modules.txt").read_text().split())
    return Workload(tools, "import_stdlib", f"# arguments = ['done']\n{imports}import sys\nprint(sys.argv[1])\n")
