#!/usr/bin/env python3
"""Make every file of a release: for each target a wheel and an archive that carry all payloads, and checksums.

It runs on x86-64 Linux, after `.ci/install` and `source .ci/environment`.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from notices import notices

REPOSITORY = Path(__file__).resolve().parent.parent
TOOLS = REPOSITORY / "target/release-tools"
PACKAGING_TOOLS = ["maturin~=1.9", "wheel~=0.45"]


@dataclass
class Target:
    triple: str
    wheel_tag: str
    # conda-forge's name for it, if it has a glibc.
    conda_platform: str | None
    program: str = "packager"
    archive_format: str = "gztar"


TARGETS = [
    Target("x86_64-unknown-linux-gnu", "manylinux_2_17_x86_64", "linux-64"),
    Target("aarch64-unknown-linux-gnu", "manylinux_2_17_aarch64", "linux-aarch64"),
    Target("x86_64-pc-windows-msvc", "win_amd64", None, "packager.exe", "zip"),
]


def check(*words: str | Path, **variables: str) -> None:
    subprocess.run(words, cwd=REPOSITORY, env=os.environ | variables, check=True)


def link_with_old_glibc(platform: str) -> str:
    """Flags for rustc. The payloads need no old glibc to run on one, and their builds ignore these."""
    prefix = TOOLS / platform
    if not (prefix / "conda-meta").exists():
        options = ["--quiet", "--yes", "--no-deps", "--channel", "conda-forge", "--platform", platform]
        check("micromamba", "create", *options, "--prefix", prefix, f"sysroot_{platform}=2.17")
    [root] = prefix.glob("*/sysroot")
    # Debian's compilers search their own glibc before the sysroot, and their libgcc_s needs a newer one.
    arguments = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", "-Wl,--allow-shlib-undefined"]
    return "\x1f".join(f"-Clink-arg={argument}" for argument in arguments)


def compile_for(target: Target) -> Path:
    """Not by maturin, which for Windows would download Microsoft's SDK."""
    variables = {"PACKAGER_PAYLOADS": "all", "CARGO_TARGET_DIR": str(REPOSITORY / "target")}
    if target.conda_platform:
        variables["CARGO_ENCODED_RUSTFLAGS"] = link_with_old_glibc(target.conda_platform)
    check("cargo", "build", "--release", "--locked", "--package", "packager", "--target", target.triple, **variables)
    return REPOSITORY / "target" / target.triple / "release" / target.program


def release(target: Target, scratch: Path, output: Path) -> None:
    program, wheel = compile_for(target), scratch / "wheel"
    check(TOOLS / "python/bin/maturin", "pep517", "write-dist-info", "--metadata-directory", wheel)
    [about] = wheel.iterdir()
    (about / "licenses/THIRD-PARTY.txt").write_bytes(notices(REPOSITORY, target.triple))
    (about / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-{target.wheel_tag}\n")
    scripts = about.with_suffix(".data") / "scripts"
    scripts.mkdir(parents=True)
    shutil.copy(program, scripts)
    check(TOOLS / "python/bin/wheel", "pack", "--dest-dir", output, wheel)

    _, version = about.stem.split("-")
    name = f"packager-{version}-{target.triple}"
    shutil.copytree(about / "licenses", scratch / name)
    shutil.copy(program, scratch / name)
    shutil.make_archive(str(output / name), target.archive_format, scratch, name)


def write_checksums(output: Path) -> None:
    lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(output.iterdir())]
    (output / "SHA256SUMS").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a directory that is empty or does not exist")
    output = parser.parse_args().output.absolute()
    output.mkdir(parents=True, exist_ok=True)
    if any(output.iterdir()):
        parser.error(f"`{output}` is not empty; empty it, or name another directory")
    check("python3", "-m", "venv", TOOLS / "python")
    check(TOOLS / "python/bin/pip", "install", "--quiet", "--disable-pip-version-check", *PACKAGING_TOOLS)
    for target in TARGETS:
        with tempfile.TemporaryDirectory() as scratch:
            release(target, Path(scratch), output)
    write_checksums(output)


if __name__ == "__main__":
    main()
