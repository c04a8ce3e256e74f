"""Print, as one line of JSON, what the packager needs to know about the interpreter that it builds with.

This also runs on interpreters that are refused, so that the refusal can give its reason.
"""

from __future__ import annotations

import builtins
import importlib.util
import json
import os
import site
import sys
import sysconfig

ROOT = "/__bundle__"
TOOLS = ("AR", "CC", "CXX", "LDCXXSHARED", "LDSHARED")
# These libraries keep their version as a bare number, which no search of a file can tell from another.
UNLABELLED_VERSIONS = {
    "_decimal": "__libmpdec_version__",
    "_sqlite3": "sqlite_version",
    "_zstd": "zstd_version",
}


def site_builtins() -> str:
    before = set(vars(builtins))
    site.setquit()
    site.setcopyright()
    site.sethelper()
    added = {name: (type(value).__name__, vars(value)) for name, value in vars(builtins).items() if name not in before}
    return ascii(added).replace("'" + sys.base_prefix.rstrip("/") + "/", "'" + ROOT + "/")


def unlabelled_versions() -> dict[str, str]:
    versions = {}
    for module, attribute in UNLABELLED_VERSIONS.items():
        try:
            versions[module] = getattr(importlib.import_module(module), attribute)
        except (ImportError, AttributeError):
            continue  # A distribution may lack any of these.
    return versions


def description() -> dict[str, object]:
    major, minor, patch = sys.version_info[:3]
    return {
        "implementation": sys.implementation.name,
        "version": {"major": major, "minor": minor, "patch": patch},
        "hex_version": sys.hexversion,
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "executable": os.path.realpath(getattr(sys, "_base_executable", None) or sys.executable),
        "prefix": os.path.realpath(sys.base_prefix),
        "stdlib": os.path.realpath(os.path.dirname(os.__file__)),
        "tools": {name: sysconfig.get_config_var(name) or "" for name in TOOLS},
        "unlabelled_versions": unlabelled_versions(),
        "build": sys.version,
        "release": {
            "cache_tag": sys.implementation.cache_tag,
            "bytecode_magic": list(importlib.util.MAGIC_NUMBER),
            "site_builtins": site_builtins(),
        },
    }


print(json.dumps(description()))
