"""Lay out links to the running Python as a `full` archive of python-build-standalone is laid out.

Usage: mock_full_archive.py DIRECTORY. The static libraries get names that only `PYTHON.json` reveals,
and one of libpython's objects is only listed there.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def describe_library(top: Path, name: str) -> dict[str, object]:
    if name in ("dl", "m", "pthread", "rt", "util"):
        return {"name": name, "system": True}
    path = f"build/lib/own-{name}.a"
    link(top / path, Path(f"/usr/lib/x86_64-linux-gnu/lib{name}.a"))
    return {"name": name, "path_static": path}


def main() -> None:
    top = Path(sys.argv[1], "python")
    stdlib = Path(sysconfig.get_path("stdlib"))
    link(top / "install/lib" / stdlib.name, stdlib)
    (top / "install/bin").mkdir()
    shutil.copy(sys.executable, top / "install/bin/python3")
    # Debian's `-pic` archive sorts first.
    (top / "build").mkdir()
    shutil.copy(min(Path(sysconfig.get_config_var("LIBPL")).glob("libpython*.a")), top / "build/core.a")
    objects = ["abstract.o", "pyhash.o"]
    subprocess.run(["ar", "x", "core.a", *objects], cwd=top / "build", check=True)
    subprocess.run(["ar", "d", "core.a", "pyhash.o"], cwd=top / "build", check=True)

    def links(*variables: str) -> list[dict[str, object]]:
        options = {option for variable in variables for option in sysconfig.get_config_var(variable).split()}
        return [describe_library(top, option[2:]) for option in sorted(options) if option.startswith("-l")]

    core = {
        "static_lib": "build/core.a",
        "objs": [f"build/{name}" for name in objects],
        "links": links("LIBS", "SYSLIBS"),
    }
    build_info = {"core": core, "extensions": {"posix": [{"links": links("MODLIBS")}]}}
    (top / "PYTHON.json").write_text(json.dumps({"version": "8", "build_info": build_info}))


main()
