"""A bundle beside stock CPython in a virtual environment."""

import ast
import shutil
import unittest

import support
from support import HERE, PREFIX, folder, observe, run, spelled

MAIN = HERE / "app/main.py"
ARGUMENTS = ["é 日本 😀", "", 'a "b" c\\', "*.py", "--help"]
CONTROL_C_EXIT = 0xC000013A


class Parity(unittest.TestCase):
    maxDiff = None
    python = PREFIX

    @classmethod
    def setUpClass(cls):
        cls.bundle = support.sample(cls.python)
        source = shutil.copytree(MAIN.parent, folder() / "app")
        if (cls.python / "conda-meta").exists():
            # Stock CPython looks here first.
            shutil.copy(support.original_tkinter(cls.python), source)
        cls.stock = [support.stock_environment(support.tool_wheel(), python=cls.python), source / "main.py"]

    def test_each_case_prints_the_same_and_ends_alike(self):
        functions = [node.name for node in ast.parse(MAIN.read_bytes()).body if isinstance(node, ast.FunctionDef)]
        cases = [name for name in functions if name.startswith("same_")]
        self.assertGreater(len(cases), 10)
        for case in cases:
            with self.subTest(case):
                started = support.start(*self.stock, case, *ARGUMENTS)
                bundled, stock = run(self.bundle, case, *ARGUMENTS), support.finish(started)
                self.assertNotIn("Traceback", stock.errors)
                self.assertNotEqual(stock.output, "")
                self.assertEqual(bundled, stock)

    def test_exit_codes_have_32_bits(self):
        self.assertEqual(observe("statuses", self.bundle), [3, 70000, 0xFFFFFFFF])
        self.assertEqual(observe("statuses", *self.stock), [3, 70000, 0xFFFFFFFF])

    def test_control_c_is_an_exception_and_then_the_status(self):
        expected = [CONTROL_C_EXIT, "cleaned up\n", ["KeyboardInterrupt"]]
        self.assertEqual(observe("in_own_console", self.bundle, "interrupt"), expected)
        self.assertEqual(observe("in_own_console", *self.stock, "interrupt"), expected)

    def test_a_console_script_is_a_program(self):
        self.assertEqual(run(self.bundle, "console_script"), (7, "tool ['é 日本', ''] utf-8\n", ""))

    def test_the_hosts_settings_do_not_change_the_search_path(self):
        usual = run(self.bundle, "search_path").ok()
        beside = folder()
        moved = shutil.copy(self.bundle, beside / "app.exe")
        support.write(beside, {"app._pth": "elsewhere\n", "pyvenv.cfg": "home = C:\\elsewhere\n"})
        variables = dict.fromkeys(["PYTHONHOME", "PYTHONPATH"], spelled(beside))
        self.assertEqual(run(moved, "search_path", **variables).ok(), usual)
        self.assertIn("site-packages", usual)

    def test_it_runs_under_another_extension(self):
        renamed = shutil.copy(self.bundle, folder() / "app.com")
        self.assertEqual(run(renamed, "same_pool").ok(), "[0, 1, 4, 9, 16]\n")
