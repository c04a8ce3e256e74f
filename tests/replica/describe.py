"""Finish the replica's `full` layout: tidy `sysconfig`, copy the objects, and write `PYTHON.json`.

Usage: describe.py DIRECTORY, run by the replica itself, where `build.sh` has installed it.
"""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

TOP = Path(sys.argv[1])
FULL = TOP / "python"


def links(*variables):
    found = []
    for option in " ".join(sysconfig.get_config_var(name) for name in variables).split():
        if not option.startswith("-l"):
            continue
        name = option[2:]
        if (FULL / f"build/lib/lib{name}.a").exists():
            found.append({"name": name, "path_static": f"build/lib/lib{name}.a"})
        else:
            found.append({"name": name, "system": True})
    return found


def copy_objects():
    copied = []
    for directory in ("Modules", "Objects", "Parser", "Python"):
        for source in sorted((TOP / "objects" / directory).rglob("*.o")):
            name = "build" / source.relative_to(TOP / "objects")
            (FULL / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, FULL / name)
            copied.append(str(name))
    return copied


def main():
    shutil.copytree(TOP / "static", FULL / "build/lib")
    config = Path(sysconfig.get_config_var("LIBPL").lstrip("/"))
    archive = config / sysconfig.get_config_var("LIBRARY")
    core = {"objs": copy_objects(), "static_lib": str(archive), "links": links("LIBS", "SYSLIBS")}
    modules = [f"MODULE_{name.upper()}_LDFLAGS" for name in sys.builtin_module_names]
    extensions = {
        name: [{"objs": [], "links": links(variable)}]
        for name, variable in zip(sys.builtin_module_names, modules, strict=True)
        if sysconfig.get_config_var(variable)
    }
    description = {"version": "8", "build_info": {"core": core, "object_file_format": "elf", "extensions": extensions}}
    (FULL / "PYTHON.json").write_text(json.dumps(description))

    # The original also drops the search paths of its build, and the options that only clang knows.
    (data,) = Path(sysconfig.get_path("stdlib")).glob("_sysconfigdata_*.py")
    variables = {}
    exec(data.read_text(), variables)
    text = json.dumps(variables["build_time_vars"], indent=4).replace(f"-L{TOP}/static", "")
    text = text.replace("-gline-tables-only", "-g")
    data.write_text(f"build_time_vars = {text}\n".replace(str(TOP), "/build"))


main()
