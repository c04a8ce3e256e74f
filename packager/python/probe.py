"""Print, as one line of JSON, what the packager needs to know about this interpreter.

This also runs on interpreters that are refused, so that the refusal can give its reason.
"""

from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import json
import os
import re
import site
import sys
import sysconfig
from collections.abc import Callable
from functools import partial

ROOT = "/__bundle__"
TOOLS = ("AR", "CC", "CXX", "LDCXXSHARED", "LDSHARED")
VERSION_ATTRIBUTES = {
    "_curses": "ncurses_version",
    "_decimal": "__libmpdec_version__",
    "_sqlite3": "sqlite_version",
    "_ssl": "OPENSSL_VERSION",
    "_zstd": "zstd_version",
    "pyexpat": "EXPAT_VERSION",
    "zlib": "ZLIB_RUNTIME_VERSION",
}


def scheme_path(name: str) -> str:
    return os.path.relpath(sysconfig.get_path(name, vars={"base": ROOT, "platbase": ROOT}), ROOT)


def packages() -> str:
    """Where packages are installed, unless `site` would not look there."""
    searched = [os.path.relpath(path, ROOT) for path in site.getsitepackages([ROOT])]
    return scheme_path("purelib") if scheme_path("purelib") in searched else searched[0]


def site_builtins() -> str:
    before = set(vars(builtins))
    site.setquit()
    site.setcopyright()
    site.sethelper()
    added = {name: (type(value).__name__, vars(value)) for name, value in vars(builtins).items() if name not in before}
    return ascii(added).replace("'" + sys.base_prefix.rstrip("/") + "/", "'" + ROOT + "/")


def ca_file() -> str:
    return str(importlib.import_module("_ssl").get_default_verify_paths()[1])


def time_zones() -> str:
    return next(filter(os.path.isdir, str(sysconfig.get_config_var("TZPATH")).split(os.pathsep)))


def tcl_library() -> str:
    without_display = importlib.import_module("_tkinter").create(None, "", "Tk", False, False, False)
    return str(without_display.eval("info library"))


def library_version(module: str) -> str:
    value = getattr(importlib.import_module(module), VERSION_ATTRIBUTES[module])
    text = ".".join(map(str, value)) if isinstance(value, tuple) else value
    return str(re.findall(r"\d+\.[\w.]+", text)[0])


def is_standalone() -> bool:
    """uv rewrites the prefix when it installs one, and leaves a mark instead."""
    has_mark = bool(sysconfig.get_config_var("PYTHON_BUILD_STANDALONE"))
    return has_mark or sysconfig.get_config_var("BINDIR") == "/install/bin"


def optional(ask: Callable[[], str]) -> str | None:
    """A distribution may lack any of these parts, and each fails in its own way."""
    try:
        return ask()
    except Exception:
        return None


def facts() -> dict[str, object]:
    return {
        "implementation": sys.implementation.name,
        "version": sys.version_info[:3],
        "executable": os.path.realpath(getattr(sys, "_base_executable", None) or sys.executable),
        "prefix": os.path.realpath(sys.base_prefix),
        "stdlib": os.path.realpath(os.path.dirname(os.__file__)),
        "host": sysconfig.get_config_var("HOST_GNU_TYPE") or "",
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "cache_tag": sys.implementation.cache_tag,
        "bytecode_magic": list(importlib.util.MAGIC_NUMBER),
        "extension_suffixes": importlib.machinery.EXTENSION_SUFFIXES,
        "build": sys.version,
        "builtin_modules": sys.builtin_module_names,
        "configured_prefix": os.path.dirname(sysconfig.get_config_var("BINDIR") or ""),
        "packages": packages(),
        "scripts": scheme_path("scripts"),
        "site_builtins": site_builtins(),
        "config_directory": os.path.basename(sysconfig.get_config_var("LIBPL") or ""),
        "link_options": " ".join(sysconfig.get_config_var(name) or "" for name in ("MODLIBS", "LIBS", "SYSLIBS")),
        "tools": {name: sysconfig.get_config_var(name) or "" for name in TOOLS},
        "is_standalone": is_standalone(),
        "library_versions": {module: optional(partial(library_version, module)) for module in VERSION_ATTRIBUTES},
        "ca_file": optional(ca_file),
        "time_zones": optional(time_zones),
        "tcl_library": optional(tcl_library),
    }


print(json.dumps(facts()))
