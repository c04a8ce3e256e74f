"""What the host calls. Each function takes bytes and returns bytes."""

import subprocess
import sys
from pathlib import Path

import pyembed_host
from markupsafe import Markup, _speedups

PAGE = Markup(Path(__file__).with_name("page.html").read_text().strip())


def greet(name: bytes) -> bytes:
    """Fills in a data file, with a number from the host and a name that a native wheel escapes."""
    if not name:
        raise ValueError("the name is empty")
    page: str = PAGE.format(name=name.decode(), number=int(pyembed_host.next_visitor()))
    return page.encode()


def main() -> int:
    print("Arguments:", sys.argv[1:])
    print("MarkupSafe is native:", _speedups.__file__.endswith(".so"))
    code = "import markupsafe; print(markupsafe.escape('1 < 2'))"
    print("A child says:", subprocess.check_output([sys.executable, "-c", code], text=True), end="", flush=True)
    return 3
