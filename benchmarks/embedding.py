"""Measure what embedding Python adds to the start-up of a Rust program.

One program is timed when it never starts Python, against itself without `pyembed`, and when it starts Python, runs
`pass` and shuts it down, against `python -c pass`.
"""

import argparse
import os
import shutil
import statistics
import subprocess
from pathlib import Path

from timing import Command, in_turns, ratio

REPOSITORY = Path(__file__).resolve().parent.parent
WARM_UP_ROUNDS = 10
MANIFEST = f"""
[package]
name = "startup"
version = "0.1.0"
edition = "2024"

[dependencies]
pyembed = {{ path = "{REPOSITORY}/pyembed" }}
pyo3 = "0.30"

[build-dependencies]
packager = {{ path = "{REPOSITORY}/packager", default-features = false }}

[workspace]
"""
PROGRAM = """
fn main() {
    if std::env::args().len() > 1 {
        start();
    }
}
"""
WITH_PYTHON = """
fn start() {
    let python = pyembed::Config::new(pyembed::include_bundle!()).start().unwrap();
    python.attach(|py| py.run(c"pass", None, None).unwrap());
    python.shut_down().unwrap();
}
"""
WITHOUT_PYTHON = "fn start() { std::process::exit(1) }"


def build(directory: Path, python: Path, target: Path) -> None:
    """Leaves the programs `with` and `without` in the directory."""
    files = {
        "Cargo.toml": MANIFEST,
        "Cargo.lock": (REPOSITORY / "examples/embed/Cargo.lock").read_text(),
        "app.toml": "[app]\n",
        "build.rs": 'fn main() { packager::embed("app.toml"); }',
        "src/main.rs": PROGRAM + WITH_PYTHON,
        "without.rs": PROGRAM + WITHOUT_PYTHON,
    }
    (directory / "src").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (directory / name).write_text(text)
    variables = {"PACKAGER_PYTHON": str(python), "CARGO_TARGET_DIR": str(target), "PYO3_NO_PYTHON": "1"}
    subprocess.run(["cargo", "build", "--release"], cwd=directory, env=os.environ | variables, check=True)
    shutil.copy(target / "release/startup", directory / "with")
    subprocess.run(["rustc", "-O", "-Cstrip=debuginfo", "without.rs"], cwd=directory, check=True)


def compare(title: str, ours: list[str | Path], baseline: list[str | Path], rounds: int) -> None:
    figures = in_turns({"ours": Command(ours), "baseline": Command(baseline)}, WARM_UP_ROUNDS + rounds)
    mine, theirs = (times[WARM_UP_ROUNDS:] for times in figures.values())
    first, second = (statistics.median(times) * 1000 for times in (mine, theirs))
    print(f"{title}: {first:.2f} ms against {second:.2f} ms, {first - second:+.2f} ms, ratio {ratio(mine, theirs)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="an interpreter that has a static libpython")
    parser.add_argument("--directory", type=Path, default=REPOSITORY / "target/embedding-benchmark")
    parser.add_argument("--target-dir", type=Path, help="Cargo's target directory, if not `target` in --directory")
    parser.add_argument("--no-build", action="store_true", help="time the programs that are in --directory")
    parser.add_argument("--rounds", type=int, default=300)
    options = parser.parse_args()
    python, directory = options.python.absolute(), options.directory.absolute()
    if not python.is_file():
        parser.error(f"there is no interpreter at `{python}`")
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    if not options.no_build:
        build(directory, python, (options.target_dir or directory / "target").absolute())
    elif not (directory / "without").exists():
        parser.error(f"nothing has been built in `{directory}`; leave out --no-build")
    program = str(directory / "with")
    compare("Python not started, against no pyembed", [program], [str(directory / "without")], options.rounds)
    compare("Python started, against python -c pass", [program, "start"], [str(python), "-c", "pass"], options.rounds)


if __name__ == "__main__":
    main()
