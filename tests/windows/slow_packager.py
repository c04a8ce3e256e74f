"""`packager.exe` under Wine, which has no network."""

import os
import re
import shutil
import unittest
from pathlib import Path

import support
from support import PREFIX, folder, on_host, run, spelled, write

CODE = """
import importlib.metadata, pathlib, subprocess, sys, sysconfig
import markupsafe._speedups

print(markupsafe.escape("<é>"), pathlib.Path(__file__).with_name("data").joinpath("é.txt").read_text("utf-8"))
print(importlib.metadata.version("markupsafe"), sys.platform, flush=True)
sys.exit(subprocess.call([pathlib.Path(sysconfig.get_path("scripts"), "pygmentize"), "-V"], stdout=subprocess.DEVNULL))
"""
REQUIREMENTS = ["markupsafe==3.0.3", "pygments"]


def download(wheels, platform, *requirements):
    options = ["--only-binary=:all:", "--python-version=3.13", f"--platform={platform}", "--dest", wheels]
    on_host("pip", "download", *options, *requirements).ok()


class OnWindows(unittest.TestCase):
    @classmethod
    def program(cls):
        manifest = support.REPOSITORY / "packager/Cargo.toml"
        on_host(
            "cargo", "build", "--manifest-path", manifest, "--target", support.TARGET, PACKAGER_PAYLOADS="x86_64"
        ).ok()
        return support.REPOSITORY / "target" / support.TARGET / "debug/packager.exe"

    @classmethod
    def setUpClass(cls):
        cls.exe, cls.wheels, cls.cache = cls.program(), folder(), folder()
        source = (support.REPOSITORY / "packager/src/install/find_uv.rs").read_text()
        [pinned] = re.findall(r'const PINNED_VERSION: &str = "(.+)";', source)
        download(cls.wheels, "win_amd64", f"uv=={pinned}", *REQUIREMENTS)
        download(cls.wheels, "manylinux_2_28_x86_64", *REQUIREMENTS)
        cls.project = write(
            folder() / "my prøject",
            {
                "app.toml": "[app]\r\nname = 'app'\r\nscript = 'main.py'\r\nsources = ['.']\r\n"
                "requirements-file = 'requirements.txt'\r\n",
                "requirements.txt": "\r\n".join(["--no-index", f"--find-links '{spelled(cls.wheels)}'", *REQUIREMENTS]),
                "main.py": CODE,
                "data/é.txt": "note",
            },
        )

    def packager(self, *arguments):
        variables = {"PACKAGER_CACHE_DIR": spelled(self.cache), "PACKAGER_PYTHON": spelled(PREFIX)}
        variables |= {"PIP_FIND_LINKS": spelled(self.wheels), "PIP_NO_INDEX": "1"}
        return run(self.exe, *arguments, cwd=self.project, **variables)

    def test_it_builds_for_windows(self):
        self.packager("build").ok()
        built = self.project / "dist/app.exe"
        self.assertEqual(run(built).ok(), "&lt;é&gt; note\n3.0.3 win32\n")

        first = built.read_bytes()
        self.packager("build").ok()
        self.assertTrue(built.read_bytes() == first, "a second build differs")
        self.packager("verify", built).ok()
        self.assertIn("markupsafe", self.packager("inspect", built).ok().lower())
        self.packager("extract", built, files := folder() / "files").ok()
        self.assertEqual(next(files.rglob("é.txt")).read_text(), "note")
        self.assertIn("win32", self.packager("run").ok())

    def test_it_builds_for_linux_from_an_archive(self):
        """An archive holds the links and modes that a folder on Windows would lose."""
        prefix = Path(os.environ["PACKAGER_TEST_CONDA"])
        archive, built = folder() / "python.tar", folder() / "app"
        on_host("tar", "-cf", archive, "--exclude=__pycache__", "--exclude=*.a", "-C", prefix.parent, prefix.name).ok()
        self.packager("build", "--target", "x86_64-unknown-linux-gnu", "--python", archive, "-o", built).ok()
        built.chmod(0o755)
        ran = on_host(built, XDG_CACHE_HOME=str(folder()))
        self.assertEqual(ran.ok(), "&lt;é&gt; note\n3.0.3 linux\n")
        shutil.rmtree(archive.parent)
