"""Measure what embedding Python adds to the start-up of a Rust program.

One program is timed when it never starts Python, against itself without `pyembed`, and when it starts Python, runs
`pass` and shuts it down, against `python -c pass`.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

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


def milliseconds(command: list[str], environment: dict[str, str]) -> float:
    started = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, environment), 0)
    elapsed = time.perf_counter() - started
    if status != 0:
        raise SystemExit(f"error: `{' '.join(command)}` failed")
    return elapsed * 1000


def compare(title: str, ours: list[str], baseline: list[str], rounds: int) -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    pairs = []
    for number in range(WARM_UP_ROUNDS + rounds):
        # Taking turns at going first cancels what one run leaves in the caches for the next.
        step = 1 if number % 2 else -1
        pairs.append([milliseconds(command, environment) for command in [ours, baseline][::step]][::step])
    del pairs[:WARM_UP_ROUNDS]
    mine, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
    low, ratio, high = statistics.quantiles(first / second for first, second in pairs)
    print(f"{title}: {mine:.2f} ms against {theirs:.2f} ms, {mine - theirs:+.2f} ms")
    print(f"  ratio {ratio:.2f} (quartiles {low:.2f} to {high:.2f}, {rounds} pairs)")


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
