"""The comparison with stock CPython, on each other version and in the other layout."""

import shutil

import support
import test_parity


class OnVersion:
    @classmethod
    def setUpClass(cls):
        cls.python = support.conda_python(cls.version)
        super().setUpClass()


class Python311(OnVersion, test_parity.Parity):
    version = "3.11"


class Python312(OnVersion, test_parity.Parity):
    version = "3.12"


class Python314(OnVersion, test_parity.Parity):
    version = "3.14"


class StandaloneLayout(test_parity.Parity):
    """conda-forge's files where python-build-standalone has its own, as a stand-in for that."""

    @classmethod
    def setUpClass(cls):
        cls.python = shutil.copytree(support.PREFIX, support.folder() / "python")
        shutil.copy(support.original_tkinter(cls.python), cls.python / "DLLs")
        for library in cls.python.glob("Library/bin/*.dll"):
            if not library.name.lower().startswith(("api-ms-", "ucrtbase")):
                shutil.copy(library, cls.python / "DLLs")
        for scripts in cls.python.glob("Library/lib/*/"):
            if scripts.name.startswith(("tcl", "tk")):
                shutil.copytree(scripts, cls.python / "tcl" / scripts.name)
        for name in ("Library", "conda-meta"):
            shutil.rmtree(cls.python / name)
        (cls.python / "LICENSE_PYTHON.txt").rename(cls.python / "LICENSE.txt")
        super().setUpClass()
