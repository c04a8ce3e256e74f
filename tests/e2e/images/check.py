"""Checks the cases against stock CPython.

check.py write SOURCES
check.py run SOURCES PYTHON BUNDLE [CASE]...    by default, all that need no package
"""

import os
import pty
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import CASES, PACKAGE_CASES

ALL_CASES = CASES | PACKAGE_CASES
SECRET = "an-unread-secret-7c1f"
MAIN = """\
import os, sys
case = __import__("case_" + os.environ["CASE"])
len(sys.argv)
with open("started") as started:
    vars(case).update(sys=sys, STARTED=float(started.read()))
case.late()
"""
VARIABLES = {
    "other_value": {"CASE_VALUE": "second"},
    "more_variables": {"CASE_OTHER": "1"},
    "other_path": {"PATH": "/bin:/usr/bin"},
    "time_zone": {"TZ": "XXX-9"},
    "unbuffered": {"PYTHONUNBUFFERED": "1"},
}
EDITS = {"same_size_edit": "case.conf", "new_file": "case.local", "longer_listing": "case.d/new"}
IN_CHILD = {
    "ignoring_interrupts": lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
    "one_processor": lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}),
    "fewer_files": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200)),
}


def write(sources):
    (sources / "main.py").write_text(MAIN)
    for name, case in ALL_CASES.items():
        late = f"def late(): exec({case.late!r}, globals())"
        (sources / f"case_{name}.py").write_text(f"{case.early}\n{late}\n")


def run(command, name, home, setting="", mode="explain"):
    """The status, the output and the errors, and apart from those, what was said about the image."""
    variables = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1", "HOME": str(home)}
    variables |= {"CASE": name, "CASE_VALUE": "first", "UNREAD": SECRET, "PYEMBED_IMAGE": mode}
    directory = home / "case.d" if setting == "elsewhere" else home
    (directory / "started").write_text(str(time.monotonic()))
    if setting == "other_name":
        command = [*command[:-1], f"{command[-1].parent}/./{command[-1].name}"]
    (home / "output").write_text("earlier\n" if setting == "appending" else "")
    reader, terminal = pty.openpty()
    with open(home / "output", "a") as file, open(home / "case.conf") as source:
        outputs = {"to_file": file, "appending": file, "to_null": subprocess.DEVNULL, "terminal": terminal}
        done = subprocess.run(
            [*command, *(["--verbose", "é"] if setting == "arguments" else [])],
            cwd=directory,
            env=variables | VARIABLES.get(setting, {}),
            input=None if setting == "from_file" else b"",
            stdin=source if setting == "from_file" else None,
            stdout=outputs.get(setting, subprocess.PIPE),
            stderr=subprocess.PIPE,
            preexec_fn=IN_CHILD.get(setting),
            timeout=120,
        )
    output = os.read(reader, 1 << 16) if setting == "terminal" and not done.returncode else done.stdout
    os.close(reader)
    os.close(terminal)
    lines = done.stderr.decode().splitlines()
    said = "\n".join(line for line in lines if "start-up image" in line)
    # Only the paths of the sources may differ.
    errors = [line.rpartition("/")[2] for line in lines if "start-up image" not in line]
    return (done.returncode, output or (home / "output").read_bytes(), errors), said


def check(name, stock, bundle, setting, outcome):
    case = ALL_CASES[name]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = Path(scratch)
        (home / "case.d").mkdir()
        (home / "case.conf").write_text("one")
        result, said = run([bundle], name, home, mode="record")
        assert result == (0, b"", []) and case.cut in said, (result, said)
        assert not (home / "case.log").exists()
        (image,) = home.glob(".cache/pyembed/*/[0-9]")
        assert SECRET.encode() not in image.read_bytes()
        # A miss would leave a recorder behind. One that finds this taken ends at once.
        (image.parent / "changing").unlink()
        (image.parent / "changing").mkdir()
        for one in setting:
            if one in EDITS:
                (home / EDITS[one]).write_text("two")
            result, said = run([bundle], name, home, one)
            assert said.startswith(f"start-up image: {outcome[one]}"), (one, said, result)
            if case.is_random:
                again, _ = run([bundle], name, home, one)
                pairs = list(zip(result[1].splitlines(), again[1].splitlines(), strict=True))
                assert result[0] == 0 and pairs and all(first != second for first, second in pairs), (result, again)
            else:
                expected, _ = run(stock, name, home, one)
                assert result == expected, (one, result, expected)


def check_all(sources, python, bundle, *names):
    failures = 0
    for name in names or CASES:
        case = ALL_CASES[name]
        outcome = dict.fromkeys(["", *case.hits], "hit") | dict.fromkeys(case.misses, "miss")
        # An edit stays, so each has a recording of its own.
        for settings in [[one for one in outcome if one not in EDITS], *([one] for one in outcome if one in EDITS)]:
            try:
                check(name, [python, sources / "main.py"], Path(bundle), settings, outcome)
            except AssertionError as failure:
                failures += 1
                print(f"{name}: {failure}", flush=True)
    sys.exit(failures > 0)


if sys.argv[1] == "write":
    write(Path(sys.argv[2]))
else:
    check_all(Path(sys.argv[2]), *sys.argv[3:])
