"""What `release/build.py` has put in the folder that `PACKAGER_TEST_RELEASE` names."""

import os
import shutil
import sys
import unittest
import zipfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "windows"))

import slow_packager
import support
from support import folder, on_host

RELEASE = Path(os.environ["PACKAGER_TEST_RELEASE"]).resolve()
EMULATE = support.REPOSITORY / "tests/aarch64/run"
X86_64, AARCH64, WINDOWS = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", support.TARGET
TAGS = {X86_64: "manylinux_2_17_x86_64", AARCH64: "manylinux_2_17_aarch64", WINDOWS: "win_amd64"}
CONDA, ARM_CONDA = Path(os.environ["PACKAGER_TEST_CONDA"]), Path(os.environ["PACKAGER_TEST_AARCH64_PYTHON"])
HELLO = "import sysconfig\nprint('hello', sysconfig.get_platform())"


def wheel_for(target):
    [wheel] = RELEASE.glob(f"pyembed_packager-*-{TAGS[target]}.whl")
    return wheel


def unpacked(target):
    [archive] = RELEASE.glob(f"packager-*-{target}.*")
    shutil.unpack_archive(archive, directory := folder())
    [program] = directory.glob("*/packager*")
    return program


def build(packager, target, python):
    """With nothing on `PATH`, and outside the checkout."""
    config = support.small_project(HELLO)
    variables = [f"PACKAGER_CACHE_DIR={support.SCRATCH}/cache", f"PACKAGER_PYTHON={CONDA}", "PATH=/nowhere"]
    variables.append("PACKAGER_PYTHON_MIRROR=file:///nowhere")
    clean = ["env", "--ignore-environment", "--chdir", config.parent, *variables]
    on_host(*clean, packager, "build", "--target", target, "--python", python).ok()
    [built] = config.parent.glob("dist/*")
    return built


class Files(unittest.TestCase):
    def test_the_checksums_cover_all_six(self):
        checked = on_host("env", "--chdir", RELEASE, "sha256sum", "--check", "SHA256SUMS").ok()
        self.assertEqual((checked.count(": OK"), len(list(RELEASE.iterdir()))), (6, 7))

    def test_wheel_and_archive_have_the_same_program_and_notices(self):
        for target in TAGS:
            program = unpacked(target)
            with self.subTest(target), zipfile.ZipFile(wheel_for(target)) as wheel:
                files = {Path(name).name: wheel.read(name) for name in wheel.namelist()}
                for file in program.parent.iterdir():
                    self.assertTrue(files[file.name] == file.read_bytes(), file.name)
                self.assertIn(b"==== zstd-sys ", files["THIRD-PARTY.txt"])

    def test_the_installed_wheel_builds_for_every_target(self):
        environment = folder()
        on_host(sys.executable, "-m", "venv", environment).ok()
        on_host(environment / "bin/pip", "install", "--no-index", wheel_for(X86_64)).ok()
        packager = environment / "bin/packager"
        built = [
            build(packager, X86_64, CONDA),
            build(packager, X86_64, os.environ["PACKAGER_TEST_FREE_THREADED"]),
            build(packager, AARCH64, ARM_CONDA),
            build(packager, WINDOWS, support.PREFIX),
        ]
        printed = [on_host(built[0]), on_host(built[1]), on_host(EMULATE, built[2]), support.run(built[3])]
        platforms = ["linux-x86_64", "linux-x86_64", "linux-aarch64", "win-amd64"]
        self.assertEqual([it.ok() for it in printed], [f"hello {it}\n" for it in platforms])

        programs = [unpacked(target).read_bytes() for target in TAGS]
        for bundle in built:
            on_host(packager, "extract", bundle, files := folder()).ok()
            [runtime] = files.glob("**/*pyembed*.[sd][ol]*")
            code = runtime.read_bytes()[runtime.stat().st_size // 2 :][:4096]
            self.assertEqual([code in program for program in programs], [True] * 3, "a release lacks this runtime")

    def test_on_x86_64_it_builds_on_glibc_2_17(self):
        root = Path(os.environ["PACKAGER_TEST_SYSROOTS"].split(":")[0])
        # conda's libgcc_s suits that glibc.
        loader = [root / "lib64/ld-linux-x86-64.so.2", "--library-path", f"{root}/lib64:{CONDA}/lib"]
        config, built = support.small_project(HELLO), folder() / "app"
        words = [*loader, unpacked(X86_64), "build", config, "--python", CONDA, "--output", built]
        on_host(*words, PACKAGER_CACHE_DIR=str(folder())).ok()
        self.assertEqual(on_host(built).ok(), "hello linux-x86_64\n")

    def test_on_aarch64_it_builds_on_glibc_2_17(self):
        root = os.environ["PACKAGER_TEST_AARCH64_SYSROOTS"].split(":")[0]
        config, built = support.small_project(HELLO), folder() / "app"
        words = [unpacked(AARCH64), "build", config, "--python", ARM_CONDA, "--output", built]
        variables = {"QEMU_LD_PREFIX": root, "PACKAGER_CACHE_DIR": str(folder())}
        on_host(EMULATE, "env", f"LD_LIBRARY_PATH={ARM_CONDA}/lib", *words, **variables).ok()
        self.assertEqual(on_host(EMULATE, built, **variables).ok(), "hello linux-aarch64\n")


class OnWindows(slow_packager.OnWindows):
    @classmethod
    def program(cls):
        return unpacked(WINDOWS)
