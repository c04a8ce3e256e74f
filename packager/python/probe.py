"""Print, as one line of JSON, what the packager needs to know about this interpreter.

This also runs on interpreters that are refused, so that the refusal can give its reason.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import sys
import sysconfig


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
    }


print(json.dumps(facts()))
