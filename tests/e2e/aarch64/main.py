"""Does the work that its arguments name, each piece of which meets something that is special on aarch64."""

import ctypes
import os
import sys

HERE = os.path.dirname(__file__)


def machine():
    print(os.uname().machine, os.sysconf("SC_PAGESIZE"))


def native_modules():
    import sqlite3
    import zlib

    print(sqlite3.connect(":memory:").execute("select 6 * 7").fetchone(), zlib.crc32(b"a"))


def child():
    import subprocess

    subprocess.run([sys.executable, "-c", "import zlib; print(zlib.crc32(b'b'))"], check=True)


def placed_file():
    os.system(f"cat {HERE}/note.txt")


def writable_file():
    with open(f"{HERE}/state.txt", "r+") as file:
        print(file.read())
        file.write("+")


def raw_system_call():
    openat, current_directory = 56, -100
    fd = ctypes.CDLL(None).syscall(openat, current_directory, f"{HERE}/note.txt".encode(), 0)
    print(os.read(fd, 100))


def arguments_on_the_stack():
    words = [b"sh", b"-c", b'echo "$@"; cat "$0"', f"{HERE}/note.txt".encode(), *(b"%d" % n for n in range(10))]
    ctypes.CDLL(None).execl(b"/bin/sh", *words, None)


def mapped_in_place():
    ctypes.CDLL(f"{HERE}/guarded.so")
    # The emulator passes this file through, whereas the libc layer renames what is in `maps`.
    with open("/proc/self/smaps") as file:
        lines = file.read().splitlines()
    address = ctypes.cast(ctypes.CDLL(f"{HERE}/guarded.so").padded, ctypes.c_void_p).value
    for line in lines:
        start, _, end = line.split()[0].partition("-")
        if end and int(start, 16) <= address < int(end, 16):
            print(line.endswith(os.readlink("/proc/self/exe")))


def padded():
    print(ctypes.CDLL(f"{HERE}/guarded.so").padded())


def unpadded():
    print(ctypes.CDLL(f"{HERE}/guarded.so").unpadded())


def unpadded_in_loader():
    """Calls an empty function of `ld.so`, past its landing pad."""
    address = ctypes.cast(ctypes.CDLL(None)._dl_debug_state, ctypes.c_void_p).value
    ctypes.CFUNCTYPE(None)(address + 4)()


sys.stdout.reconfigure(line_buffering=True)
for name in sys.argv[1:]:
    globals()[name]()
