import importlib
import sys


def list_cases():
    """Prints the cases of a module, however they are defined."""
    for name in vars(importlib.import_module(f"cases.{sys.argv[2]}")):
        if name.startswith(("same_", "only_")):
            print(name)
