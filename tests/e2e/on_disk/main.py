"""The app of `on_disk.rs`. It evaluates each argument, and prints the result."""

import ctypes
import fcntl
import importlib
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent


def read(name):
    return (HERE / name).read_text() if (HERE / name).exists() else None


def write(name, text):
    (HERE / name).write_text(text)


def listing(name):
    return sorted(entry.name + "/" * entry.is_dir() for entry in os.scandir(HERE / name))


def sql(name, statement, options=""):
    database = sqlite3.connect(f"file:{HERE / name}?{options}", uri=True, timeout=30, isolation_level=None)
    try:
        return database.execute(statement).fetchall()
    finally:
        database.close()


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout.strip()


def error_of(function, *arguments):
    try:
        function(*arguments)
    except (OSError, sqlite3.Error) as error:
        return str(error).replace(str(HERE), "HERE")
    raise AssertionError(f"{function} succeeded")


def files_and_directories():
    yield listing("mixed"), read("mixed/state.json"), listing("data"), read("data/link")
    write("mixed/state.json.new", "renamed into place")
    os.replace(HERE / "mixed/state.json.new", HERE / "mixed/state.json")
    (HERE / "mixed/old.log").unlink()
    (HERE / "mixed/new.log").touch(exist_ok=False)
    yield listing("mixed"), read("mixed/state.json"), read("mixed/old.log"), read("mixed/fixed.txt")

    yield error_of(os.listdir, HERE / "var"), error_of(open, HERE / "var/run/pid", "w")
    os.makedirs(HERE / "var/run")
    with tempfile.NamedTemporaryFile("w", dir=HERE / "var/run", delete=False) as file:
        file.write("1")
    os.rename(file.name, HERE / "var/run/pid")
    yield listing("var/run"), read("var/run/../../mixed/fixed.txt"), os.access(HERE / "var", os.W_OK)

    template = ctypes.create_string_buffer(bytes(HERE / "var/XXXXXX"))
    yield os.path.samestat(os.fstat(ctypes.CDLL(None).mkstemp(template)), os.stat(template.value))

    directory = os.open(HERE / "data", os.O_RDONLY)
    os.unlink("removed", dir_fd=directory)
    yield sorted(os.listdir(directory)), read("data/link"), output(HERE / "data/tool")
    yield error_of(os.mkdir, HERE / "data"), error_of(os.rmdir, HERE / "data")
    shutil.rmtree(HERE / "tree")
    yield (HERE / "tree").exists(), "tree/" in listing(".")

    os.chdir(HERE / "mixed")
    Path("relative.log").write_text("relative")
    yield read("mixed/relative.log")
    with open("new.log") as first, open("new.log") as second:
        fcntl.flock(first, fcntl.LOCK_EX)
        yield error_of(fcntl.flock, second, fcntl.LOCK_EX | fcntl.LOCK_NB)


def modules():
    import settings

    yield settings.VALUE
    write("settings.py", "VALUE = 'edited by the user'")
    yield (
        importlib.reload(settings).VALUE,
        output(sys.executable, __file__, "importlib.import_module('settings').VALUE"),
    )
    write("plugins/new.py", "VALUE = 'new'")
    importlib.invalidate_caches()
    from plugins import new, old

    yield new.VALUE, old.VALUE


def databases():
    for name in ("rollback.db", "logged.db"):
        reader = sqlite3.connect(f"file:{HERE / name}?mode=ro", uri=True)
        yield reader.execute("select * from t").fetchall()
        writer = sqlite3.connect(HERE / name)
        writer.execute("insert into t values ('mine')")
        code = f"error_of(sqlite3.connect(HERE / {name!r}, timeout=0).execute, 'delete from t')"
        yield output(sys.executable, __file__, code), [it for it in listing(".") if it.startswith(name)]
        writer.commit()
        yield reader.execute("select * from t").fetchall()


def children():
    def shell(line):
        return output(line.replace("@", shlex.quote(str(HERE))), shell=True)

    yield shell("cat @/mixed/*.log; echo ' shell' >> @/mixed/shell.log"), read("mixed/shell.log")
    output("cp", HERE / "mixed/fixed.txt", HERE / "data/a copy")
    yield read("data/a copy"), shell("ls @/data/*copy | wc -l"), output("ls", HERE / "tree")
    output("dd", "status=none", f"if={HERE}/data/changed", f"of={HERE}/state.json")
    os.environ["LOG"] = f"{HERE}/mixed/variable.log"
    os.system('echo system >> "$LOG"')
    shell('echo child >> "$LOG"')
    yield read("state.json"), read("mixed/variable.log")

    os.environ["PATH"] = f"{HERE}/data:{os.environ['PATH']}"
    shutil.copy(HERE / "data/tool", HERE / "data/downloaded")
    yield shell("downloaded"), os.waitpid(os.posix_spawnp("downloaded", ["downloaded"], {}), 0)[1]
    with open(HERE / "many/1") as reader:
        fcntl.flock(reader, fcntl.LOCK_EX)
        yield subprocess.run(["flock", "--nonblock", HERE / "many/1", "true"]).returncode


def die_after_commit():
    database = sqlite3.connect(HERE / "logged.db")
    database.execute("insert into t values ('in the log')")
    database.commit()
    os._exit(0)


def while_open(name, *command):
    with open(HERE / name, "a"):
        return output(*command)


def environments():
    code = "import os, sys; print(os.path.basename(sys.prefix), sys.prefix != sys.base_prefix)"
    venv.create("copied", with_pip=True)
    yield output("copied/bin/python", "-c", code), output("copied/bin/pip", "list", "--format=freeze").split("=")[0]
    output("copied/bin/python3", "-m", "venv", "--without-pip", "--copies", "nested")
    yield output("nested/bin/python", "-c", code)


def scripts():
    for directory in (os.path.dirname(sys.executable), sysconfig.get_path("scripts")):
        yield output(shutil.which("greet", path=directory)), output("greet", env={"PATH": directory})
        yield shutil.which("absent", path=directory)
        script, path = f"{directory}/greet", f"{directory}:{os.defpath}"
        yield output("env", script), output(f"{script} | cat", shell=True), output(f"PATH={path} greet", shell=True)
        os.environ["PATH"] = path
        os.system("greet")
        os.waitpid(os.posix_spawnp("greet", ["greet"], {}), 0)
        yield output("greet; python -c 'print(__import__(\"sample\").__name__)'", shell=True).split()
        os.environ["PATH"] = os.defpath
    yield output(Path(sys.executable).resolve().with_name("python"), "-c", "print('python')")


def compile_extension():
    Path("answer.c").write_text(
        "#include <Python.h>\n"
        'static PyModuleDef module = {PyModuleDef_HEAD_INIT, "answer", PY_VERSION};\n'
        "PyMODINIT_FUNC PyInit_answer(void) { return PyModuleDef_Init(&module); }\n"
    )
    include = shutil.copytree(sysconfig.get_path("include"), "include")
    output("cc", "-shared", "-fPIC", f"-I{include}", "answer.c", "-o", "answer.so")
    sys.path.insert(0, os.getcwd())
    return importlib.import_module("answer").__doc__ == sys.version.split()[0]


for argument in sys.argv[1:]:
    result = eval(argument)
    for line in result if hasattr(result, "__next__") else [result]:
        print(line, flush=True)
