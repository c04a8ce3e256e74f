"""The executable's resources, the settings, and the other commands."""

import json
import shutil
import struct
import unittest
import zlib

import support
from support import CANNOT_START, PREFIX, folder, observe, on_host, packager, run, small_project, write

WINDOWED = """
[app]
name = "café"
version = "1.4.0rc1"
script = "main.py"
[bundle]
stdlib = "used"
compression = "max"
[windows]
icon = "icon.png"
console = false
"""


def picture():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header, rows = struct.pack(">IIBBBBB", 2, 2, 8, 2, 0, 0, 0), zlib.compress(b"\0\xff\0\0\0\0\xff" * 2)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


class Windowed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        code = "import sys\nsys.exit(40 + (sys.stdout is None))"
        source = write(folder(), {"app.toml": WINDOWED, "main.py": code, "icon.png": picture()})
        cls.app = support.build(source / "app.toml")

    def test_it_has_its_resources(self):
        found = observe("resources", self.app)
        self.assertIn("true</longPathAware>", found.pop("manifest"))
        expected = {"icons": 1, "FileVersion": "1.4.0rc1", "ProductName": "café", "OriginalFilename": "café.exe"}
        self.assertEqual(found, expected)

    def test_it_has_no_streams_unless_it_is_given_them(self):
        self.assertEqual(observe("without_streams", self.app), 41)
        self.assertEqual(run(self.app).status, 40)

    def test_an_error_of_the_launcher_is_shown_in_a_box(self):
        text, status = observe("message_box", "app", self.app, store=self.app)
        self.assertIn("set `XDG_CACHE_HOME`", text)
        self.assertEqual(status, CANNOT_START)

    def test_pruned_and_compressed_it_is_small(self):
        self.assertLess(self.app.stat().st_size, 10e6)

    def test_it_can_be_signed_and_the_signature_covers_the_bundle(self):
        key, certificate, signed, changed = (folder() / name for name in ("key", "certificate", "a.exe", "b.exe"))
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
        on_host("openssl", *request, "-keyout", key, "-out", certificate).ok()
        on_host("osslsigncode", "sign", "-certs", certificate, "-key", key, "-in", self.app, "-out", signed).ok()
        on_host("osslsigncode", "verify", "-CAfile", certificate, "-in", signed).ok()
        self.assertEqual(run(signed).status, 40)
        packager("verify", signed).ok()

        contents = bytearray(signed.read_bytes())
        contents[len(contents) // 2] ^= 1
        changed.write_bytes(contents)
        self.assertNotEqual(on_host("osslsigncode", "verify", "-CAfile", certificate, "-in", changed).status, 0)
        self.assertEqual(packager("verify", changed).status, 1)


class Commands(unittest.TestCase):
    def test_hello_with_the_whole_standard_library_is_small(self):
        hello = support.build(write(folder(), {"hello.py": "print('hello')"}) / "hello.py")
        self.assertLess(hello.stat().st_size, 25e6)

    def test_inspect_names_the_target_and_each_project_once(self):
        report = folder() / "sbom.json"
        self.assertIn(support.TARGET, packager("inspect", support.sample()).ok())
        packager("inspect", support.sample(), "--sbom", report).ok()
        names = [component["name"] for component in json.loads(report.read_bytes())["components"]]
        self.assertEqual(len(names), len(set(names)), names)
        self.assertLessEqual({"openssl", "tool"}, set(names))
        self.assertNotIn("libuuid", names)

    def test_extract_gives_the_files(self):
        packager("extract", support.sample(), (output := folder() / "files")).ok()
        self.assertEqual((output / "python3.dll").read_bytes(), (PREFIX / "python3.dll").read_bytes())


class Settings(unittest.TestCase):
    def test_commands_and_the_ways_to_start_them(self):
        config = f"""
            [app]
            name = "suite"
            requirements = ['{support.tool_wheel()}']
            commands = ["tool", "other"]
            arguments = ["fixed"]
            environment = {{ PYTHONIOENCODING = "ascii" }}
            [python]
            options = ["-O"]
            [bundle]
            stdlib = "used"
            [startup]
            fast-exit = true
            lazy-imports = true
        """
        app = support.build(write(folder(), {"app.toml": config}) / "app.toml", "suite.exe")
        expected = (7, "tool ['fixed', 'a'] utf-8\n", "")
        self.assertEqual(run(app, "other", "a"), expected)
        self.assertEqual(run(shutil.copy(app, folder() / "TOOL.EXE"), "a"), expected)

    def test_keys_that_do_not_apply_say_so(self):
        keys = "files = 'memory'\nwritable = ['*.py']\ncarry-glibc = 'always'\n[startup]\nimage = true"
        built = support.try_build(small_project("print('ran')", keys), output := folder() / "app.exe")
        for key in ('`files = "memory"` does', "`writable` does", "`carry-glibc` do", "`image` does"):
            self.assertIn(f"{key} not apply to x86-64 Windows", built.errors)
        self.assertEqual(run(output).ok(), "ran\n")

    def test_a_bundle_that_starts_itself_without_end_is_stopped(self):
        code = "import os, subprocess, sys\nsys.exit(subprocess.call([os.path.normcase(sys.executable)]))"
        status, _, errors = run(support.build(small_project(code)))
        self.assertNotEqual(status, 0)
        self.assertIn("sys.executable", errors)


class Refusals(unittest.TestCase):
    def assert_refused(self, config, words, *options):
        status, _, errors = support.try_build(config, output := folder() / "app.exe", *options)
        self.assertEqual((status, output.exists()), (1, False), errors)
        self.assertIn(words, errors)

    def test_a_library_is_refused(self):
        self.assert_refused(small_project(""), "cannot be embedded", "--library")

    def test_a_file_that_is_no_picture_is_refused(self):
        self.assert_refused(small_project("", "[windows]\nicon = 'main.py'"), "neither an icon nor")

    @unittest.skipIf(support.IS_NATIVE, "such files cannot be made here")
    def test_names_that_windows_cannot_hold_are_refused(self):
        self.assert_refused(small_project("", files={"aux.py": ""}), "that of a device")
        self.assert_refused(small_project("", files={"data/a": "", "data/A": ""}), "the same name")

    def test_a_dll_that_only_wine_has_is_missed(self):
        module = (PREFIX / "DLLs/select.pyd").read_bytes().replace(b"VCRUNTIME140.dll", b"msvcr120.dll\0\0\0\0")
        built = support.try_build(small_project("import fast", files={"fast.pyd": module}), folder() / "app.exe")
        self.assertIn("msvcr120.dll", built.errors)
