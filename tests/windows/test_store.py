"""What the first start places, and what later ones make of it."""

import os
import shutil
import time
import unittest
import zlib

import support
from support import CANNOT_START, finish, folder, local, observe, run, start

DAY = 24 * 60 * 60
CODE = """
import json, pathlib, select, sys
note = pathlib.Path(__file__).with_name("data") / "note.txt"
if "wait" in sys.argv:
    print("started", flush=True)
    sys.stdin.read()
if "write" in sys.argv:
    note.with_name("own.txt").write_text("mine")
print(sys.base_prefix if "root" in sys.argv else note.read_text())
"""
WHOLE = (0, "whole\n", "")


def contents(directory):
    files = [path for path in directory.rglob("*") if path.is_file()]
    return {(path.relative_to(directory), zlib.crc32(path.read_bytes())) for path in files}


def dates(directory):
    return {(path, path.stat().st_mtime_ns) for path in directory.rglob("*")}


class Store(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.app, cls.next_release = (
            support.build(support.small_project(CODE, files={"data/note.txt": note})) for note in ("whole", "next")
        )
        cls.placed = contents(local(run(cls.app, "root", store=folder()).ok().strip()))

    def setUp(self):
        self.store = folder()

    def run_app(self, *arguments):
        return run(self.app, *arguments, store=self.store)

    def place(self):
        return local(self.run_app("root").ok().strip())

    def leave_idle(self, root, days):
        os.utime(root.parent / "used", (time.time() - days * DAY,) * 2)

    def test_all_but_bytecode_is_placed_and_later_starts_write_nothing(self):
        self.assertEqual({path.suffix for path, _ in self.placed} & {".dll", ".py", ".pyc"}, {".dll", ".py"})
        self.assertTrue(self.place().is_relative_to(self.store))
        before = dates(self.store)
        self.assertEqual(self.run_app(), WHOLE)
        self.assertEqual(dates(self.store), before)

    def test_simultaneous_first_starts_all_succeed(self):
        started = [start(self.app, store=self.store) for _ in range(8)]
        self.assertEqual([finish(process) for process in started], [WHOLE] * 8)
        self.assertEqual(contents(self.place()), self.placed)

    def test_a_start_that_is_killed_is_made_good(self):
        process = start(self.app, store=self.store)
        while process.poll() is None and not any(self.store.glob("*/*/tree/*.dll")):
            pass
        process.kill()
        finish(process)
        self.assertFalse(any(mark.stat().st_size for mark in self.store.glob("*/*/marks/*")), "the kill came late")
        self.assertEqual(contents(self.place()), self.placed)

    def test_what_a_power_cut_leaves_is_made_good(self):
        # Until the mark is on disk, any file may be short or full of zeros, and so may the mark.
        for damage in (lambda _: b"", lambda whole: bytes(len(whole))):
            root = self.place()
            for path in [*root.parent.glob("marks/*"), *root.glob("*.dll"), *root.rglob("note.txt")]:
                path.write_bytes(damage(path.read_bytes()))
            self.assertEqual(contents(self.place()), self.placed)

    def test_deleted_files_come_back(self):
        root = self.place()
        for pattern in ("python3.dll", "DLLs/select.pyd", "**/note.txt", "Lib/json/decoder.py"):
            next(root.glob(pattern)).unlink()
            self.assertEqual(self.run_app(), WHOLE, pattern)
            self.assertEqual(contents(root), self.placed, pattern)
        shutil.rmtree(root)
        self.assertEqual(self.run_app(), WHOLE)

    def test_an_emptied_interpreter_is_written_again(self):
        next(self.place().glob("python3??.dll")).write_bytes(b"")
        self.assertEqual(self.run_app(), WHOLE)

    def test_an_old_release_is_evicted(self):
        root = self.place()
        self.leave_idle(root, 31)
        run(self.next_release, store=self.store).ok()
        self.assertFalse(root.parent.exists())

    def test_a_recent_release_stays(self):
        root = self.place()
        self.leave_idle(root, 29)
        run(self.next_release, store=self.store).ok()
        self.assertEqual(contents(root), self.placed)

    def test_a_running_release_stays(self):
        root, running = self.place(), start(self.app, "wait", store=self.store)
        running.stdout.readline()
        self.leave_idle(root, 31)
        run(self.next_release, store=self.store).ok()
        self.assertEqual(finish(running), WHOLE)

    def test_eviction_spares_what_the_app_wrote(self):
        root = self.place()
        self.run_app("write").ok()
        self.leave_idle(root, 31)
        run(self.next_release, store=self.store).ok()
        self.assertEqual([path.name for path, _ in contents(root)], ["own.txt"])
        self.assertEqual(self.run_app(), WHOLE)

    def test_the_store_may_have_any_letters(self):
        self.assertEqual(run(self.app, store=self.store / "é 日本"), WHOLE)

    def test_an_unusable_store_is_an_error_with_the_remedy(self):
        for store in (self.app, self.store / ("x" * 150), self.store / "a;b"):
            status, output, errors = run(self.app, store=store)
            self.assertEqual((status, output), (CANNOT_START, ""), errors)
            self.assertIn("set `XDG_CACHE_HOME`", errors)

    def test_an_empty_environment_has_a_store_too(self):
        root = observe("in_empty_environment", self.app, "root").strip()
        shutil.rmtree(local(root).parent)
        self.assertIn(r"\AppData\Local\pyembed", root)
