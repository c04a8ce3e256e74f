"""Collects the licences of the crates in `packager`, which ask to go wherever it does."""

import json
import subprocess
from pathlib import Path

NAMES = ("copying", "copyright", "licence", "license", "notice", "unlicense")


def notices(repository: Path, triple: str) -> bytes:
    def ask(*words: str) -> str:
        return subprocess.check_output(["cargo", *words, "--locked"], cwd=repository, encoding="utf-8")

    # The whole workspace, for the payloads of every target are in the program too.
    targets = [f"--target={it}" for it in (triple, "x86_64-unknown-linux-gnu", "x86_64-pc-windows-msvc")]
    tree = ask("tree", "--workspace", "--all-features", "--edges=normal,no-proc-macro", "--prefix=none", *targets)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    parts = [b"`packager` contains Rust's standard library (MIT OR Apache-2.0), and these crates.\n"]
    for crate in json.loads(ask("metadata", "--format-version=1", "--all-features"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            parts.append(f"==== {crate['name']} {crate['version']}: {crate['license']} ====\n".encode())
            parts += texts_in(Path(crate["manifest_path"]).parent)
    return b"\n".join(parts)


def texts_in(directory: Path) -> list[bytes]:
    """Also those of a C library that the crate holds in a directory."""
    files = sorted([*directory.glob("*"), *directory.glob("*/*"), *directory.glob("*/lib/*")])
    return [file.read_bytes() for file in files if file.name.lower().startswith(NAMES) and file.is_file()]
