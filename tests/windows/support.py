"""Builds bundles for Windows and runs them: natively on Windows, and otherwise under Wine.

`PACKAGER_TEST_WINDOWS_PYTHON` names the prefix to bundle and to compare with.
"""

import atexit
import functools
import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
IS_NATIVE = os.name == "nt"
TARGET = "x86_64-pc-windows-msvc"
PREFIX = Path(os.environ["PACKAGER_TEST_WINDOWS_PYTHON"])
PACKAGER = os.environ.get("PACKAGER_TEST_PACKAGER", REPOSITORY / "target/debug/packager")
TIMEOUT = 300
CANNOT_START = 126

SCRATCH = Path(tempfile.mkdtemp()).resolve()
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)


class Finished(NamedTuple):
    status: int
    output: str
    errors: str

    def ok(self):
        assert self.status == 0, f"status {self.status}\n{self.output}{self.errors}"
        return self.output


def folder():
    return Path(tempfile.mkdtemp(dir=SCRATCH))


def spelled(path):
    """As a program for Windows must be given it."""
    return str(path) if IS_NATIVE else "Z:" + str(path).replace("/", "\\")


def local(path):
    """The reverse."""
    if IS_NATIVE:
        return Path(path)
    drive, rest = path[:2].lower(), path[3:].replace("\\", "/")
    return (Path(wine_variables()["WINEPREFIX"]) / "dosdevices" / drive / rest).resolve()


def wine_program(name):
    return Path(os.environ["PACKAGER_TEST_WINE"]) / "bin" / name


@functools.cache
def wine_variables():
    """Also starts Wine's server, whose services would otherwise hold the first test's pipes open."""
    variables = {
        "WINEPREFIX": str(Path(os.environ["PACKAGER_TEST_WINE"]) / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
        "LC_ALL": "C.UTF-8",
    }
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL) | {"env": os.environ | variables}
    # This fails if the prefix has a server already, which is then somebody else's to end.
    if subprocess.call([wine_program("wineserver"), "--persistent"], **quiet) == 0:
        atexit.register(subprocess.call, [wine_program("wineserver"), "--kill"], **quiet)
    subprocess.check_call([wine_program("wine"), "cmd", "/c", "exit"], **quiet)
    return variables


def environment(**variables):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYEMBED"))}
    if not IS_NATIVE:
        kept |= wine_variables()
    return kept | {"PYTHONIOENCODING": "utf-8"} | variables


def start(program, *arguments, store=SCRATCH, cwd=SCRATCH, **variables):
    """`store` is the folder in which a bundle makes its store."""
    words = [spelled(word) if isinstance(word, Path) else word for word in [program, *arguments]]
    return subprocess.Popen(
        words if IS_NATIVE else [wine_program("wine"), *words],
        env=environment(XDG_CACHE_HOME=spelled(store), **variables),
        cwd=cwd,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    )


def finish(process):
    try:
        output, errors = process.communicate(timeout=TIMEOUT)
    finally:
        process.kill()
    return Finished(process.returncode, output, errors)


def run(program, *arguments, **options):
    return finish(start(program, *arguments, **options))


def observe(question, *arguments, **options):
    """Asks `observe.py`, on stock CPython, what only Windows can tell."""
    return json.loads(run(PREFIX / "python.exe", HERE / "observe.py", question, *arguments, **options).ok())


def on_host(*words, **variables):
    done = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", env=os.environ | variables)
    return Finished(done.returncode, done.stdout, done.stderr)


def packager(*arguments):
    variables = {
        "PACKAGER_CACHE_DIR": str(REPOSITORY / "target/tmp/cache"),
        "PACKAGER_PYTHON_MIRROR": "file:///nowhere",
    }
    if not IS_NATIVE:
        variables["PACKAGER_PYTHON"] = os.environ["PACKAGER_TEST_CONDA"]
    return on_host(PACKAGER, *arguments, **variables)


def conda_python(version):
    """Installs conda-forge's CPython for Windows, and gives its prefix."""
    prefix = folder() / "python"
    options = ["--quiet", "--yes", "--no-pyc", "--channel", "conda-forge", "--platform", "win-64"]
    on_host("micromamba", "create", *options, "--prefix", prefix, f"python={version}").ok()
    return prefix


def original_tkinter(prefix):
    """On Linux, micromamba spoils the one that it installs."""
    [record] = prefix.glob("conda-meta/python-3*.json")
    return Path(json.loads(record.read_bytes())["extracted_package_dir"], "DLLs/_tkinter.pyd")


def write(directory, files):
    for name, contents in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return directory


def try_build(source, output, *options, python=PREFIX):
    return packager("build", source, "--target", TARGET, "--python", python, "--output", output, *options)


def build(source, name="app.exe", python=PREFIX):
    output = folder() / name
    try_build(source, output, python=python).ok()
    return output


def small_project(code, more="", files=None):
    """`more` continues the `[bundle]` table."""
    config = f"[app]\nname = 'app'\nscript = 'main.py'\nsources = ['.']\n[bundle]\nstdlib = 'used'\n{more}"
    return write(folder(), {"app.toml": config, "main.py": code, **(files or {})}) / "app.toml"


def wheel(directory, name, files, entry_points=""):
    about = f"{name}-1.0.dist-info"
    files = files | {
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-win_amd64\n",
        f"{about}/entry_points.txt": entry_points,
    }
    files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{about}/RECORD"])
    path = directory / f"{name}-1.0-py3-none-win_amd64.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, contents in files.items():
            archive.writestr(member, contents)
    return path


def stock_environment(*requirements, python=PREFIX):
    """The interpreter of a virtual environment. `requirements` are uv's arguments."""
    root = folder()
    run(python / "python.exe", "-m", "venv", "--without-pip", root).ok()
    if requirements:
        packages, [core] = root / "Lib/site-packages", python.glob("python3??.dll")
        platform = ["--python-platform", TARGET, "--python-version", f"3.{core.stem[-2:]}"]
        on_host("uv", "pip", "install", *platform, "--target", packages, *requirements).ok()
        for program in packages.glob("bin/*.exe"):
            shutil.copy(program, root / "Scripts")
    return root / "Scripts/python.exe"


TOOL = {
    "tool/__init__.py": "import sys\ndef main():\n    print('tool', sys.argv[1:], sys.stdout.encoding)\n    return 7\n",
    "tool.pth": "tool\\extra\nimport sys; sys.has_read_pth = True\n",
    "tool/extra/by_pth.py": "NAME = 'by_pth'\n",
}


@functools.cache
def tool_wheel():
    return wheel(folder(), "tool", TOOL, "[console_scripts]\ntool = tool:main\nother = tool:main\n")


@functools.cache
def sample(python=PREFIX):
    """The bundle of `app/`, whose first argument names a case."""
    source = shutil.copytree(HERE / "app", folder() / "app")
    config = f"[app]\nscript = 'main.py'\nsources = ['.']\nrequirements = ['{tool_wheel()}']"
    return build(write(source, {"app.toml": config}) / "app.toml", "my tööls.exe", python)
