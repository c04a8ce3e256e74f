#!/usr/bin/env python3
"""Run another project's test suite from disk and inside a bundle, and list the tests that pass only from disk.

compare.py cpython --python PYTHON [TEST...]    needs an interpreter that has CPython's `test` package
compare.py numpy --python PYTHON

With `--image`, the suite runs in a process that has been resumed from a start-up image.
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

CPYTHON_TESTS = """test_importlib test_import test_pkgutil test_runpy test_inspect test_traceback test_os test_posix
test_pathlib test_shutil test_subprocess test_multiprocessing_spawn test_threading test_ssl test_sqlite3 test_ctypes
test_zipimport"""
WITH_TEST_MODULES = '[bundle]\ninclude = ["test"]\n'
NUMPY_REQUIREMENTS = ["numpy", "pytest", "hypothesis"]
# The tests of f2py cannot even be collected without meson.
NUMPY_OPTIONS = ["-p", "no:cacheprovider", "--continue-on-collection-errors", "--junit-xml"]
# The bundle's app for `--image`. It imports what it can before the cut, and then acts as `python -m` or `python -c`.
RESUMED = """import runpy, sys, {modules}
_, option, target, *arguments = sys.argv
sys.argv = [option, *arguments]
runpy.run_module(target, run_name="__main__", alter_sys=True) if option == "-m" else exec(target)
"""
BEFORE_THE_CUT = {
    "cpython": "ctypes, inspect, logging, multiprocessing, random, shutil, sqlite3, ssl, subprocess, unittest",
    "numpy": "numpy, numpy.random, unittest",
}
NUMPY_CODE = f"import numpy, sys; numpy.test(extra_argv=[*{NUMPY_OPTIONS}, sys.argv[1]])"


def resume_from_image(command, **options):
    """Records an image, and shows that the run that follows has used it."""
    variables = options.pop("env")
    subprocess.run(command, env=variables | {"PYEMBED_IMAGE": "record"}, check=True, **options)
    done = subprocess.run(command, env=variables | {"PYEMBED_IMAGE": "explain"}, **options)
    said = done.stderr.partition(b"\n")[0].decode(errors="replace")
    if not said.startswith("start-up image: hit"):
        sys.exit(f"{command} was not resumed: {said}")
    print(said, flush=True)
    return done


def passed_tests(start, command, scratch):
    """Runs `command` with the path of a JUnit report appended."""
    directory = Path(tempfile.mkdtemp(dir=scratch))
    report = directory / "report.xml"
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(directory), "TMPDIR": str(directory), "LANG": "C.UTF-8"}
    done = start([*command, report], cwd=directory, env=environment, capture_output=True, input=b"")
    if not report.exists():
        sys.exit(f"{command} wrote no report:\n{(done.stdout + done.stderr).decode(errors='replace')[-2000:]}")
    results = {}
    for case in ElementTree.parse(report).iter("testcase"):
        problems = [child for child in case if child.tag in ("failure", "error", "skipped")]
        name = f"{case.get('classname', '')} {case.get('name')}".strip()
        results[name] = (problems[0].get("message") or problems[0].text or "skipped") if problems else None
    return results


def compare(title, on_disk, bundled, arguments, scratch, start_bundle):
    with ThreadPoolExecutor() as pool:
        from_disk = pool.submit(passed_tests, subprocess.run, [on_disk, *arguments], scratch)
        actual = passed_tests(start_bundle, [bundled, *arguments], scratch)
    expected = from_disk.result()
    passing = [name for name, problem in expected.items() if problem is None]
    lost = {name: actual.get(name, "did not run") for name in passing if actual.get(name, "did not run")}
    print(f"{title}: {len(passing) - len(lost)} of the {len(passing)} that pass from disk pass in a bundle", flush=True)
    for name, problem in lost.items():
        print(f"    {name}: {problem.strip().splitlines()[-1][:200]}", flush=True)
    return bool(passing) and not lost


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=["cpython", "numpy"])
    parser.add_argument("tests", nargs="*", default=CPYTHON_TESTS.split())
    parser.add_argument("--python", required=True, help="the interpreter's executable")
    parser.add_argument("--packager", default="target/release/packager")
    parser.add_argument("--image", action="store_true")
    options = parser.parse_intermixed_args()

    with tempfile.TemporaryDirectory() as scratch:
        config, bundle = Path(scratch, "app.toml"), Path(scratch, "python")
        app, tables = "[app]\n", WITH_TEST_MODULES
        if options.image:
            Path(scratch, "main.py").write_text(RESUMED.format(modules=BEFORE_THE_CUT[options.suite]))
            app, tables = app + "script = 'main.py'\n", tables + "[startup]\nimage = true\n"
        if options.suite == "cpython":
            config.write_text(app + tables)
            on_disk = options.python
            runs = {test: ["-m", "test", "--timeout", "600", test, "--junit-xml"] for test in options.tests}
        else:
            config.write_text(f"{app}requirements = {NUMPY_REQUIREMENTS}\n{tables}")
            on_disk = Path(scratch, "environment/bin/python")
            subprocess.run([options.python, "-m", "venv", on_disk.parent.parent], check=True)
            subprocess.run([on_disk, "-m", "pip", "install", "-q", *NUMPY_REQUIREMENTS], check=True)
            runs = {"numpy": ["-c", NUMPY_CODE]}
        subprocess.run([options.packager, "build", "-q", config, "--python", options.python, "-o", bundle], check=True)
        start = resume_from_image if options.image else subprocess.run
        results = [compare(title, on_disk, bundle, arguments, scratch, start) for title, arguments in runs.items()]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
