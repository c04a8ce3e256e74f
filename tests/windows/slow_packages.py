"""Real wheels and whole apps, beside stock CPython."""

import os
import shutil
import unittest
from pathlib import Path

import support
from support import folder, run, write

PYWIN32 = """
import pythoncom, pywintypes, win32api
from win32com.shell import shell, shellcon

print(win32api.GetSystemDirectory(), shell.SHGetFolderPath(0, shellcon.CSIDL_WINDOWS, None, 0))
print(type(pythoncom.CreateGuid()) is pywintypes.IIDType)
"""


class Comparison(unittest.TestCase):
    maxDiff = 2000

    def compare(self, app):
        """`app` has a `main.py`, and may have a `requirements.txt` and an `app-extra.toml` with more tables."""
        work = folder()
        source = shutil.copytree(app, work / "app", copy_function=shutil.copyfile)
        config, requirements = "[app]\nname = 'app'\nscript = 'main.py'\nsources = ['.']\n", []
        if (source / "requirements.txt").exists():
            config += "requirements-file = 'requirements.txt'\n"
            requirements = ["--requirement", source / "requirements.txt"]
        if (source / "app-extra.toml").exists():
            config += (source / "app-extra.toml").read_text("utf-8")
        support.try_build(write(source, {"app.toml": config}) / "app.toml", work / "my tööls.exe").ok()

        python = support.stock_environment(*requirements)
        stock = run(python, source / "main.py", cwd=folder())
        # The bundle must do without the files that it was made from.
        shutil.rmtree(source)
        shutil.rmtree(python.parent.parent)
        bundled = run(work / "my tööls.exe", cwd=folder(), store=work)
        shutil.rmtree(work)
        self.assertEqual(bundled[:2], stock[:2], f"\nstock: {stock.errors}\nbundle: {bundled.errors}")
        return stock


class Wheels(Comparison):
    def test_numpy_cryptography_and_a_pool(self):
        script = support.REPOSITORY / "tests/e2e/aarch64/packages.py"
        app = write(folder(), {"main.py": script.read_bytes(), "requirements.txt": "cryptography\nnumpy"})
        self.assertEqual(self.compare(app).ok(), script.with_suffix(".txt").read_text())

    def test_pywin32_finds_itself_through_its_pth_file(self):
        app = write(folder(), {"main.py": PYWIN32, "requirements.txt": "pywin32"})
        self.assertIn("True", self.compare(app).ok())


class Cases(Comparison):
    def test_each_prints_the_same_and_ends_alike(self):
        """`PACKAGER_TEST_CASES` names a folder of apps. Some stop, on both sides, at a step that needs POSIX."""
        statuses = []
        for app in sorted(Path(os.environ["PACKAGER_TEST_CASES"]).iterdir()):
            with self.subTest(app.name):
                statuses.append(self.compare(app).status)
                print(f"{app.name}: the same, with status {statuses[-1]}", flush=True)
        self.assertGreater(statuses.count(0), len(statuses) / 2, "stock CPython fails most of them")
