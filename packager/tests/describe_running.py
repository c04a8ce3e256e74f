"""Print what the running interpreter says of itself, which the facts read from its files must equal."""

import importlib
import importlib.machinery
import json
import os
import re
import site
import sys
import sysconfig

ROOT = "/root-of-a-scheme"
VERSION_ATTRIBUTES = {
    "_curses": "ncurses_version",
    "_decimal": "__libmpdec_version__",
    "_sqlite3": "sqlite_version",
    "_ssl": "OPENSSL_VERSION",
    "_zstd": "zstd_version",
    "pyexpat": "EXPAT_VERSION",
    "zlib": "ZLIB_RUNTIME_VERSION",
}
variable = sysconfig.get_config_var


def module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def scheme_path(name):
    return os.path.relpath(sysconfig.get_path(name, vars={"base": ROOT, "platbase": ROOT}), ROOT)


def library_version(name):
    value = getattr(module(name), VERSION_ATTRIBUTES[name])
    text = ".".join(map(str, value)) if isinstance(value, tuple) else value
    return re.findall(r"\d+\.[\w.]+", text)[0].removesuffix(".zlib")


assert os.path.join(ROOT, scheme_path("purelib")) in site.getsitepackages([ROOT])
ssl, tk = module("_ssl"), module("_tkinter")
facts = {
    "stdlib": os.path.realpath(os.path.dirname(os.__file__)),
    "extension_suffixes": importlib.machinery.EXTENSION_SUFFIXES,
    "builtin_modules": sys.builtin_module_names,
    "configured_prefix": os.path.dirname(variable("BINDIR")),
    "packages": scheme_path("purelib"),
    "scripts": scheme_path("scripts"),
    "config_directory": os.path.basename(variable("LIBPL")),
    "header_directory": os.path.basename(sysconfig.get_path("include")),
    "multiarch": variable("MULTIARCH"),
    "wheels": variable("WHEEL_PKG_DIR") or None,
    "link_options": " ".join(variable(name) or "" for name in ("MODLIBS", "LIBS", "SYSLIBS")),
    "is_standalone": bool(variable("PYTHON_BUILD_STANDALONE")) or variable("BINDIR") == "/install/bin",
    "library_versions": {name: library_version(name) for name in VERSION_ATTRIBUTES if module(name)},
    "ca_file": ssl and ssl.get_default_verify_paths()[1],
    "time_zones": next(filter(os.path.isdir, variable("TZPATH").split(os.pathsep)), None),
    "tcl_library": tk and tk.create(None, "", "Tk", False, False, False).eval("info library"),
}
version = dict(zip(("major", "minor", "patch"), sys.version_info[:3], strict=True))
print(json.dumps({"version": version, "prefix": os.path.realpath(sys.base_prefix), "facts": facts}))
