"""Stands in for `site` where that would only add a directory and a few built-ins, and saves importing `os`.

`packager` appends a call of `apply`, with what `site` did for the bundled interpreter.
"""

import _sitebuiltins
import builtins
import sys


def apply(directories: list[str], added: dict[str, tuple[str, dict[str, object]]]) -> None:
    sys.path += [f"{sys.prefix}/{directory}" for directory in directories]
    for name, (class_name, attributes) in added.items():
        value = object.__new__(getattr(_sitebuiltins, class_name))
        vars(value).update(attributes)
        setattr(builtins, name, value)


def import_late(load: "Callable[[object], object]", spec: object) -> object:
    """Imports `site`, and takes back what it does to a program that is already running."""
    path, names, executable = sys.path[:], vars(builtins).copy(), sys.executable
    # It would look for a virtual environment beside the bundle.
    sys.executable = f"{sys.base_prefix}/bin/python"
    try:
        return load(spec)
    finally:
        sys.path[:], sys.executable = path, executable
        vars(builtins).update(names)


TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
