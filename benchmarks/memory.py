"""Measures the memory that a program shares with no other, at the moment when it prints its result."""

import fcntl
import os
import subprocess
import time
from pathlib import Path

from timing import ENVIRONMENT, Command, run


def private_bytes(command: Command) -> int:
    """Its anonymous memory and in-memory files. A full pipe holds it still, so it needs no change."""
    run(command)
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    environment = ENVIRONMENT | command.variables
    # A start-up image holds only while the same signals are ignored as when `run` recorded it.
    with subprocess.Popen(
        command.words, env=environment, stdout=writing, stderr=subprocess.DEVNULL, restore_signals=False
    ) as process:
        try:
            directory = Path(f"/proc/{process.pid}")
            while "pipe_write" not in (directory / "wchan").read_text():
                if process.poll() is not None:
                    raise SystemExit(f"error: `{command.words[0]}` ended without printing anything")
                time.sleep(0.01)
            anonymous = int((directory / "status").read_text().partition("RssAnon:")[2].split()[0]) * 1024
            links = [*directory.glob("map_files/*"), *directory.glob("fd/*")]
            files = [link.stat() for link in links if str(link.readlink()).startswith("/memfd:")]
            return anonymous + sum({file.st_ino: file.st_blocks * 512 for file in files}.values())
        finally:
            process.kill()
            os.close(reading)
            os.close(writing)
