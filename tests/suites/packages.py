#!/usr/bin/env python3
"""Do real work with popular packages, in a virtual environment and in a bundle, and compare what is printed."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path


def output_of(command, scratch):
    directory = tempfile.mkdtemp(dir=scratch)
    environment = {"PATH": "/usr/bin:/bin", "HOME": directory, "LANG": "C.UTF-8"}
    return subprocess.run(
        command, cwd=directory, env=environment, input="", capture_output=True, text=True, timeout=180
    )


def check(script, options):
    with tempfile.TemporaryDirectory() as scratch:
        python, bundle = f"{scratch}/environment/bin/python", f"{scratch}/app"
        subprocess.run([options.packager, "build", "-q", script, "--python", options.python, "-o", bundle], check=True)
        subprocess.run([options.python, "-m", "venv", "--without-pip", f"{scratch}/environment"], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "--python", python, "-r", script], check=True)
        expected, actual = output_of([python, script], scratch), output_of([bundle], scratch)
    is_same = expected.returncode == actual.returncode == 0 and expected.stdout == actual.stdout != ""
    print("ok  " if is_same else "FAIL", script.stem, flush=True)
    for name, done in () if is_same else (("stock", expected), ("bundle", actual)):
        print(f"--- {name}, status {done.returncode}\n{done.stdout}{done.stderr[-1500:]}", flush=True)
    return is_same


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="*", type=Path, default=sorted(Path(__file__).with_suffix("").glob("*.py")))
    parser.add_argument("--python", required=True, help="the interpreter's executable")
    parser.add_argument("--packager", default="target/release/packager")
    options = parser.parse_args()
    results = [check(script.resolve(), options) for script in options.scripts]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
