"""Runs one case: `main.py MODULE.FUNCTION [ARGUMENT...]`.

A `same_*` function must behave in a bundle as it does on stock CPython. An `only_*` function asserts what holds
in a bundle alone. The test harness adds `native/*.so`, `data/large.*`, `data/link`, and files with odd names.
"""

import sys

if __name__ == "__main__":
    module, _, function = sys.argv[1].partition(".")
    getattr(getattr(__import__(f"cases.{module}"), module), function)()
